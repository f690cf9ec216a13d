"""Rows that lie on a curved surface, and so have no density."""

import numpy as np

from nearstat._samples.whitening import Whitening
from nearstat._search.index import Index, fixed_rows, taken
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats

_ROWS = 20_000
_PATCHES = 15
_MOST_COLUMNS = 20
# A patch with a density misses every quadric by 0.2 or more of its own thickness.
_ON_QUADRIC = 0.03
# Not all: a patch may straddle a fold or an edge.
_SHARE_OF_PATCHES = 0.7


def require_no_surface(points: Floats, name: str, host: Host) -> None:
    """Around a few rows, stretch the nearest ones to a round patch, and see if a quadric fits."""
    points = taken(points, fixed_rows(_ROWS, len(points)))
    n, d = points.shape
    size = d * (d + 3) + 8  # Twice the quadric's terms, and a few more.
    if not 1 < d <= _MOST_COLUMNS or n < 4 * size:
        return
    white = Whitening.of(points)(points, host)
    index = Index(white, Space(), host)
    patches = white[index.nearest(index.own_rows(fixed_rows(_PATCHES, n)), size, False)[1]]
    rounded = np.linalg.qr(patches - patches.mean(axis=1, keepdims=True))[0] * np.sqrt(size)
    first, second = np.triu_indices(d)
    terms = np.concatenate([rounded, rounded[:, :, first] * rounded[:, :, second]], axis=2)
    centred = terms - terms.mean(axis=1, keepdims=True)
    misses = np.linalg.svd(centred, compute_uv=False)[:, -1] / np.sqrt(size)
    if np.quantile(misses, _SHARE_OF_PATCHES) < _ON_QUADRIC / np.sqrt(d):
        raise ValueError(
            f"{name} has no density: its rows lie on a surface, so one column follows from the "
            "others. Drop that column, or for directions use metric='cosine'."
        )
