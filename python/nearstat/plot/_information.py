"""Figures of information and its tests."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nearstat._inputs.frames import column_names
from nearstat._results import Estimate, IndependenceTest
from nearstat.plot._axes import as_text, axes_or_new, legend

# Past this many columns, the figures would not fit in their cells.
_MOST_WRITTEN = 12


def pairwise(table: Any, ax: Axes | None = None) -> Axes:
    """Draw the result of `nearstat.pairwise_information`, without its diagonal."""
    values = np.array(table, dtype=float)
    if values.ndim != 2 or len(values) != values.shape[1]:
        raise ValueError(f"Pass a square table, not one of shape {values.shape}.")
    names = list(map(as_text, column_names(table) or [f"x{j}" for j in range(len(values))]))
    np.fill_diagonal(values, np.nan)
    top = max(values[np.isfinite(values)].max(initial=0), 0.01)
    ax = axes_or_new(ax)
    image = ax.imshow(np.minimum(values, top), cmap="Blues", vmin=0, vmax=top)
    for (i, j), value in np.ndenumerate(values if len(values) <= _MOST_WRITTEN else []):
        if i != j:
            text = "∞" if np.isinf(value) else f"{max(value, 0):.2f}"
            ax.text(
                j,
                i,
                text,
                ha="center",
                va="center",
                size="small",
                color="white" if value > 0.6 * top else "black",
            )
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(names)), names)
    ax.figure.colorbar(image, ax=ax, label="mutual information, nats")
    return ax


def lags(
    estimates: Mapping[int, Estimate],
    ax: Axes | None = None,
    *,
    confidence: float = 0.95,
    label: str | None = None,
) -> Axes:
    """Draw information against lag, with its intervals.

    ``estimates`` maps each lag to a result of `nearstat.transfer_entropy` or
    `nearstat.mutual_information`. Give each of several curves on one ``ax`` a ``label``.
    """
    if not isinstance(estimates, Mapping) or not estimates:
        raise ValueError("Pass a dict from each lag to its Estimate.")
    steps = sorted(estimates)
    ax = axes_or_new(ax)
    ax.axhline(0, color="0.8", lw=1)
    (curve,) = ax.plot(steps, [estimates[lag].value for lag in steps], ".-", gid=label)
    lower, upper = np.array([estimates[lag].interval(confidence) for lag in steps]).T
    ax.fill_between(steps, lower, upper, color=curve.get_color(), alpha=0.25, lw=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="lag", ylabel=f"information, nats, with {100 * confidence:g}% interval")
    if named := [line for line in ax.lines if line.get_gid()]:
        legend(ax, named, [line.get_gid() for line in named])
    return ax


def null_distribution(test: IndependenceTest, ax: Axes | None = None) -> Axes:
    """Draw a test's resamples, and mark the statistic that was observed."""
    ax = axes_or_new(ax)
    ax.hist(
        test.null_distribution,
        bins=30,
        color="0.7",
        label="unrelated series" if test.serial else "permuted",
    )
    ax.axvline(test.statistic, color="C1", label=f"observed, p = {test.pvalue:.3g}")
    ax.set(xlabel="information, nats", ylabel="resamples")
    ax.legend()
    return ax
