"""The native interface for numba: usable in ``@njit(nogil=True)`` functions and ``prange`` loops.

Make a plan in Python, and pass it to your compiled function. `codes` and `add_histogram` return a
status, since numba cannot raise from a parallel loop: 0 is success, and `check` raises on others.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import overload
from numba.np.numpy_support import as_dtype

from lbpcore import capi
from lbpcore._descriptors.base import Descriptor
from lbpcore._engine.planes import DTYPES
from lbpcore._util import checks as _checks
from lbpcore._util.types import Array

__all__ = [
    "add_histogram",
    "check",
    "codes",
    "dropin_plan",
    "halo",
    "n_bins",
    "output_shape",
    "plan",
]

_HANDLES = np.dtype([("lbp_plan", np.uintp), ("lbp_workspace", np.uintp)])
_BAD_STRIDE, _BUSY = capi.BAD_STRIDE, capi.BUSY


def plan(descriptor: Descriptor, threads: int | None = None) -> Array:
    """A plan for a descriptor, with workspaces for this many threads (by default, all of numba's).

    It is an array of handles that owns what they point at: pass it as it is, never a copy.
    """
    return np.asarray(_Owner(capi.descriptor_plan(descriptor), threads))


def dropin_plan(P: int, R: float, method: str = "default", threads: int | None = None) -> Array:
    """Like `plan`, for `local_binary_pattern`."""
    return np.asarray(_Owner(capi.dropin_plan(P, R, method), threads))


class _Owner:
    """The base of a plan's array, which numba keeps alive for as long as it uses the array."""

    def __init__(self, native: capi.NativePlan, threads: int | None) -> None:
        count = numba.config.NUMBA_NUM_THREADS if threads is None else threads
        self.workspaces = [
            capi.NativeWorkspace(native) for _ in range(_checks.integer("threads", count, 1, 4096))
        ]
        self.handles = np.array([(native.address, w.address) for w in self.workspaces], _HANDLES)
        self.handles.flags.writeable = False
        self.__array_interface__ = self.handles.__array_interface__


def _external(name: str, result: Any, *arguments: Any) -> Any:
    """A function of the native interface. Linking by name lets numba cache its callers."""
    address = numba.extending.get_cython_function_address("lbpcore.capi", name)
    binding.add_symbol(name, address)
    return types.ExternalFunction(name, result(*arguments))


_int, _i64, _pointer = types.intc, types.int64, types.uintp
_ARRAY = _pointer, _int, _i64, _i64, _i64, _i64
_IMAGE = _pointer, _pointer, *_ARRAY, _i64, _i64
_lbp_codes = _external("lbp_codes", _int, *_IMAGE, *_ARRAY)
_lbp_histogram = _external("lbp_histogram", _int, *_IMAGE, _pointer, _i64)
_lbp_output_shape = _external("lbp_output_shape", _int, _pointer, _i64, _i64, _pointer, _pointer)
_lbp_bins = _external("lbp_bins", _i64, _pointer)
_lbp_halo = _external("lbp_halo", _i64, _pointer)


def _described(array: Any) -> Any:
    """In compiled code: an array as the native interface takes it."""


@overload(_described)
def _compile_described(array: Any) -> Any:
    if not isinstance(array, types.Array) or array.ndim != 2:
        raise numba.TypingError(f"an image must be a 2-D array, not {array}")
    dtype = as_dtype(array.dtype)
    kind = DTYPES.index(dtype) if dtype in DTYPES else -1

    def described(array: Any) -> Any:
        return array.ctypes.data, kind, *array.shape, *array.strides

    return described


def _deliver(source: Any, result: Any) -> Any:
    """In compiled code: one call, which writes a 2-D result or adds to a 1-D one."""


@overload(_deliver)
def _compile_deliver(source: Any, result: Any) -> Any:
    if not isinstance(result, types.Array) or not result.mutable:
        raise numba.TypingError(f"the result must be an array that is not read-only, not {result}")
    if result.ndim == 1 and result.dtype != _i64:
        raise numba.TypingError(f"counts must be int64, not {result.dtype}")

    def write(source: Any, result: Any) -> Any:
        return _lbp_codes(*(source + _described(result)))

    def add(source: Any, result: Any) -> Any:
        if len(result) > 1 and result.strides[0] != result.itemsize:
            return _BAD_STRIDE
        return _lbp_histogram(*(*source, result.ctypes.data, len(result)))

    return add if result.ndim == 1 else write


@numba.njit(nogil=True)
def _run(plan: Array, image: Array, result: Array, first_row: int, stop_row: int) -> int:
    stop = len(image) if stop_row == -1 else stop_row
    source = *_described(image), first_row, stop
    while len(plan):  # until a workspace is free
        for handles in plan:
            status = _deliver((handles["lbp_plan"], handles["lbp_workspace"], *source), result)
            if status != _BUSY:
                return status
    return _BUSY


@numba.njit(nogil=True)
def codes(plan: Array, image: Array, out: Array, first_row: int = 0, stop_row: int = -1) -> int:
    """Write the codes of a 2-D image, or of some of its rows, into `out`. Returns a status."""
    return _run(plan, image, out, first_row, stop_row)


@numba.njit(nogil=True)
def add_histogram(
    plan: Array, image: Array, counts: Array, first_row: int = 0, stop_row: int = -1
) -> int:
    """Add the codes of a 2-D image, or of some of its rows, to int64 counts. Returns a status."""
    return _run(plan, image, counts, first_row, stop_row)


@numba.njit(nogil=True)
def n_bins(plan: Array) -> int:
    """The length of the plan's histogram."""
    return _lbp_bins(plan[0]["lbp_plan"])


@numba.njit(nogil=True)
def halo(plan: Array) -> int:
    """How many pixels a code reads on each side."""
    return _lbp_halo(plan[0]["lbp_plan"])


@numba.njit(nogil=True)
def output_shape(plan: Array, height: int, width: int) -> tuple[int, int]:
    """The shape of an image's codes: (0, 0) if it is too small to have any."""
    shape = np.zeros(2, np.int64)
    _lbp_output_shape(plan[0]["lbp_plan"], height, width, shape.ctypes.data, shape[1:].ctypes.data)
    return shape[0], shape[1]


def check(statuses: Any) -> None:
    """Raise ValueError with the message of the first status that is not 0. Call it from Python."""
    failures = np.asarray(statuses)[np.asarray(statuses) != 0]
    if failures.size:
        raise ValueError(capi.message(int(failures[0])))
