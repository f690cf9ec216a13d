"""The table estimators against scaled k-NN, the forest and boosting, on real tables."""

import argparse
import time
import warnings
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearstat
from pages import write_table
from real_tables import CLASSIFICATIONS, FURTHER, KEPT_APART, REGRESSIONS, Table, encoded

MOST_ROWS = 3000
PEERS = ("Scaled k-NN", "Forest", "Boosting", "Tuned boosting")
GRID = {"learning_rate": [0.04, 0.1], "max_leaf_nodes": [6, 31]}
MOST_CATEGORIES = 255  # Boosting's limit.


def with_categories(X: Any) -> Any:
    """Boosting takes gaps as they are, and categories that are declared."""
    text = X.select_dtypes(exclude=["number", "bool"])
    many = [name for name in text if text[name].nunique() > MOST_CATEGORIES]
    return X.astype(dict.fromkeys(text, "category")).assign(
        **{name: X[name].factorize()[0] for name in many}
    )


def contestant(name: str, task: str, X: Any) -> tuple[Any, Any]:
    kind = "Classifier" if task == "labels" else "Regressor"
    boosting = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)
    if name == "nearstat":
        return getattr(nearstat, f"Table{kind}")(), X
    if name == "Scaled k-NN":
        return make_pipeline(StandardScaler(), getattr(nearstat, f"KNN{kind}")()), encoded(X)
    if name == "Forest":
        return getattr(ensemble, f"RandomForest{kind}")(n_jobs=-1, random_state=0), encoded(X)
    if name == "Boosting":
        return boosting, with_categories(X)
    scoring = "neg_log_loss" if task == "labels" else "neg_mean_squared_error"
    return GridSearchCV(boosting, GRID, scoring=scoring, cv=3), with_categories(X)


def risk(name: str, table: Table) -> float:
    """The squared error or the Brier score, over three folds."""
    raw, y = table.load(MOST_ROWS)
    model, X = contestant(name, table.task, raw)
    total = 0.0
    for train, test in KFold(3).split(y):
        rows = getattr(X, "iloc", X)
        model.fit(rows[train], y[train])
        if table.task == "labels":
            errors = model.predict_proba(rows[test]) - (y[test, None] == model.classes_)
        else:
            errors = model.predict(rows[test]) - y[test]
        total += float(np.sum(errors**2))
    return total / len(y)


def accuracy() -> None:
    tables = REGRESSIONS + CLASSIFICATIONS + FURTHER + KEPT_APART
    risks = np.array([[risk(name, table) for name in ("nearstat", *PEERS)] for table in tables])
    ratios = risks[:, :1] / risks[:, 1:]
    apart = len(KEPT_APART)
    lines = {
        f"All {len(tables)}": np.exp(np.log(ratios).mean(axis=0)),
        f"The {apart} kept apart": np.exp(np.log(ratios[-apart:]).mean(axis=0)),
        "The best table": ratios.min(axis=0),
        "The worst table": ratios.max(axis=0),
    }
    for table, row in zip(tables, ratios, strict=True):
        print(table.name, row.round(2))
    rows = [[title, *(f"{ratio:.2f}" for ratio in row)] for title, row in lines.items()]
    write_table("tables", "accuracy", ["Our error over that of", *PEERS], rows)


def speed() -> None:
    rows = []
    for table in (REGRESSIONS[0], REGRESSIONS[6], CLASSIFICATIONS[8]):
        raw, y = table.load(20_000)
        seconds = []
        for name in ("nearstat", "Forest"):
            model, X = contestant(name, table.task, raw)
            start = time.perf_counter()
            model.fit(X, y).predict(X[: len(y) // 4])
            seconds.append(f"{time.perf_counter() - start:.2f}")
        rows.append([table.name, f"{len(y):,}", *seconds])
    write_table("tables", "speed", ["Table", "Rows", "nearstat, s", "Forest, s"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["accuracy", "speed"])
    warnings.simplefilter("ignore")
    for part in parser.parse_args().parts:
        {"accuracy": accuracy, "speed": speed}[part]()
