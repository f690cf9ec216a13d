"""From the fields of each released format to those of the next."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearstat._storage.tables import table_from_format_2

FORMAT = 3

_Fields = dict[str, Any]

# Format 1 stored every attribute under its own name. For each class: its parameters, and the field
# that each other attribute became.
_SEARCH = ("metric", "p", "n_jobs")
_RANKS = ("n_neighbors", "weights", "kernel", "ties", *_SEARCH)
_SHARDED = ("n_neighbors", "weights", *_SEARCH)
_DENSITY = (
    "n_neighbors",
    "weights",
    "power",
    "bias_order",
    "bias_method",
    "resolution",
    "random_state",
)
_READ = {
    "_columns": "columns",
    "n_features_in_": "column_count",
    "feature_names_in_": "feature_names",
}
_INDEXED = {**_READ, "_index": "index"}
_RANKED = {
    **_INDEXED,
    "n_neighbors_": "k",
    "selection_": "selection",
    "_weighting": "weighting",
    "_outputs": "outputs",
}
_RESPONSES = {"_y": "responses", "_flat": "flat", "_outputs": "outputs"}
_SHARDS = {"_data": "data", "n_neighbors_": "k", "classes_": "classes"}
_FORMAT_1: dict[str, tuple[tuple[str, ...], dict[str, str]]] = {
    "KDTree": (("n_jobs",), {"_index": "index"}),
    "KNNRegressor": (_RANKS, {**_RANKED, **_RESPONSES}),
    "KNNClassifier": (_RANKS, {**_RANKED, "_codes": "codes", "classes_": "classes"}),
    "KernelRegressor": (
        ("bandwidth", "kernel", *_SEARCH),
        {**_INDEXED, **_RESPONSES, "_kernel": "kernel", "bandwidth_": "bandwidth", "_mean": "mean"},
    ),
    "KNNDensity": (
        (*_DENSITY, *_SEARCH),
        {
            **_INDEXED,
            "n_neighbors_": "k",
            "resolution_": "resolution",
            "_ranks": "ranks",
            "_weights": "weights",
            "_power": "power",
            "_nonlinear": "nonlinear",
        },
    ),
    "KNNTransformer": (
        ("n_neighbors", "mode", *_SEARCH),
        {**_INDEXED, "n_samples_fit_": "row_count", "_n_features_out": "output_count"},
    ),
    "RankTransformer": ((), {**_READ, "_sorted": "sorted"}),
    "AffineRankTransformer": (
        ("n_directions",),
        {
            **_READ,
            "_sorted": "sorted",
            "_origin": "origin",
            "directions_": "directions",
            "_n_features_out": "output_count",
        },
    ),
    "ShardedTree": (_SEARCH, _SHARDS),
    "ShardedRegressor": (_SHARDED, _SHARDS),
    "ShardedClassifier": (_SHARDED, _SHARDS),
}


def _from_format_1(name: str, attributes: _Fields) -> _Fields:
    if name not in _FORMAT_1:  # A record, whose attributes were its fields.
        return {"parameters": {}, "fitted": dict(attributes), "other": {}}
    parameters, renamed = _FORMAT_1[name]
    fitted = {renamed[key]: value for key, value in attributes.items() if key in renamed}
    if "data" in fitted:
        fitted["points"], fitted["responses"], fitted["shard_sizes"] = fitted.pop("data")
        fitted["columns"] = None
    if "index" in fitted:
        index = fitted["index"]
        fitted["index"] = {
            "points": index["points"],
            "space": {"p": index["p"], "matrix": index["matrix"]},
            "names": index["names"],
            "weights": None,
            "groups": None,
            "window": 0,
        }
    fitted.pop("mean", None)  # What an empty window gave.
    if "weighting" in fitted:
        fitted["copies"] = "auto"
    if "codes" in fitted:
        fitted["smoothing"] = 0.0
    if "nonlinear" in fitted:
        fitted.update(allows_for_edges=False, kinds=None)
    if "origin" in fitted:
        fitted["units"] = np.ones_like(fitted["origin"])
    return {
        "parameters": {key: attributes[key] for key in parameters if key in attributes},
        "fitted": fitted,
        "other": {k: v for k, v in attributes.items() if k not in (*parameters, *renamed)},
    }


def _from_format_2(name: str, fields: _Fields) -> _Fields:
    fitted = dict(fields["fitted"])
    if "columns" in fitted and "column_count" in fitted:
        fitted["notes"] = []
    if name == "KDTree":
        fitted["changes"] = None
    if name == "Estimate":
        fitted["steps"] = {"estimate": fitted["value"]}
    if "allows_for_edges" in fitted:
        fitted.update(automatic=fitted["allows_for_edges"], curved_edges=False, normal_start=None)
    if "smoothing" in fitted:
        fitted["calibrations"] = None
    if name in ("TableRegressor", "TableClassifier"):
        fitted = table_from_format_2(fitted)
    return {**fields, "fitted": fitted}


# Each takes the name of the class, and the fields in the format of its key.
MIGRATIONS: dict[int, Callable[[str, _Fields], _Fields]] = {1: _from_format_1, 2: _from_format_2}
