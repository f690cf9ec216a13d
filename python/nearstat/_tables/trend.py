"""The trend by which a table model adjusts each neighbour: see cpp/estimators/trend.hpp."""

from enum import IntEnum
from typing import Any

import numpy as np
from scipy.special import expit

from nearstat import _core
from nearstat._maps.standard import tamed
from nearstat._rows.sizes import ROWS_AT_ONCE, SOME_ROWS
from nearstat._search.runtime import Host
from nearstat._search.subsets import fixed_rows, taken
from nearstat._tables.encoding import Encoder, Features
from nearstat._tables.views import Curve, gap_indicator, knots_and_ranks, waves
from nearstat._types import Floats, Integers

FOLDS = _core.TREND_LAYERS - 1
# Hats stand on an axis that is this much rank and the rest value, so tails get some of them too.
_RANK_SHARE = 0.7
# The finest hats are this many, and have at least this many rows each. Coarse ones join products.
_MOST_HATS, _ROWS_PER_HAT = 64, 8
_COARSE_HATS = 4
# The fit holds an entry for each row and term, and takes a sample of the rows to stay below this.
_MOST_ENTRIES = 2**24
# About how many terms it then holds.
_TERMS_PER_FEATURE, _PRODUCTS, _OUTPUTS_AT_ONCE = 10, 72, 8


class _Basis(IntEnum):
    SLOPE = 0
    HATS = 1
    LEVELS = 2
    WORDS = 3


class _Dictionary:
    """The curves and factors from which the terms are made."""

    def __init__(self, encoder: Encoder, values: Floats, skipped: int) -> None:
        self.curves: list[Curve] = []
        self.factors: list[tuple[int, int, int, bool]] = []
        for f, role in enumerate(encoder.roles):
            column = values[:, f]
            if encoder.owners[f] == skipped:
                continue
            if role == "level":
                self._add_levels(f, np.arange(-1.0, max(column.max(), 0) + 2), first=-1)
            elif role != "topic":
                self._add_quantity(f, column, role == "phase")
        for number, (column_number, words) in enumerate(encoder.texts.items()):
            if column_number != skipped:
                self.factors.append((_Basis.WORDS.value, number, words.size, False))

    def _add(self, curve: Curve, basis: _Basis, *sizes: int) -> None:
        self.curves.append(curve)
        for size in sizes:
            coarse = basis != _Basis.HATS or size <= _COARSE_HATS
            self.factors.append((basis.value, len(self.curves) - 1, size, coarse))

    def _add_levels(self, f: int, knots: Floats, first: int = 0) -> None:
        numbers = np.arange(len(knots), dtype=float) + first
        self._add(Curve(f, knots, numbers, np.nan), _Basis.LEVELS, len(knots))

    def _add_quantity(self, f: int, column: Floats, is_phase: bool) -> None:
        present = column[~np.isnan(column)]
        if len(present) < len(column) and not is_phase:
            self._add(gap_indicator(f, 1.0), _Basis.SLOPE, 1)
        distinct = np.unique(present)
        if len(distinct) < 2:
            return
        if is_phase:
            knots = places = np.array([0.0, 1.0])
            for curve in waves(f):
                self._add(curve, _Basis.SLOPE, 1)
        else:
            knots, ranks = knots_and_ranks(present)
            places = _RANK_SHARE * (ranks - ranks[0]) / np.ptp(ranks)
            places += (1 - _RANK_SHARE) * (knots - knots[0]) / np.ptp(knots)
            middle = np.interp(present, knots, places).mean()
            self._add(Curve(f, knots, places - middle, np.nan), _Basis.SLOPE, 1)
            if len(distinct) > 2:
                line = Curve(f, distinct[[0, -1]], np.empty(0), np.nan)
                self._add(line, _Basis.SLOPE, 1)
        most = min(_MOST_HATS, len(distinct) - 2, len(present) // _ROWS_PER_HAT)
        sizes = [1 << level for level in range(most.bit_length())]
        self._add(Curve(f, knots, places, np.nan), _Basis.HATS, *sizes)
        # Numbers that mostly repeat may be codes, such as a user's, with an effect each.
        if len(distinct) > 2 and 2 * len(distinct) < len(present):
            self._add_levels(f, distinct)


def _texts(features: Features) -> list[tuple[Integers, Integers]]:
    return [
        (text.indptr.astype(np.int64), text.indices.astype(np.int64)) for text in features.texts
    ]


class Trend:
    """It has layers: layer f has not seen fold f, and the last is the mean of all the fits.

    Its state has "curves", "factors" and "terms", the response's "units", and the number of
    "classes", or 0.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self.state, self._classes = state, state["classes"]
        dictionary = _core.Dictionary(_core.Curves(state["curves"]), state["factors"])
        self._sums = _core.Trend(
            dictionary, state["terms"], self._classes if self._classes > 2 else 1
        )

    @classmethod
    def fit(
        cls,
        encoder: Encoder,
        features: Features,
        y: Floats,
        weights: Floats,
        folds: Integers,
        are_classes: bool,
        host: Host,
        skipped: int,
    ) -> "Trend":
        n, classes = len(y), y.shape[1] * are_classes
        terms = _TERMS_PER_FEATURE * len(encoder.roles) + _PRODUCTS * min(
            y.shape[1], _OUTPUTS_AT_ONCE
        )
        rows = fixed_rows(max(_MOST_ENTRIES // terms, SOME_ROWS), n)
        sample, targets = features.take(rows), taken(y, rows)
        centre, spread = 0.0, 1.0
        if not are_classes:
            targets = tamed(targets)
            centre, spread = targets.mean(), targets.std() or 1.0
        targets = np.ascontiguousarray(targets[:, classes == 2 :] - centre) / spread
        dictionary = _Dictionary(encoder, sample.values, skipped)
        curves: list[Any] = list(map(tuple, dictionary.curves))
        heads, keys, coefficients = _core.Dictionary(_core.Curves(curves), dictionary.factors).fit(
            sample.values,
            _texts(sample),
            targets,
            taken(weights, rows),
            taken(folds, rows),
            are_classes,
            host,
        )
        coefficients[:, -1] = coefficients.mean(axis=1)
        return cls(
            {
                "curves": curves,
                "factors": dictionary.factors,
                "terms": (heads, keys, coefficients.astype(np.float32)),
                "units": (float(centre), float(spread)),
                "classes": classes,
            }
        )

    def _linked(self, sums: Floats) -> Floats:
        if not self._classes:
            centre, spread = self.state["units"]
            return np.asarray(centre + spread * sums)
        chances = expit(np.concatenate([-sums, sums], -1) if self._classes == 2 else sums)
        chances += np.finfo(float).tiny
        return np.asarray(chances / chances.sum(axis=-1, keepdims=True))

    def layers(self, features: Features, host: Host) -> Floats:
        """Of shape (rows, layers, outputs)."""
        table = np.empty((len(features.values), _core.TREND_LAYERS, self._classes or 1))
        for start in range(0, len(table), ROWS_AT_ONCE):
            piece = features.take(slice(start, start + ROWS_AT_ONCE))
            sums = self._sums.sums(piece.values, _texts(piece), host)
            table[start : start + ROWS_AT_ONCE] = self._linked(sums)
        return table

    def at(self, features: Features, host: Host, layers: Integers | None = None) -> Floats:
        """For each row, its outputs in the layer listed for it, or else in the last."""
        sums = self._sums.sums(features.values, _texts(features), host)
        return self._linked(sums[:, -1] if layers is None else sums[np.arange(len(sums)), layers])
