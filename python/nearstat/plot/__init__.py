"""Figures of fits, selections and information. Needs the extra ``plot``.

Each function draws on ``ax``, or on a new figure, and returns the axes.
"""

try:
    from nearstat.plot._fits import line, plane, probabilities
    from nearstat.plot._information import lags, null_distribution, pairwise
    from nearstat.plot._selections import features, importances, risk, weights
    from nearstat.plot._tables import effect, explanation
except ModuleNotFoundError as error:
    raise ImportError("nearstat.plot needs matplotlib: install nearstat[plot].") from error

__all__ = [
    "effect",
    "explanation",
    "features",
    "importances",
    "lags",
    "line",
    "null_distribution",
    "pairwise",
    "plane",
    "probabilities",
    "risk",
    "weights",
]
