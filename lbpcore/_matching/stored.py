"""Fitted models as the named arrays that a model file holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lbpcore._matching.kernel_ridge import MOST_KERNEL_CLASSES, KernelRidge
from lbpcore._matching.mahalanobis import Discriminant
from lbpcore._matching.whitening import Whitening
from lbpcore._util.types import Array

_PREFIX = "fitted_"


def fitted_to_arrays(fitted: Discriminant | KernelRidge) -> dict[str, Array]:
    """Give a fitted model's arrays, under names that start with ``fitted_``."""
    arrays = fitted._asdict()
    whitening = arrays.pop("whitening")
    arrays["centre"] = whitening.centre
    arrays["ridge"] = np.array(whitening.ridge, np.float64)
    if whitening.is_triangular:
        arrays["triangle"] = whitening.projection[np.tri(len(whitening.centre), dtype=bool)]
    else:
        arrays["projection"] = whitening.projection
    return {_PREFIX + name: array for name, array in arrays.items()}


def fitted_from_arrays(
    metric: str, arrays: Mapping[str, Array], n_classes: int, n_features: int
) -> Discriminant | KernelRidge:
    """Undo `fitted_to_arrays`. Raise ValueError for anything that it cannot have given."""
    if metric not in ("mahalanobis", "kernel"):
        raise ValueError(f"metric {metric!r} has no fitted arrays")
    whitening = _read_whitening(arrays, n_features)
    has_rows = _read(arrays, "has_rows", (n_classes,), [np.bool_]) != 0
    if metric == "mahalanobis":
        return Discriminant(whitening, _read(arrays, "means", (n_classes, n_features)), has_rows)
    centres = _read(arrays, "centres", (None, n_features), [np.float32, np.float64])
    if not (len(centres) and 2 <= has_rows.sum() <= n_classes <= MOST_KERNEL_CLASSES):
        raise ValueError(f"a kernel needs centres, and from 2 to {MOST_KERNEL_CLASSES} classes")
    coefficients = _read(arrays, "coefficients", (n_classes, len(centres)))
    return KernelRidge(whitening, centres, coefficients, has_rows)


def _read_whitening(arrays: Mapping[str, Array], n_features: int) -> Whitening:
    centre = _read(arrays, "centre", (n_features,))
    ridge = _read(arrays, "ridge", ()).item()
    if ridge <= 0:
        raise ValueError(f"{_PREFIX}ridge must be above 0")
    if _PREFIX + "triangle" in arrays:
        packed = _read(arrays, "triangle", (n_features * (n_features + 1) // 2,))
        projection = np.zeros((n_features, n_features))
        projection[np.tri(n_features, dtype=bool)] = packed
    else:
        projection = _read(arrays, "projection", (None, n_features))
        if len(projection) >= n_features:
            raise ValueError(f"{_PREFIX}projection must have fewer than {n_features} rows")
    return Whitening(centre, projection, ridge)


def _read(
    arrays: Mapping[str, Array],
    name: str,
    shape: tuple[int | None, ...],
    dtypes: Any = (np.float64,),
) -> Array:
    """Give a finite, contiguous array. None in the shape stands for any length."""
    name = _PREFIX + name
    if name not in arrays:
        raise ValueError(f"{name} is missing")
    array = np.asarray(arrays[name])
    if array.dtype not in dtypes:
        raise ValueError(f"{name} has the wrong dtype, {array.dtype}")
    if array.ndim != len(shape) or any(
        wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"{name} has the wrong shape, {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return np.require(array, requirements=["C", "A"])
