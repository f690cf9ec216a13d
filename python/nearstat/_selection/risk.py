"""The risk of weight rules on one index, by leave-one-out or on a validation set."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inputs.arguments import as_choice
from nearstat._inputs.arrays import as_points, require_finite
from nearstat._inputs.frames import column_names, row_labels
from nearstat._inputs.names import require_same_columns
from nearstat._inputs.pairing import require_same_order
from nearstat._inputs.targets import (
    as_classes,
    as_responses,
    holds_text,
    known_codes,
    unit_of,
)
from nearstat._maps.standard import tamed
from nearstat._rows.copies import as_copies
from nearstat._rows.sizes import FEW_ROWS
from nearstat._search.index import Index, Queries
from nearstat._search.plain_rows import as_table
from nearstat._search.subsets import fixed_rows, taken
from nearstat._selection.rows import held_apart
from nearstat._types import Floats, Integers

# More classes are merged into this many for the screen, which holds tables of their shares.
_SCREENED_CLASSES = 16
# With more classes than this a vote visits every neighbour, so an automatic k stays moderate.
MANY_CLASSES = 64


def uniform_rule(k: int, ties: str = "index") -> _core.WeightRule:
    return _core.WeightRule.named("uniform", k, ties == "average")


class Problem:
    """What is to be predicted. Its targets are those of the validation set, if there is one."""

    loss: str
    # Risks come in units of `unit` squared.
    unit = 1.0
    most_k: int = _core.MAX_ROWS
    targets: Any
    training: Any  # The targets of the training rows.
    held_out: Floats | None = None
    notes: Sequence[str] = ()
    _wild_notes: Sequence[str] = ()

    @staticmethod
    def of(
        y: Any, loss: str | None, validation: Any, index: Index, tames: bool = False
    ) -> "Problem":
        """`index` is that of X, with all its columns."""
        problem: Problem
        if loss is None:
            loss = "brier" if holds_text(y) else "squared"
        if as_choice(loss, "loss", ("squared", *_core.LabelLoss.__members__)) == "squared":
            responses = taken(as_responses(y, index.rows_given), index.present)
            problem = Regression(responses, tames and validation is None)
        else:
            classes, codes = as_classes(y, index.rows_given)
            problem = Classification(
                classes, [taken(column, index.present) for column in codes], loss
            )
        if validation is None:
            index.check_k(1, True)
        elif not index.left_out.is_self:
            raise ValueError("groups and window are for leave-one-out. Pass them or validation.")
        else:
            problem._hold_out(validation, index)
            require_same_columns(validation[1], column_names(y), "validation y")
        return problem

    def _hold_out(self, validation: Any, index: Index) -> None:
        d, names = index.d, index.names
        if not isinstance(validation, tuple | list) or len(validation) != 2:
            raise ValueError("validation must be a pair (X_test, y_test).")
        require_same_columns(validation[0], names, "validation X")
        require_same_order(X_test=row_labels(validation[0]), y_test=row_labels(validation[1]))
        if index.form:
            points = index.form.given(
                index.form.held(index.read(validation[0], "validation X"), "validation X")
            )
        else:
            points = require_finite(as_points(validation[0], "validation X"), "validation X")
        if points.shape[1] != d or points.shape[0] == 0:
            raise ValueError(
                f"validation X has shape {points.shape}, but X has {d} columns. "
                "Pass at least one row with the same columns."
            )
        outputs = self.targets.shape[1]
        self.held_out = points
        self.targets = self._read_targets(validation[1], points.shape[0])
        if self.targets.shape[1] != outputs:
            raise ValueError(f"validation y must have the same {outputs} outputs as y.")

    def _read_targets(self, y: Any, rows: int) -> Any:
        raise NotImplementedError

    def apart(self, index: Index, copies: str, window: Any) -> Index:
        """The index on which to score it. `notes` then says what was found about the rows."""
        if self.held_out is not None:
            as_copies(copies)
            return index
        scored, _, notes = held_apart(index, self.targets, copies, window)
        self.notes = [*notes, *self._wild_notes]
        return scored

    def on(self, index: Index, columns: Sequence[int] | None = None) -> "Scorer":
        """`columns` are those of X that the index holds, if not all."""
        held_out = self.held_out
        if held_out is not None and columns is not None:
            held_out = held_out[:, columns]
        return Scorer(self, index, held_out)

    def compiled(self, index: Index) -> Any:
        raise NotImplementedError

    def risks(
        self,
        queries: Queries,
        compiled: Any,
        rules: Sequence[_core.WeightRule],
        targets: Any,
        weights: Floats | None,
    ) -> Floats:
        """Each rule's mean loss and the standard error of that mean, as two rows."""
        raise NotImplementedError

    def for_screen(self) -> "Problem":
        """A problem with about the same best k, whose `means` are narrow tables."""
        return self

    def means(self, queries: Queries, compiled: Any, k: int) -> list[Floats]:
        """Of the k nearest: tables of mean responses, or of class shares."""
        raise NotImplementedError

    def loss_against(self, truth: Floats, estimate: Floats) -> Floats:
        """For each row of two such tables, the mean loss over the rows that `truth` averages.

        It may leave out a term that does not depend on the estimate.
        """
        raise NotImplementedError

    def in_own_units(self, risk: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return risk * self.unit * self.unit


class Regression(Problem):
    loss = "squared"

    def __init__(self, responses: Floats, tames: bool = False) -> None:
        """If it `tames` wild responses, none of them can decide a choice."""
        judged = tamed(responses) if tames else responses
        if wild := np.count_nonzero(judged != responses):
            self._wild_notes = [
                f"{wild:,} wild response(s) were scored as the nearest ordinary value, so that "
                "they decide no choice. Predictions use them as they are."
            ]
        responses = judged
        # Risks do not depend on the origin, and one far away would leave them no precision.
        self._size = unit_of(responses)
        self._origin = (
            np.partition(responses, len(responses) // 2, axis=0)[len(responses) // 2] / self._size
        )
        centred = responses / self._size - self._origin
        self._spread = unit_of(centred)
        self.unit = self._size * min(self._spread, 1)
        self.training = self.targets = self.responses = centred / min(self._spread, 1)

    def _read_targets(self, y: Any, rows: int) -> Floats:
        return self._standardised(as_responses(y, rows, "validation y"))

    def _standardised(self, responses: Floats) -> Floats:
        if responses.shape[1] != len(self._origin):
            return responses
        return np.asarray((responses / self._size - self._origin) / min(self._spread, 1))

    def compiled(self, index: Index) -> _core.Responses:
        return _core.Responses(index.tree, self.responses, index.row_weights, index.host)

    def risks(
        self,
        queries: Queries,
        compiled: Any,
        rules: Sequence[_core.WeightRule],
        targets: Any,
        weights: Floats | None,
    ) -> Floats:
        return np.array(_core.squared_risks(queries, compiled, rules, targets, weights))

    def means(self, queries: Queries, compiled: Any, k: int) -> list[Floats]:
        return [_core.regress(queries, compiled, uniform_rule(k))]

    def loss_against(self, truth: Floats, estimate: Floats) -> Floats:
        losses: Floats = np.sum((truth - estimate) ** 2, axis=1)
        return losses


class Classification(Problem):
    def __init__(self, classes: list[Any], codes: list[Integers], loss: str = "zero_one") -> None:
        self.loss = loss
        self.classes = classes
        self.codes = codes
        if max(map(len, classes)) > MANY_CLASSES:
            self.most_k = FEW_ROWS
        self.training = self.targets = np.column_stack(codes)

    def _read_targets(self, y: Any, rows: int) -> Integers:
        codes = known_codes(self.classes, y, rows, "validation y")
        if (codes < 0).all():
            raise ValueError("No label in validation y occurs in y. Spell them alike.")
        return codes

    def compiled(self, index: Index) -> list[_core.Labels]:
        return [
            _core.Labels(index.tree, codes, len(classes), index.row_weights, index.host)
            for classes, codes in zip(self.classes, self.codes, strict=True)
        ]

    def risks(
        self,
        queries: Queries,
        compiled: Any,
        rules: Sequence[_core.WeightRule],
        targets: Any,
        weights: Floats | None,
    ) -> Floats:
        loss = _core.LabelLoss.__members__[self.loss]
        by_output = [
            _core.label_risks(queries, labels, rules, loss, np.ascontiguousarray(truth), weights)
            for labels, truth in zip(compiled, targets.T, strict=True)
        ]
        means: Floats = np.mean(by_output, axis=0)
        return means

    def for_screen(self) -> "Problem":
        if max(map(len, self.classes)) <= _SCREENED_CLASSES:
            return self
        merged = [np.arange(min(len(classes), _SCREENED_CLASSES)) for classes in self.classes]
        return Classification(
            merged, [codes % _SCREENED_CLASSES for codes in self.codes], self.loss
        )

    def means(self, queries: Queries, compiled: Any, k: int) -> list[Floats]:
        return [
            _core.classify(queries, labels, uniform_rule(k), _core.Smoothing([], 0), True)[1]
            for labels in compiled
        ]

    def loss_against(self, truth: Floats, estimate: Floats) -> Floats:
        if self.loss == "brier":
            return np.asarray(np.sum((truth - estimate) ** 2, axis=1))
        return -np.take_along_axis(truth, estimate.argmax(axis=1)[:, None], 1).ravel()


class Scorer:
    """A problem on an index."""

    def __init__(self, problem: Problem, index: Index, held_out: Floats | None) -> None:
        self.problem = problem
        self.index = index
        self.held_out = held_out
        self.compiled = problem.compiled(index)
        self.size = len(problem.targets)
        self.leaves_out = held_out is None
        self.largest_k = index.most_k if self.leaves_out else index.n
        self.weights = index.weights if self.leaves_out else None
        # Rows that are held out together must not be related to the others, except as copies.
        is_apart = index.left_out.is_self or index.left_out.only_copies
        self.may_pool = self.leaves_out and is_apart and index.form is None
        self._by_content: Integers | None = None

    def subset(self, count: int, order_free: bool = False) -> Integers | None:
        """If `order_free`, rows are drawn by their contents and not by their positions."""
        rows = fixed_rows(count, self.size)
        if rows is None or not order_free:
            return rows
        if self._by_content is None:
            points = self.index.table() if self.held_out is None else as_table(self.held_out)
            keys = np.zeros(self.size, np.uint64)
            for column in (*points.T, *self.problem.targets.T):
                keys ^= (column + 0.0).view(np.uint64)
                keys *= np.uint64(0x9E3779B97F4A7C15)
                keys ^= keys >> np.uint64(32)
            self._by_content = np.argsort(keys)
        return np.sort(self._by_content[rows])

    def probes(self, count: int, order_free: bool) -> Floats:
        """The points of a subset, shuffled so that any first few are a subset too."""
        rows = self.subset(count, order_free)
        points = self.index.points() if self.held_out is None else self.held_out
        points = points if rows is None else points[rows]
        return np.random.default_rng(0).permutation(points[np.lexsort(points.T[:4])])

    def select(self, rows: Integers | None) -> tuple[Queries, Any]:
        """The queries and the targets of these rows, or of all."""
        chosen = slice(None) if rows is None else rows
        targets = self.problem.targets[chosen]
        if self.held_out is None:
            return self.index.own_rows(rows), targets
        return self.index.queries(self.held_out[chosen]), targets

    def risks(
        self, rules: Sequence[_core.WeightRule], rows: Integers | None = None
    ) -> tuple[Floats, Floats]:
        """Each rule's risk and its standard error, in the problem's unit."""
        queries, targets = self.select(rows)
        risk, stderr = self.problem.risks(
            queries, self.compiled, rules, targets, taken(self.weights, rows)
        )
        return risk, stderr
