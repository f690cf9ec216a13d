import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.special import digamma

from nearstat import mutual_information
from reference import distances_between, ranked, sample

N = 10_000


def pair(rho, seed=0, n=N):
    x, noise = sample("normal", n, 2, seed).T
    return x, rho * x + np.sqrt(1 - rho**2) * noise


def gaussian(rho):
    return -np.log(1 - rho**2) / 2


@pytest.mark.parametrize("conditioned", [False, True])
def test_textbook_formula(strategy, conditioned):
    data = sample("normal", 400, 4) @ sample("normal", 4, 4, 1)
    scaled = data / data.std(axis=0)
    z = [3] if conditioned else []
    radii = ranked(scaled[:, [0, 1, 2, *z]], metric="chebyshev")[0][:, 3:4]

    def term(columns):
        return digamma(
            (distances_between(scaled[:, columns], scaled[:, columns], "chebyshev") < radii).sum(
                axis=1
            )
        )

    expected = digamma(4) + (term(z) if z else digamma(400)) - term([0, 1, *z]) - term([2, *z])
    found = mutual_information(data[:, :2], data[:, 2], given=data[:, 3] if z else None, k=4)
    assert found.value == pytest.approx(expected.mean(), abs=1e-12)


RECORDS = {
    "as drawn": lambda x, y: (x, y),
    "rescaled": lambda x, y: (x * 1e4, y * 1e-200),
    "rounded": lambda x, y: (x.round(1), y.round(1)),
    "one rounded": lambda x, y: (x.round(1).astype(np.float32) * 3, y),
    "skewed": lambda x, y: (np.exp(4 * x), y),
    "outlier": lambda x, y: (np.append(x, 1e12), np.append(y, 0)),
    "recorded twice": lambda x, y: (np.tile(x, 2), np.tile(y, 2)),
}


@pytest.mark.parametrize("rho", [0, 0.8])
@pytest.mark.parametrize("name", RECORDS)
def test_normal_pairs(name, rho):
    values = [mutual_information(*RECORDS[name](*pair(rho, seed))).value for seed in range(4)]
    assert np.mean(values) == pytest.approx(gaussian(rho), abs=0.015)


@pytest.mark.parametrize("rho", [0, 0.6])
def test_conditioning(rho):
    x, y = pair(rho)
    z = sample("normal", N, 1, 9)[:, 0]
    assert mutual_information(x + z, y - z, given=z).value == pytest.approx(
        gaussian(rho), abs=0.025
    )
    shifted = x + 3 * (z > 0), y + 3 * (z > 0)
    assert mutual_information(*shifted, given=z > 0).value == pytest.approx(
        gaussian(rho), abs=0.025
    )


def test_independent_discrete_and_zero_inflated_columns():
    rng = np.random.default_rng(0)
    draws = [
        lambda: rng.integers(0, 3, N),
        lambda: rng.poisson(20, N),
        lambda: rng.choice(list("abcdefgh"), N),
        lambda: rng.exponential(size=N) * (rng.random(N) < 0.3),
    ]
    assert max(abs(mutual_information(a(), b()).value) for a in draws for b in draws) < 0.025


def test_dependent_labels():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, N)
    y = np.where(rng.random(N) < 0.7, x, rng.integers(0, 4, N))
    truth = np.log(4) - stats.entropy([0.775, 0.075, 0.075, 0.075])
    names = np.array(list("dacb"))[x]
    forms = (
        x,
        names,
        pd.Categorical(names),
        pd.DataFrame({"a": names, "b": 1.5}),
        pl.DataFrame({"a": names}),
    )
    for form in forms:
        assert mutual_information(form, y).value == pytest.approx(truth, abs=0.025)


def test_rows_of_numbers_beside_labels():
    x, y = pair(0.8, n=500)
    frame = pd.DataFrame({"x": x, "side": np.where(x > 0, "a", "b")})
    assert (
        mutual_information(frame.to_numpy().tolist(), y).value == mutual_information(frame, y).value
    )


def test_a_constant_has_no_information():
    labels = np.arange(50_000) % 5000 == 0
    assert mutual_information(np.ones(50_000), labels).value == 0


def test_jitter_is_independent_of_data_drawn_with_the_same_seed():
    noise = np.random.default_rng(0).random(N)
    assert abs(mutual_information(np.arange(N) % 2, noise, random_state=0).value) < 0.025


@pytest.mark.parametrize("rho", [0, 0.9])
@pytest.mark.parametrize("name", ["as drawn", "rounded"])
def test_standard_error(name, rho):
    found = [mutual_information(*RECORDS[name](*pair(rho, seed, 2000))) for seed in range(100)]
    ratio = np.mean([e.stderr for e in found]) / np.std([e.value for e in found])
    assert (
        1 / 1.5 < ratio < (1.5 if rho else 2)
    )  # Near zero, shrinkage makes the estimate steadier.


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2], "3 rows, but X has 2"),
        ([1, np.nan, 2], "NaN in row 1"),
        (
            pd.DataFrame({"a": [1, 2, 3], "b": ["u", "v", None]}),
            r"X is missing .* row 2, column 1 \('b'\)",
        ),
        (np.ma.masked_equal([[1], [2], [3]], 2), "masked in row 1"),
        ([], "shape"),
    ],
)
def test_bad_input(X, message):
    with pytest.raises(ValueError, match=message):
        mutual_information(X, [1, 2, 3])


def test_a_long_sample_is_factored_in_parts(rng, monkeypatch):
    X = rng.normal(size=(3000, 2))
    Y = X @ [[1, 0.5], [0, 1]] + rng.normal(size=(3000, 2))
    whole = mutual_information(X, Y)
    monkeypatch.setattr("nearstat._maps.whitening.ROWS_AT_ONCE", 700)
    assert mutual_information(X, Y).value == pytest.approx(whole.value, abs=0.03)
