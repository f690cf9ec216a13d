"""TableImputer against KNNImputer and iterated forests, on real tables with values removed."""

import time
import warnings
from importlib import import_module
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn import impute
from sklearn.ensemble import ExtraTreesRegressor

import nearstat
from datasets import Floats
from pages import write_table
from real_tables import CLASSIFICATIONS, FURTHER, KEPT_APART, REGRESSIONS

MOST_ROWS, SHARE = 1000, 0.15
NAMES = (
    "diamonds concrete Boston Auto quakes College Computers pima phoneme "
    "magic penguins biomass Hitters Carseats"
)
TABLES = [
    t for t in REGRESSIONS + CLASSIFICATIONS + FURTHER + KEPT_APART if t.name in NAMES.split()
]


def gaps_for(X: Floats, depends: bool) -> Any:
    """If they depend on another column, it is the first, which stays whole."""
    draws = np.random.default_rng(0).random(X.shape)
    if not depends:
        return draws < SHARE
    chances = 3 * SHARE * (rankdata(X[:, 0]) / len(X)) ** 2
    return (draws < chances[:, None]) & (np.arange(X.shape[1]) > 0)


def measure(X: Floats, depends: bool) -> Floats:
    """The error and the seconds of each method."""
    forest = ExtraTreesRegressor(50, n_jobs=-1, random_state=0)
    iterated = import_module("sklearn.impute").IterativeImputer(forest, max_iter=5, random_state=0)
    gaps, found = gaps_for(X, depends), []
    for model in (nearstat.TableImputer(), impute.KNNImputer(), iterated):
        start = time.perf_counter()
        errors = (model.fit_transform(np.where(gaps, np.nan, X)) - X)[gaps]
        found.append([np.sqrt(np.mean(errors**2)), time.perf_counter() - start])
    return np.array(found)


def main() -> None:
    import_module("sklearn.experimental.enable_iterative_imputer")
    warnings.simplefilter("ignore")
    tables = [
        table.load(MOST_ROWS)[0].select_dtypes("number").dropna().to_numpy(float)
        for table in TABLES
    ]
    rows = []
    for title, depends in (("At random", False), ("Depending on another column", True)):
        found = np.array([measure((X - X.mean(axis=0)) / X.std(axis=0), depends) for X in tables])
        ratios = np.exp(np.log(found[:, :1] / found[:, 1:]).mean(axis=0))
        rows.append([title, *(f"{ratio:.2f}" for ratio in (*ratios[:, 0], ratios[1, 1]))])
    titles = [
        "Gaps",
        "Our error over `KNNImputer`'s",
        "Over the forest's",
        "Our time over the forest's",
    ]
    write_table("gaps", "imputation", titles, rows)


if __name__ == "__main__":
    main()
