"""Names for the array types that the package passes around."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

RowsLike: TypeAlias = "ArrayLike | sparray[Any, Any] | spmatrix[Any]"
MetricLike: TypeAlias = str | ArrayLike | Mapping[Any, float]
PeriodLike: TypeAlias = ArrayLike | Mapping[Any, float] | None
WeightsLike: TypeAlias = str | ArrayLike | Callable[[int, int], ArrayLike]
KernelLike: TypeAlias = str | Callable[[Floats], ArrayLike] | None
ClassWeightLike: TypeAlias = str | Mapping[Any, float] | list[Mapping[Any, float]] | None
Seed: TypeAlias = "int | np.random.Generator | None"
DistanceWeightsLike: TypeAlias = Callable[[Floats], ArrayLike] | None
