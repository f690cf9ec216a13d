"""Exact, fast nearest-neighbour statistics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearstat._core import VERSION as __version__
from nearstat._runtime import build_config, progress
from nearstat._tree import KDTree

if TYPE_CHECKING:
    from nearstat import distributed as distributed
    from nearstat import plot as plot
    from nearstat import theory as theory
    from nearstat import weights as weights
    from nearstat._classifier import KNNClassifier
    from nearstat._density import KNNDensity
    from nearstat._entropy import entropy, kl_divergence, renyi_entropy
    from nearstat._graph import KNNTransformer
    from nearstat._information import mutual_information
    from nearstat._kernel_regressor import KernelRegressor
    from nearstat._noise import bayes_error, residual_variance
    from nearstat._ranks import AffineRankTransformer, RankTransformer
    from nearstat._regressor import KNNRegressor
    from nearstat._results import (
        BayesError,
        Estimate,
        FeatureSelection,
        KSelection,
        WeightSelection,
    )
    from nearstat._select_features import select_features
    from nearstat._select_k import select_k
    from nearstat._select_weights import select_weights

__all__ = [
    "AffineRankTransformer",
    "BayesError",
    "Estimate",
    "FeatureSelection",
    "KDTree",
    "KNNClassifier",
    "KNNDensity",
    "KNNRegressor",
    "KNNTransformer",
    "KSelection",
    "KernelRegressor",
    "RankTransformer",
    "WeightSelection",
    "__version__",
    "bayes_error",
    "build_config",
    "entropy",
    "kl_divergence",
    "mutual_information",
    "progress",
    "renyi_entropy",
    "residual_variance",
    "select_features",
    "select_k",
    "select_weights",
]

# Imported on first use, because SciPy and scikit-learn take far longer to load than NumPy.
_SUBMODULES = ("distributed", "plot", "theory", "weights")
_HOMES = {
    "_classifier": ["KNNClassifier"],
    "_density": ["KNNDensity"],
    "_entropy": ["entropy", "kl_divergence", "renyi_entropy"],
    "_graph": ["KNNTransformer"],
    "_information": ["mutual_information"],
    "_kernel_regressor": ["KernelRegressor"],
    "_noise": ["bayes_error", "residual_variance"],
    "_ranks": ["AffineRankTransformer", "RankTransformer"],
    "_regressor": ["KNNRegressor"],
    "_results": ["BayesError", "Estimate", "FeatureSelection", "KSelection", "WeightSelection"],
    "_select_features": ["select_features"],
    "_select_k": ["select_k"],
    "_select_weights": ["select_weights"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return import_module(f"nearstat.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"nearstat.{home}"), name)
        raise AttributeError(f"module 'nearstat' has no attribute {name!r}")


def __dir__() -> list[str]:
    # Tools that fetch every listed name must not trip over a missing extra.
    return [*__all__, "theory", "weights"]
