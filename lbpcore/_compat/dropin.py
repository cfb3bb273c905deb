"""scikit-image's `local_binary_pattern`, bit for bit."""

import math
import warnings
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lbpcore._descriptors import mapper_for
from lbpcore._regions import store
from lbpcore._util import checks, inputs, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike
from lbpcore._walk import Mapper, Pattern, Plan, Variance, circle_offsets


class _Method(NamedTuple):
    mapping: str | None  # None for the variance
    most_points: int


_METHODS = {
    "default": _Method("raw", 31),
    "ror": _Method("ror", 31),
    "uniform": _Method("riu2", 65535),
    "nri_uniform": _Method("u2", 4096),
    "var": _Method(None, 65535),
}
_FLOAT64 = np.dtype(np.float64)

# This is scikit-image's text, so that programs' warning filters go on matching.
_FLOAT_WARNING = (
    "Applying `local_binary_pattern` to floating-point images may give unexpected results when "
    "small numerical differences between adjacent pixels are present. It is recommended to use "
    "this function with images of integer dtype."
)


@public
def local_binary_pattern(
    image: ArrayLike, P: int, R: float, method: str = "default", *, workers: int | None = None
) -> Array:
    """Give what ``skimage.feature.local_binary_pattern`` (0.26, on x86-64) does, to the last bit.

    That includes its zero border, its NaN for zero variance, its warning on float images and its
    rounding at ties, which depends on the pixel's position. `LBP` has none of these.

    Parameters
    ----------
    image : (M, N) array_like
        A grey image.
    P : int
        The number of neighbours: up to 31 for ``"default"`` and ``"ror"``.
    R : float
        Their distance from the centre.
    method : {"default", "ror", "uniform", "nri_uniform", "var"}
        The pattern itself, its smallest rotation, its uniform code without or with its
        rotation, or the variance of the neighbours.
    workers : int, optional
        Threads. None is one, and -1 is all.

    Returns
    -------
    (M, N) ndarray of float64

    Raises
    ------
    ValueError
        If the image is not 2-D, or a parameter is out of range.

    Examples
    --------
    >>> lc.local_binary_pattern([[1, 2], [3, 4]], 4, 1)
    array([[9., 8.],
           [1., 0.]])
    """
    pixels = inputs.numbers("image", image)
    if pixels.ndim != 2 or pixels.size == 0:
        raise ValueError(f"image must be 2-D and not empty, but its shape is {pixels.shape}")
    plan = dropin_plan(P, R, method, *pixels.shape)
    if pixels.dtype.kind == "f":
        warnings.warn(_FLOAT_WARNING, stacklevel=2)
    return store(plan, pixels, _FLOAT64, None, threads.resolve(workers))


def dropin_plan(P: Any, R: Any, method: Any, height: int, width: int) -> Plan:
    """Check the drop-in's arguments, and return its plan for images up to this size."""
    points = P if type(P) is int else _as_float("P", P)
    radius = _as_float("R", R)
    if not isinstance(method, str):
        checks.choice("method", method, _METHODS)
    reach = int(abs(radius)) + 2
    return _plan(int(points), radius, method, min(height, reach), min(width, reach))


def _as_float(name: str, value: Any) -> float:
    """Convert an argument that must be a finite number."""
    try:
        if math.isfinite(value):
            return float(value)
    except TypeError:
        raise TypeError(f"{name} must be a number, not {value!r}") from None
    raise ValueError(f"{name} must be finite, not {value}")


@lru_cache(maxsize=32)
def _plan(P: int, R: float, method: str, height: int, width: int) -> Plan:
    """Build the plan. Neighbours `height` rows or `width` columns away are outside the image."""
    chosen = _METHODS[checks.choice("method", method.lower(), _METHODS)]
    checks.integer(f"P, with method {method!r},", P, 1, chosen.most_points)
    with np.errstate(over="ignore"):
        offsets = circle_offsets(P, (R, R), skimage=True)
    # A neighbour that is never inside the image is 0, and needs no halo.
    inside = (np.abs(offsets) < (height, width)).all(axis=1)
    halo = tuple(math.ceil(reach) for reach in np.abs(offsets[inside]).max(axis=0, initial=0))
    offsets[~inside] = np.inf
    window = halo, ("constant", "constant")

    if chosen.mapping is None:
        return Plan([[Variance(offsets, window, skimage=True)]], is_strict=False)
    if chosen.mapping == "u2" and P > 128:
        mapper = Mapper(P, 1 << 32, "u2", _overflowed_u2(P))
    else:
        mapper = mapper_for(P, chosen.mapping)
    return Plan([[Pattern(offsets, window, mapper, skimage=True)]], is_strict=False)


def _overflowed_u2(P: int) -> Array:
    """Return a table from each true u2 code to scikit-image's, which differs for P above 128.

    scikit-image keeps the places of a pattern's first one and first zero in 8 bits, which then
    overflow. It takes -1 to mean that it has not yet found the place.
    """
    ones = np.arange(1, P, dtype=np.int32)[:, None]
    turn = np.arange(P, dtype=np.int32)

    def as_kept(place: Array, run_length: Array) -> Array:
        kept = place.astype(np.int8).astype(np.int32)
        return np.where((kept == -1) & (run_length > 1), 0, kept)

    starts_with_one = turn < ones
    first_one = as_kept(np.where(starts_with_one, 0, P - turn), ones)
    first_zero = as_kept(np.where(starts_with_one, ones - turn, 0), P - ones)
    codes = np.arange(P * (P - 1) + 3, dtype=np.uint32)
    codes[1:-2] = (
        1 + (ones - 1) * P + np.where(first_one == 0, ones - first_zero, P - first_one)
    ).ravel()
    return codes
