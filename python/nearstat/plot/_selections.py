"""Figures of the choices of k, weights and columns."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from nearstat._inputs.arguments import as_count
from nearstat._results import (
    FeatureSelection,
    KSelection,
    WeightSelection,
)
from nearstat._tables.estimators import TableEstimator
from nearstat.plot._axes import as_text, axes_or_new, legend
from nearstat.plot._models import last_step
from nearstat.weights._rules import rank_weights

_LABEL_WIDTH = 36
_LOSSES = {"squared": "mean squared error", "zero_one": "error rate", "brier": "Brier score"}


def risk(selection: Any, ax: Axes | None = None) -> Axes:
    """Draw the risk against k, with a band of one standard error, and mark the chosen k.

    ``selection`` comes from `nearstat.select_k`, or is an estimator or a pipeline that chose its
    own k.
    """
    chosen = getattr(last_step(selection), "selection_", selection)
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


def _subset_label(selection: FeatureSelection, subset: Sequence[int], is_chosen: bool) -> str:
    """A long list is given by how it differs from the chosen one."""
    text = ", ".join(str(selection.columns[j]) for j in subset)
    if len(text) > _LABEL_WIDTH and not is_chosen:
        changes = sorted(set(subset) ^ set(selection.features))
        signed = (f"{'+' if j in subset else '−'} {selection.columns[j]}" for j in changes)
        text = " ".join(["chosen", *signed])
    return as_text(textwrap.fill(text, _LABEL_WIDTH, max_lines=2, placeholder=" …"))


def importances(model: Any, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Draw the ``top`` columns of a table estimator, a `LearnedScaler` or a pipeline."""
    steps = [step for _, step in getattr(model, "steps", [(None, model)])]
    fitted = next((step for step in steps if hasattr(step, "feature_importances_")), None)
    if fitted is None:
        raise ValueError("Pass a fitted TableRegressor, TableClassifier or LearnedScaler.")
    shares = fitted.feature_importances_
    names = getattr(fitted, "_columns", None) or [f"x{j}" for j in range(len(shares))]
    if place := steps.index(fitted):
        names = model[:place].get_feature_names_out()
    shown = np.argsort(-shares, kind="stable")[: as_count(top, "top")]
    ax = axes_or_new(ax)
    ax.barh(range(len(shown)), shares[shown])
    labels = [as_text(textwrap.fill(str(names[j]), _LABEL_WIDTH)) for j in shown]
    ax.set_yticks(range(len(shown)), labels)
    is_table = isinstance(fitted, TableEstimator)
    ax.set(
        xlabel="share of the cost of permuting" if is_table else "share of the learned distance",
        ylim=(len(shown) - 0.5, -0.5),
    )
    return ax


def features(selection: FeatureSelection, ax: Axes | None = None, *, top: int = 15) -> Axes:
    """Draw the ``top`` subsets from `nearstat.select_features` by risk, and mark the chosen one."""
    chosen = selection.subsets.index(tuple(selection.features))
    shown = sorted({*range(min(as_count(top, "top"), len(selection.subsets))), chosen})
    labels = [_subset_label(selection, selection.subsets[i], i == chosen) for i in shown]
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
