"""The default information of variables that hold numbers.

Kraskov's estimate is corrected by its error on normal rows with the same correlations, and then
extrapolated. It saturates where the dependence is strong or the columns are many. Two other routes
then take over, each gradually: a sum of entropies, and for labels the best linear scores.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import digamma, polygamma

from nearstat._inference.extrapolation import (
    COARSER,
    beyond_noise,
    extrapolated,
    not_negative_beyond_noise,
)
from nearstat._inference.reference import draws_for, normal_rows
from nearstat._inference.terms import Terms
from nearstat._inference.variance import mean_of
from nearstat._information.joint import joint_terms
from nearstat._information.marginal import line_terms
from nearstat._information.sample import PLAIN_K
from nearstat._information.variables import Variables
from nearstat._inputs.arguments import as_k
from nearstat._maps.bases import cross_fitted, folds_of, within_strata
from nearstat._maps.scores import score_table
from nearstat._maps.whitening import NoDensityError, Whitening, decorrelated, principal_axes
from nearstat._methods.kraskov import KRASKOV, Kraskov, Side
from nearstat._rows.rows import Rows, effective_size
from nearstat._rows.simulated import LEFT_IN_INFORMATION, SHARED_IN_INFORMATION
from nearstat._rows.sizes import FEW_ROWS, ROWS_PER_PARAMETER
from nearstat._types import Floats

# A ball may take one part in this many of a stratum. In a larger one the density is far from even.
_PARTS_OF_STRATUM = 3


def kraskov_for(variables: Variables, k: Any, plain: bool) -> Kraskov:
    rows = variables.rows
    rank = as_k(k, rows.most_k + 1, True) if variables.continuous else 1
    return Kraskov(rank, 1 if plain else _PARTS_OF_STRATUM)


def _noise(terms: Floats, k: int, rows: Rows) -> float:
    """A term is a row's own information plus noise of variance about ψ'(k).

    This is that in the mean.
    """
    return min(float(terms.var()), float(polygamma(1, k))) / effective_size(rows.weights, rows.n)


def neighbour_terms(variables: Variables, method: Kraskov) -> Terms:
    found = method.terms(variables.sides, variables.rows)
    if variables.continuous == 0:
        return Terms(
            {"neighbours": found},
            1,
            ["The information was counted, with ψ(m) for log m (Grassberger, 1988)."],
        )
    which = "second" if method.second else "first"
    note = f"The estimate is the {which} of {KRASKOV}, at k = {method.k}."
    return Terms(
        {"neighbours": found},
        method.k,
        [note],
        (SHARED_IN_INFORMATION - 1) * _noise(found, method.k, variables.rows),
    )


def _canonical(variables: Variables) -> tuple[Variables, Floats, float]:
    """The canonical coordinates, the sines of their angles, and the information due to chance."""
    rows, strata = variables.rows, variables.strata()
    x, y = (within_strata(side.plain, strata) for side in variables.sides[:2])
    means = 1 if strata is None else strata.max() + 1
    freedom = effective_size(rows.weights, rows.n) - means - variables.z.continuous
    if min(x.shape[1], y.shape[1]) == 0 or freedom < 2 * (x.shape[1] + y.shape[1]):
        return variables, np.empty(0), 0.0
    # By columns, since NumPy is slow across the rows of a narrow table.
    both, a = np.array([*x.T, *y.T]).T, x.shape[1]
    both -= mean_of(both, rows)
    if rows.weights is not None:
        both *= np.sqrt(rows.weights)[:, None]
    sizes, axes = principal_axes(both, centre=False)
    small = sizes[:, None] * axes  # A square table with the same products between its columns.
    x_basis, y_basis = np.linalg.qr(small[:, :a])[0], np.linalg.qr(small[:, a:])[0]
    left, cosines, right = np.linalg.svd(x_basis.T @ y_basis)
    paired = len(cosines)
    sines = np.linalg.norm(
        y_basis @ right.T[:, :paired] - x_basis @ left[:, :paired] * cosines, axis=0
    )
    halves = (freedom + 1 - np.arange(1, a + 1)) / 2
    chance = np.sum(digamma(halves) - digamma(halves - y.shape[1] / 2)) / 2
    # The sides are white already, so a rotation is all that it takes.
    x_turn, y_turn = (
        np.matmul(*np.linalg.svd(table.T @ target)[::2])
        for table, target in ((small[:, :a], x_basis @ left), (small[:, a:], y_basis @ right.T))
    )
    # For one column, `dot` is several times as fast as `@`.
    turned = variables.with_plain(variables.x.plain.dot(x_turn), variables.y.plain.dot(y_turn))
    return turned, np.minimum(sines, 1), float(chance)


def _normal_errors(
    variables: Variables, sines: Floats, methods: list[Kraskov]
) -> tuple[Floats, float]:
    """Each method's error on normal rows with these angles, and its variance over that of one
    estimate.
    """
    rows, (a, b) = variables.rows, (side.plain.shape[1] for side in variables.sides[:2])
    truth = float(-np.log(sines).sum())
    z, none = replace(variables.z, strata=variables.strata()), np.empty((rows.n, 0))
    errors, draws = np.full(len(methods), -truth), draws_for(rows.n)
    root, pairs = np.eye(a + b), np.arange(len(sines))
    root[a + pairs, a + pairs], root[a + pairs, pairs] = sines, np.sqrt(1 - sines**2)
    for _ in range(draws):
        x, y = np.hsplit(normal_rows(rows.n, np.zeros(a + b), root, rows.rng, rows.host), [a])
        sides = (*(Side(score_table(part, None, rows.host), none, [], None) for part in (x, y)), z)
        errors += [mean_of(method.terms(sides, rows), rows) / draws for method in methods]
    return errors, 1 / draws


def _corrected(variables: Variables) -> Terms:
    rows, d = variables.rows, variables.continuous
    # More neighbours are less noisy, and in few columns cost little bias.
    wanted = int(np.clip(rows.n**0.5 / PLAIN_K, PLAIN_K - 1, PLAIN_K * (2 if d < PLAIN_K else 1)))
    fine = kraskov_for(variables, max(min(wanted, rows.most_k // COARSER), 1), False)
    methods = [fine, fine._replace(k=min(COARSER * fine.k, rows.most_k))]
    variables, sines, chance = _canonical(variables)
    terms = neighbour_terms(variables, fine)
    found = terms.steps["neighbours"]
    # Ranks cannot resolve an angle that is finer than the gaps between them.
    sines = np.maximum(sines, 1 / rows.n)
    errors, extra = _normal_errors(variables, sines, methods) if len(sines) else (np.zeros(2), 0.0)
    noise = _noise(found, fine.k, rows)
    change = float(
        mean_of(found - methods[1].terms(variables.sides, rows), rows) - errors @ [1, -1]
    )
    # Larger balls can only hide information, unless they also blur a common cause.
    beyond = extrapolated(
        change if variables.z.continuous else max(change, 0), 2 / max(d, 2), noise * (1 + extra)
    )
    terms.steps |= {
        "their error on the reference": -(
            errors[0] if extra < 1 else beyond_noise(errors[0], noise)
        ),
        "overfitting": -chance,
        "extrapolation": beyond.correction,
    }
    terms.variance += noise * extra
    # What the normal law leaves out counts only as far as it stands out of the neighbours' noise.
    missed = terms.value(rows) + chance + np.log(sines).sum()
    terms.steps["shrinkage to the reference"] = (
        not_negative_beyond_noise(missed, noise * (1 + extra)) - missed
    )
    terms.allow(
        beyond.error,
        LEFT_IN_INFORMATION
        * terms.value(rows)
        * d
        / math.sqrt(effective_size(rows.weights, rows.n)),
    )
    # No estimate can pass log(n / k), and it falls short well before that.
    terms.allow(2 * fine.k / rows.n * math.expm1(np.clip(missed, 0, math.log(rows.n / fine.k))))
    terms.notes.append(
        "It was corrected by its error on normal rows, and extrapolated (k= or method='plain' "
        "overrides this)."
    )
    return terms


def _is_smooth_function(variables: Variables) -> bool:
    """Whether a column of Y rises or falls with one of X, and bends as smoothly as only a formula
    does.
    """
    rows, (x, y, _) = variables.rows, variables.numbers
    if len(x) != 1 or len(y) != 1:
        return False
    first, second = rows.table[:: rows.n // FEW_ROWS + 1, x + y].T
    runs, rises = (np.diff(column[np.argsort(first)]) for column in (first, second))
    if not ((runs > 0).all() and abs(np.sign(rises).sum()) == len(rises) >= ROWS_PER_PARAMETER):
        return False
    # Noise turns the curve the other way at more than every other row.
    turns = np.sign(np.diff(rises / runs))
    return bool(np.mean(turns[1:] != turns[:-1]) < 0.25)


def _by_entropies(variables: Variables) -> Terms | None:
    """H(X, Z) + H(Y, Z) − H(X, Y, Z) − H(Z), whose maps can widen a thin joint law.

    None if one fails.
    """
    rows, (x, y, z) = variables.rows, variables.numbers
    table = np.column_stack([rows.spread(j) for j in range(rows.table.shape[1])])

    def entropy_of(columns: list[int]) -> Terms:
        points = table[:, columns]
        if len(columns) < 2:
            return line_terms(rows.index_of(points.copy())) if columns else Terms({}, 1)
        return joint_terms(points, rows, Whitening.of(points))

    try:
        parts = [(1, entropy_of(x + z)), (1, entropy_of(y + z)), (-1, entropy_of(z))]
    except ValueError:
        return None
    try:
        parts.append((-1, entropy_of(x + y + z)))
    except NoDensityError:
        return Terms(
            {"neighbours": math.inf},
            1,
            ["One variable follows linearly from the others."],
            bias=math.inf,
        )
    terms = Terms({"entropies": sum(sign * part.pointwise(rows) for sign, part in parts)}, 1)
    terms.variance = sum(part.variance for _, part in parts)
    terms.allow(*(part.bias for _, part in parts))
    return terms


def _by_linear_scores(variables: Variables) -> Terms | None:
    """For labels against many numbers: the estimate on the numbers' best linear scores for each
    label.

    It is a lower bound, since they are a function of the numbers. Each row's come from a fit to
    others.
    """
    labels, numbers = sorted(variables.sides[:2], key=lambda side: side.continuous)
    rows, d = variables.rows, numbers.plain.shape[1]
    if (
        labels.continuous
        or labels.strata is None
        or not 2 * (classes := int(labels.strata.max())) < d < rows.n
    ):
        return None
    indicators = 1.0 * (labels.strata[:, None] == np.arange(1, classes + 1))
    terms = np.column_stack([np.ones(rows.n), numbers.plain])
    scores = cross_fitted(terms, indicators, folds_of(rows.left_out, rows.n), d)
    return _corrected(replace(variables, x=labels, y=replace(numbers, plain=decorrelated(scores))))


def _moved_towards(terms: Terms, other: Terms, share: float, name: str, rows: Rows) -> None:
    terms.steps[name] = share * (other.pointwise(rows) - terms.pointwise(rows))
    terms.variance += share * (other.variance - terms.variance)
    terms.bias = math.hypot((1 - share) * terms.bias, share * other.bias)
    terms.notes.append(f"It was moved {share:.0%} of the way to an estimate from {name}.")


def _average_with_unmapped(terms: Terms, variables: Variables) -> None:
    """Removing a common cause distorts clusters, and leaving it in blurs it. So take both views,
    each in inverse proportion to its squared error. The second's shows in its drift with k.
    """
    rows, sides = variables.rows, variables.treated("scaled")
    fine, coarse = (
        kraskov_for(variables, min(k, rows.most_k), False).terms(sides, rows)
        for k in (terms.k, COARSER * terms.k)
    )
    own, gap = terms.bias**2 + terms.stderr(rows) ** 2, mean_of(fine, rows) - terms.value(rows)
    other = terms.stderr(rows) ** 2 + (2 * mean_of(fine - coarse, rows)) ** 2
    share = float(own / (own + other)) if own else 0.0
    view, bias = Terms({"neighbours": fine}, terms.k, [], terms.variance), terms.bias
    _moved_towards(terms, view, share, "the unmapped columns", rows)
    terms.bias = math.hypot(bias, math.sqrt(share * (1 - share)) * gap)


def default_terms(variables: Variables) -> Terms:
    rows, only_numbers = variables.rows, variables.continuous == sum(map(len, variables.numbers))
    if _is_smooth_function(variables):
        return Terms({"neighbours": math.inf}, 1, ["Y is a monotone function of X."], bias=math.inf)
    terms = _corrected(variables)
    if variables.z.continuous:
        _average_with_unmapped(terms, variables)
    if scored := _by_linear_scores(variables):
        gain, noise = (
            scored.value(rows) - terms.value(rows),
            scored.stderr(rows) ** 2 + terms.stderr(rows) ** 2,
        )
        if gain > math.sqrt(noise):
            _moved_towards(terms, scored, beyond_noise(gain, noise) / gain, "linear scores", rows)
    # Each route counts in inverse proportion to its squared bias, once Kraskov's exceeds its noise.
    doubt = terms.bias**2 - terms.stderr(rows) ** 2
    if (
        doubt > 0
        and only_numbers
        and not variables.is_stratified
        and rows.n > ROWS_PER_PARAMETER * variables.continuous
        and (summed := _by_entropies(variables))
    ):
        if math.isinf(summed.bias):
            return summed
        # Kraskov's estimate cannot show how far it has saturated, but the other one can.
        shortfall = max(
            summed.value(rows)
            - terms.value(rows)
            - 2 * math.hypot(summed.bias, summed.stderr(rows)),
            0,
        )
        terms.allow(shortfall)
        _moved_towards(
            terms,
            summed,
            (doubt + shortfall**2) / (terms.bias**2 + summed.bias**2),
            "entropies",
            rows,
        )
    return terms
