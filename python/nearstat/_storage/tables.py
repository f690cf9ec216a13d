"""The table models of format 2, in the fields of format 3.

They are models with no trend, whose members' coordinates are curves like any other's.
"""

from typing import Any

import numpy as np

_Fields = dict[str, Any]
_Curve = tuple[int, Any, Any, float]

_MOST_INDICATORS = 12


def _curves(feature: int, coder: _Fields, view: str) -> list[_Curve]:
    """The coordinates that one column had in a view."""
    if coder["kind"] == "label":
        count = len(coder["levels"])
        levels = np.arange(-1.0, count + 1)
        if count > (_MOST_INDICATORS if view == "indicators" else 2):
            tables = list(coder["codes"].T)
        elif count == 2:
            tables = [np.array([0.0, -1, 1, 0])]
        else:
            tables = [2.0 * (levels == level) for level in range(count)]
        return [(feature, levels, np.array(table), 0.0) for table in tables]
    knots, ranks = coder["knots"], coder["ranks"]
    main = (
        (feature, knots, ranks, float(np.interp(0, knots, ranks)))
        if view == "ranks"
        else (feature, np.array([-np.inf, np.inf]), np.empty(0), 0.0)
    )
    return [main, *[(feature, np.zeros(1), np.zeros(1), 2.0)] * coder["has_gaps"]]


def _member(member: _Fields, local: _Fields, used: list[_Fields]) -> _Fields:
    curves = [curve for f, coder in enumerate(used) for curve in _curves(f, coder, member["view"])]
    curves = curves or [(0, np.zeros(1), np.zeros(1), 0.0)]
    kept = zip(member["columns"], member["scales"].tolist(), strict=True)
    return {
        "curves": [(*curves[j], scale) for j, scale in kept],
        "k": local["k"],
        "ridge": local["ridge"],
        "decay": 0.0,
        "averages": local["ties"] == "average",
        "index": local["index"],
    }


def _coder(coder: _Fields) -> _Fields:
    """They did not record which kind of value a column held."""
    if coder["kind"] == "none":
        return {"kind": "none", "reason": "no value occurs twice"}
    if coder["kind"] == "label":
        return {
            "kind": "label",
            "held": None,
            "levels": coder["levels"],
            "rare": 0.0,
            "words": None,
        }
    kept = {name: coder[name] for name in ("kind", "centre", "spread")}
    return {**kept, "held": None, "circles": [], "style": [[], None, False]}


def _extent(coder: _Fields) -> list[float]:
    if coder["kind"] == "label":
        return [-np.inf, -np.inf, np.inf, np.inf, 0]
    return [-np.inf, coder["knots"][0], coder["knots"][-1], np.inf, float(coder["has_gaps"])]


def table_from_format_2(fitted: _Fields) -> _Fields:
    replaced = ("coders", "members", "shares", "importances")
    fields = {name: value for name, value in fitted.items() if name not in replaced}
    if "members" not in fitted:
        return fields
    coders = fitted["coders"]
    columns = [j for j, coder in enumerate(coders) if coder["kind"] != "none"]
    used = [coders[j] for j in columns]
    fits = [member["model"]._dump() for member in fitted["members"]]
    unit = 2.0 ** (np.frexp(np.abs(fits[0]["responses"]).max())[1] - 1.0)
    y, weights = fits[0]["responses"] / unit, fits[0]["index"]["weights"]
    n, outputs = y.shape
    no_terms = np.empty((0, 5), np.int64), np.empty(0, np.int64), np.empty((0, 1))
    fields["model"] = {
        "members": [_member(*pair, used) for pair in zip(fitted["members"], fits, strict=True)],
        "shares": np.column_stack([fitted["shares"], np.zeros(len(fits))]),
        "trend": {
            "curves": [],
            "factors": [],
            "terms": no_terms,
            "classes": 0,
            "units": (0.0, 1.0),
        },
        "responses": y,
        "range": (y.min(axis=0), y.max(axis=0)),
        "layers": np.zeros((n, 1, outputs)),
        "folds": np.zeros(n, np.int64),
        "absent_trends": np.zeros((len(fits[0]["index"]["points"]) - n, outputs)),
    }
    if "classes" in fitted:
        priors = np.average(y, 0, None if weights is None else weights[weights > 0])
        fields["smoothing"] = priors / (2 * fits[0]["k"])
    # They kept no features, so the importances stand in for what a permutation would cost.
    costs = (2 * y.var(axis=0).sum() or 1) * fitted["importances"][columns]
    return {
        **fields,
        "coders": list(map(_coder, coders)),
        "unit": float(unit),
        "extents": np.array(list(map(_extent, used)) or [[-np.inf, -np.inf, np.inf, np.inf, 1]]),
        "risks": {(): 0.0, **{(f,): float(cost) for f, cost in enumerate(costs)}},
        "sample": (np.empty(0, np.int64), (np.empty((0, len(used) or 1)), [])),
    }
