"""The table estimators against LightGBM and CatBoost on real tables: error, intervals and time."""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import nearstat
from pages import write_table
from real_tables import CLASSIFICATIONS, FURTHER, KEPT_APART, REGRESSIONS, STRUCTURED, Table
from table_peers import fit_catboost, fit_lightgbm, with_categories

TABLES = REGRESSIONS + CLASSIFICATIONS + FURTHER + STRUCTURED + KEPT_APART
MOST_ROWS = 10_000
CONFIDENCE = 0.9
# CatBoost takes minutes on many classes, so it gets the tables that have at most this many.
MOST_CATBOOST_CLASSES = 10


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def losses(model: Any, X: Any, y: Any) -> Any:
    """Each row's squared error or Brier score."""
    if getattr(model, "classes_", None) is None or len(model.classes_) == 0:
        return (model.predict(X) - y) ** 2
    return np.sum((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2, axis=1)


def interval_score(lower: Any, upper: Any, y: Any) -> float:
    misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return float(np.mean(upper - lower + 2 / (1 - CONFIDENCE) * misses))


def measure(table: Table, with_catboost: bool) -> dict[str, float]:
    """On a quarter of the rows, held out."""
    X, y = table.load(MOST_ROWS)
    n, labels, coded = len(y) * 3 // 4, table.task == "labels", with_categories(X)
    kind = nearstat.TableClassifier if labels else nearstat.TableRegressor
    ours, our_time = timed(lambda: kind().fit(X[:n], y[:n]))
    theirs, their_time = timed(lambda: fit_lightgbm(coded[:n], y[:n], labels))
    held, own = losses(ours, X[n:], y[n:]), losses(ours, None, y[:n])
    noise = np.sqrt(held.var() / len(held) + own.var() / len(own))
    found = {
        "rows": n,
        "lightgbm": held.mean() / losses(theirs, coded[n:], y[n:]).mean(),
        "time": our_time / their_time,
        "left out": own.mean() / held.mean(),
        "honest": abs(own.mean() - held.mean()) <= max(0.15 * held.mean(), 2 * noise),
    }
    if with_catboost and not (labels and len(ours.classes_) > MOST_CATBOOST_CLASSES):
        model = fit_catboost(coded[:n], y[:n], labels)
        found["catboost"] = held.mean() / losses(model, coded[n:], y[n:]).mean()
    if not labels:
        lower, upper = ours.predict_interval(X[n:], CONFIDENCE, target="response")
        covered = ((lower <= y[n:]) & (y[n:] <= upper))[np.argsort(ours.predict(X[n:]))]
        fifths = np.array([part.mean() for part in np.array_split(covered, 5)])
        chance = 2 * np.sqrt(CONFIDENCE * (1 - CONFIDENCE) * 5 / len(covered))
        tail = (1 - CONFIDENCE) / 2
        bounds = [
            fit_lightgbm(coded[:n], y[:n], False, objective="quantile", alpha=level).predict(
                coded[n:]
            )
            for level in (tail, 1 - tail)
        ]
        found["covered"] = covered.mean()
        found["fifths"] = np.sum(np.abs(fifths - CONFIDENCE) <= 0.05 + 1e-9)
        found["fifths by chance"] = np.sum(np.abs(fifths - CONFIDENCE) <= max(0.05, chance))
        found["score"] = interval_score(lower, upper, y[n:]) / interval_score(
            bounds[0], bounds[1], y[n:]
        )
    print(table.name, {name: round(float(value), 2) for name, value in found.items()}, flush=True)
    return found


def accuracy(with_catboost: bool) -> None:
    results = [measure(table, with_catboost) for table in TABLES]

    def values(name: str, chosen: list[dict[str, float]] = results) -> Any:
        return np.array([found[name] for found in chosen if name in found])

    def line(title: str, name: str, chosen: list[dict[str, float]] = results) -> list[str]:
        ratios = values(name, chosen)
        figures = np.exp(np.log(ratios).mean()), ratios.min(), ratios.max()
        return [title, str(len(ratios)), *(f"{figure:.2f}" for figure in figures)]

    rows = [
        line("Our error over LightGBM's", "lightgbm"),
        line("The same, on the tables kept apart", "lightgbm", results[-len(KEPT_APART) :]),
        *([line("Our error over CatBoost's", "catboost")] if with_catboost else []),
        line("Our leave-one-out error over our held-out error", "left out"),
        line("The coverage of our 90% intervals", "covered"),
        line("Their interval score over quantile boosting's", "score"),
        line("Our time to fit over LightGBM's", "time"),
        line("The same, from 5,000 rows", "time", [one for one in results if one["rows"] >= 5000]),
    ]
    write_table("tables", "accuracy", ["", "Tables", "Geometric mean", "Least", "Greatest"], rows)
    for name in ("honest", "fifths", "fifths by chance"):
        print(name, values(name).sum(), "in", len(values(name)), "tables")


def speed() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10**6, 10))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=len(X))
    seconds = timed(lambda: nearstat.TableRegressor().fit(X, y))[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    rows = [
        ["Fitting a million rows of ten columns", f"{seconds:.1f} s, with a peak of {peak:.0f} MB"]
    ]
    frame, y = REGRESSIONS[0].load(20_000)
    model, row = nearstat.TableRegressor().fit(frame, y), frame[:1]
    calls: dict[str, Callable[[], Any]] = {
        "Predicting one row of a pandas frame of nine columns": lambda: model.predict(row),
        "Its interval": lambda: model.predict_interval(row, target="response"),
    }
    for title, call in calls.items():
        rows.append([title, f"{1000 * np.median([timed(call)[1] for _ in range(200)]):.1f} ms"])
    write_table("tables", "speed", ["", "On two threads"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "accuracy"])
    parser.add_argument("--without-catboost", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        speed() if part == "speed" else accuracy(not arguments.without_catboost)
