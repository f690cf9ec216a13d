"""The public API against brute force, on seeded data of the kinds that have hidden faults.

A case is a function of its number alone. `python tests/differential.py FIRST COUNT` runs a range of
them; scripts/differential.sh runs the long form.
"""

import pickle
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import digamma, gammaln

import nearstat
from forcing import forced
from nearstat import _core
from random_cases import KINDS, Case, clusters, normal, pick
from reference import (
    Neighbours,
    density_clusters,
    distance_table,
    spanning_tree,
    weight_table,
)


def check_queries(case):
    found, tree, options = case.tree()
    k = case.k(found.available)
    distances, rows = tree.query(case.asked, k, **options)
    assert_array_equal(rows, found.rows[:, :k])
    assert_array_equal(distances, found.distances[:, :k])
    bound = pick(case.rng, *distances[0], 0)
    distances, rows = tree.query(case.asked, k, distance_upper_bound=bound, **options)
    inside = (found.distances[:, :k] < bound) | (bound == np.inf)
    assert_array_equal(rows, np.where(inside, found.rows[:, :k], tree.n))
    assert_array_equal(distances, np.where(inside, found.distances[:, :k], np.inf))
    ks = np.array([case.k(found.available) for _ in range(case.rng.integers(2, 7))])
    assert_array_equal(tree.kth_distance(case.asked, ks, **options), found.distances[:, ks - 1])


def check_radius_queries(case):
    found, tree, options = case.tree()
    edges = found.distances[:, case.k(found.available) - 1]
    r, closed = pick(case.rng, edges, edges, edges[0], 0, np.inf), pick(case.rng, True, False)
    inside = (np.less_equal if closed else np.less)(found.distances, np.reshape(r, (-1, 1)))
    assert_array_equal(
        tree.count_within(case.asked, r, closed=closed, **options), inside.sum(axis=1)
    )
    distances, rows, _ = tree.query_radius(case.asked, r, closed=closed, **options)
    assert_array_equal(rows, found.rows[inside])
    assert_array_equal(distances, found.distances[inside])
    if case.Q is None and tree.n > 1:
        radius = float(np.ravel(r)[0])
        _, rows, offsets = tree.query_radius(None, radius)
        pairs = np.column_stack([np.repeat(np.arange(tree.n), np.diff(offsets)), rows])
        pairs = np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0)
        assert_array_equal(tree.query_pairs(radius), pairs)
        assert tree.count_pairs(radius) == len(pairs)
        radii = np.array([radius / 2, radius, 0, 0.9 * radius, radius / 2, radius / 10])
        assert tree.count_pairs(radii).tolist() == [len(tree.query_pairs(r)) for r in radii]
        w = case.rng.integers(-2, 5, tree.n)
        assert tree.count_pairs(radius, weights=w) == w[pairs].prod(axis=1).sum()
    if case.Q is not None:
        other, radius = nearstat.KDTree(case.asked, **case.space), float(np.ravel(r)[0])
        assert tree.count_pairs(radius, other) == (found.distances <= radius).sum()


def check_changes(case):
    """Random inserts, removals and pickles, against brute force on the live rows."""
    rng, n, Q = case.rng, len(case.X), case.X[::7] if case.Q is None else case.Q
    given = int(rng.integers(n))
    tree, live = nearstat.KDTree(case.passed(case.X[:given]), **case.space), np.arange(given)
    table = distance_table(case.X, np.vstack([Q, case.X]), case.space)
    for _ in range(8):
        if rng.random() < 0.6:
            end = min(given + pick(rng, 0, 1, 5, n // 8, n // 2), n)
            assert_array_equal(tree.insert(case.passed(case.X[given:end])), np.arange(given, end))
            live, given = np.append(live, np.arange(given, end)), end
        else:
            order = np.argsort(pick(rng, table[0, live], live, rng.random(len(live))))
            gone = live[order[: pick(rng, 1, 4, len(live) // 3, len(live))]]
            tree.remove(gone)
            live = np.setdiff1d(live, gone)
        tree = pickle.loads(pickle.dumps(tree)) if rng.random() < 0.1 else tree
        assert tree.n == len(live)
        if len(live) < 2:
            continue
        own = rng.random() < 0.1
        asked, hidden = (None, np.eye(len(live), dtype=bool)) if own else (case.passed(Q), None)
        found = Neighbours.of((table[len(Q) + live] if own else table[: len(Q)])[:, live], hidden)
        k = case.k(found.available)
        distances, rows = tree.query(asked, k)
        assert_array_equal(rows, live[found.rows[:, :k]])
        assert_array_equal(distances, found.distances[:, :k])
        assert_array_equal(tree.kth_distance(asked, k), distances[:, -1])
        inside = found.distances <= distances[:, -1:]
        assert_array_equal(tree.query_radius(asked, distances[:, -1])[1], live[found.rows[inside]])
        assert_array_equal(tree.count_within(asked, distances[:, -1]), inside.sum(axis=1))
        if (bound := distances[0, -1]) < np.inf:
            cut = tree.query(asked, k, distance_upper_bound=bound)[1]
            assert_array_equal(cut, np.where(distances < bound, rows, given))


def check_regression(case):
    found, y, options = case.neighbours(case.Q), case.responses(), case.weighting()
    k = case.k(found.available)
    model = case.fit(nearstat.KNNRegressor, y, k, **options)
    weights = case.weights_of(found, k, **options)
    assert_allclose(model.predict(case.asked), found.means(weights, y), atol=1e-10)
    if options.get("weights") == "uniform":
        values = np.where(weights > 0, y[found.rows], np.nan)
        assert_array_equal(
            model.predict_quantiles(case.asked, [0, 1]).T,
            [np.nanmin(values, 1), np.nanmax(values, 1)],
        )
    if found.available > 1:
        equal = case.weights_of(found, max(k, 2), ties=options["ties"])
        squares = (equal * (y[found.rows] - found.means(equal, y)[:, None]) ** 2).sum(axis=1)
        variance = squares / (1 - (equal**2).sum(axis=1)) * (weights**2).sum(axis=1)
        assert_allclose(
            model.predict(case.asked, return_std=True)[1] ** 2, variance, rtol=1e-7, atol=1e-12
        )


def check_classification(case):
    found, labels, options = case.neighbours(case.Q), case.labels(), case.weighting()
    k = case.k(found.available)
    model = case.fit(nearstat.KNNClassifier, labels, k, **options)
    shares = found.shares(case.weights_of(found, k, **options), labels)
    probabilities = model.predict_proba(case.asked)
    assert_allclose(probabilities, shares, atol=1e-11)
    assert_array_equal(model.predict(case.asked), probabilities.argmax(axis=1))


def assert_risks(case, selection, y, options):
    found = case.neighbours(None)
    for position in case.rng.permutation(len(selection.candidates))[:3]:
        weights = case.weights_of(found, selection.candidates[position], **options)
        if selection.loss == "squared":
            low = high = (found.means(weights, y) - y) ** 2
        elif selection.loss == "brier":
            low = high = ((found.shares(weights, y) - np.eye(y.max() + 1)[y]) ** 2).sum(axis=1)
        else:
            # Votes within rounding of each other may go either way.
            shares = found.shares(weights, y)
            leaders = shares >= shares.max(axis=1, keepdims=True) - 1e-12
            low = ~leaders[np.arange(len(y)), y]
            high = low | (leaders.sum(axis=1) > 1)
        assert (
            np.average(low, weights=case.weights) - 1e-9
            <= selection.risk[position]
            <= np.average(high, weights=case.weights) + 1e-9
        )
    assert selection.best_risk <= selection.risk.min() * (1 + 1e-9) + 1e-20


def check_ladders(case):
    options = case.weighting()
    y, loss = pick(
        case.rng,
        (case.responses(), "squared"),
        (case.labels(), "zero_one"),
        (case.labels(), "brier"),
    )
    most = case.neighbours(None).available
    ks = [case.k(most) for _ in range(5)]
    selection = nearstat.select_k(
        case.passed(case.X), y, loss=loss, candidates=ks, copies="keep", **options, **case.keywords
    )
    assert_risks(case, selection, y, options)


def check_default_fits(case):
    kind, y = pick(
        case.rng, (nearstat.KNNRegressor, case.responses()), (nearstat.KNNClassifier, case.labels())
    )
    model = case.fit(kind, y)
    if not model.selection_.copies_left_out and model.selection_.rule != "calibration":
        assert_risks(case, model.selection_, y, {"ties": model.ties_})
    found = case.neighbours(case.Q)
    weights = case.weights_of(found, model.n_neighbors_, ties=model.ties_)
    if kind is nearstat.KNNRegressor:
        assert_allclose(model.predict(case.asked), found.means(weights, y), atol=1e-10)
    else:
        k, priors = model.n_neighbors_, np.bincount(y, case.row_weights) / case.row_weights.sum()
        expected = (k * found.shares(weights, y) + model.smoothing_ * priors) / (
            k + model.smoothing_
        )
        for power, *factors in model._calibrations or []:
            expected = np.maximum(expected, np.finfo(float).tiny) ** power * np.exp(factors)
            expected /= expected.sum(axis=1, keepdims=True)
        assert_allclose(model.predict_proba(case.asked), expected, atol=1e-11)
        assert_array_equal(
            model.predict(case.asked), model.predict_proba(case.asked).argmax(axis=1)
        )


def check_kernel_regression(case):
    found, y = case.neighbours(case.Q), case.responses()
    kernel = pick(case.rng, "naive", "epanechnikov")
    given = found.distances[0, case.k(found.available) - 1] or 1.0
    model = case.fit(
        nearstat.KernelRegressor, y, pick(case.rng, given, given, "auto"), kernel=kernel
    )
    inside = found.distances <= (h := model.bandwidth_)
    weights = (
        1.0 * inside if kernel == "naive" else 1 - (np.where(inside, found.distances, h) / h) ** 2
    )
    weights = np.where(
        weights.any(axis=1, keepdims=True), weights, found.distances == found.distances[:, :1]
    )
    assert_allclose(
        model.predict(case.asked), found.means(case.weighted(found, weights), y), atol=1e-8
    )


def check_density_and_entropy(case):
    if "p" not in case.space:
        return check_queries(case)
    case.left_out, case.weights = {}, None
    found, (n, d), p = case.neighbours(case.Q), case.X.shape, case.space["p"]
    k = case.k(found.available)
    log_unit = d * (np.log(2) + gammaln(1 + 1 / p)) - gammaln(1 + d / p)
    with np.errstate(divide="ignore"):
        log_volumes = (
            log_unit
            + d * np.log(found.distances[:, k - 1])
            - np.log(case.space.get("metric", 1)).sum()
        )
    model = nearstat.KNNDensity(k, resolution=0, **case.space).fit(case.X)
    logs, flat = model.score_samples(case.Q), np.log(k / found.available) - log_volumes
    # A ball that wraps around is smaller, and has a test of its own.
    halves = np.multiply(case.space.get("period", np.inf), case.space.get("metric", 1)) / 2
    fits = found.distances[:, k - 1] <= halves.min()
    assert_allclose(logs[fits], flat[fits], atol=1e-9)
    assert (logs >= flat - 1e-9).all()
    # Rows that differ only in their last bits are refused, as having no density.
    is_spread = (np.diff(np.sort(case.X[:, 0])) > 1e-12 * np.abs(case.X[:, 0]).min()).mean() > 0.5
    if case.Q is None and d == 1 and np.isfinite(log_volumes).all() and is_spread:
        estimate = nearstat.entropy(case.X, k, resolution=0, **case.space)
        assert_allclose(estimate.pointwise, log_volumes + np.log(n) - digamma(k), atol=1e-9)
    return None


def check_noise_and_weights(case):
    if str(case.space.get("metric")) == "cosine":
        case.X = np.where(case.X.any(axis=1, keepdims=True), case.X, 1)
    found, y = case.neighbours(None), case.responses()
    errors = y[:, None] - y[found.rows[:, :2]]
    for method, terms in (("difference", errors[:, 0] ** 2 / 2), ("product", errors.prod(axis=1))):
        estimate = nearstat.residual_variance(
            case.X, y, method=method, ties="index", **case.keywords
        )
        assert_allclose(estimate.value, np.average(terms, weights=case.weights), atol=1e-9)
    best = nearstat.select_weights(
        case.X, y, min(found.available, 8), ties="index", **case.keywords
    )
    means = found.means(case.weighted(found, weight_table(found.distances, best.weights)), y)
    assert_allclose(best.risk, np.average((means - y) ** 2, weights=case.weights), rtol=1e-7)


def check_transformers(case):
    case.weights = None
    Q = case.X if case.Q is None else case.Q
    k = case.k(len(case.X) - 1)
    graph = (
        nearstat.KNNTransformer(k, **case.space).fit(case.passed(case.X)).transform(case.passed(Q))
    )
    assert_array_equal(graph.indices, case.neighbours(Q).rows[:, : k + 1].ravel())
    ranks = ((Q[:9, None] > case.X).sum(axis=1) + (Q[:9, None] >= case.X).sum(axis=1)) / 2
    assert_array_equal(nearstat.RankTransformer().fit(case.X).transform(Q[:9]), ranks)


def check_clusters(case):
    n, rows = len(case.X), case.passed(case.X)
    table = distance_table(case.X, case.X, case.space)
    least = case.k(n)
    cores = np.sort(np.where(np.eye(n, dtype=bool), 0, table))[:, least - 1]
    distances, pairs = nearstat.minimum_spanning_tree(rows, min_samples=least, **case.space)
    reaches = np.maximum(table, np.maximum.outer(cores, cores))
    assert_array_equal(pairs, expected := spanning_tree(reaches))
    assert_array_equal(distances, reaches[tuple(expected.T)])
    eps = pick(case.rng, *distances) or 1.0
    found = nearstat.DBSCAN(eps, min_samples=least, **case.space).fit(rows)
    assert_array_equal(found.labels_, density_clusters(table, cores <= eps, eps))


def check_large(rng):
    """Sizes at which the planner takes clusters, pairs or shares. Brute force checks a sample."""
    n, d = pick(rng, (3000, 130), (5000, 40), (9000, 24), (20_000, 9))
    data = pick(rng, *KINDS, clusters, normal, normal)(rng, (n + 100, d))
    X, Q, k = data[:n], pick(rng, None, data[n:], data[-7:]), pick(rng, 1, 4, 15, 40)
    left_out = {"groups": np.arange(n) // 700} if Q is None and rng.random() < 0.3 else {}
    space = pick(rng, {"p": 2}, {"p": 2}, {"metric": "cosine"})
    found = nearstat.KDTree(X, n_jobs=pick(rng, 1, 3), **space).query(Q, k, **left_out)
    asked = rng.integers(0, len(found[0]), 12)
    table = distance_table(X, (X if Q is None else Q)[asked], space)
    labels = left_out.get("groups", np.arange(n))
    expected = Neighbours.of(table, (labels[asked, None] == labels) & (Q is None))
    assert_array_equal(found[1][asked], expected.rows[:, :k])
    assert_array_equal(found[0][asked], expected.distances[:, :k])


LARGE_ONE_IN = 151
CHECKS = (
    check_clusters,
    check_clusters,
    check_queries,
    check_queries,
    check_radius_queries,
    check_regression,
    check_classification,
    check_ladders,
    check_default_fits,
    check_kernel_regression,
    check_density_and_entropy,
    check_noise_and_weights,
    check_transformers,
    check_changes,
    check_changes,
)
NEED_COORDINATES = (check_density_and_entropy, check_noise_and_weights)


def run_case(number):
    rng = np.random.default_rng(number)
    check = CHECKS[number % len(CHECKS)] if (number + 1) % LARGE_ONE_IN else check_large
    isa = pick(rng, *_core.supported_isas())
    strategy = pick(rng, "automatic", "automatic", *_core.Strategy.__members__)
    try:
        if check is check_large:
            # The slower instruction sets and walks would take seconds, and have the small cases.
            isa, strategy = _core.active_isa(), pick(rng, "automatic", "clusters", "mutual")
        with forced(isa, strategy), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The radius .* is more than half the period")
            if check is check_large:
                check_large(rng)
            else:
                check(Case.of(rng, check not in NEED_COORDINATES and rng.random() < 0.3))
    except Exception as error:
        raise AssertionError(f"Case {number} fails: {check.__name__}, {isa}, {strategy}") from error


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with ProcessPoolExecutor() as pool:
        passed = len(list(pool.map(run_case, range(first, first + count), chunksize=50)))
    print(f"Instruction sets: {', '.join(_core.supported_isas())}\n{passed} passed, 0 failed")
