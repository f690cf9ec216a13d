"""Figures of the choices of k, weights and columns."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from nearstat._estimators.classifier import KNNClassifier
from nearstat._estimators.regressor import KNNRegressor
from nearstat._inputs.arguments import as_count
from nearstat._results import (
    FeatureSelection,
    KSelection,
    WeightSelection,
)
from nearstat.plot._axes import as_text, axes_or_new, legend
from nearstat.weights._rules import rank_weights

_LOSSES = {"squared": "mean squared error", "zero_one": "error rate", "brier": "Brier score"}


def risk(selection: KSelection | KNNRegressor | KNNClassifier, ax: Axes | None = None) -> Axes:
    """Draw the risk against k, with a band of one standard error, and mark the chosen k.

    ``selection`` comes from `nearstat.select_k`, or is an estimator that chose its own k.
    """
    chosen = getattr(selection, "selection_", selection)
    if not isinstance(chosen, KSelection):
        raise ValueError("Pass the result of select_k, or a model fitted with n_neighbors='auto'.")
    ax = axes_or_new(ax)
    (curve,) = ax.plot(chosen.candidates, chosen.risk, ".-", label="risk")
    band = chosen.risk - chosen.stderr, chosen.risk + chosen.stderr
    ax.fill_between(
        chosen.candidates, *band, color=curve.get_color(), alpha=0.2, lw=0, label="± standard error"
    )
    ax.axvline(chosen.k, color="0.3", ls="--", label=f"chosen k = {chosen.k:,}")
    ax.set(xscale="log", xlabel="number of neighbours, k", ylabel=_LOSSES[chosen.loss])
    ax.legend()
    return ax


def weights(
    shapes: ArrayLike | Sequence[str] | Mapping[str, Any] | WeightSelection,
    ax: Axes | None = None,
    *,
    k: int = 50,
    d: int = 2,
) -> Axes:
    """Draw weights against rank.

    Parameters
    ----------
    shapes
        A vector, the result of `nearstat.select_weights`, one or several names from
        `nearstat.weights`, or a mapping from labels to any of these.
    k, d : int
        For shapes that are given by name.
    """
    given: Any = shapes
    if not isinstance(given, Mapping):
        names = [given] if isinstance(given, str) else given
        by_name = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
        given = {name: name for name in names} if by_name else {"weights": given}
    ax = axes_or_new(ax)
    ax.axhline(0, color="0.8", lw=1)
    curves = []
    for shape in given.values():
        vector = rank_weights(getattr(shape, "weights", shape), k, d)
        curves += ax.plot(np.arange(1, len(vector) + 1), vector, ".-" if len(vector) <= 60 else "-")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="rank of the neighbour", ylabel="weight")
    legend(ax, curves, list(given))
    return ax


def features(selection: FeatureSelection, ax: Axes | None = None, *, top: int = 15) -> Axes:
    """Draw the ``top`` subsets from `nearstat.select_features` by risk, and mark the chosen one."""
    chosen = selection.subsets.index(tuple(selection.features))
    shown = sorted({*range(min(as_count(top, "top"), len(selection.subsets))), chosen})
    names = (", ".join(str(selection.columns[j]) for j in selection.subsets[i]) for i in shown)
    labels = [as_text(textwrap.fill(name, 30)) for name in names]
    ax = axes_or_new(ax)
    ax.plot(selection.subset_risks[shown], range(len(shown)), "o", color="C0")
    label = f"chosen, with k = {selection.k:,}"
    ax.plot(selection.risk, shown.index(chosen), "o", color="C1", ms=9)
    ax.annotate(
        label,
        (selection.risk, shown.index(chosen)),
        (9, 0),
        textcoords="offset points",
        va="center",
    )
    ax.set_yticks(range(len(shown)), labels)
    ax.set(xlabel=_LOSSES[selection.loss], ylabel="columns", ylim=(len(shown) - 0.5, -0.5))
    ax.grid(axis="y", color="0.9")
    return ax
