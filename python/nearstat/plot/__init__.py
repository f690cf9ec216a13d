"""Figures of fits, selections and information. Needs the extra ``plot``.

Each function draws on ``ax``, or on a new figure, and returns the axes.
"""

try:
    from nearstat.plot._fits import line, plane, probabilities
    from nearstat.plot._information import lags, null_distribution, pairwise
    from nearstat.plot._jobs import cluster_tree, differences, k_distances, outlier_scores
    from nearstat.plot._selections import features, importances, risk, weights
    from nearstat.plot._tables import effect, explanation
except ModuleNotFoundError as error:
    raise ImportError("nearstat.plot needs matplotlib: install nearstat[plot].") from error

__all__ = [
    "cluster_tree",
    "differences",
    "effect",
    "explanation",
    "features",
    "importances",
    "k_distances",
    "lags",
    "line",
    "null_distribution",
    "outlier_scores",
    "pairwise",
    "plane",
    "probabilities",
    "risk",
    "weights",
]
