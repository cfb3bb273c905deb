"""The native interface for numba: usable in ``@njit(nogil=True)`` functions and ``prange`` loops.

Make a plan in Python, and use it in your compiled function. The functions that do the work return a
status, since numba cannot raise from a parallel loop: 0 is success, and `check` raises on others.
"""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from lbpcore._util.extras import needing

with needing("numba"):
    import numba
    from llvmlite import binding
    from numba import types
    from numba.extending import overload
    from numba.np.numpy_support import as_dtype

from lbpcore._descriptors.base import Descriptor
from lbpcore._engine.planes import DTYPES
from lbpcore._native import plans
from lbpcore._numba import pool
from lbpcore._util import checks
from lbpcore._util.types import Array

__all__ = [
    "add_histogram",
    "add_labels",
    "check",
    "codes",
    "dropin_plan",
    "halo",
    "n_bins",
    "output_shape",
    "plan",
]

_WORD = np.dtype([("lbpcore_plan", np.int64)])
_BAD_SIZE, _BAD_STRIDE = pool.BAD_SIZE, pool.BAD_STRIDE


def plan(descriptor: Descriptor, threads: int | None = None) -> Array:
    """Make a plan for a descriptor.

    Parameters
    ----------
    descriptor : Descriptor
        Any of 2-D images. A `VAR` without cuts gives its values.
    threads : int, optional
        How many threads' memory to make now: by default, all of numba's. More is made as needed.

    Returns
    -------
    ndarray
        It holds the whole description, so it can be copied, pickled, or frozen into cached code.

    Raises
    ------
    ValueError
        If the descriptor needs fitting.

    Examples
    --------
    >>> lc.numba.n_bins(lc.numba.plan(lc.LBP(8, 1)))
    10
    """
    return _as_array(descriptor, plans.of_descriptor(descriptor), threads)


def dropin_plan(P: int, R: float, method: str = "default", threads: int | None = None) -> Array:
    """Make a plan for `local_binary_pattern`.

    Parameters
    ----------
    P, R, method : optional
        As for `local_binary_pattern`, with R up to 512.
    threads : int, optional
        As for `plan`.

    Returns
    -------
    ndarray

    Raises
    ------
    ValueError
        If a parameter is out of range.

    Examples
    --------
    >>> lc.numba.halo(lc.numba.dropin_plan(8, 2))
    2
    """
    made = plans.of_dropin(P, R, method)
    return _as_array([int(P), float(R), method], made, threads)


def _as_array(description: Any, made: plans.Made, threads: int | None) -> Array:
    count = numba.config.NUMBA_NUM_THREADS if threads is None else threads
    words = pool.words_for(description, made)
    pool.prepare(words, checks.integer("threads", count, 1, 4096))
    array = np.frombuffer(words, _WORD)
    weakref.finalize(array, pool.release, words).atexit = False
    return array


def _external(module: str, name: str, result: Any, *arguments: Any) -> Any:
    """A native function. Linking by name lets numba cache its callers."""
    address = numba.extending.get_cython_function_address(f"lbpcore.{module}", name)
    if numba.config.DISABLE_JIT:
        c_types = {_int: ctypes.c_int, _i64: ctypes.c_int64, _pointer: ctypes.c_size_t}
        return ctypes.CFUNCTYPE(c_types.get(result), *map(c_types.__getitem__, arguments))(address)
    binding.add_symbol(name, address)
    return types.ExternalFunction(name, result(*arguments))


_int, _i64, _pointer = types.intc, types.int64, types.uintp
_ARRAY = _pointer, _int, _i64, _i64, _i64, _i64
_IMAGE = _pointer, _pointer, *_ARRAY, _i64, _i64
_MASKED = *_IMAGE, _pointer, _i64, _i64
_LABELS = _pointer, _int, _i64, _i64
_lbp_codes = _external("capi", "lbp_codes", _int, *_IMAGE, *_ARRAY)
_lbp_grid = _external("capi", "lbp_histogram_grid", _int, *_MASKED, _pointer, _i64, _i64, _i64)
_lbp_labels = _external(
    "capi", "lbp_histogram_labels", _int, *_MASKED, *_LABELS, _pointer, _i64, _i64
)
_take_slot = _external("_numba.pool", "lbp_take_slot", _pointer, _pointer, _i64)
_return_slot = _external("_numba.pool", "lbp_return_slot", types.void, _pointer)
_slot_plan = _external("_numba.pool", "lbp_slot_plan", _pointer, _pointer)
_slot_workspace = _external("_numba.pool", "lbp_slot_workspace", _pointer, _pointer)


def _by_type(choose: Callable[..., Callable[..., Any]]) -> Any:
    """A function of one array, whose body `choose` picks from its type, compiled or not."""

    def interpreted(array: Any) -> Any:
        return choose(numba.typeof(array))(array)

    overload(interpreted, strict=False)(choose)
    return interpreted


def _require(is_met: bool, wanted: str, given: Any) -> None:
    if not is_met:
        raise numba.TypingError(f"{wanted}, not {given}")


def _is_plane(array: Any) -> bool:
    return isinstance(array, types.Array) and array.ndim == 2


@_by_type
def _words(array: Any) -> Any:
    is_plan = isinstance(array, types.Array) and array.ndim == 1 and as_dtype(array.dtype) == _WORD
    _require(is_plan, "a plan must be what this version's lbpcore.numba.plan gives", array)
    return lambda array: (array.ctypes.data, len(array) * (array.strides[0] == 8))


@_by_type
def _plane(array: Any) -> Any:
    """As the native interface takes it."""
    _require(_is_plane(array), "an image must be a 2-D array", array)
    dtype = as_dtype(array.dtype)
    kind = DTYPES.index(dtype) if dtype in DTYPES else -1
    return lambda array: (array.ctypes.data, kind, *array.shape, *array.strides)


@_by_type
def _result(array: Any) -> Any:
    is_writable = isinstance(array, types.Array) and array.mutable
    _require(is_writable, "the result must be an array that is not read-only", array)
    return lambda array: array


@_by_type
def _mask(array: Any) -> Any:
    """Its address and strides, then its shape: -1 if there is none."""
    if isinstance(array, types.NoneType | types.Omitted):
        return lambda array: (0, 0, 0, -1, -1)
    _require(
        _is_plane(array) and as_dtype(array.dtype).itemsize == 1, "a mask must be 2-D bool", array
    )
    return lambda array: (array.ctypes.data, *array.strides, *array.shape)


@_by_type
def _counts(array: Any) -> Any:
    """Its address and its shape as (rows, columns, bins), then whether it is contiguous."""
    _require(array.dtype == _i64 and 1 <= array.ndim <= 3, "counts must be int64", array)
    ones = (1,) * (3 - array.ndim)
    return lambda array: (array.ctypes.data, *ones, *array.shape, array.flags.c_contiguous)


@numba.njit(nogil=True)
def _source(slot: int, image: Array, first_row: int, stop_row: int) -> Any:
    stop = len(image) if stop_row == -1 else stop_row
    return _slot_plan(slot), _slot_workspace(slot), *_plane(image), first_row, stop


@numba.njit(nogil=True)
def _refusal(image: Array, mask: Any, counts: Any) -> int:
    if mask[3] >= 0 and mask[3:] != image.shape:
        return _BAD_SIZE
    return 0 if counts[4] else _BAD_STRIDE


@numba.njit(nogil=True)
def _fact(plan: Array, index: int) -> int:
    return plan[index]["lbpcore_plan"] if _words(plan)[1] > index else -1


@numba.njit(nogil=True)
def codes(plan: Array, image: Array, out: Array, first_row: int = 0, stop_row: int = -1) -> int:
    """Write the codes of an image.

    Parameters
    ----------
    plan : ndarray
        From `plan` or `dropin_plan`.
    image : ndarray
        2-D, with any strides.
    out : ndarray
        Of the shape that `output_shape` gives, and the dtype of the Python call's result.
    first_row, stop_row : int
        The image's rows to visit, so that threads can share it. -1 is the end.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> out = np.empty((1, 1), np.uint8)
    >>> lc.numba.codes(lc.numba.plan(lc.LBP()), np.zeros((3, 3)), out), out.item()
    (0, 8)
    """
    result, slot = _plane(_result(out)), _take_slot(*_words(plan))
    status = _lbp_codes(*(_source(slot, image, first_row, stop_row) + result))
    _return_slot(slot)
    return status


@numba.njit(nogil=True)
def add_histogram(
    plan: Array,
    image: Array,
    counts: Array,
    first_row: int = 0,
    stop_row: int = -1,
    mask: Array | None = None,
) -> int:
    """Add the codes of an image to counts, over all of it or in a grid.

    Parameters
    ----------
    plan, image : ndarray
        As for `codes`.
    counts : ndarray of int64
        Contiguous: ``(bins,)``, or ``(rows, columns, bins)`` for a grid.
    first_row, stop_row : int
        As for `codes`.
    mask : ndarray of bool, optional
        The centres to count, in the image's shape.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> counts = np.zeros((2, 2, 10), np.int64)
    >>> lc.numba.add_histogram(lc.numba.plan(lc.LBP()), np.zeros((8, 8)), counts), counts[0, :, 8]
    (0, array([9, 9]))
    """
    chosen, result = _mask(mask), _counts(_result(counts))
    if counts.ndim == 2:
        return _BAD_SIZE
    status = _refusal(image, chosen, result)
    if status:
        return status
    slot = _take_slot(*_words(plan))
    status = _lbp_grid(*(_source(slot, image, first_row, stop_row) + chosen[:3] + result[:4]))
    _return_slot(slot)
    return status


@numba.njit(nogil=True)
def add_labels(
    plan: Array,
    image: Array,
    labels: Array,
    counts: Array,
    first_row: int = 0,
    stop_row: int = -1,
    mask: Array | None = None,
) -> int:
    """Add the codes of an image to the counts of each label.

    Parameters
    ----------
    plan, image : ndarray
        As for `codes`.
    labels : ndarray of int
        In the image's shape. Those that have no row of `counts` are left out.
    counts : (n_labels, bins) ndarray of int64
        Contiguous.
    first_row, stop_row, mask : optional
        As for `add_histogram`.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> plan, counts = lc.numba.plan(lc.LBP()), np.zeros((2, 10), np.int64)
    >>> lc.numba.add_labels(plan, np.zeros((4, 4)), np.eye(4, dtype=int), counts), counts[:, 8]
    (0, array([2, 2]))
    """
    chosen, result, by = _mask(mask), _counts(_result(counts)), _plane(labels)
    if counts.ndim != 2 or labels.shape != image.shape:
        return _BAD_SIZE
    status = _refusal(image, chosen, result)
    if status:
        return status
    rest, slot = chosen[:3] + by[:2] + by[4:] + result[:1] + result[2:4], _take_slot(*_words(plan))
    status = _lbp_labels(*(_source(slot, image, first_row, stop_row) + rest))
    _return_slot(slot)
    return status


@numba.njit(nogil=True)
def n_bins(plan: Array) -> int:
    """Give the length of a plan's histogram.

    Parameters
    ----------
    plan : ndarray
        As for `codes`.

    Returns
    -------
    int

    Examples
    --------
    >>> lc.numba.n_bins(lc.numba.plan(lc.LETRIST()))
    413
    """
    return _fact(plan, 2)


@numba.njit(nogil=True)
def halo(plan: Array) -> int:
    """Give the furthest that a code reads from its centre.

    Parameters
    ----------
    plan : ndarray
        As for `codes`.

    Returns
    -------
    int

    Examples
    --------
    >>> lc.numba.halo(lc.numba.plan(lc.BSIF(7, 8)))
    3
    """
    return _fact(plan, 3)


@numba.njit(nogil=True)
def output_shape(plan: Array, height: int, width: int) -> tuple[int, int]:
    """Give the shape of an image's codes.

    Parameters
    ----------
    plan : ndarray
        As for `codes`.
    height, width : int
        The image's.

    Returns
    -------
    (int, int)
        (0, 0) if the image is too small to have any.

    Examples
    --------
    >>> lc.numba.output_shape(lc.numba.plan(lc.LBP()), 10, 20)
    (8, 18)
    """
    rows, cols = height - 2 * int(_fact(plan, 4)), width - 2 * int(_fact(plan, 5))
    return (rows, cols) if min(rows, cols) > 0 else (0, 0)


def check(statuses: Any) -> None:
    """In Python, raise if any call failed.

    Parameters
    ----------
    statuses : int or array_like of int
        What the calls returned.

    Raises
    ------
    ValueError
        With the message of the first status that is not 0.

    Examples
    --------
    >>> lc.numba.check([0, 0])
    """
    failures = np.asarray(statuses)[np.asarray(statuses) != 0]
    if failures.size:
        raise ValueError(pool.message(int(failures[0])))
