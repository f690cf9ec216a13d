"""Figures of outliers, clusters and the differences between two samples."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from nearstat._inputs.arguments import as_count
from nearstat._inputs.labels import distinct, spelling
from nearstat._inputs.spellings import as_written
from nearstat._jobs.clusters import DBSCAN, HDBSCAN
from nearstat._jobs.outliers import KNNOutlierDetector, LocalOutlierFactor
from nearstat._jobs.two_samples import read_samples
from nearstat._results import TwoSampleTest
from nearstat._search.index import Index
from nearstat._search.subsets import some_rows
from nearstat.plot._axes import as_text, axes_or_new, class_colours

_POINTS_SHOWN, _ROWS_NAMED, _MOST_BRANCHES, _MOST_TICKS = 4000, 3, 60, 20


def outlier_scores(model: Any, ax: Axes | None = None) -> Axes:
    """Draw a detector's scores of its training rows, the worst first, with its threshold."""
    if not isinstance(model, LocalOutlierFactor | KNNOutlierDetector):
        raise ValueError("Pass a fitted LocalOutlierFactor or KNNOutlierDetector.")
    check_is_fitted(model)
    scores, ax = -model._training_scores(), axes_or_new(ax)
    order = np.argsort(-scores, kind="stable")
    ranks = np.unique(np.geomspace(1, len(order), _POINTS_SHOWN).round().astype(int))
    shown = scores[order[ranks - 1]]
    ax.scatter(ranks, shown, s=12, color=np.where(shown > -model.offset_, "C3", "0.6"), lw=0)
    ax.axhline(-model.offset_, color="C3", lw=1, ls="--", label="threshold")
    for rank, row in enumerate(order[:_ROWS_NAMED], 1):
        name = f"row {model._index.given(row)}"
        # Upright and below its point, where nothing else is drawn.
        style: dict[str, Any] = {"rotation": 90, "ha": "center", "va": "top", "size": "small"}
        ax.annotate(name, (rank, scores[row]), (0, -6), textcoords="offset points", **style)
    is_factor = isinstance(model, LocalOutlierFactor)
    ax.set(xscale="log", xlabel="rank among the rows")
    ax.set(ylabel="local outlier factor" if is_factor else "distance to the nearest rows")
    ax.legend()
    return ax


def k_distances(X: Any, min_samples: int = 5, ax: Axes | None = None, **space: Any) -> Axes:
    """Draw, in ascending order, the ``eps`` at which each row is a core row of `nearstat.DBSCAN`.

    The knee, where the curve is furthest below its chord, is a good ``eps``. X is the rows, with
    any ``metric``, ``p`` and ``period``; or a fitted `nearstat.DBSCAN`, whose own is then marked.
    """
    is_model = isinstance(X, DBSCAN)
    if is_model:
        check_is_fitted(X)
        index, min_samples = X._index, X.min_samples
    else:
        options = {"metric": "minkowski", "p": 2, "period": None, "n_jobs": None, **space}
        index = Index.of(X, takes_any_rows=True, **options)
    k = index.check_k(as_count(min_samples, "min_samples", least=2) - 1, True, "min_samples - 1")
    radii = np.sort(index.nearest(index.own_rows(some_rows(_POINTS_SHOWN, index.n)), k)[0][:, -1])
    shares, ax = np.linspace(0, 100, len(radii)), axes_or_new(ax)
    knee = np.argmax(np.linspace(radii[0], radii[-1], len(radii)) - radii)
    ax.plot(shares, radii)
    ax.axhline(radii[knee], color="C1", ls="--", lw=1, label=f"knee: eps = {radii[knee]:.3g}")
    if is_model:
        ax.axhline(X.eps, color="C2", lw=1, label=f"fitted: eps = {X.eps:.3g}")
    ax.set(xlabel=f"core rows at min_samples = {min_samples}, %", ylabel="eps")
    ax.legend()
    return ax


def cluster_tree(model: Any, ax: Axes | None = None) -> Axes:
    """Draw how the clusters of a fitted `nearstat.HDBSCAN` split as the distance falls.

    A band is as wide as the rows that it still has, and the chosen clusters are coloured. Only the
    60 largest branches are drawn apart.
    """
    if not isinstance(model, HDBSCAN):
        raise ValueError("Pass a fitted HDBSCAN.")
    check_is_fitted(model)
    tree, ax = model._hierarchy, axes_or_new(ax)
    parents, sizes = tree["parents"], tree["sizes"]
    is_drawn = np.zeros(len(sizes), bool)
    is_drawn[np.argsort(-sizes, kind="stable")[:_MOST_BRANCHES]] = True
    bands, centres, free = np.arange(len(sizes)), np.zeros(len(sizes)), -sizes / 2
    for own in range(len(sizes) - 2, -1, -1):
        if not is_drawn[own]:
            bands[own] = bands[parents[own]]
            continue
        centres[own] = centres[parents[own]] + free[parents[own]] + sizes[own] / 2
        free[parents[own]] += sizes[own] + (
            sizes[parents[own]] - sizes[parents == parents[own]].sum()
        )
    labels = np.full(len(sizes) + 1, -1)
    members = np.flatnonzero(model.labels_ >= 0)
    labels[tree["chosen"][tree["last"][members]]] = model.labels_[members]
    colours = class_colours(max(labels.max() + 1, 1))
    least = tree["exits"][tree["exits"] > 0].min(initial=np.inf)
    for own in np.flatnonzero(is_drawn & np.isfinite(least)).tolist():
        children = np.flatnonzero(is_drawn & (parents == own))
        exits = np.sort(tree["exits"][bands[tree["last"]] == own].clip(min=least))[::-1]
        top = (
            tree["births"][own]
            if parents[own] >= 0
            else max([*exits[:1], *tree["births"][children]])
        )
        picks = np.unique(np.linspace(0, len(exits), 200).astype(int))[1:]
        heights, widths = np.append(top, exits[picks - 1]), sizes[own] - np.append(0, picks)
        if len(children):
            split = tree["births"][children[0]]
            heights, widths = (
                np.append(heights.clip(min=split), split),
                np.append(widths, widths[-1]),
            )
            ax.hlines(
                split, *np.sort([centres[own], *centres[children]])[[0, -1]], color="0.4", lw=0.7
            )
        label = labels[tree["chosen"][own]]
        colour = colours[label] if label >= 0 else "0.75"
        ax.fill_betweenx(
            heights,
            centres[own] - widths / 2,
            centres[own] + widths / 2,
            step="post",
            color=colour,
            lw=0.5,
        )
        if label >= 0 and tree["chosen"][own] == own:
            ax.annotate(
                str(label), (centres[own], top), (0, -10), textcoords="offset points", ha="center"
            )
    ax.set(yscale="log", ylabel="distance", xticks=[], xlabel=f"rows, of {len(model.labels_):,}")
    return ax


def differences(
    test: TwoSampleTest, X: Any, Y: Any, ax: Axes | None = None, *, columns: Any = None
) -> Axes:
    """Draw the rows of `nearstat.two_sample_test`, coloured by the sample in excess near each.

    ``columns`` names two, by default those that differ most on their own.
    """
    (pooled, _, _), names = read_samples(X, Y), list(test.column_pvalues)
    chosen = (
        sorted(names, key=test.column_pvalues.__getitem__)[:2] if columns is None else list(columns)
    )
    if (
        len(pooled[0].values) != len(test.pointwise)
        or not 0 < len(chosen) <= 2
        or set(chosen) - set(names)
    ):
        raise ValueError("Pass the samples that were tested, and one or two of their columns.")
    ax, rng = axes_or_new(ax), np.random.default_rng(0)
    rows = rng.permutation(some_rows(_POINTS_SHOWN, len(test.pointwise)))
    places: list[Any] = []
    for name, axis in zip(chosen, (ax.xaxis, ax.yaxis), strict=False):
        column = as_written(pooled[names.index(name)].take(rows))[0]
        axis.set_label_text(as_text(name))
        if column.kind == "label" or column.categorical:
            labels, codes = distinct(
                np.where(column.missing, "(gap)", column.values.astype(object))
            )
            places.append(codes + rng.uniform(-0.3, 0.3, len(codes)))
            shown = range(0, len(labels), len(labels) // _MOST_TICKS + 1)
            axis.set_ticks(shown, [as_text(spelling(labels[i])) for i in shown])
        else:
            is_date = column.times not in (None, "durations", "times of day")
            places.append((1000 * column.floats()).astype("M8[ms]") if is_date else column.floats())
    excess = test.pointwise[rows]
    limit = np.abs(excess).max() or 1
    marks = ax.scatter(
        places[0],
        places[1] if len(places) > 1 else excess,
        c=excess,
        s=9,
        lw=0,
        cmap="coolwarm",
        vmin=-limit,
        vmax=limit,
    )
    ax.figure.colorbar(marks, ax=ax, label="more of X  ←  neighbours  →  more of Y")
    ax.set_title(f"p = {test.pvalue:.3g}")
    return ax
