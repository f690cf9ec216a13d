"""The default entropy of several columns.

1. Coordinates are chosen in which a mixture of normal laws fits the rows well.
2. The neighbours' estimate on the rows is compared with that on draws from this mixture.
3. Their difference, which is what the mixture misses, is added to the rows' cross-entropy with it.
"""

from dataclasses import replace

import numpy as np

from nearstat._inference.extrapolation import COARSER, beyond_noise, extrapolated
from nearstat._inference.reference import Mixture, draws_for, price_of_parameter
from nearstat._inference.terms import Terms
from nearstat._inference.variance import column_means, mean_of
from nearstat._information.coordinates import blurred_scores, choose_coordinates
from nearstat._information.marginal import line_terms
from nearstat._information.sample import PLAIN_K
from nearstat._maps.bends import bent
from nearstat._maps.scores import log_normal_density
from nearstat._maps.stretches import stretched
from nearstat._maps.whitening import Whitening
from nearstat._methods.kozachenko_leonenko import KOZACHENKO, entropy_terms
from nearstat._rows.rows import Rows, effective_size
from nearstat._rows.simulated import LEFT_IN_ENTROPY
from nearstat._rows.sizes import MANY_ROWS, ROWS_PER_PARAMETER
from nearstat._search.subsets import fixed_rows, taken
from nearstat._types import Floats, Integers


def _ranks_for(rows: Rows) -> tuple[list[int], Floats]:
    """The ranks, and two mixtures of them: the finer estimate and the coarser.

    The finer is a mean over the ranks around its k, which is less noisy than k alone. Weights take
    twice the neighbours, since the mean weight in a ball adds its own noise.
    """
    top = max(min(COARSER * PLAIN_K * (1 if rows.weights is None else 2), rows.most_k // 2), 1)
    finer = sorted({max(round(share * top / COARSER), 1) for share in np.linspace(0.5, 1.5, 5)})
    ranks = sorted({*finer, top})
    return ranks, np.array([np.isin(ranks, finer) / len(finer), np.equal(ranks, top)])


def _own_entropies(images: Floats, rows: Rows, terms: Terms) -> Floats:
    """The normal scores. The Jacobian of that map, which is the columns' own entropies, joins
    `terms`.
    """
    lines = [line_terms(rows.index_of(column[:, None].copy())) for column in images.T]
    scores = blurred_scores(images, rows.weights, rows)
    terms.steps["normal scores"] = sum(
        line.steps["neighbours"] for line in lines
    ) + log_normal_density(scores)
    terms.variance, terms.k = sum(line.variance for line in lines), max(line.k for line in lines)
    terms.allow(*(line.bias for line in lines))
    return scores


def _reference_draw(
    model: Mixture, ranked: bool, rows: Rows, scored: Integers | None
) -> tuple[Floats, Floats]:
    """As many rows as the data have, treated as those were; and the scored rows' true terms."""
    drawn = model.draw(rows.n, rows.rng)
    truth = -model.log_density(taken(drawn, scored))
    if not ranked:
        return drawn, truth
    scores = blurred_scores(drawn, None, rows)
    return scores, truth + model.log_marginals(taken(drawn, scored)) - log_normal_density(
        taken(scores, scored)
    )


def _surprises(model: Mixture, images: Floats, found: Floats) -> Floats:
    """Minus each row's log-density. An outlier keeps the term that its neighbours found."""
    logs = model.log_density(images)
    level = model.outlying_level(taken(logs, fixed_rows(MANY_ROWS, len(logs))))
    outlying = np.flatnonzero(~(logs > level))
    surprises = np.negative(logs, out=logs)
    surprises[outlying] = found[outlying]
    return surprises


def joint_terms(points: Floats, rows: Rows, whitening: Whitening) -> Terms:
    """For rows that have a density in a flat space."""
    host, (n, d) = rows.host, points.shape
    frame = choose_coordinates(points, rows, whitening)
    images = frame.linear(points, host) if frame.linear else points
    terms = Terms(
        {"neighbours": 0.0, "linear map": -frame.linear.log_determinant if frame.linear else 0.0}, 1
    )
    if frame.ranked:
        images, terms.steps["stretches"] = stretched(bent(images, frame.bends), frame.stretches)
        images = _own_entropies(images, rows, terms)
    fitted, scored = (
        fixed_rows(max(MANY_ROWS, ROWS_PER_PARAMETER * d), n),
        fixed_rows(max(MANY_ROWS, n // 8), n),
    )
    model = frame.model.refitted(taken(images, fitted), taken(rows.weights, fitted))
    (ranks, mixtures), rounding = _ranks_for(rows), model.whitening()

    errors, equal = [], replace(rows, weights=None)
    for _ in range(draws := draws_for(n)):
        drawn, truth = _reference_draw(model, frame.ranked, rows, scored)
        found = entropy_terms(equal.index_of(rounding(drawn, host)), ranks, mixtures, scored)
        errors.append(found - rounding.log_determinant - truth[:, None])
    error, weights = column_means(np.vstack(errors), None), taken(rows.weights, scored)
    # Of the finer estimate and of its gap to the coarser, in the data less the reference.
    noise, gap_noise = (
        np.var([errors[0][:, 0], errors[0][:, 0] - errors[0][:, 1]], axis=1)
        * (1 + 1 / draws)
        / effective_size(weights, len(errors[0]))
    )

    index = rows.index_of(rounding(images, host))
    found = entropy_terms(index, ranks, mixtures, scored)
    gap = float((column_means(found, weights) - error) @ [1, -1])
    if scored is not None:
        found = entropy_terms(index, ranks[:-1], mixtures[:1, :-1])
    neighbours = found[:, 0] - rounding.log_determinant
    finer = mean_of(neighbours, rows) - error[0]
    beyond = extrapolated(gap, 2 / d, 2 * gap_noise)
    cross_entropy = mean_of(_surprises(model, images, neighbours), rows)
    # A fit flatters the rows that it saw, and is worse by as much on the others.
    optimism = model.optimism(d) - frame.ranked * d * model.optimism(1)
    seen = 1 if fitted is None else len(fitted) / n
    # No law's entropy exceeds its cross-entropy with the mixture, so this is not positive.
    missed = finer + beyond.correction - cross_entropy + (1 - seen) * optimism
    kept = min(beyond_noise(missed, noise), 0)
    overfitting = seen * optimism + frame.parameters / (2 * rows.size)
    terms.steps |= {
        "neighbours": neighbours,
        "their error on the reference": -error[0],
        "extrapolation": beyond.correction,
        "shrinkage to the reference": kept - missed,
        "overfitting": overfitting,
    }
    terms.k = max(terms.k, ranks[-1])
    terms.variance += noise / (1 + draws)
    # Coordinates that won by chance look better than they are, by up to their price.
    by_choice = frame.ranked * d * price_of_parameter(rows.size) / rows.size
    terms.allow(kept, beyond.error, overfitting, by_choice, LEFT_IN_ENTROPY * error[0])
    # A fitted spread blurs a sharp edge, on too fine a scale for the neighbours to see.
    terms.allow(sum(stretch.gain for stretch in frame.stretches) / 4)
    terms.notes += [
        frame.describe(),
        f"The estimate of {KOZACHENKO}, at the ranks up to {ranks[-1]}, was corrected by its "
        f"error on a fitted mixture of {len(model.shares)} normal law(s) (k= or method='plain' "
        "overrides this).",
    ]
    return terms
