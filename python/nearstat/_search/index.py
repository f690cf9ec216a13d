"""The compiled tree, with the space, the row weights and the rows left out that belong to it."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nearstat import _core
from nearstat._inputs.arguments import as_count
from nearstat._inputs.arrays import as_floats, as_points, require_finite
from nearstat._inputs.frames import column_names, dense
from nearstat._inputs.memory import require_memory
from nearstat._inputs.names import require_same_columns
from nearstat._inputs.sparse import is_sparse
from nearstat._inputs.targets import as_row_weights
from nearstat._search.forms import Form, as_rows, form_for
from nearstat._search.left_out import ITSELF, NO_MASKS, LeftOut
from nearstat._search.plain_rows import as_plain, as_table, from_plain
from nearstat._search.runtime import Host, forced_strategy
from nearstat._search.space import Space
from nearstat._search.subsets import taken
from nearstat._types import Floats, Integers, MetricLike, PeriodLike

_Answer = TypeVar("_Answer")
# A longer answer to radius queries is counted first, and so needs no second copy.
_GATHERED = 2**20


class Queries(NamedTuple):
    """One search, as the core takes it. With no points, it is for the tree's own rows, or some."""

    tree: _core.Tree
    points: Any  # An array, or the core's Rows.
    rows: Integers | None
    masks: _core.Masks
    host: Host
    strategy: _core.Strategy


_EUCLIDEAN = Space(takes_any_rows=True)
_COMPILED_EUCLIDEAN = _EUCLIDEAN.compiled()


def _core_maps(points: Floats, space: Space) -> bool:
    """Whether the core can take just the rows, and the queries, and find directions as it needs
    them. A density reads the directions itself.
    """
    if space.kind != "cosine" or space.centres_rows or space.takes_images or len(points) == 0:
        return False
    if not space.takes_any_rows:
        return False
    return points.shape[1] >= _core.LEAST_MAPPED_COLUMNS and bool(
        points[:, 0].all() or points.any(axis=1).all()
    )


class Index:
    """Owns a copy of the points.

    Rows of weight zero are absent from the tree. `present` then lists the others, and `n`,
    `weights`, `points` and the tree's row numbers refer to those alone.
    """

    # Those of plain points, with no options.
    names: list[Any] | None = None
    left_out = ITSELF
    given_weights: Floats | None = None
    weights: Floats | None = None
    row_weights: _core.RowWeights | None = None
    present: Integers | None = None
    form: Form | None = None
    _given: Any = None
    _maps_nothing = True

    def __init__(
        self,
        points: Any,
        space: Space,
        host: Host,
        names: list[Any] | None = None,
        weights: Floats | None = None,
        left_out: LeftOut = ITSELF,
        may_be_empty: bool = False,
        form: Form | None = None,
    ) -> None:
        self.rows_given: int = points.shape[0]
        self.d: int = points.shape[1]
        if (self.rows_given == 0 and not may_be_empty) or self.d == 0:
            raise ValueError(f"X has shape {points.shape}, but needs at least one row and column.")
        self.host, self.names, self.left_out, self.given_weights = host, names, left_out, weights
        self.present = None if weights is None or weights.all() else np.flatnonzero(weights)
        self.form = form or form_for(points, space)
        if self.form is None:
            self._index_points(points, space)
        else:
            self.space, self._maps_nothing, self._given = space, False, self.form.held(points, "X")
            # The core takes no empty index, so that of an empty one has a row that is never found.
            held = self._given if self.rows_given else self.form.held(np.ones((1, self.d)), "X")
            rows = self.form.compiled(taken(held, self.present), self.present, host)
            self.tree = _core.tree_over(rows, self.form.metric, host)
        self.n: int = self.rows_given if self.present is None else len(self.present)
        kept: Floats | None = taken(weights, self.present)
        self.weights = None if kept is None or kept.min() == kept.max() else kept
        self.row_weights = (
            None if self.weights is None else _core.RowWeights(self.tree, self.weights, host)
        )

    def _index_points(self, rows: Any, space: Space) -> None:
        points = as_floats(rows, "X", keep_float32=True)
        require_memory(self.rows_given, self.d + 1, 18, "Shard X with nearstat.distributed.")
        if self.present is None and _core_maps(points, space):
            self.space, self._maps_nothing = space, False
            self.tree = _core.tree_of_directions(points, self.host)
            return
        held = points if self.rows_given else np.ones((1, self.d))
        self.space = space.anchored(taken(held, self.present) if space.fitted else held)
        images, self._maps_nothing = self.space.map(held, "X", self.host), space.maps_nothing
        are_lost = self.present is not None or not self.space.images_serve_as_points
        if keeps_points := are_lost or held is not points:
            require_finite(points, "X")
        images = as_floats(taken(images, self.present), "X", keep_float32=True)
        if space.kind == "cosine" and not images.any(axis=1).all():
            self.tree = _core.tree_with_zero_rows(images, self.host)
        else:
            self.tree = _core.Tree(images, self.space.compiled(), self.host)
        if keeps_points:
            del images  # Before the copy, to keep the peak of memory low.
            self._given = points.copy()

    @classmethod
    def of(
        cls,
        X: Any,
        metric: MetricLike,
        p: float | None,
        period: PeriodLike,
        n_jobs: int | None,
        sample_weight: Any = None,
        groups: Any = None,
        window: int | None = 0,
        may_be_empty: bool = False,
        names: list[Any] | None = None,
        takes_any_rows: bool = False,
    ) -> "Index":
        """From the public keywords. `names` are for an array that was read from a table."""
        names = names or column_names(X)
        points = as_rows(X, "X")
        n, d = points.shape
        weights, left_out = as_row_weights(sample_weight, n), LeftOut.parse(groups, window, n)
        return cls(
            points,
            Space.parse(metric, p, period, d, names, takes_any_rows),
            Host(n_jobs),
            names,
            weights,
            left_out,
            may_be_empty,
        )

    @classmethod
    def of_plain(cls, points: Floats, host: Host) -> "Index":
        """What `of` gives a KDTree with no options, in the few steps that many tiny trees need."""
        index = object.__new__(cls)
        index.n, index.d = points.shape
        index.rows_given, index.host, index.space = index.n, host, _EUCLIDEAN
        index.tree = _core.Tree(points, _COMPILED_EUCLIDEAN, host)
        return index

    def stored(self) -> dict[str, Any]:
        points = self.stored_points()
        return {
            "points": as_plain(points) if self.form else points,
            "space": self.space.stored(),
            "names": self.names,
            "weights": self.given_weights,
            "groups": self.left_out.groups,
            "window": self.left_out.window,
        }

    @classmethod
    def from_stored(
        cls, stored: dict[str, Any], host: Host, takes_any_rows: bool = False
    ) -> "Index":
        points = as_rows(from_plain(stored["points"]), "X")
        space = Space.from_stored({**stored["space"], "takes_any_rows": takes_any_rows})
        weights = as_row_weights(stored["weights"], points.shape[0])
        left_out = LeftOut.parse(stored["groups"], stored["window"], points.shape[0])
        return cls(points, space, host, stored["names"], weights, left_out, True)

    def like(self, points: Any, refit: bool = False) -> "Index":
        """Of other rows, held in the same way; or if `refit`, as a new index would hold them."""
        space = self.space.unanchored() if refit else self.space
        rows = points if self.form else dense(points, "X")
        return Index(rows, space, self.host, self.names, may_be_empty=True, form=self.form)

    def over(self, tree: _core.Tree, n: int) -> "Index":
        """For new queries on another tree of this kind, which has n live rows."""
        other = self.leaving_out(ITSELF)
        other.tree, other.n, other.rows_given = tree, n, n
        return other

    def leaving_out(self, left_out: LeftOut) -> "Index":
        """It shares the tree."""
        other = copy.copy(self)
        other.left_out = left_out
        for name in ("_masks", "most_k"):
            vars(other).pop(name, None)
        return other

    def weighted(self, weights: Floats) -> "Index":
        """A new index of the same rows, with these weights."""
        scaled = as_row_weights(weights, self.rows_given)
        points, left_out = self.given_points(), self.left_out
        return Index(points, self.space, self.host, self.names, scaled, left_out, form=self.form)

    @property
    def dimension(self) -> int:
        return self.space.dimension(self.d)

    @property
    def nbytes(self) -> int:
        given = self._given
        arrays = (given.data, given.indices, given.indptr) if is_sparse(given) else [given]
        return self.tree.nbytes + sum(array.nbytes for array in arrays if array is not None)

    def given_points(self) -> Any:
        """Dense points; or for another form, what `as_rows` gives."""
        if self.form:
            return self.form.given(self._given)
        return (
            self.tree.points(self.host, True)
            if self._given is None
            else as_floats(self._given, "X")
        )

    def stored_points(self) -> Any:
        """The given points, in float32 if they are held so."""
        if self.form:
            return self.given_points()
        if self._given is not None:
            return self._given
        return self.given_points().astype(
            np.float32 if self.tree.holds_float32 else float, copy=False
        )

    def points(self) -> Any:
        return taken(self.given_points(), self.present)

    def table(self) -> Floats:
        return as_table(self.points())

    @property
    def is_graph(self) -> bool:
        """Whether only some of the distances between the rows are known."""
        return self.space.kind == "precomputed" and is_sparse(self._given)

    def _absent(self) -> Integers:
        return np.flatnonzero([] if self.given_weights is None else self.given_weights == 0)

    @cached_property
    def _masks(self) -> _core.Masks:
        return self.left_out.compiled(self.tree, self.present, self._absent(), self.host)

    @cached_property
    def most_k(self) -> int:
        """How many neighbours every training row has."""
        if self.is_graph:  # Whether enough of its entries are left is found as it is searched.
            own = self._given.tocoo()
            return int(np.bincount(own.row[own.row != own.col], minlength=self.rows_given).min())
        return self.n - self.left_out.most_lost(self.rows_given, self.present)

    def read(self, Q: Any, name: str = "Q", keep_float32: bool = False) -> Any:
        """Points that must have the training data's columns."""
        require_same_columns(Q, self.names, name)
        points = as_rows(Q, name) if self.form else as_points(Q, name, keep_float32)
        if points.shape[1] != self.d:
            hint = f" For one point, pass shape (1, {self.d})." if points.shape[1] == 1 else ""
            raise ValueError(f"{name} has {points.shape[1]} columns, but X has {self.d}.{hint}")
        return points

    def queries(self, Q: Any, host: Host | None = None) -> Queries:
        """The points Q, or every row of the tree left out if Q is None."""
        host = host or self.host
        if Q is None:
            return self.own_rows(None)._replace(host=host)
        # A loop of single queries spends much of its time in these checks.
        if not (self._maps_nothing and _core.is_ready(Q, self.d)):
            Q = self.read(Q, keep_float32=True)
            if self.form:
                Q = self.form.compiled(self.form.held(Q, "Q"), self.present, host)
            elif not self.tree.maps_rows:
                Q = self.space.map(Q, "Q", host)
        return tuple.__new__(Queries, (self.tree, Q, None, NO_MASKS, host, forced_strategy.get()))

    def like_queries(self, queries: Queries, points: Floats) -> Queries:
        """Queries of another index of the same rows, whose points have moved to these."""
        return queries._replace(
            tree=self.tree,
            points=None if queries.points is None else points,
            masks=NO_MASKS if queries.masks is NO_MASKS else self._masks,
        )

    def own_rows(self, rows: Integers | None) -> Queries:
        """These rows of the tree, ascending, each left out; or all of them."""
        return Queries(self.tree, None, rows, self._masks, self.host, forced_strategy.get())

    def answer(self, queries: Queries, search: Callable[[Queries], _Answer]) -> _Answer:
        """search(queries), an array or a tuple of them; for training rows, with the absent ones."""
        found: Any = self._once_each(queries, search)
        if queries.points is not None or queries.rows is not None or self.present is None:
            return found  # type: ignore[no-any-return]
        absent = self._absent()
        visitors = self.queries(self.given_points()[absent], queries.host)
        others: Any = search(
            visitors if self.left_out.is_self else visitors._replace(masks=self._masks)
        )
        if isinstance(found, tuple):
            return tuple(map(self.with_absent, found, others))  # type: ignore[return-value]
        return self.with_absent(found, others)  # type: ignore[no-any-return]

    def with_absent(self, of_tree: Any, of_absent: Any) -> Any:
        """One array for the rows as they were given."""
        if self.present is None:
            return of_tree
        order = np.argsort(np.concatenate([self.present, self._absent()]))
        return np.concatenate([of_tree, of_absent])[order]

    def given(self, rows: Integers) -> Integers:
        """The numbers that these rows of the tree were given under."""
        return rows if self.present is None else self.present[rows]

    def in_place_of(self, queries: Queries, rows: Integers) -> Queries:
        """Each of the queries' points leaves out what one of these rows, as given, does."""
        everyone = np.arange(self.rows_given)
        left_out = (
            self.left_out._replace(groups=everyone) if self.left_out.is_self else self.left_out
        )
        masks = left_out.compiled(self.tree, taken(everyone, self.present), rows, queries.host)
        return queries._replace(masks=masks)

    @cached_property
    def _is_heavily_tied(self) -> bool:
        return _core.heavily_tied_rows(self.tree) > 0

    def _once_each(self, queries: Queries, search: Callable[[Queries], _Answer]) -> Any:
        """Equal queries have one answer, which among many tied rows is costly to find."""
        groups, table = self.left_out.groups, queries.points
        if self.count(queries) < 2 or not self._is_heavily_tied:
            return search(queries)
        if table is None:
            if groups is None or self.left_out.window or queries.rows is not None:
                return search(queries)  # Each leaves out other rows.
            table = np.column_stack([self.tree.points(queries.host), taken(groups, self.present)])
        first, kinds = _core.equal_rows(as_floats(require_finite(table, "Q"), "Q"), queries.host)
        distinct = {"rows": first} if queries.points is None else {"points": table[first]}
        found: Any = search(queries._replace(**distinct))
        return tuple(part[kinds] for part in found) if isinstance(found, tuple) else found[kinds]

    def by_row_given(self, values: Floats) -> Floats:
        """From a value for each row of the tree, with NaN for the absent rows."""
        if self.present is None:
            return values
        spread = np.full(self.rows_given, np.nan)
        spread[self.present] = values
        return spread

    def count(self, queries: Queries) -> int:
        listed = queries.rows if queries.points is None else queries.points
        return self.n if listed is None else len(listed)

    def available(self, queries: Queries) -> int:
        return self.n if queries.masks is NO_MASKS else self.most_k

    def check_k(self, k: Any, leaves_out: bool, name: str = "k") -> int:
        if type(k) is int and 0 < k <= self.n and not leaves_out:
            return k
        wanted, most = as_count(k, name), self.most_k if leaves_out else self.n
        if wanted > most:
            weighted = "" if self.present is None else " with any weight"
            reason = f" and {self.left_out.description}" if leaves_out else ""
            remedy = f"Use {name} <= {most}, or more rows" if most > 0 else "Use more rows"
            fewer = ", or leave fewer out" if leaves_out and not self.left_out.is_self else ""
            raise ValueError(
                f"{name}={wanted} is too large: n_samples={self.n}{weighted}{reason}. "
                f"{remedy}{fewer}."
            )
        return wanted

    def nearest(
        self, queries: Queries, k: int, with_distances: bool = True
    ) -> tuple[Floats, Integers]:
        """The rows are numbered as they were given."""
        remedy = "Query in parts, or use kth_distance or an estimator, which need no such table."
        require_memory(self.count(queries), k, 16 if with_distances else 8, remedy)
        if self.present is None:
            return _core.k_nearest(queries, k, with_distances)
        distances, rows = self.answer(queries, lambda part: _core.k_nearest(part, k, True))
        return distances, self.present[rows]

    def within(
        self, queries: Queries, radii: Floats, closed: bool = True
    ) -> tuple[Floats, Integers, Integers]:
        """Distances, rows of the tree, and each query's offset."""
        count = self.count(queries)
        if self.n == 0:
            return np.empty(0), np.empty(0, np.int64), np.zeros(count + 1, np.int64)
        if count < _GATHERED // 16 and (
            found := _core.gather_within(queries, radii, closed, _GATHERED)
        ):
            return found
        offsets = np.zeros(count + 1, np.int64)
        np.cumsum(_core.count_within(queries, radii, closed), out=offsets[1:])
        require_memory(int(offsets[-1]), 2, 8, "Query in parts, or use count_within.")
        return *_core.list_within(queries, radii, closed, offsets), offsets
