"""Checks on scalar arguments. Each error names the argument."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any


def real(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if type(value) not in (int, float) and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not low <= value <= high or not abs(value) < math.inf:
        bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {'finite' if low == -math.inf else bounds}, not {value}")
    return float(value)


def integer(name: str, value: Any, low: float, high: float = math.inf) -> int:
    if type(value) is int and low <= value <= high:  # Small images would feel the rest.
        return value
    if not real(name, value, low, high).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}")
    return int(value)


def odd(name: str, value: Any, low: int, high: int) -> int:
    if integer(name, value, low, high) % 2 == 0:
        raise ValueError(f"{name} must be odd, not {value}")
    return int(value)


def sizes(name: str, value: Any, length: int = 2) -> tuple[int, ...]:
    """Check a positive size for each axis, which is given once for all or one by one."""
    each = value if isinstance(value, Collection) else (value,) * length
    if len(each) != length:
        raise ValueError(f"{name} must be a number or {length} numbers, not {value!r}")
    return tuple([integer(name, size, 1) for size in each])


def boolean(name: str, value: Any) -> bool:
    """Check a yes or no. A word such as "no" is refused, since Python would take it for true."""
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return str(value)
