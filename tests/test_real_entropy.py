"""Entropy, divergence and density on data as they come."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from nearstat import KNNDensity, entropy, intrinsic_dimension, kl_divergence, renyi_entropy
from reference import covers, series

NORMAL = np.log(2 * np.pi * np.e) / 2


def less_column_means(rng, columns=12):
    table = (3 * rng.normal(size=(6000 // columns, columns))).round()
    return (table - table.mean(axis=0)).ravel()


def far_offsets(rng):
    offsets = 1000.0 * np.arange(5000)
    return (offsets + rng.normal(size=5000).round(1)) - offsets


def metropolis(rng, d):
    chain, steps, chances = (
        np.zeros((30_000, d)),
        1.7 * rng.normal(size=(30_000, d)),
        np.log(rng.random(30_000)),
    )
    for t in range(1, len(chain)):
        here, there = chain[t - 1], chain[t - 1] + steps[t]
        chain[t] = there if chances[t] < (here @ here - there @ there) / 2 else here
    return chain


def importance_resample(rng):
    draws = 1.6 * rng.normal(size=(8000, 2))
    weights = np.exp(-(draws**2).sum(axis=1) * (1 - 1 / 1.6**2) / 2)
    return rng.choice(draws, 8000, p=weights / weights.sum())


RECORDS = {
    "strays": (
        lambda r: np.r_[(10 * r.normal(size=8000)).round(), 0.5, 1.5, 2.5],
        NORMAL + np.log(10),
    ),
    "many strays": (lambda r: np.r_[r.normal(size=8000).round(1), r.normal(size=200)], NORMAL),
    "heaping": (lambda r: np.r_[r.normal(size=1000).round(1), r.normal(size=7000)], NORMAL),
    "far offsets": (far_offsets, NORMAL),
    "two precisions": (
        lambda r: np.r_[r.normal(size=2500).round(1), r.normal(size=2500).round(3)],
        NORMAL,
    ),
    "a clock": (lambda r: (1.7e9 + r.normal(size=5000)).round(1), NORMAL),
    "twelve grids": (less_column_means, NORMAL + np.log(3)),
    "three grids": (lambda r: less_column_means(r, 3), NORMAL + np.log(3)),
    "two digits": (
        lambda r: [float(f"{x:.2g}") for x in r.lognormal(0, 2, 20_000)],
        NORMAL + np.log(2),
    ),
    "digits": (lambda r: r.integers(0, 10, 5000), np.log(10)),
    "rounded clusters": (
        lambda r: (r.normal(size=6000) + 1000 * (np.arange(6000) % 6)).round(1),
        NORMAL + np.log(6),
    ),
    "narrow peaks": (
        lambda r: r.normal(size=6000) + 100 * r.integers(0, 100, 6000),
        NORMAL + np.log(100),
    ),
    "chain": (lambda r: metropolis(r, 1), NORMAL),
    "chain in the plane": (lambda r: metropolis(r, 2), 2 * NORMAL),
    "bootstrap": (lambda r: r.choice(r.normal(size=5000), 5000), NORMAL),
    "importance": (importance_resample, 2 * NORMAL),
    "even steps": (lambda r: np.linspace(0, 1, 1000), 0),
    "cube": (lambda r: r.random((8000, 6)), 0),
    "near the largest": (
        lambda r: r.uniform(-1, 1, (5000, 2)) * 1.7e308,
        2 * (np.log(2) + np.log(1.7e308)),
    ),
    "subnormal": (lambda r: r.normal(size=(5000, 2)) * [1e-315, 1], 2 * NORMAL + np.log(1e-315)),
}


@pytest.mark.parametrize("name", RECORDS)
def test_entropy_of_recorded_data(rng, name):
    record, truth = RECORDS[name]
    assert entropy(record(rng)).value == pytest.approx(truth, abs=0.05)


CHANGES = {
    "sorted": lambda X, r: X[np.argsort(X[:, 0])],
    "sorted by a hidden key": lambda X, r: X[np.argsort(X.sum(axis=1) + r.normal(size=len(X)))],
    "doubled": lambda X, r: np.tile(X, (2, 1)),
    "bootstrapped": lambda X, r: r.choice(X, len(X)),
    "strays": lambda X, r: np.vstack([X[3:], X[:3] + r.random((3, 1)) / 10]),
    "offset": lambda X, r: (X + (b := 1e6 * r.random(X.shape))) - b,
    "float32": lambda X, r: np.where(r.random(X.shape) < 0.5, X.astype(np.float32), X),
}


@pytest.mark.parametrize("name", CHANGES)
@settings(max_examples=8)
@given(seed=st.integers(0, 999), d=st.integers(1, 2), decimals=st.sampled_from([1, 2, 12]))
def test_invariances(name, seed, d, decimals):
    rng = np.random.default_rng(seed)
    X = rng.gamma(3, size=(2000, d)).round(decimals)
    before, after = entropy(X), entropy(CHANGES[name](X, rng))
    assert abs(after - before) < (4.5 if name == "bootstrapped" else 2) * before.stderr
    assert not after.serial


def test_whole_weights_are_repeats(rng):
    X = rng.normal(size=(3000, 2))
    weights = rng.integers(0, 4, 3000)
    assert entropy(X, sample_weight=weights).value == pytest.approx(
        entropy(np.repeat(X, weights, 0)).value
    )
    tilted = np.exp(-(X**2).sum(axis=1) / 2)
    assert covers(entropy(X, sample_weight=tilted), 2 * NORMAL - np.log(2))
    assert covers(renyi_entropy(X, 2, sample_weight=tilted), np.log(2 * np.pi))
    assert KNNDensity().fit(X, sample_weight=tilted).density([[0, 0]]) == pytest.approx(
        1 / np.pi, rel=0.2
    )


@pytest.mark.parametrize("d", [2, 3, 6])
def test_rows_on_a_surface(rng, d):
    X = rng.normal(size=(5000, d))
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    thin, thick = entropy(unit), entropy(unit * (1 + rng.random((5000, 1)) / 5))
    assert thin.value < thick.value - 0.5
    assert thin.bias > max(0.3, thick.bias)


def test_where_the_data_cannot_tell_the_interval_is_wide(rng):
    assert covers(entropy(rng.normal(size=(300, 100))), 100 * NORMAL, 45)
    assert covers(entropy(rng.random((5000, 6)), 4), 0, 1.5)


def test_spheres_and_circles(rng):
    X = rng.normal(size=(5000, 3))
    places = np.column_stack(
        [np.arcsin(rng.uniform(-1, 1, 5000)), rng.uniform(-np.pi, np.pi, 5000)]
    )
    for found in (
        entropy(X, metric="cosine"),
        entropy(places, metric="haversine"),
        entropy(places[:300], 100, metric="haversine"),
    ):
        assert found.value == pytest.approx(np.log(4 * np.pi), abs=0.02)
    assert entropy(rng.normal(size=(400, 5)), 300, metric="cosine").value == pytest.approx(
        np.log(8 / 3 * np.pi**2), abs=0.02
    )
    assert_allclose(
        KNNDensity(3000, metric="haversine").fit(places).density(places[:9]),
        1 / 4 / np.pi,
        rtol=0.05,
    )
    for d in (1, 2):
        angles = rng.vonmises(0, 2, (4000, d))
        values = [entropy(angles + cut, period=2 * np.pi).value for cut in (0, 1, np.pi)]
        assert_allclose(values, values[0], atol=1e-9)
        assert values[0] == pytest.approx(d * stats.vonmises(2).entropy(), abs=0.05)


def test_the_interval_of_a_series_covers(rng):
    found = [
        entropy(np.column_stack([series(rng, 3000, 0.95), series(rng, 3000, 0.95)]))
        for _ in range(20)
    ]
    assert all(estimate.serial for estimate in found)
    assert np.mean([covers(estimate, 2 * NORMAL) for estimate in found]) >= 0.85


def test_divergence_within_one_law(rng):
    X, Y = rng.normal(size=(5000, 10)), rng.normal(size=(200, 10))
    for first, second in ((X, Y), (Y, X), (X, X[:1000]), (X[:1000], X), (X.round(3), X.round(3))):
        found = kl_divergence(first, second)
        assert covers(found, 0)
        assert abs(found) < 0.15
    assert kl_divergence(X, X).value == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(("d", "shift"), [(1, 1), (1, 6), (8, 0.5)])
def test_the_interval_of_a_divergence_covers(rng, d, shift):
    truth = d * shift**2 / 2
    found = [
        kl_divergence(rng.normal(size=(2000, d)), shift + rng.normal(size=(700, d)))
        for _ in range(15)
    ]
    assert np.mean([covers(estimate, truth, 0.5 + 2 * truth) for estimate in found]) >= 0.85


@pytest.mark.parametrize(
    ("law", "x"), [(stats.uniform, 0), (stats.expon, 0), (stats.norm, 3), (stats.norm, 0)]
)
def test_density_at_edges_and_in_tails(rng, law, x):
    models = [KNNDensity().fit(law.rvs(size=(5000, 1), random_state=rng)) for _ in range(30)]
    lower, upper = np.array([model.density_interval([[x]]) for model in models])[:, :, 0].T
    assert np.mean((lower < law.pdf(x)) & (law.pdf(x) < upper)) >= 0.85
    if x == 0:
        assert np.median([abs(model.density([[x]])[0] / law.pdf(x) - 1) for model in models]) < 0.12


def test_density_at_a_corner_and_of_blurred_grids(rng):
    assert KNNDensity().fit(rng.random((20_000, 2))).density([[0, 0]]) == pytest.approx(1, rel=0.4)
    for x in (far_offsets(rng), np.tile(rng.normal(size=4000), 2)):
        model = KNNDensity().fit(x[:, None])
        assert model.density([[0]]) == pytest.approx(0.4, rel=0.2)
        assert model.density().shape == x.shape


@pytest.mark.parametrize("d", [1, 2, 5])
def test_intrinsic_dimension(rng, d):
    X = rng.normal(size=(3000, d + 1))
    X = (
        X
        / np.linalg.norm(X, axis=1, keepdims=True)
        @ np.linalg.qr(rng.normal(size=(9, 9)))[0][: d + 1]
    )
    for rows in (X, np.vstack([X, X])):
        found = intrinsic_dimension(rows)
        assert covers(found, d)
        assert [found.value, found.pointwise.mean()] == pytest.approx([d, d], rel=0.05)


def test_an_estimate_acts_as_its_value(rng):
    found = entropy(rng.normal(size=100))
    assert f"{found:.3f}" == f"{found.value:.3f}"
    assert [found / 2, 2 - found, found * found, -found] == [
        found.value / 2,
        2 - found.value,
        found.value**2,
        -found.value,
    ]
    assert 0 < found < 3
    assert np.exp(found) == np.exp(found.value)


def test_one_year_of_seasons(rng):
    hours = np.arange(8760)
    weather = 20 * np.sin(2 * np.pi * hours / 8760) + 7 * series(rng, 8760, 0.99)
    assert abs(entropy(weather) - entropy(rng.permutation(weather))) < 0.06
