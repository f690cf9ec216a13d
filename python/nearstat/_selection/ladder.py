"""Which k to score, and on which rows. Work is budgeted by formula, so results are reproducible."""

import numpy as np

from nearstat._inputs.memory import require_memory
from nearstat._results import KSelection
from nearstat._search.index import Index
from nearstat._selection.risk import Scorer, first_least
from nearstat._selection.screen import FIRST_K, MOST_PROBES, has_ties, screen_k
from nearstat._types import Floats, Integers
from nearstat.weights._rules import Weighting

# A sample up to this size is always scored whole.
ALWAYS_SCORED = 5000
_PILOT_ROWS = 2000
_LARGEST_K = 2**16


def score_ks(
    scorer: Scorer,
    weighting: Weighting,
    ks: list[int],
    rows: Integers | None,
    favourite: int | None = None,
) -> KSelection:
    """Other k that beat the favourite by no more than noise are dropped."""
    if not weighting.is_plain:
        require_memory(len(ks), sum(ks) // len(ks), 16, "Pass fewer candidates.")
    risk, stderr = scorer.risks([weighting.rule(k) for k in ks], rows)
    problem, candidates = scorer.problem, np.array(ks)
    if favourite is not None and rows is not None:
        lead = risk[ks.index(favourite)] - risk
        noise = _noise(lead, risk, np.minimum(candidates, favourite), len(rows), problem.loss)
        kept = (lead < 0) | (lead > noise) | (candidates == favourite)
        candidates, risk, stderr = candidates[kept], risk[kept], stderr[kept]
    return KSelection(
        k=int(candidates[first_least(risk)]),
        candidates=candidates,
        risk=problem.in_own_units(risk),
        stderr=problem.in_own_units(stderr),
        loss=problem.loss,
        rows=rows
        if rows is None or not scorer.leaves_out or scorer.index.present is None
        else scorer.index.present[rows],
    )


def _noise(gap: Floats, risk: Floats | float, k: Integers | int, rows: int, loss: str) -> Floats:
    """Four standard errors of a gap between two risks, of which k is the smaller candidate.

    Two estimates differ by about the gap and the noise of the one with fewer neighbours. That sets
    the variance of the difference between their losses on one row.
    """
    if loss == "squared":
        variance = 4 * risk * (np.abs(gap) + risk / k)
    else:
        variance = 2 * np.abs(gap) + np.sqrt(risk / k)
    return np.asarray(4 * np.sqrt(variance / rows))


def ladder(least: int, top: int, ratio: float) -> list[int]:
    """Steps of one while they exceed the ratio, and then of that ratio, from least to top."""
    ks = [min(least, top)]
    while ks[-1] < top:
        ks.append(min(max(ks[-1] + 1, round(ks[-1] * ratio)), top))
    return ks


def _work(index: Index, ks: list[int], ranked: bool) -> float:
    """Of one query, in units of one coordinate of one neighbour."""
    d = index.d
    by_list = (100 + 4 * ks[-1]) * d if d > 1 else 30 + 4 * ks[-1]
    by_shell = sum(100 * d + 18 * d * d * k ** (1 - 1 / d) if d > 1 else 40 for k in ks)
    return by_list if ranked else min(by_list, by_shell)


class _Search:
    def __init__(self, scorer: Scorer, weighting: Weighting) -> None:
        self.scorer, self.weighting = scorer, weighting
        n = scorer.index.n
        self.least = scorer.index.check_k(weighting.least_k, scorer.leaves_out, "the smallest k")
        self.cap = min(scorer.largest_k, max(_LARGEST_K, n // 32))
        self.order_free = weighting.ties == "average"
        self.nanoseconds = 500.0 * max(n, 10**6)

    def affordable(self, ks: list[int], share: float, at_least: int) -> int:
        """How many rows this share of the budget scores."""
        plain = self.weighting.is_plain
        cost = _work(self.scorer.index, ks, not plain) + (0 if plain else 1.5 * sum(ks))
        return min(max(int(share * self.nanoseconds / cost), at_least), self.scorer.size)

    def clear_rise(self, ks: list[int], count: int) -> int | None:
        """The first k past the best whose risk is clearly higher, on this many rows."""
        rows = self.scorer.subset(count, self.order_free)
        risk, _ = self.scorer.risks([self.weighting.rule(k) for k in ks], rows)
        best = first_least(risk)
        gap = risk[best:] - risk[best]
        risen = gap > _noise(gap, risk[best], ks[best], count, self.scorer.problem.loss)
        return ks[best + int(risen.argmax())] if risen.any() else None

    def reach(self, limit: int) -> int:
        """How far the ladder must go, judged on a few rows."""
        top = 64
        while top < limit:
            ks = ladder(self.least, top, 2)
            if risen := self.clear_rise(ks, min(_PILOT_ROWS, self.scorer.size)):
                return max(risen, 16)
            top *= 4
        return limit

    def fine_ladder(self, top: int) -> list[int] | None:
        """If every row can be scored on it."""
        ks = ladder(self.least, top, 1.06 if self.weighting.is_plain else 1.12)
        return ks if self.affordable(ks, 2, ALWAYS_SCORED) == self.scorer.size else None

    def coarse_ladder(self, top: int) -> list[int]:
        """On a subset, noise hides what finer steps would gain, above all far below the top."""
        knee = max(self.least, top // 16)
        return ladder(self.least, knee, 3)[:-1] + ladder(knee, top, 1.4 if top > 64 else 1.15)

    def screened_k(self) -> int | None:
        probes = self.scorer.probes(MOST_PROBES, self.order_free)
        if self.order_free and has_ties(self.scorer, probes):
            return None

        def probe_count(k: int) -> int:
            cost = _work(self.scorer.index, [k], False)
            return min(max(int(0.06 * self.nanoseconds / cost), 1000), len(probes))

        return screen_k(self.scorer, probes, self.cap, probe_count)

    def score(self, ks: list[int], count: int, favourite: int | None = None) -> KSelection:
        rows = self.scorer.subset(count, self.order_free)
        return score_ks(self.scorer, self.weighting, ks, rows, favourite)


def choose_k(scorer: Scorer, weighting: Weighting, rows: int | None = None) -> KSelection:
    """Score a ladder of k on this many rows, or on as many as it takes."""
    search = _Search(scorer, weighting)
    if rows is not None:
        return search.score(search.coarse_ladder(search.reach(search.cap)), rows)

    may_screen = (
        scorer.leaves_out and scorer.index.left_out.is_self and scorer.size > 4 * ALWAYS_SCORED
    )
    if may_screen and (screened := search.screened_k()):
        k = min(weighting.k_like_uniform(screened), search.cap)
        top = min(4 * k, search.cap) if screened > FIRST_K else search.reach(min(2 * k, search.cap))
        if screened > FIRST_K and not search.fine_ladder(top):
            rungs = {k // 4, k // 2, k, min(2 * k, search.cap)}
            ks = sorted(rungs.union(ladder(search.least, k // 8, 3)))
            return search.score(ks, search.affordable(ks, 0.2, _PILOT_ROWS), k)
    else:
        top = search.reach(search.cap)
    if fine := search.fine_ladder(top):
        return search.score(fine, scorer.size)
    ks = search.coarse_ladder(top)
    return search.score(ks, search.affordable(ks, 0.6, ALWAYS_SCORED))
