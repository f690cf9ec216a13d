"""`method="plain"` and `"ksg2"` are the published formulas, on the columns as given."""

import ennemi
import infomeasure
import numpy as np
import pytest
from scipy.special import digamma
from sklearn.feature_selection._mutual_info import _compute_mi_cc, _compute_mi_cd

import nearstat
from reference import distances_between

K, ROWS = 4, 300
SIX_DIGITS = {"rel": 1e-6, "abs": 1e-9}


@pytest.fixture
def columns(rng):
    x, y, z = rng.normal(size=(3, ROWS))
    return x + z, np.exp(x / 2 + y / 2 + z / 2), z


@pytest.fixture(params=["continuous", "rounded", "outlier"])
def awkward(request, columns):
    x, y, z = columns
    if request.param == "rounded":
        return x.round(1), y.round(1), (2 * z).round() / 2
    return (np.append(1e9, x[1:]), y, z) if request.param == "outlier" else columns


def apart(*columns, groups=None, window=0):
    """Max-norm distances, which are infinite to a row that is left out."""
    table, rows = np.column_stack(columns), np.arange(len(columns[0]))
    distances = np.abs(table[:, None] - table).max(axis=2)
    distances[np.abs(rows[:, None] - rows) <= window] = np.inf
    if groups is not None:
        distances[groups[:, None] == groups] = np.inf
    return distances


def kraskov(x, y, z=None, **left_out):
    given = [np.zeros(len(x)) if z is None else z]
    radii = np.sort(apart(x, y, *given, **left_out))[:, K - 1, None]
    xz, yz, zz = (
        digamma((apart(*side, *given, **left_out) < radii).sum(axis=1) + 1)
        for side in ([x], [y], [])
    )
    return np.mean(digamma(K) + zz - xz - yz)


def test_information_is_that_of_other_libraries(columns):
    x, y, z = columns
    plain = nearstat.mutual_information(x, y, method="plain").value
    assert plain == pytest.approx(_compute_mi_cc(x, y, K), **SIX_DIGITS)
    assert plain == pytest.approx(
        ennemi.estimate_mi(y, x, k=K, preprocess=False).item(), **SIX_DIGITS
    )
    assert plain == pytest.approx(
        infomeasure.mutual_information(x, y, approach="ksg", k=K, noise_level=0), **SIX_DIGITS
    )
    assert nearstat.mutual_information(x, y, given=z, method="plain").value == pytest.approx(
        ennemi.estimate_mi(y, x, cond=z, k=K, preprocess=False).item(), **SIX_DIGITS
    )


def test_information_with_labels_is_that_of_scikit_learn(columns):
    x, y, _ = columns
    labels = np.digitize(y, [0.7, 1.5])
    found = nearstat.mutual_information(x, np.array(list("abc"))[labels], method="plain")
    assert found.value == pytest.approx(_compute_mi_cd(x, labels, K), **SIX_DIGITS)


def test_transfer_entropy_is_that_of_infomeasure(columns):
    source, target = columns[0], columns[2] + np.roll(columns[0], 1)
    assert nearstat.transfer_entropy(source, target, method="plain").value == pytest.approx(
        infomeasure.transfer_entropy(source, target, approach="ksg", k=K, noise_level=0),
        **SIX_DIGITS,
    )


@pytest.mark.parametrize("left_out", [{}, {"window": 3}, {"groups": np.arange(ROWS) % 30}])
def test_information_is_the_brute_force_count(awkward, left_out):
    x, y, z = awkward
    for given in (None, z):
        found = nearstat.mutual_information(x, y, given=given, method="plain", **left_out)
        assert found.value == pytest.approx(kraskov(x, y, given, **left_out), **SIX_DIGITS)
    assert list(found.steps) == ["neighbours"]


def test_the_second_estimate_is_the_brute_force_count(awkward):
    x, y, z = awkward
    for given in (None, z):
        condition = np.zeros(ROWS) if given is None else given
        nearest = np.argsort(apart(x, y, condition), kind="stable")[:, :K]
        in_x, in_y, in_z = (
            table <= np.take_along_axis(table, nearest, 1).max(axis=1, keepdims=True)
            for table in map(apart, (x, y, condition))
        )
        xz, yz, zz = (inside.sum(axis=1) for inside in (in_x & in_z, in_y & in_z, in_z))
        terms = digamma(K) - digamma(xz) - digamma(yz)
        if given is None:
            terms += digamma(ROWS) - 1 / K
        else:
            terms += digamma(zz) - 2 / K + 1 / xz + 1 / yz
        found = nearstat.mutual_information(x, y, given=given, method="ksg2")
        assert found.value == pytest.approx(terms.mean(), **SIX_DIGITS)


def test_the_tests_and_tables_use_the_same_formula(awkward):
    x, y, _ = awkward
    truth = pytest.approx(kraskov(x, y), **SIX_DIGITS)
    assert nearstat.independence_test(x, y, method="plain", n_resamples=3).statistic == truth
    assert nearstat.mutual_information_scores(x[:, None], y, method="plain")[0] == truth
    assert nearstat.pairwise_information(np.c_[x, y], method="plain")[0, 1] == truth


def test_entropy_is_that_of_infomeasure(columns):
    X = np.column_stack(columns)
    assert nearstat.entropy(X, method="plain", p=np.inf).value == pytest.approx(
        infomeasure.entropy(X, approach="kl", k=K, noise_level=0), **SIX_DIGITS
    )


def test_entropies_divergence_and_dimension_are_their_formulas(awkward, rng):
    X, Y = np.column_stack(awkward), rng.normal(size=(200, 3))
    radii = np.sort(distances_between(X, X))[:, 1 : K + 1]
    volumes = 4 / 3 * np.pi * radii[:, -1] ** 3
    assert nearstat.entropy(X, method="plain").value == pytest.approx(
        np.log(volumes).mean() + digamma(ROWS) - digamma(K), **SIX_DIGITS
    )
    squared = np.mean((K - 1) / ((ROWS - 1) * volumes))
    assert nearstat.renyi_entropy(X, 2, method="plain").value == pytest.approx(
        -np.log(squared), **SIX_DIGITS
    )
    across = np.sort(distances_between(X, Y))[:, K - 1]
    assert nearstat.kl_divergence(X, Y, method="plain").value == pytest.approx(
        3 * np.log(across / radii[:, -1]).mean() + np.log(200 / (ROWS - 1)), **SIX_DIGITS
    )
    if radii.all():
        assert nearstat.intrinsic_dimension(X, method="plain").value == pytest.approx(
            1 / np.log(radii[:, -1:] / radii[:, :-1]).mean(), **SIX_DIGITS
        )
