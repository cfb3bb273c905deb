"""Checks on scalar arguments. Each error names the argument."""

import math
import os
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from lbpcore._engine.planes import BORDERS
from lbpcore._util.types import Array, Border


def real(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if type(value) not in (int, float) and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not low <= value <= high or not abs(value) < math.inf:
        bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {'finite' if low == -math.inf else bounds}, not {value}")
    return float(value)


def integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if type(value) is int and low <= value <= high:  # most are, and small images feel the rest
        return value
    if not real(name, value, low, high).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}")
    return int(value)


def odd(name: str, value: Any, low: int, high: int) -> int:
    if integer(name, value, low, high) % 2 == 0:
        raise ValueError(f"{name} must be odd, not {value}")
    return int(value)


def sizes(name: str, value: Any, length: int = 2) -> tuple[int, ...]:
    """A positive size for each axis, given once or one by one."""
    each = value if isinstance(value, Collection) else (value,) * length
    if len(each) != length:
        raise ValueError(f"{name} must be a number or {length} numbers, not {value!r}")
    return tuple([integer(name, size, 1) for size in each])


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return str(value)


def border(value: Any) -> Border:
    """One name if rows and columns agree, otherwise a pair."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        return choice("border", value, BORDERS)
    rows, cols = (choice("border", name, BORDERS) for name in value)
    return rows if rows == cols else (rows, cols)


def check_fits(shape: tuple[int, ...], dtype: Any, advice: str) -> None:
    """Refuse an array that could never fit: the system may grant it, then kill the process."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > 1 << 28 and hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if size > memory:
            raise MemoryError(
                f"a result of shape {shape} needs {size / 1e9:,.1f} GB, and there are "
                f"{memory / 1e9:,.1f} GB of memory: {advice}"
            )


def allocate(shape: tuple[int, ...], dtype: Any, advice: str) -> Array:
    check_fits(shape, dtype, advice)
    return np.zeros(shape, dtype)
