"""Names for the array types that the package passes around."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

MetricLike: TypeAlias = str | ArrayLike
WeightsLike: TypeAlias = str | ArrayLike | Callable[[int, int], ArrayLike]
KernelLike: TypeAlias = str | Callable[[Floats], ArrayLike] | None
Seed: TypeAlias = "int | np.random.Generator | None"
