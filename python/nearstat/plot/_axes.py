"""What the figures share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

# A longer legend would cover the figure, and so stands beside it, in columns of this many.
_LEGEND_INSIDE, _LEGEND_ROWS = 6, 20


def as_text(label: Any) -> str:
    """Matplotlib would read what lies between two dollar signs as mathematics."""
    return str(label).replace("$", r"\$")


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any], **options: Any) -> None:
    """Labels are set afterwards, since a legend leaves out those that start with an underscore."""
    box = ax.legend(handles, ["-"] * len(labels), **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(as_text(label))


def axes_or_new(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def class_colours(count: int) -> Any:
    """All different, as rows of red, green, blue and opacity."""
    for palette in map(plt.get_cmap, ("tab10", "tab20")):
        if count <= palette.N:
            # The larger palette has a dark and a light shade of each hue. The dark come first.
            order = np.arange(palette.N).reshape(10, -1).T.ravel()
            return palette(order[:count])
    return plt.get_cmap("turbo")(np.linspace(0, 1, count))


def class_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any], **options: Any) -> None:
    if len(labels) > _LEGEND_INSIDE:
        columns = -(-len(labels) // _LEGEND_ROWS)
        options.update(loc="upper left", bbox_to_anchor=(1, 1), ncols=columns, fontsize="small")
    legend(ax, handles, labels, **options)
