"""Reproduce the theorems, and write the table and the figures of docs/theorems.md."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from theorems import classifiers, densities, regressions
from theorems.findings import Finding

DOCS = Path(__file__).parents[1] / "docs"

Experiment = Callable[[np.random.Generator, Axes], Iterator[Finding]]


def run(
    name: str, experiments: Sequence[Experiment], streams: np.random.Generator
) -> list[Finding]:
    rows = math.ceil(len(experiments) / 2)
    figure = Figure(figsize=(10, 3.4 * rows), layout="constrained")
    findings = []
    for i, (experiment, rng) in enumerate(
        zip(experiments, streams.spawn(len(experiments)), strict=True)
    ):
        for finding in experiment(rng, figure.add_subplot(rows, 2, i + 1)):
            print(*finding.cells(), sep=" | ", flush=True)
            findings.append(finding)
    figure.savefig(DOCS / "figures" / f"theorems-{name}.png", dpi=90)
    return findings


def main() -> None:
    streams = np.random.default_rng(0)
    findings = [
        *run("density", densities.EXPERIMENTS, streams),
        *run("regression", regressions.EXPERIMENTS, streams),
        *run("classification", classifiers.EXPERIMENTS, streams),
    ]
    rows = [["Source", "Quantity", "Predicted", "Measured", "Agrees"], ["---"] * 5]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows + [f.cells() for f in findings])
    page = DOCS / "theorems.md"
    page.write_text(
        re.sub(r"(\|.*\n)+", lambda _: table, page.read_text("utf-8"), count=1), "utf-8"
    )


if __name__ == "__main__":
    main()
