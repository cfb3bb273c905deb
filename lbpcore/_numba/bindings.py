"""The native functions as numba can call them, and arrays as those functions take them."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address, overload
from numba.np.numpy_support import as_dtype

from lbpcore._util.types import Array
from lbpcore._walk import DTYPES

WORD = np.dtype([("lbpcore_plan", np.int64)])  # its name keeps other arrays from passing as plans


class Plane(NamedTuple):
    """A 2-D array. Its dtype is an lbp_dtype, and an address of 0 means that there is no array."""

    address: int
    dtype: int
    height: int
    width: int
    row_stride: int
    col_stride: int


class Channels(NamedTuple):
    """An image with one or more channels."""

    first: Plane
    n_channels: int
    channel_stride: int


class Counts(NamedTuple):
    """An array of counts, with axes of length 1 put in front until it has three."""

    address: int
    n_rows: int
    n_cols: int
    n_bins: int
    is_contiguous: bool


def _link(module: str, name: str, result: Any, *parameters: Any) -> Any:
    """Find a native function. Linking it by name lets numba cache its callers."""
    address = get_cython_function_address(f"lbpcore.{module}", name)
    if numba.config.DISABLE_JIT:
        return ctypes.CFUNCTYPE(*(_C_TYPES[each] for each in (result, *parameters)))(address)
    binding.add_symbol(name, address)
    return types.ExternalFunction(name, result(*parameters))


_INT = types.intc
_INT64 = types.int64
_POINTER = types.uintp
_C_TYPES: dict[Any, Any] = {
    _INT: ctypes.c_int,
    _INT64: ctypes.c_int64,
    _POINTER: ctypes.c_size_t,
    types.double: ctypes.c_double,
    types.void: None,
}
_HANDLES = (_POINTER, _POINTER)
_PLANE = (_POINTER, _INT, _INT64, _INT64, _INT64, _INT64)
_ROWS = (_INT64, _INT64)
_CHANNELS = (_INT64, _INT64)
_MASK = (_POINTER, _INT64, _INT64)
_LABELS = (_POINTER, _INT, _INT64, _INT64)
_GRID_COUNTS = (_POINTER, _INT64, _INT64, _INT64)
_LABEL_COUNTS = (_POINTER, _INT64, _INT64)
_MAPS = (_POINTER, _POINTER, _INT64, _INT64)

_codes = _link("capi", "lbp_codes", _INT, *_HANDLES, *_PLANE, *_ROWS, *_PLANE)
_histogram_grid = _link(
    "capi", "lbp_histogram_grid", _INT, *_HANDLES, *_PLANE, *_ROWS, *_MASK, *_GRID_COUNTS
)
_histogram_labels = _link(
    "capi", "lbp_histogram_labels", _INT, *_HANDLES, *_PLANE, *_ROWS, *_MASK, *_LABELS,
    *_LABEL_COUNTS,
)  # fmt: skip
_class_distances = _link(
    "capi", "lbp_class_distances", _INT, *_HANDLES, *_PLANE, *_CHANNELS, *_MASK, _POINTER, _INT64
)
_predict_map = _link(
    "capi", "lbp_predict_map", _INT, *_HANDLES, *_PLANE, *_CHANNELS, *_MASK, *_MAPS
)
_n_classes = _link("capi", "lbp_n_classes", _INT64, _POINTER)
_max_distance = _link("capi", "lbp_max_distance", types.double, _POINTER)
_take_slot = _link("_numba.pool", "lbp_take_slot", _POINTER, _POINTER, _INT64)
_slot_plan = _link("_numba.pool", "lbp_slot_plan", _POINTER, _POINTER)
_slot_workspace = _link("_numba.pool", "lbp_slot_workspace", _POINTER, _POINTER)
slot_window = _link("_numba.pool", "lbp_slot_window", _INT64, _POINTER, _INT)
slot_map_shape = _link("_numba.pool", "lbp_slot_map_shape", _INT64, _POINTER, _INT64, _INT64, _INT)
return_slot = _link("_numba.pool", "lbp_return_slot", types.void, _POINTER)


def _by_type(choose: Callable[..., Callable[..., Any]]) -> Any:
    """Make a function of one array, whose body `choose` picks from the array's numba type.

    It works in compiled code, and in Python for when compiling is switched off.
    """

    def interpreted(array: Any) -> Any:
        return choose(numba.typeof(array))(array)

    overload(interpreted, strict=False)(choose)
    return interpreted


def _require(is_met: bool, wanted: str, given: Any) -> None:
    if not is_met:
        raise numba.TypingError(f"{wanted}, not {given}")


def _has_axes(array: Any, *allowed: int) -> bool:
    return isinstance(array, types.Array) and array.ndim in allowed


@_by_type
def _n_words(array: Any) -> Any:
    """Count a plan's words. One that is not contiguous has none."""
    is_plan = _has_axes(array, 1) and as_dtype(array.dtype) == WORD
    _require(is_plan, "a plan must be what lbpcore.numba.plan or load_model gives", array)
    return lambda array: len(array) if array.strides[0] == 8 else 0


@_by_type
def check_writable(array: Any) -> Any:
    is_writable = isinstance(array, types.Array) and array.mutable
    _require(is_writable, "the result must be an array that is not read-only", array)
    return lambda array: None


@_by_type
def as_plane(array: Any) -> Any:
    _require(_has_axes(array, 2), "an image must be a 2-D array", array)
    dtype = as_dtype(array.dtype)
    lbp_dtype = DTYPES.index(dtype) if dtype in DTYPES else -1

    def convert(array: Array) -> Plane:
        height, width = array.shape
        row_stride, col_stride = array.strides
        return Plane(array.ctypes.data, lbp_dtype, height, width, row_stride, col_stride)

    return convert


@_by_type
def as_channels(array: Any) -> Any:
    _require(_has_axes(array, 2, 3), "an image must be 2-D, or 3-D with its channels last", array)
    if array.ndim == 2:
        return lambda array: Channels(as_plane(array), 1, 0)
    return lambda array: Channels(as_plane(array[:, :, 0]), array.shape[2], array.strides[2])


def _as_result(name: str, n_axes: int, dtype: Any) -> Any:
    """Make a function that passes on only the arrays that can hold one kind of result."""

    def choose(array: Any) -> Any:
        can_hold = _has_axes(array, n_axes) and array.dtype == dtype and array.mutable
        wanted = f"the {name} must be a {n_axes}-D {dtype} array that is not read-only"
        _require(can_hold, wanted, array)
        return lambda array: array

    return _by_type(choose)


as_distances = _as_result("distances", 1, types.float64)
as_class_map = _as_result("classes", 2, types.int32)
as_distance_map = _as_result("distances", 2, types.float32)


@_by_type
def as_mask(array: Any) -> Any:
    if isinstance(array, types.NoneType | types.Omitted):
        return lambda array: Plane(0, 0, 0, 0, 0, 0)
    is_mask = _has_axes(array, 2) and as_dtype(array.dtype).itemsize == 1
    _require(is_mask, "a mask must be 2-D bool", array)
    return lambda array: as_plane(array)


@_by_type
def as_counts(array: Any) -> Any:
    _require(_has_axes(array, 1, 2, 3) and array.dtype == _INT64, "counts must be int64", array)
    ones = (1,) * (3 - array.ndim)

    def convert(array: Array) -> Counts:
        check_writable(array)
        n_rows, n_cols, n_bins = ones + array.shape
        return Counts(array.ctypes.data, n_rows, n_cols, n_bins, array.flags.c_contiguous)

    return convert


@numba.njit(nogil=True)
def fits(other: Plane, image: Plane) -> bool:
    """Tell whether a mask or labels have the image's shape, or are absent."""
    return other.address == 0 or (other.height == image.height and other.width == image.width)


@numba.njit(nogil=True)
def word(plan: Array, index: int) -> int:
    """Read one of a plan's words, or give -1 if it has too few."""
    return plan[index]["lbpcore_plan"] if index < _n_words(plan) else -1


@numba.njit(nogil=True)
def take_slot(plan: Array) -> int:
    """Reserve a native plan and workspace, until `return_slot`."""
    return _take_slot(plan.ctypes.data, _n_words(plan))


@numba.njit(nogil=True)
def _stop(stop_row: int, image: Plane) -> int:
    return image.height if stop_row == -1 else stop_row


@numba.njit(nogil=True)
def lbp_n_classes(slot: int) -> int:
    return _n_classes(_slot_plan(slot))


@numba.njit(nogil=True)
def lbp_max_distance(slot: int) -> float:
    return _max_distance(_slot_plan(slot))


# The calls below are laid out as in capi.pxd.
# fmt: off


@numba.njit(nogil=True)
def lbp_codes(slot: int, image: Plane, first_row: int, stop_row: int, out: Plane) -> int:
    return _codes(
        _slot_plan(slot), _slot_workspace(slot),
        image.address, image.dtype, image.height, image.width,
        image.row_stride, image.col_stride, first_row, _stop(stop_row, image),
        out.address, out.dtype, out.height, out.width, out.row_stride, out.col_stride,
    )


@numba.njit(nogil=True)
def lbp_histogram_grid(
    slot: int, image: Plane, first_row: int, stop_row: int, mask: Plane, counts: Counts
) -> int:
    return _histogram_grid(
        _slot_plan(slot), _slot_workspace(slot),
        image.address, image.dtype, image.height, image.width,
        image.row_stride, image.col_stride, first_row, _stop(stop_row, image),
        mask.address, mask.row_stride, mask.col_stride,
        counts.address, counts.n_rows, counts.n_cols, counts.n_bins,
    )


@numba.njit(nogil=True)
def lbp_histogram_labels(
    slot: int, image: Plane, first_row: int, stop_row: int, mask: Plane, labels: Plane,
    counts: Counts,
) -> int:
    n_labels = counts.n_cols
    return _histogram_labels(
        _slot_plan(slot), _slot_workspace(slot),
        image.address, image.dtype, image.height, image.width,
        image.row_stride, image.col_stride, first_row, _stop(stop_row, image),
        mask.address, mask.row_stride, mask.col_stride,
        labels.address, labels.dtype, labels.row_stride, labels.col_stride,
        counts.address, n_labels, counts.n_bins,
    )


@numba.njit(nogil=True)
def lbp_class_distances(slot: int, channels: Channels, mask: Plane, distances: Array) -> int:
    image = channels.first
    return _class_distances(
        _slot_plan(slot), _slot_workspace(slot),
        image.address, image.dtype, image.height, image.width,
        image.row_stride, image.col_stride, channels.n_channels, channels.channel_stride,
        mask.address, mask.row_stride, mask.col_stride,
        distances.ctypes.data, len(distances),
    )


@numba.njit(nogil=True)
def lbp_predict_map(
    slot: int, channels: Channels, mask: Plane, classes: Array, distances: Array
) -> int:
    image = channels.first
    return _predict_map(
        _slot_plan(slot), _slot_workspace(slot),
        image.address, image.dtype, image.height, image.width,
        image.row_stride, image.col_stride, channels.n_channels, channels.channel_stride,
        mask.address, mask.row_stride, mask.col_stride,
        classes.ctypes.data, distances.ctypes.data, classes.shape[0], classes.shape[1],
    )
