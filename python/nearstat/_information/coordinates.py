"""The coordinates in which an entropy is estimated: those in which a normal mixture fits best.

Every candidate is a map of known Jacobian, so each gives the same entropy. They are compared by
the likelihood of the rows, less a price for every parameter that was fitted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearstat._inference.reference import MOST_SPLIT_COLUMNS, Mixture, price_of_parameter
from nearstat._maps.bends import Bend, bent, copula_entropy, fit_bends, spacing_entropies
from nearstat._maps.components import unmixing
from nearstat._maps.scores import log_normal_density, score_table
from nearstat._maps.stretches import Stretch, fit_stretches, stretched
from nearstat._maps.whitening import Whitening
from nearstat._rows.cells import TOLERANCE
from nearstat._rows.rows import Rows
from nearstat._rows.sizes import FEW_ROWS, MANY_ROWS, ROWS_PER_PARAMETER, SOME_ROWS
from nearstat._search.runtime import Host
from nearstat._types import Floats

# Past this many columns no independent components are fitted, for the time that they take.
_MOST_MIXED_COLUMNS = 50


class Coordinates(NamedTuple):
    """A linear map, then bends or stretches, and a mixture that was fitted to the rows' images."""

    linear: Whitening | None
    bends: list[Bend]
    stretches: list[Stretch]
    # Whether each column then becomes its normal scores. Its own entropy is estimated apart.
    ranked: bool
    parameters: int  # Of the map, beyond those of a covariance.
    model: Mixture

    def describe(self) -> str:
        if not self.ranked:
            return "The columns were whitened."
        axes = "The columns" if self.linear is None else "Linear combinations of the columns"
        curves = f", less {len(self.bends)} curve(s) in each other," * bool(self.bends)
        curves += ", divided by their fitted spreads," * bool(self.stretches)
        return f"{axes}{curves} became normal scores, and their own entropies were estimated apart."


def blurred_scores(points: Floats, weights: Floats | None, rows: Rows) -> Floats:
    """Blurred by the gap between two ranks, since columns with the same ranks would have no
    density.
    """
    scores = score_table(points, weights, rows.host)
    if (
        len(scores) <= MANY_ROWS
        or np.abs(np.corrcoef(scores[:FEW_ROWS].T) - np.eye(scores.shape[1])).max() > 1 - TOLERANCE
    ):
        scores += rows.rng.standard_normal(scores.shape) / len(scores)
    return scores


class _Candidate(NamedTuple):
    linear: Whitening | None
    bends: list[Bend]
    images: Floats
    parameters: int
    stretches: Sequence[Stretch] = ()
    log_stretch: float = 0.0

    def cost(self, price: float) -> float:
        log_determinant = self.linear.log_determinant if self.linear else 0
        return price * self.parameters - log_determinant + self.log_stretch


def _candidates(
    sample: Floats, whitening: Whitening, size: float, price: float, host: Host
) -> list[_Candidate]:
    """The given axes, the principal axes and independent components, and curved maps of them."""
    d, white = sample.shape[1], whitening(sample, host)

    def turned(matrix: Floats, parameters: int) -> _Candidate:
        log_determinant = whitening.log_determinant + np.linalg.slogdet(matrix)[1]
        linear = Whitening(whitening.origin, matrix @ whitening.matrix, log_determinant)
        return _Candidate(linear, [], white @ matrix.T, parameters)

    axes = [_Candidate(None, [], sample, 0)]
    if d > _MOST_MIXED_COLUMNS or ROWS_PER_PARAMETER * d * d > 2 * size:
        return axes + _with_bends(axes, price)
    # Components are fitted to the noise in the columns' entropies too, which doubles their price.
    axes.append(turned(unmixing(white, host), 2 * d * (d - 1)))
    return [*axes, *_with_bends(axes, price), turned(np.asarray(whitening.axes), d * (d - 1))]


def _with_bends(axes: list[_Candidate], price: float) -> list[_Candidate]:
    found = []
    for linear, _, images, parameters, *_ in axes:
        if images.shape[1] <= MOST_SPLIT_COLUMNS and (bends := fit_bends(images, price)):
            own = sum(len(bend.coefficients) - 1 for bend in bends)
            found.append(_Candidate(linear, bends, bent(images, bends), parameters + own))
        if images.shape[1] <= MOST_SPLIT_COLUMNS and (stretches := fit_stretches(images, price)):
            own = sum(len(stretch.spread) - 1 for stretch in stretches)
            even, logs = stretched(images, stretches)
            found.append(_Candidate(linear, [], even, parameters + own, stretches, logs.mean()))
    return found


def choose_coordinates(points: Floats, rows: Rows, whitening: Whitening) -> Coordinates:
    host, d = rows.host, points.shape[1]
    chosen = rows.thinned(max(SOME_ROWS // 2, ROWS_PER_PARAMETER * d))
    sample = points[chosen if len(chosen) > 2 * d + 2 else slice(SOME_ROWS)]
    size = min(rows.size, len(sample))
    price = price_of_parameter(size) / size

    def fitted(images: Floats) -> tuple[Mixture, float]:
        model = Mixture.fit(images, size, host)
        return model, price * model.parameters - float(model.log_density(images).mean())

    model, least = fitted(whitening(sample, host))
    best, least = Coordinates(whitening, [], [], False, 0, model), least - whitening.log_determinant
    candidates = _candidates(sample, whitening, size, price, host)
    candidates.sort(key=lambda one: copula_entropy(one.images, host) + one.cost(price))
    for candidate in candidates[:2]:
        scores = blurred_scores(candidate.images, None, rows)
        model, misfit = fitted(scores)
        misfit += spacing_entropies(candidate.images.T).sum() + log_normal_density(scores).mean()
        # A column's own law is worth two parameters more than its mean and its variance.
        if (misfit := misfit + candidate.cost(price) + 2 * d * price) < least:
            best, least = (
                Coordinates(
                    candidate.linear,
                    candidate.bends,
                    list(candidate.stretches),
                    True,
                    candidate.parameters,
                    model,
                ),
                misfit,
            )
        if len(model.shares) == 1:  # Then `copula_entropy` has told all.
            break
    return best
