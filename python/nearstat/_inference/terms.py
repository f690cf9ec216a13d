"""An estimate while it is being built: its named steps, and what is known of its error."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nearstat._inference.variance import error_of_mean, mean_of
from nearstat._results import Estimate
from nearstat._rows.rows import Rows
from nearstat._types import Floats


@dataclass
class Terms:
    """Each step is one number, or has one for each row."""

    steps: dict[str, Any]
    k: int
    notes: list[str] = field(default_factory=list)
    variance: float = 0.0  # Beyond what the rows' terms show.
    bias: float = 0.0

    def allow(self, *biases: float) -> None:
        """For further biases of about these sizes, and of either sign."""
        self.bias = math.hypot(self.bias, *biases)

    def pointwise(self, rows: Rows) -> Floats:
        total = np.full(
            rows.n, sum(step for step in self.steps.values() if not np.ndim(step)), float
        )
        for step in filter(np.ndim, self.steps.values()):
            total += step
        return total

    def value(self, rows: Rows) -> float:
        return float(mean_of(self.pointwise(rows), rows))

    def stderr(self, rows: Rows) -> float:
        return self._error_of(self.pointwise(rows), rows)

    def _error_of(self, pointwise: Floats, rows: Rows) -> float:
        return math.hypot(error_of_mean(pointwise, rows), math.sqrt(self.variance))

    def estimate(
        self, rows: Rows, resolution: Floats, bounds: tuple[float, float] = (-math.inf, math.inf)
    ) -> Estimate:
        steps = {
            name: float(mean_of(step, rows) if np.ndim(step) else step)
            for name, step in self.steps.items()
        }
        value, pointwise = sum(steps.values()), self.pointwise(rows)
        return Estimate(
            value,
            self._error_of(pointwise, rows) if math.isfinite(value) else 0.0,
            self.k,
            rows.by_row_given(pointwise),
            resolution,
            float(self.bias),
            rows.memory > 0,
            {name: step for i, (name, step) in enumerate(steps.items()) if step or i == 0},
            bounds,
            (*rows.notes, *self.notes),
        )
