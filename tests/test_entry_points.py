"""Every public call gives one result, whatever holds the data, or an error that names the cause."""

from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import nearstat as ns
from nearstat import distributed

_rng = np.random.default_rng(0)
N = 90
# Eighths, which every dtype below holds exactly.
COLUMNS = {"a": _rng.permutation(N) - 30.0, "b": _rng.permutation(8 * N)[:N] / 8}
NOISE = _rng.permutation(4 * N)[:N] / 8
Y = COLUMNS["a"] + NOISE
CLASSES = (np.median(Y) < Y).astype(int)


def fitted(name, method, *arguments, y=Y, **options):
    def call(X, Q, hold):
        model = getattr(ns, name)(*arguments, **options).fit(X, hold(y))
        found = getattr(model, method)(Q)
        return found.toarray() if hasattr(found, "toarray") else found

    return call


def sharded(name, y):
    return lambda X, Q, hold: getattr(distributed, name)(3).fit(X, hold(y)).predict(Q).compute()


# Each takes a training table, a table of queries, and a function that wraps one column.
WITH_QUERIES = {
    "KDTree": lambda X, Q, hold: ns.KDTree(X).query(Q, 3),
    "NearestNeighbors": fitted("NearestNeighbors", "kneighbors"),
    "KNNTransformer": fitted("KNNTransformer", "transform"),
    "KNNDensity": fitted("KNNDensity", "score_samples"),
    **{
        name: fitted(name, "transform")
        for name in ("RankTransformer", "AffineRankTransformer", "LearnedScaler", "FeatureSelector")
    },
    **{
        f"{kind}Regressor": fitted(f"{kind}Regressor", "predict")
        for kind in ("KNN", "Kernel", "LocalLinear", "Table")
    },
    **{
        f"{kind}Classifier": fitted(f"{kind}Classifier", "predict_proba", y=CLASSES)
        for kind in ("KNN", "Kernel", "LocalLinear", "Table")
    },
    "LocalOutlierFactor": fitted("LocalOutlierFactor", "score_samples", novelty=True),
    "KNNOutlierDetector": fitted("KNNOutlierDetector", "pvalues"),
    "KNNImputer": fitted("KNNImputer", "transform"),
    "HDBSCAN": fitted("HDBSCAN", "predict"),
    "two_sample_test": lambda X, Q, hold: ns.two_sample_test(X, Q, n_resamples=9).pointwise,
    "kl_divergence": lambda X, Q, hold: ns.kl_divergence(X, Q).value,
    "validation": lambda X, Q, hold: ns.select_k(X, hold(Y), validation=(Q, Y)).risk,
    "ShardedTree": lambda X, Q, hold: distributed.ShardedTree(X).query(Q, 3)[1].compute(),
    "ShardedRegressor": sharded("ShardedRegressor", Y),
    "ShardedClassifier": sharded("ShardedClassifier", CLASSES),
    "predict": lambda X, Q, hold: distributed.predict(
        ns.KNNRegressor(3).fit(X, hold(Y)), Q
    ).compute(),
}
CALLS = {
    **WITH_QUERIES,
    "DBSCAN": lambda X, Q, hold: ns.DBSCAN(9).fit(X, sample_weight=hold(NOISE / 9)).labels_,
    "minimum_spanning_tree": lambda X, Q, hold: ns.minimum_spanning_tree(X)[1],
    "score": lambda X, Q, hold: ns.KNNRegressor(3).fit(X, Y).score(X, hold(Y)),
    "accuracy": lambda X, Q, hold: ns.KNNClassifier(3).fit(X, CLASSES).score(X, hold(CLASSES)),
    "groups": lambda X, Q, hold: ns.KDTree(X).query(None, 2, groups=hold(CLASSES)),
    "radii": lambda X, Q, hold: ns.KDTree(X).count_within(None, hold(NOISE)),
    "entropy": lambda X, Q, hold: ns.entropy(X, sample_weight=hold(1 + NOISE)).value,
    "renyi_entropy": lambda X, Q, hold: ns.renyi_entropy(X, 2, sample_weight=hold(1 + NOISE)).value,
    "intrinsic_dimension": lambda X, Q, hold: ns.intrinsic_dimension(X).value,
    "pairwise_information": lambda X, Q, hold: np.asarray(
        ns.pairwise_information(X, sample_weight=hold(1 + NOISE)), float
    ),
    "mutual_information_scores": lambda X, Q, hold: ns.mutual_information_scores(X, hold(Y)),
    **{
        name: lambda X, Q, hold, name=name: getattr(ns, name)(X, hold(Y)).value
        for name in ("mutual_information", "transfer_entropy", "residual_variance")
    },
    **{
        name: lambda X, Q, hold, name=name: getattr(ns, name)(X, hold(Y), n_resamples=5).statistic
        for name in ("independence_test", "transfer_entropy_test")
    },
    "select_k": lambda X, Q, hold: ns.select_k(X, hold(Y)).risk,
    "select_weights": lambda X, Q, hold: ns.select_weights(X, hold(Y), 4).weights,
    "select_features": lambda X, Q, hold: ns.select_features(X, hold(Y)).subset_risks,
    "bayes_error": lambda X, Q, hold: ns.bayes_error(X, hold(CLASSES)).upper,
}
# These take no second argument with an entry for each row.
UNPAIRED = {
    "LocalOutlierFactor",
    "KNNImputer",
    "HDBSCAN",
    "two_sample_test",
    "minimum_spanning_tree",
    "KDTree",
    "ShardedTree",
    "kl_divergence",
    "intrinsic_dimension",
    "NearestNeighbors",
}
UNPAIRED |= {"KNNTransformer", "RankTransformer", "AffineRankTransformer"}


def arrays(columns):
    return np.column_stack(list(columns.values()))


def decimals(values):
    return [Decimal(value) for value in values.tolist()]


# For each container: how it holds a table, and one column.
FORMS = {
    "lists": (lambda c: arrays(c).tolist(), list),
    "float32": (lambda c: arrays(c).astype(np.float32), lambda v: v.astype(np.float32)),
    "structured": (lambda c: pd.DataFrame(c).to_records(index=False), np.asarray),
    "pandas": (pd.DataFrame, pd.Series),
    "pandas, narrow": (lambda c: pd.DataFrame(c).astype({"a": "int8", "b": "float32"}), pd.Series),
    "pandas, nullable": (lambda c: pd.DataFrame(c).convert_dtypes(), pd.array),
    "pandas on Arrow": (
        lambda c: pd.DataFrame(c).convert_dtypes(dtype_backend="pyarrow"),
        lambda v: pd.Series(v).convert_dtypes(dtype_backend="pyarrow"),
    ),
    "pandas, Decimal": (
        lambda c: pd.DataFrame({name: decimals(v) for name, v in c.items()}),
        lambda v: pd.Series(decimals(v)),
    ),
    "pandas, one name twice": (lambda c: pd.DataFrame(arrays(c), columns=["a", "a"]), pd.Series),
    "polars": (lambda c: pl.DataFrame(c).cast({"a": pl.Int16}), pl.Series),
    "polars, a series of arrays": (lambda c: pl.Series(arrays(c)), pl.Series),
    "polars, a series of lists": (lambda c: pl.Series(arrays(c).tolist()), pl.Series),
    "Arrow table": (pa.table, lambda v: pa.chunked_array([v[:7], v[7:]])),
    "Arrow batch": (pa.record_batch, pa.array),
    "Arrow, one name twice": (lambda c: pa.table(list(c.values()), ["a", "a"]), pa.array),
}
NAMED = ["structured", "pandas", "polars", "Arrow table", "Arrow batch"]
QUERIES = {"a": COLUMNS["a"] + 1, "b": COLUMNS["b"][::-1] + 0.125}


@cache
def expected(name):
    return CALLS[name](arrays(COLUMNS), arrays(QUERIES), np.asarray)


def test_the_table_lists_every_public_name():
    results = {name for name in ns.__all__ if ns._results.__dict__.get(name)}
    assert set(ns.__all__) - results - set(CALLS) == {
        "build_config",
        "progress",
        "TableImputer",
    }
    assert set(distributed.__all__) <= set(CALLS)


@pytest.mark.parametrize("name", CALLS)
def test_every_container_gives_the_same_result(name):
    for form, (table, hold) in FORMS.items():
        found = CALLS[name](table(COLUMNS), table(QUERIES), hold)
        assert_allclose(np.array(found, float), expected(name), rtol=1e-9, err_msg=form)


@pytest.mark.parametrize("name", WITH_QUERIES)
def test_columns_in_another_order_are_never_read_by_position(name):
    for trained, asked in zip(NAMED, np.roll(NAMED, 1), strict=True):
        X, Q = FORMS[trained][0](COLUMNS), FORMS[asked][0](dict(reversed(QUERIES.items())))
        if name.startswith(("Table", "KNNOutlier", "two_sample")):  # These match them by name.
            assert_allclose(CALLS[name](X, Q, np.asarray), expected(name), rtol=1e-9)
            continue
        with pytest.raises(ValueError, match=r"\['b', 'a'\].*\['a', 'b'\]"):
            CALLS[name](X, Q, np.asarray)


@pytest.mark.parametrize(
    "name", sorted(set(CALLS) - UNPAIRED - {"KNNDensity", "KNNOutlierDetector"})
)
def test_a_pandas_index_in_another_order_is_refused(name):
    X, Q = pd.DataFrame(COLUMNS), pd.DataFrame(QUERIES)
    with pytest.raises(ValueError, match=r"same pandas index as (X|source), but in another order"):
        CALLS[name](X, Q, lambda v: pd.Series(v).sort_values())
    # An index that merely differs, as after a lag, says nothing about the pairs.
    found = CALLS[name](X, Q, lambda v: pd.Series(v, range(1, N + 1)))
    assert_allclose(found, expected(name), rtol=1e-9)


TAKE_TIMES = {
    *(name for name in CALLS if "information" in name or name.startswith(("Table", "transfer"))),
    "independence_test",
    "KNNOutlierDetector",
    "two_sample_test",
}


@pytest.mark.parametrize("name", CALLS)
def test_times_in_any_unit_give_one_result_or_are_refused_by_name(name):
    def with_times(form, columns, unit):
        days = np.datetime64("2020-01-01") + columns["a"].astype("timedelta64[D]")
        table = {"structured": FORMS["structured"][0], "polars": pl.DataFrame}.get(form)
        return (table or FORMS[form][0])({**columns, "a": days.astype(f"datetime64[{unit}]")})

    results = []
    for form, unit, other in zip(
        NAMED, ["s", "ns", "ms", "us", "ns"], ["ns", "s", "us", "ms", "s"], strict=True
    ):
        X, Q = with_times(form, COLUMNS, unit), with_times(form, QUERIES, other)
        if name in TAKE_TIMES:
            results.append(CALLS[name](X, Q, np.asarray))
            assert_allclose(results[-1], results[0], rtol=1e-9, err_msg=form)
        else:
            with pytest.raises(ValueError, match=r"real numbers.*\('a'\)"):
                CALLS[name](X, Q, np.asarray)
