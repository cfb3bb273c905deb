"""Names for types that many modules share."""

import os
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Border: TypeAlias = str | tuple[str, str]
Pair: TypeAlias = int | tuple[int, int]
Radius: TypeAlias = float | tuple[float, float]
Area: TypeAlias = tuple[int, int, int, int]  # top, bottom, left, right
DType: TypeAlias = np.dtype[Any]
FilePath: TypeAlias = str | os.PathLike[str]

if TYPE_CHECKING:
    from numpy.typing import ArrayLike as ArrayLike
else:
    ArrayLike = Any  # Importing numpy.typing takes longer than the rest of the package.
