"""The four statements about rows mean the same everywhere, and every result says what it did."""

import pickle

import numpy as np
import pytest

import nearstat
from reference import covers, series

ROWS = 240


def fitted(estimator, labels=False, **settings):
    def call(X, y, window=None, copies="auto", **rows):
        model = estimator(window=window, copies=copies, **settings)
        return model.fit(X, y > 0 if labels else y, **rows)

    return call


def joined(function, *arguments):
    return lambda X, y, **rows: function(np.c_[X, y], *arguments, **rows)


CALLS = {
    "entropy": joined(nearstat.entropy),
    "renyi_entropy": joined(nearstat.renyi_entropy, 2),
    "intrinsic_dimension": joined(nearstat.intrinsic_dimension),
    "kl_divergence": lambda X, y, **rows: nearstat.kl_divergence(
        np.c_[X, y], np.random.default_rng(1).normal(size=(ROWS, 3)), **rows
    ),
    "mutual_information": nearstat.mutual_information,
    "conditional information": lambda X, y, **rows: nearstat.mutual_information(
        X[:, 0], y, given=X[:, 1], **rows
    ),
    "independence_test": lambda X, y, **rows: nearstat.independence_test(
        X, y, n_resamples=9, **rows
    ),
    "transfer_entropy": nearstat.transfer_entropy,
    "transfer_entropy_test": lambda X, y, **rows: nearstat.transfer_entropy_test(
        X, y, n_resamples=9, **rows
    ),
    "select_k": nearstat.select_k,
    "select_weights": lambda X, y, **rows: nearstat.select_weights(X, y, 5, **rows),
    "select_features": nearstat.select_features,
    "residual_variance": nearstat.residual_variance,
    "bayes_error": lambda X, y, **rows: nearstat.bayes_error(X, y > 0, **rows),
    **{
        name: fitted(getattr(nearstat, name), "Classifier" in name)
        for name in nearstat.__all__
        if name.endswith(("Regressor", "Classifier", "Density", "Scaler", "Selector"))
    },
}


@pytest.fixture
def table(rng):
    X = rng.normal(size=(ROWS, 2))
    return X, X[:, 0] + rng.normal(size=ROWS)


@pytest.mark.parametrize("name", CALLS)
def test_every_call_takes_each_statement_and_reports_it(name, table, rng):
    statements = {
        "equal ones": {"sample_weight": rng.uniform(1, 2, ROWS)},
        "in 40 groups": {"groups": np.arange(ROWS) // 6},
        "within 3 positions": {"window": 3},
    }
    usual = CALLS[name](*table).report()
    assert "rows were used" in usual
    for words, statement in statements.items():
        result = CALLS[name](*table, **statement)
        report = result.report()
        assert words in " ".join(report.split())
        assert words not in usual
        assert pickle.loads(pickle.dumps(result)).report() == report
    assert len(report.splitlines()) <= 20
    assert repr(report) == report
    with pytest.raises(ValueError, match="copies"):
        CALLS[name](*table, copies="drop")


@pytest.mark.parametrize("name", [name for name in CALLS if "transfer" not in name])
def test_every_call_gives_one_verdict_on_copies(name, table, rng):
    for rows in (np.tile(np.arange(ROWS), 2), rng.integers(0, ROWS, ROWS)):
        report = CALLS[name](table[0][rows], table[1][rows]).report()
        assert "Copies count as one" in " ".join(report.split())


@pytest.mark.parametrize("name", list(CALLS)[:6])
def test_steps_add_up_to_the_value(name, table):
    X, y = table
    found = CALLS[name](np.exp(X), y)
    assert "neighbours" in found.steps
    assert sum(found.steps.values()) == pytest.approx(found.value, abs=1e-12)


def test_repeats_that_read_two_ways_need_a_statement(rng):
    group = rng.integers(0, 400, 2000)
    mean = rng.normal(size=400)[group]
    with pytest.raises(ValueError, match=r"distinct rows.*copies='merge'.*copies='keep'"):
        nearstat.mutual_information(group, mean)
    assert nearstat.mutual_information(group, mean, copies="keep").value == pytest.approx(
        6, abs=0.1
    )
    assert abs(nearstat.mutual_information(group, mean, copies="merge").value) < 0.1


@pytest.mark.parametrize("width", [1, 2, 7, 8, 9, 10, 30])
@pytest.mark.parametrize("digits", [2, 15])
def test_a_join_of_any_width_adds_no_information(width, digits, rng):
    pairs = np.repeat(rng.normal(size=(2000, 2)).round(digits), rng.poisson(width, 2000), axis=0)
    assert abs(nearstat.mutual_information(*rng.permutation(pairs).T).value) < 0.05


def test_a_resampled_lattice_adds_no_information(rng):
    pairs = rng.normal(size=(4000, 2)).round(1)[rng.integers(0, 4000, 4000)]
    assert abs(nearstat.mutual_information(*pairs.T).value) < 0.05


def test_importance_weights_and_frequency_tables(rng):
    z = 2 * rng.normal(size=(20_000, 2))
    found = nearstat.entropy(z, sample_weight=np.exp(-3 / 8 * (z**2).sum(axis=1)))
    assert covers(found, np.log(2 * np.pi * np.e), 0.1)
    values, counts = np.unique(rng.normal(size=20_000).round(1), return_counts=True)
    model = nearstat.KNNDensity().fit(values[:, None], sample_weight=counts)
    assert model.density([[0]]) == pytest.approx([0.4], abs=0.04)


def test_groups_widen_an_interval_until_it_covers(rng):
    groups, covered = np.arange(600) // 20, []
    for _ in range(20):
        x = 2 * rng.normal(size=30)[groups] + rng.normal(size=600)
        truth = np.log(2 * np.pi * np.e * 5) / 2
        covered.append(covers(nearstat.entropy(x, groups=groups), truth, 0.6))
    assert np.mean(covered) >= 0.85


def test_serial_noise_is_found_and_reported(rng):
    time = np.linspace(0, 6, 3000)[:, None]
    truth = np.sin(time[:, 0])
    model = nearstat.KNNRegressor().fit(time, truth + 0.3 * series(rng, 3000, 0.9))
    lower, upper = model.predict_interval(time)
    assert np.mean((lower < truth) & (truth < upper)) > 0.85
    assert np.mean(upper - lower) < 0.7
    assert "noise is serial" in model.report()


@pytest.mark.parametrize("frequency", [1, 60])
def test_a_signal_in_time_order_is_not_serial_noise(frequency, rng):
    time = np.linspace(0, 6, 3000)[:, None]
    y = np.sin(frequency * time[:, 0]) + 0.3 * rng.normal(size=3000)
    assert "serial" not in nearstat.KNNRegressor().fit(time, y).report()


def panel(rng):
    groups = np.arange(200) // 10
    return rng.normal(size=(2, 20))[:, groups] + rng.normal(size=(2, 200)), {"groups": groups}


def pair_of(draw):
    return lambda rng: ((draw(rng), draw(rng)), {})


UNRELATED = {
    "noisy autoregressions": pair_of(lambda r: series(r, 300, 0.99) + r.normal(size=300) / 2),
    "noisy walks": pair_of(lambda r: r.normal(size=300).cumsum() + 3 * r.normal(size=300)),
    "drifting walks": pair_of(lambda r: r.normal(0.5, size=300).cumsum()),
    "alternating": pair_of(lambda r: series(r, 300, -0.95)),
    "counts": pair_of(lambda r: r.poisson(2 * np.exp(0.7 * series(r, 300, 0.98)))),
    "short": pair_of(lambda r: series(r, 60, 0.9)),
    "panel": panel,
}


@pytest.mark.parametrize("kind", UNRELATED)
def test_the_level_holds_on_dependent_rows(kind, rng):
    samples = (UNRELATED[kind](rng) for _ in range(60))
    tests = [nearstat.independence_test(*pair, n_resamples=19, **rows) for pair, rows in samples]
    assert np.mean([test.pvalue <= 0.05 for test in tests]) <= 0.15


def test_a_stimulus_or_a_cycle_is_still_dependence(rng):
    stimulus = np.arange(400) // 10 % 2
    test = nearstat.independence_test(stimulus, 3 * stimulus + rng.normal(size=400), n_resamples=99)
    assert test.pvalue == 0.01
    x = np.sin(2 * np.pi * np.arange(2000) / 24) + 0.1 * rng.normal(size=2000)
    assert covers(nearstat.mutual_information(x, x + 0.1 * rng.normal(size=2000)), 1.77, 0.3)
