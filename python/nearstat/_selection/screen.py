"""Locating a large best k, where leave-one-out on a subset cannot.

Near the best k the risks of k and 2k differ by a fraction of noise / k, which the noise of single
responses hides unless there are some hundreds of rows for each neighbour. So at each probe the
k / 8 nearest rows are held out together, and the rest of the k nearest, and of the 2k nearest,
predict their mean. Each probe then counts for k / 8 rows, at the cost of one.
"""

from collections.abc import Callable

import numpy as np

from nearstat import _core
from nearstat._selection.risk import Scorer
from nearstat._types import Floats

FIRST_K = 128
_POOL_RATIO = 8


def screen_k(scorer: Scorer, probes: Floats, cap: int, probe_count: Callable[[int], int]) -> int:
    """The best k for uniform weights, up to `cap`; FIRST_K stands for that or any smaller k.

    `probe_count(k)` is how many of the probes to use at k. It must not grow with k.
    """
    problem, index = scorer.problem.for_screen(), scorer.index
    compiled = scorer.compiled if problem is scorer.problem else problem.compiled(index)
    known: dict[int, list[Floats]] = {}

    def sums(k: int, count: int) -> list[Floats]:
        if k not in known:
            means = problem.means(index.queries(probes[:count]), compiled, k)
            known[k] = [k * table for table in means]
        return [table[:count] for table in known[k]]

    def pooled_losses(k: int, pool: int, count: int) -> Floats:
        losses = [
            problem.loss_against(inner / pool, (outer - inner) / (k - pool))
            for inner, outer in zip(sums(pool, count), sums(k, count), strict=True)
        ]
        total: Floats = np.sum(losses, axis=0)
        return total

    k, curve = FIRST_K, [0.0]
    while 2 * k <= cap:
        pool, count = k // _POOL_RATIO, probe_count(2 * k)
        change = pooled_losses(2 * k, pool, count) - pooled_losses(k, pool, count)
        curve.append(curve[-1] + change.mean())
        k *= 2
        # Probes whose balls overlap are not independent.
        independent = min(count, index.n / pool)
        if (
            curve[-1] - min(curve) >= 3 * change.std() / np.sqrt(independent) > 0
            or not change.any()
        ):
            break
    return round(FIRST_K * 2 ** _lowest_point(curve))


def _lowest_point(curve: list[float]) -> float:
    """Of the parabola through the least value and its two neighbours."""
    best = int(np.argmin(curve))
    if best in (0, len(curve) - 1):
        return best
    before, least, after = curve[best - 1 : best + 2]
    return best + (before - after) / (2 * (before - 2 * least + after))


def order_could_sway(scorer: Scorer, probes: Floats) -> bool:
    """Whether row order could sway the screen, which breaks ties by row."""
    radii = _core.kth_distances(scorer.index.queries(probes), [FIRST_K, FIRST_K + 1])
    return bool((radii[:, 0] == radii[:, 1]).any())
