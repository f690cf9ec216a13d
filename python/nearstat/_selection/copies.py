"""Leave-one-out that sees through copies of a row, which would predict each other perfectly."""

from typing import Any

import numpy as np

from nearstat._inputs.arguments import as_choice
from nearstat._samples.copies import MANY, Repeats
from nearstat._search.index import Index, taken
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats

# Fewer distinct rows than this can all be equally frequent by design.
_LEAST_TILED = 64


def copies_among(index: Index, targets: Any, copies: Any) -> Repeats | None:
    """The rows that were recorded more than once, response and all."""
    if as_choice(copies, "copies", ("auto", "keep")) == "keep":
        return None
    points = index.points()
    repeats = Repeats.of(points) and Repeats.of(np.column_stack([points, targets]))
    if repeats is None or len(repeats.first) < 2:
        return None
    counts, responses = repeats.counts, np.asarray(targets, float)[repeats.first]
    # Distinct rows at one point show that points repeat by chance. But then a continuous response
    # would not repeat with them.
    at_points = Repeats.of(points[repeats.first])
    sharing = 0.0 if at_points is None else np.mean(at_points.counts[at_points.kinds] > 1)
    if sharing > 0 and len(counts) > _LEAST_TILED and np.gcd.reduce(counts) > 1:
        return repeats
    if 2 * sharing > np.mean(counts > 1):
        same = Repeats.of(responses)
        continuous = same is None or np.median(same.counts[same.kinds][counts > 1]) < MANY / 2
        return repeats if continuous and np.median(counts[counts > 1]) < MANY else None
    by_point = Repeats.of(points)
    return None if by_point is None or by_point.are_real(points, index.host) else repeats


def leaving_out_copies(index: Index, repeats: Repeats | None) -> Index:
    if repeats is None:
        return index
    groups = np.arange(index.rows_given)
    present = taken(np.arange(index.rows_given), index.present)
    groups[present] = present[repeats.first][repeats.kinds]
    apart = index.leaving_out(index.left_out.joined(groups))
    return apart if apart.most_k > 0 else index


def with_copies_grouped(
    left_out: LeftOut, points: Floats, targets: Floats, copies: Any, host: Host
) -> LeftOut:
    """For rows that are not indexed yet."""
    if as_choice(copies, "copies", ("auto", "keep")) == "keep" or Repeats.of(points) is None:
        return left_out
    index = Index(points, Space(), host, left_out=left_out)
    return leaving_out_copies(index, copies_among(index, targets, copies)).left_out


def with_copies_as_weight(index: Index, repeats: Repeats | None) -> Index:
    """Each row's first copy has the weight of all, and the others are absent."""
    if repeats is None:
        return index
    weights = np.zeros(index.rows_given)
    present = taken(np.arange(index.rows_given), index.present)
    weights[present[repeats.first]] = repeats.totals(index.weights)
    return index.weighted(weights)
