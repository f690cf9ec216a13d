"""Coordinates for a table's features, in which every column has about the same spread."""

from typing import Literal, NamedTuple

import numpy as np

from nearstat._rows.ranks import mid_ranks
from nearstat._tables.encoding import Encoder
from nearstat._types import Floats

# How numbers are spaced.
View = Literal["values", "ranks"]

_KNOTS = 256
# More labels than this get as many random coordinates, which keep them all about equally far apart.
_LABEL_AXES = 6
# The coordinate of a gap's indicator, in spreads.
_GAP = 2.0


class Curve(NamedTuple):
    """A function of one feature: see cpp/estimators/curves.hpp."""

    feature: int
    knots: Floats
    values: Floats
    at_gap: float
    scale: float = 1.0


def gap_indicator(feature: int, value: float) -> Curve:
    return Curve(feature, np.zeros(1), np.zeros(1), value)


def knots_and_ranks(present: Floats) -> tuple[Floats, Floats]:
    """Quantiles of a feature's values, the extremes included, and their ranks in (0, 1)."""
    ordered = np.sort(present)
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, _KNOTS).round().astype(int)])
    return knots, mid_ranks(knots, ordered) / len(ordered)


def waves(feature: int) -> list[Curve]:
    """The sine and the cosine of a phase."""
    knots = np.linspace(0, 1, _KNOTS // 2 + 1)
    return [Curve(feature, knots, wave(2 * np.pi * knots), 0.0) for wave in (np.sin, np.cos)]


def _identity(feature: int, levels: Floats, count: int) -> list[Curve]:
    """An unknown label lies in the middle of the known ones."""
    seen = np.flatnonzero(np.bincount(levels[levels >= 0].astype(np.int64), minlength=count + 1))
    if len(seen) == 2:
        places = np.array([[-1.0], [1.0]])
    elif len(seen) <= _LABEL_AXES:
        places = np.sqrt(2) * np.eye(len(seen))
    else:
        places = np.random.default_rng(feature).normal(size=(len(seen), _LABEL_AXES))
        places /= np.sqrt(_LABEL_AXES)
    table = np.zeros((places.shape[1], count + 2))
    table[:, seen + 1] = places.T
    knots = np.arange(-1.0, count + 1)
    return [Curve(feature, knots, values, 0.0) for values in table]


def blocks_of(encoder: Encoder, values: Floats, view: View, skipped: int = -1) -> list[list[Curve]]:
    """The coordinates of a block, such as one label's, belong together and share a scale.

    The column `skipped` gets none.
    """
    blocks: list[list[Curve]] = []
    for f, role in enumerate(encoder.roles):
        if encoder.owners[f] == skipped:
            continue
        column = values[:, f]
        gaps = np.isnan(column)
        present = column[~gaps]
        if role == "level":
            blocks.append(_identity(f, column, len(encoder.coders[encoder.owners[f]]["levels"])))
        elif role == "phase":
            blocks.append(waves(f))
        elif len(present) and present.min() < present.max():
            curve = Curve(f, np.array([present.min(), present.max()]), np.empty(0), 0.0)
            if view == "ranks" and role != "topic":
                knots, ranks = knots_and_ranks(present)
                ranks = (ranks - 0.5) / np.interp(present, knots, ranks).std()
                curve = Curve(f, knots, ranks, float(np.interp(0, knots, ranks)))
            if role == encoder.roles[f - 1] == "topic":
                blocks[-1].append(curve)
            else:
                blocks.append([curve])
        if role in ("number", "time") and gaps.any():
            blocks.append([gap_indicator(f, _GAP)])
    # With nothing to tell the rows apart, all are neighbours.
    return [block for block in blocks if block] or [[gap_indicator(0, 0.0)]]
