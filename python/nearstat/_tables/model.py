"""The model behind the table estimators, on features.

A member is a local linear fit in its own learned coordinates. It estimates in two ways: from its
neighbours' responses, and from those responses adjusted by the trend for how each neighbour differs
from the query. The prediction is the mean of these estimates that has the least leave-one-out risk.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from nearstat import _core
from nearstat._inference.minimiser import first_least
from nearstat._inputs.targets import unit_of
from nearstat._maps.bases import folds_of
from nearstat._maps.standard import standardised, tamed
from nearstat._rows.sizes import ROWS_AT_ONCE
from nearstat._search.index import Index, Queries
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host, tracked
from nearstat._search.space import Space
from nearstat._search.subsets import some_rows, taken
from nearstat._selection.scales import learn_scales, sample_for_scales
from nearstat._tables.encoding import Encoder, Features
from nearstat._tables.trend import FOLDS, Trend
from nearstat._tables.views import Curve, View, blocks_of
from nearstat._types import Floats, Integers

# A plane costs the square of its axes, and those of the smallest scales add nothing.
_MOST_AXES = 32
_KS = (10, 20, 40, 80, 160)
_RIDGES = [math.inf, 3, 0.5, 0.05]
# How much faster than a tricube the weights fall: see cpp/estimators/planes.hpp.
_DECAY = 3.5
# A penalty on unequal shares, relative to the risk, since the risks are themselves noisy.
_TOWARDS_EQUAL = 0.02
# The ladder is scored on this many rows, or on as many as give this many fits.
_SCORED, _MOST_FITS = 1500, 2**20


class Member:
    """Its settings are its "curves", "k", "ridge", "decay", and whether it "averages" ties."""

    def __init__(self, settings: dict[str, Any], index: Index) -> None:
        self.settings, self.index = settings, index
        self._curves = _core.Curves(settings["curves"])

    def points(self, features: Features, host: Host) -> Floats:
        return self._curves.apply(features.values, host)

    def queries(self, features: Features | None, rows: Integers | None, host: Host) -> Queries:
        """See `Model.estimates`."""
        if features is None:
            return self.index.own_rows(rows)._replace(host=host)
        queries = self.index.queries(self.points(features, host), host)
        return queries if rows is None else self.index.in_place_of(queries, self.index.given(rows))


class Estimates(NamedTuple):
    """For each query, the estimates and what tells how far to trust them."""

    values: Floats  # Of shape (queries, outputs).
    spread: Floats  # Of the neighbours' residuals.
    squared_shares: Floats
    radius: Floats
    disagreement: Floats  # Between the estimates that were averaged.


class Model:
    """Its responses, folds and trends, and any `rows` here, are of the rows with weight."""

    def __init__(self, state: dict[str, Any], members: list[Member]) -> None:
        self.state, self.members = state, members
        self.trend = Trend(state["trend"])
        self.y: Floats = state["responses"]
        self._trends = state["layers"].reshape(len(self.y), -1)

    @property
    def index(self) -> Index:
        """For the rows' weights and groups, which all the members share."""
        return self.members[0].index

    @classmethod
    def fit(
        cls,
        encoder: Encoder,
        table: Features,
        y: Floats,
        weights: Floats | None,
        left_out: LeftOut,
        are_classes: bool,
        host: Host,
        skipped: int = -1,
        views: tuple[View, ...] = ("values", "ranks"),
    ) -> "Model":
        """It has a member for each view, and makes no use of the column `skipped`."""
        everyone = np.arange(len(y))
        absent = everyone[:0] if weights is None else np.flatnonzero(weights == 0)
        present = np.delete(everyone, absent) if len(absent) else None
        features, y = table.take(present), taken(y, present)
        folds = taken(folds_of(left_out, len(everyone), FOLDS), present)
        masses = taken(_rows_worth(weights, left_out, len(everyone)), present)
        trend = Trend.fit(encoder, features, y, masses, folds, are_classes, host, skipped)
        state = {
            "trend": trend.state,
            "responses": y,
            "range": (y.min(axis=0), y.max(axis=0)),
            "folds": folds,
            "layers": trend.layers(features, host),
            "absent_trends": trend.at(table.take(absent), host),
        }
        model = cls(state, [])
        # Choices are judged on responses that no wild value dominates.
        judge = model if are_classes else cls({**state, "responses": tamed(y)}, [])
        given, apart = sample_for_scales(left_out, taken(everyone, present))
        sampled = given if present is None else present.searchsorted(given)
        targets: dict[View, Floats] = {"values": judge.y[sampled]}
        targets["ranks"] = targets["values"] - model._held_out_trends(sampled)
        errors = []
        for view in tracked(views):
            curves = _scaled(
                blocks_of(encoder, features.values, view, skipped),
                features.values[sampled],
                targets[view] if are_classes else standardised(targets[view]),
                taken(weights, given),
                apart,
                host,
            )
            points = _points(curves, table.values, host)
            index = Index(points, Space(), host, weights=weights, left_out=left_out)
            del points
            model.members.append(
                Member({"curves": curves, "decay": _DECAY, "averages": True}, index)
            )
            errors.append(judge._tune(model.members[-1], host))
        state["shares"] = _best_shares(np.concatenate(errors)).reshape(-1, 2)
        return model

    def refitted(self, encoder: Encoder, features: Features, rows: Integers, host: Host) -> "Model":
        """A new regression on some of the rows, which have these features."""
        groups, window = self.index.left_out[:2]
        left_out = LeftOut.parse(taken(groups, self.index.given(rows)), window, len(rows))
        weights = taken(self.index.weights, rows)
        return Model.fit(encoder, features, self.y[rows], weights, left_out, False, host)

    def _fits(
        self,
        member: Member,
        queries: Queries,
        rows: Integers | None,
        ks: list[int],
        ridges: list[float],
    ) -> Floats:
        index, settings = member.index, member.settings

        def search(part: Queries) -> Floats:
            own = part.rows if part.points is None else rows
            is_new = part.points is not None and rows is None
            return _core.adjusted_fits(
                part,
                index.row_weights,
                self.y,
                self._trends,
                None if is_new else taken(self.state["folds"], own),
                settings["decay"],
                ks,
                ridges,
                settings["averages"],
            )

        return index.answer(queries, search) if rows is None else search(queries)

    def _held_out_trends(self, rows: Integers) -> Floats:
        return np.asarray(self.state["layers"][rows, self.state["folds"][rows]])

    def _trends_for(self, features: Features | None, rows: Integers | None, host: Host) -> Floats:
        if features is not None:
            return self.trend.at(
                features, host, None if rows is None else self.state["folds"][rows]
            )
        if rows is not None:
            return self._held_out_trends(rows)
        own = self._held_out_trends(np.arange(len(self.y)))
        return np.asarray(self.index.with_absent(own, self.state["absent_trends"]))

    def _tune(self, member: Member, host: Host) -> Floats:
        """Sets its k and ridge. Returns the weighted errors of its two estimates, as two rows."""
        index, outputs = member.index, self.y.shape[1]
        if index.most_k < 1:
            member.settings.update(k=1, ridge=math.inf)
            return np.zeros((2, 1))
        ks = sorted({min(k, index.most_k) for k in _KS})
        rows = some_rows(
            min(_SCORED, _MOST_FITS // (len(ks) * len(_RIDGES) * outputs) + 1), index.n
        )
        fits = self._fits(member, member.queries(None, rows, host), rows, ks, _RIDGES)
        y = taken(self.y, rows)
        roots = 1 if index.weights is None else np.sqrt(taken(index.weights, rows))[:, None, None]
        fits = fits.reshape(len(y), -1, fits.shape[-1])
        plain = (fits[..., :outputs] - y[:, None]) * roots
        adjusted = (
            fits[..., outputs : 2 * outputs] - (y - self._held_out_trends(rows))[:, None]
        ) * roots
        # The risk of the best mixture of the two.
        change = adjusted - plain
        risks, cross, size = (
            np.einsum("ijk,ijk->j", *pair)
            for pair in ((plain, plain), (plain, change), (change, change))
        )
        share = np.clip(-cross / (size + np.finfo(float).tiny), 0, 1)
        risks += share * (2 * cross + share * size)
        best = first_least(risks / (risks.max() or 1))
        member.settings.update(k=ks[best // len(_RIDGES)], ridge=_RIDGES[best % len(_RIDGES)])
        return np.stack([plain[:, best].ravel(), adjusted[:, best].ravel()])

    def estimates(
        self, features: Features | None, host: Host, rows: Integers | None = None
    ) -> Estimates:
        """At new rows with these features; or at training rows, each left out: those listed, or
        all. With both, each row's features stand in for those of the training row.
        """
        outputs, trend = self.y.shape[1], self._trends_for(features, rows, host)
        leaves_out = features is None or rows is not None
        self.index.check_k(1, leaves_out, "n_neighbors")
        most = self.index.most_k if leaves_out else self.index.n
        fits = np.array(
            [
                self._fits(
                    member,
                    member.queries(features, rows, host),
                    rows,
                    [min(member.settings["k"], most)],
                    [member.settings["ridge"]],
                )[:, 0, 0]
                for member in self.members
            ]
        )
        shares = self.state["shares"]
        parts = np.concatenate([fits[..., :outputs], fits[..., outputs : 2 * outputs] + trend])
        values = np.einsum("p,pqo->qo", shares.T.ravel(), parts)
        spread, squared_shares, radius = np.einsum(
            "m,mqd->dq", shares.sum(axis=1), fits[..., 2 * outputs :]
        )
        disagreement = np.abs(parts[..., 0] - values[:, 0]).T @ shares.T.ravel()
        return Estimates(
            values.clip(*self.state["range"]), spread, squared_shares, radius, disagreement
        )

    def heaviest_rows(
        self, features: Features | None, asked: Integers, count: int, host: Host
    ) -> tuple[Integers, Floats]:
        """The rows with the largest shares in an estimate, and those shares.

        `asked` are rows of the features, or without them of the training table.
        """
        most = self.index.most_k if features is None else len(self.y)
        lists = []
        for member, share in zip(self.members, self.state["shares"].sum(axis=1), strict=True):
            settings, k = member.settings, min(member.settings["k"], most)
            if features is None:
                search = member.index.queries(member.index.given_points()[asked], host)
                search = member.index.in_place_of(search, asked)
            else:
                search = member.queries(features.take(asked), None, host)
            queries, found, shares = _core.neighbour_shares(
                search,
                member.index.row_weights,
                settings["decay"],
                [k, max(k, count)],
                settings["ridge"],
                settings["averages"],
            )
            lists.append((queries * len(self.y) + found, share * shares))
        pairs, places = np.unique(np.concatenate([one[0] for one in lists]), return_inverse=True)
        totals = np.bincount(places, np.concatenate([one[1] for one in lists]))
        queries, found = np.divmod(pairs, len(self.y))
        starts = np.searchsorted(queries, np.arange(queries[-1] + 1))
        best = np.lexsort([-totals, queries])[starts[:, None] + np.arange(count)]
        return self.index.given(found[best]), totals[best]

    def stored(self) -> dict[str, Any]:
        members = [{**member.settings, "index": member.index.stored()} for member in self.members]
        return {**self.state, "members": members}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], host: Host) -> "Model":
        members = [
            Member(_without(member, "index"), Index.from_stored(member["index"], host))
            for member in stored["members"]
        ]
        return cls(_without(stored, "members"), members)


def _without(entries: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key != name}


def _rows_worth(weights: Floats | None, left_out: LeftOut, n: int) -> Floats:
    """Weights that sum to the number of independent rows. Copies count as one."""
    masses = np.ones(n) if weights is None else weights * weights.sum() / (weights @ weights)
    if left_out.only_copies and left_out.groups is not None:
        masses *= len(np.unique(left_out.groups)) / n
    return masses


def _scaled(
    blocks: list[list[Curve]],
    values: Floats,
    y: Floats,
    weights: Floats | None,
    left_out: LeftOut,
    host: Host,
) -> list[Any]:
    """The widest coordinates, under the scales that predict y best."""
    curves = [curve for block in blocks for curve in block]
    points = _points(curves, values, host).astype(float)
    owners = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    scales = learn_scales(points, y, weights, left_out, 2, host, owners)
    kept = np.sort(np.argsort(-scales * points.std(axis=0), kind="stable")[:_MOST_AXES])
    return [tuple(curves[j]._replace(scale=float(scales[j]))) for j in kept]


def _points(curves: list[Any], values: Floats, host: Host) -> Any:
    """In float32, which halves the memory, and hides the last digits in which parsers differ."""
    compiled, points = _core.Curves(curves), np.empty((len(values), len(curves)), np.float32)
    for start in range(0, len(values), ROWS_AT_ONCE):
        piece = slice(start, start + ROWS_AT_ONCE)
        points[piece] = compiled.apply(values[piece], host)
    return points


def _best_shares(errors: Floats) -> Floats:
    """For estimates with these rows of errors, the weights of the mean of least risk."""
    errors = errors / unit_of(errors)
    products = errors @ errors.T
    risks = products.diagonal()
    # Each is penalised by its own risk, so that a poor one cannot hide a far better one.
    products = (
        products
        + _TOWARDS_EQUAL * np.diag(risks)
        + np.finfo(float).eps * (risks.max() + 1) * np.eye(len(risks))
    )
    factor = np.linalg.cholesky(products / products.max())
    shares = nnls(factor.T, np.linalg.solve(factor, np.ones(len(risks))))[0]
    return np.asarray(shares / shares.sum())
