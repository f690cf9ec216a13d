"""The automatic k: which k to score, on which rows, and which of them to take.

1. A pilot on a few rows finds how far the ladder must reach.
2. If the budget then allows it, every row is scored on a fine ladder, and the least risk wins.
3. Otherwise a coarse ladder is scored on a subset. There noise hides the differences between large
   k, so a screen proposes one, which stands unless another rung's risk is clearly lower.

The budget is a formula in n, d and k. No clock and no choice of the search's enters it.
"""

import numpy as np

from nearstat._inference.extrapolation import CLEAR, COARSER
from nearstat._inference.minimiser import first_least
from nearstat._inputs.memory import require_memory
from nearstat._results import KSelection
from nearstat._rows.sizes import FEW_ROWS, SOME_ROWS
from nearstat._search.subsets import taken
from nearstat._selection.risk import Scorer
from nearstat._selection.screen import FIRST_K, order_could_sway, screen_k
from nearstat._types import Floats, Integers
from nearstat.weights._rules import Weighting

# The pilot starts with a ladder up to this k, and no ladder ends below a quarter of it.
_FIRST_PILOT_K = 64
# The ladder ends at the larger of this k and this share of the rows.
_LARGEST_K, _LARGEST_SHARE = 2**16, 1 / 32

# Work is counted in neighbours listed in one dimension. The budget is this much for each row, and
# for no fewer rows than this.
_WORK_PER_ROW, _LEAST_BUDGETED_ROWS = 250, 10**6
# Scoring every row ends all doubt, and may spend all of it. Scoring a subset, checking a screen and
# one step of a screen each get this many times less than the one before.
_CHEAPER = 3.25
# The work of reaching a query's neighbours, and of weighing one for one candidate.
_TO_DESCEND, _TO_WEIGH = 25, 0.4

# Ratios between successive k. The risk is flat near its least, so steps of 6% lose under 0.1% of
# it.
_FINE_RATIO, _COARSE_RATIO = 1.06, 1.4


def score_ks(
    scorer: Scorer,
    weighting: Weighting,
    ks: list[int],
    rows: Integers | None,
    proposed: int | None = None,
) -> KSelection:
    if not weighting.is_plain:
        require_memory(len(ks), sum(ks) // len(ks), 16, "Pass fewer candidates.")
    risk, stderr = scorer.risks([weighting.rule(k) for k in ks], rows)
    problem, candidates = scorer.problem, np.array(ks)
    k, rule = ks[first_least(risk)], "least risk"
    if proposed is not None and rows is not None:
        lead = risk[ks.index(proposed)] - risk
        clear = lead > _noise(lead, risk, np.minimum(candidates, proposed), len(rows), problem.loss)
        k = ks[first_least(np.where(clear, risk, np.inf))] if clear.any() else proposed
        rule = "least risk" if k == ks[first_least(risk)] else "screen"
    return KSelection(
        k=k,
        candidates=candidates,
        risk=problem.in_own_units(risk),
        stderr=problem.in_own_units(stderr),
        loss=problem.loss,
        rows=rows
        if rows is None or scorer.index.present is None or not scorer.leaves_out
        else taken(scorer.index.present, rows),
        rule=rule,
        ties=weighting.ties,
        copies_left_out=scorer.index.left_out.has_copies,
        notes=tuple(problem.notes),
    )


def _noise(gap: Floats, risk: Floats | float, k: Integers | int, rows: int, loss: str) -> Floats:
    """The least gap between two risks that is clear. k is the smaller candidate.

    Two estimates differ by about the gap and the noise of the one with fewer neighbours. That sets
    the variance of the difference between their losses on one row.
    """
    variance = (
        2 * np.abs(gap) + np.sqrt(risk / k)
        if loss == "zero_one"
        else 4 * risk * (np.abs(gap) + risk / k)
    )
    return np.asarray(CLEAR * np.sqrt(variance / rows))


def ladder(least: int, top: int, ratio: float) -> list[int]:
    """Steps of one while they exceed the ratio, and then of that ratio, from least to top."""
    ks = [min(least, top)]
    while ks[-1] < top:
        ks.append(min(max(ks[-1] + 1, round(ks[-1] * ratio)), top))
    return ks


class _Chooser:
    def __init__(self, scorer: Scorer, weighting: Weighting) -> None:
        self.scorer, self.weighting = scorer, weighting
        n = scorer.index.n
        self.least = scorer.index.check_k(weighting.least_k, scorer.leaves_out, "the smallest k")
        self.cap = min(
            scorer.largest_k, max(_LARGEST_K, int(n * _LARGEST_SHARE)), scorer.problem.most_k
        )
        self.order_free = weighting.ties == "average"
        self.budget = _WORK_PER_ROW * max(n, _LEAST_BUDGETED_ROWS)

    def work(self, ks: list[int], plain: bool) -> float:
        """Of one query. A plain mean needs only the neighbours on the surface of its ball."""
        d = self.scorer.index.d
        listing = (_TO_DESCEND + ks[-1]) * d
        if not plain:
            return listing + _TO_WEIGH * sum(ks)
        return min(
            listing, sum(_TO_DESCEND * (d - 0.6) + (2 * d) ** 2 * k ** (1 - 1 / d) for k in ks)
        )

    def affordable(self, ks: list[int], share: float, at_least: int) -> int:
        """How many rows this share of the budget scores."""
        rows = int(share * self.budget / self.work(ks, self.weighting.is_plain))
        return min(max(rows, at_least), self.scorer.size)

    def reach(self, limit: int) -> int:
        """The first k past the best whose risk is clearly higher on the pilot's rows."""
        count = min(2 * FEW_ROWS, self.scorer.size)
        rows, top = self.scorer.subset(count, self.order_free), _FIRST_PILOT_K
        while top < limit:
            ks = ladder(self.least, top, 2)
            risk, _ = self.scorer.risks([self.weighting.rule(k) for k in ks], rows)
            # Equal risks come from one set of averaged ties, as steady as the last k among them.
            best = len(risk) - 1 - first_least(risk[::-1])
            # If every rung averaged the same rows, more could lower the risk by only 1/top of it.
            if top >= FEW_ROWS and best == len(risk) - 1 and first_least(risk) == 0:
                return top
            gap = risk[best:] - risk[best]
            if (
                risen := gap > _noise(gap, risk[best], ks[best], count, self.scorer.problem.loss)
            ).any():
                return min(max(ks[best + int(risen.argmax())], _FIRST_PILOT_K // 4), limit)
            top *= 4
        return limit

    def fine_ladder(self, top: int) -> list[int] | None:
        """If every row can be scored on it."""
        ks = ladder(self.least, top, _FINE_RATIO if self.weighting.is_plain else _FINE_RATIO**2)
        return ks if self.affordable(ks, 1, SOME_ROWS) == self.scorer.size else None

    def coarse_ladder(self, top: int) -> list[int]:
        knee = max(self.least, top // COARSER**2)
        ratio = _COARSE_RATIO if top > _FIRST_PILOT_K else _FINE_RATIO**2
        return ladder(self.least, knee, COARSER)[:-1] + ladder(knee, top, ratio)

    def screened_k(self) -> int | None:
        """For uniform weights. None where the screen would leak, or depend on the rows' order."""
        if not self.scorer.may_pool or self.scorer.size <= 4 * SOME_ROWS:
            return None
        # Merging many classes for the screen can hide that each is a small cluster.
        merged = self.scorer.problem.for_screen() is not self.scorer.problem
        if merged and self.reach(min(2 * FIRST_K, self.cap)) < min(FIRST_K, self.cap):
            return FIRST_K
        probes = self.scorer.probes(2 * SOME_ROWS, self.order_free)
        if self.order_free and order_could_sway(self.scorer, probes):
            return None

        def probe_count(k: int) -> int:
            affordable = int(self.budget / _CHEAPER**3 / self.work([k], True))
            return min(max(affordable, FEW_ROWS), len(probes))

        return screen_k(self.scorer, probes, self.cap, probe_count)

    def score(self, ks: list[int], count: int, proposed: int | None = None) -> KSelection:
        return score_ks(
            self.scorer, self.weighting, ks, self.scorer.subset(count, self.order_free), proposed
        )


def choose_k(scorer: Scorer, weighting: Weighting, rows: int | None = None) -> KSelection:
    """Score a ladder of k on this many rows, or on as many as it takes."""
    chooser = _Chooser(scorer, weighting)
    if rows is not None:
        return chooser.score(chooser.coarse_ladder(chooser.reach(chooser.cap)), rows)

    screened = chooser.screened_k()
    proposed = min(weighting.k_like_uniform(screened), chooser.cap) if screened else chooser.cap
    is_large = screened is not None and screened > FIRST_K
    top = (
        min(4 * proposed, chooser.cap)
        if is_large
        else chooser.reach(min(2 * proposed, chooser.cap))
    )
    if fine := chooser.fine_ladder(top):
        return chooser.score(fine, scorer.size)
    if not is_large:
        ks = chooser.coarse_ladder(top)
        return chooser.score(ks, chooser.affordable(ks, 1 / _CHEAPER, SOME_ROWS))
    around = {proposed // 4, proposed // 2, proposed, min(2 * proposed, chooser.cap)}
    ks = sorted(around.union(ladder(chooser.least, proposed // 8, COARSER)))
    return chooser.score(ks, chooser.affordable(ks, _CHEAPER**-2, 2 * FEW_ROWS), proposed)
