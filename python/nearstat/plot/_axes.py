"""What the figures share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes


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
