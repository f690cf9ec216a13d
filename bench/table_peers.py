"""Gradient boosting as its users run it: stopped early on a fifth of the rows, and refitted."""

import re
from contextlib import suppress
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd

LEARNING_RATE, MOST_TREES, PATIENCE = 0.05, 5000, 50


def with_categories(X: Any) -> Any:
    """Text as categories, and each date as its time, weekday, day of the year and hour."""
    columns = {}
    for j, (_, column) in enumerate(X.items()):
        if pd.api.types.is_numeric_dtype(column):
            columns[f"x{j}"] = column.astype(float)
            continue
        columns[f"x{j}"] = column.astype(str).fillna("nan").astype("category")
        if re.match(r"\d{4}-\d\d-\d\d", str(column.dropna().iloc[0])):
            with suppress(ValueError):
                times = pd.to_datetime(column, format="ISO8601", utc=True)
                columns[f"x{j}"] = (times - times.min()).dt.total_seconds()
                for part in ("weekday", "dayofyear", "hour"):
                    columns[f"x{j}_{part}"] = getattr(times.dt, part)
    return pd.DataFrame(columns)


def _split(y: Any, labels: bool) -> Any:
    """Which rows stop the boosting. The first row of each class is always fitted."""
    held = np.arange(len(y)) % 5 == 0
    if labels:
        held[np.unique(y, return_index=True)[1]] = False
    return held


def fit_lightgbm(X: Any, y: Any, labels: bool, **options: Any) -> Any:
    kind: Any = lightgbm.LGBMClassifier if labels else lightgbm.LGBMRegressor
    options = {"learning_rate": LEARNING_RATE, "verbose": -1, "random_state": 0, **options}
    held = _split(y, labels)
    trial = kind(n_estimators=MOST_TREES, **options).fit(
        X[~held],
        y[~held],
        eval_set=[(X[held], y[held])],
        callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
    )
    return kind(n_estimators=max(trial.best_iteration_, 1), **options).fit(X, y)


def fit_catboost(X: Any, y: Any, labels: bool) -> Any:
    """At its defaults, which choose a learning rate for its thousand trees."""
    kind = catboost.CatBoostClassifier if labels else catboost.CatBoostRegressor
    categories = list(X.select_dtypes("category"))
    model = kind(cat_features=categories, verbose=0, random_seed=0, allow_writing_files=False)
    return model.fit(X, y)
