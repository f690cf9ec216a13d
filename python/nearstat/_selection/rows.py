"""Leave-one-out that sees through copies and serial noise, which would predict themselves."""

from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inputs.arguments import is_unstated
from nearstat._inputs.targets import unit_of
from nearstat._rows.copies import Repeats, as_copies, find_copies
from nearstat._rows.rows import describe_rows
from nearstat._rows.serial import MEMORIES_IN_A_SERIES, is_serial, is_sorted, noise_memory
from nearstat._rows.sizes import FEW_ROWS, MANY_ROWS
from nearstat._search.index import Index
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._search.subsets import taken
from nearstat._types import Floats


def copies_among(
    index: Index, targets: Any, copies: Any, recorded: Floats | None = None
) -> tuple[Repeats | None, list[str]]:
    """The rows that were recorded more than once, response and all; and what to report.

    They are judged as `recorded`, if the index holds them in other coordinates.
    """
    if (
        as_copies(copies) == "keep"
        or Repeats.of(points := index.table() if recorded is None else recorded) is None
    ):
        return None, []
    return find_copies(np.column_stack([points, targets]), copies, index.host)


def leaving_out_copies(index: Index, repeats: Repeats | None) -> Index:
    if repeats is None:
        return index
    groups = np.arange(index.rows_given)
    present = taken(np.arange(index.rows_given), index.present)
    groups[present] = present[repeats.first][repeats.kinds]
    apart = index.leaving_out(index.left_out.joined(groups))
    return apart if apart.most_k > 0 else index


def with_copies_as_weight(index: Index, repeats: Repeats | None) -> Index:
    """Each row's first copy has the weight of all, and the others are absent."""
    if repeats is None:
        return index
    weights = np.zeros(index.rows_given)
    present = taken(np.arange(index.rows_given), index.present)
    weights[present[repeats.first]] = repeats.totals(index.weights)
    return index.weighted(weights)


def _window_for(index: Index, y: Floats) -> int:
    """The memory of the noise, if rows that are near in the table are near in space too. Else 0."""
    if index.is_graph or is_sorted(y) or not is_serial(y):
        return 0
    first = np.arange(min(index.n, MANY_ROWS))
    nearest = _core.k_nearest(index.own_rows(first[:FEW_ROWS]), 1, False)[1][:, 0]
    wide = len(first) // MEMORIES_IN_A_SERIES
    if np.median(np.abs(nearest - first[:FEW_ROWS])) > wide or len(np.unique(y[first])) <= 2:
        return 0
    # What the rows far off in time do not predict is the noise, and a smooth remainder of the
    # signal.
    apart, y = index.leaving_out(index.left_out._replace(window=wide)), y[:, None] / unit_of(y)
    rule = _core.WeightRule.named("uniform", min(wide, apart.most_k), False)
    means = _core.regress(
        apart.own_rows(first), _core.Responses(index.tree, y, None, index.host), rule
    )
    return min(noise_memory(y[first, 0]), noise_memory((y[first] - means)[:, 0]) and wide)


def held_apart(
    index: Index, targets: Any, copies: Any, window: Any
) -> tuple[Index, Repeats | None, list[str]]:
    """The index that scores a row: without its copies, and with a window if none is stated."""
    repeats, notes = copies_among(index, targets, copies)
    notes.insert(0, describe_rows(index.n, index.weights, index.left_out))
    if (
        repeats is None
        and is_unstated(window)
        and index.left_out.is_self
        and targets.dtype.kind == "f"
        and (found := _window_for(index, np.ascontiguousarray(targets[:, 0])))
    ):
        notes.append(
            f"The noise is serial, so the rows within {found:,} positions of a row were left out "
            "with it when it was scored (window= overrides this)."
        )
        return index.leaving_out(index.left_out._replace(window=found)), None, notes
    return leaving_out_copies(index, repeats), repeats, notes


def left_out_with(
    left_out: LeftOut,
    points: Floats,
    targets: Floats,
    weights: Floats | None,
    copies: Any,
    window: Any,
    host: Host,
) -> tuple[LeftOut, list[str]]:
    """`held_apart`, for rows that are not indexed yet."""
    described = describe_rows(len(points), weights, left_out)
    if Repeats.of(points) is None and not (is_unstated(window) and is_serial(targets[:, 0])):
        as_copies(copies)
        return left_out, [described]
    index, _, notes = held_apart(
        Index(points, Space(), host, left_out=left_out), targets, copies, window
    )
    return index.left_out, [described, *notes[1:]]
