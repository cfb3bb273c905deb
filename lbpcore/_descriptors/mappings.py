"""Mappings from patterns of P bits to codes."""

import math
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from lbpcore._util import checks, inputs
from lbpcore._util.types import Array
from lbpcore._walk import Mapper, code_table

Mapping: TypeAlias = str | Array

MAX_POINTS = {"raw": 32, "ri": 24, "u2": 64, "riu2": 1024}
MAX_TABLE_POINTS = 16
# For each of scikit-image's methods, this is the nearest thing here.
_SKIMAGE_METHODS = {
    "default": "'raw'",
    "ror": "'ri'",
    "uniform": "'riu2'",
    "nri_uniform": "'u2'",
    "var": "VAR(P, R)",
}


def check(P: Any, mapping: Any) -> tuple[int, Mapping]:
    """Check a number of neighbours with its mapping, and return both."""
    if isinstance(mapping, str) and mapping in _SKIMAGE_METHODS:
        raise ValueError(
            f"mapping {mapping!r} is scikit-image's name: write {_SKIMAGE_METHODS[mapping]}, or "
            f"call local_binary_pattern(image, P, R, {mapping!r}) for scikit-image's own result"
        )
    if isinstance(mapping, str):
        limit = MAX_POINTS[checks.choice("mapping", mapping, MAX_POINTS)]
        return checks.integer(f"P, with mapping {mapping!r},", P, 1, limit), str(mapping)
    codes = inputs.numbers("mapping", mapping)
    P = checks.integer("P, with a table for its mapping,", P, 1, MAX_TABLE_POINTS)
    if codes.dtype.kind == "f" or codes.shape != (1 << P,):
        raise ValueError(
            f"mapping must be a name or 2^P = {1 << P} integers, not {codes.dtype} of shape "
            f"{codes.shape}"
        )
    if codes.min() < 0 or int(codes.max()) >= 1 << 32:
        raise ValueError("mapping's codes must be from 0 to 2^32 - 1")
    return P, codes.astype(np.uint32)


def n_codes(P: int, mapping: Mapping) -> int:
    if not isinstance(mapping, str):
        return int(mapping.max()) + 1
    if mapping == "ri":  # This is Burnside's count of necklaces.
        return sum(1 << math.gcd(turn, P) for turn in range(P)) // P
    return {"raw": 1 << P, "ror": 1 << P, "u2": P * (P - 1) + 3, "riu2": P + 2}[mapping]


def table(P: int, mapping: Mapping) -> Array:
    """Give the code of each of the 2^P patterns."""
    return _named_table(P, mapping) if isinstance(mapping, str) else mapping


@cache
def _named_table(P: int, name: str) -> Array:
    codes = code_table(P, "ror" if name == "ri" else name)
    if name == "ri":
        is_smallest = codes == np.arange(1 << P, dtype=np.uint32)
        codes = (np.cumsum(is_smallest, dtype=np.uint32) - 1)[codes]
    codes.flags.writeable = False
    return codes


def mapper_for(P: int, mapping: Mapping) -> Mapper:
    """Make the engine's form of a mapping. It uses a formula where that beats a table."""
    formulas = ("raw", "riu2", "u2") if P <= MAX_TABLE_POINTS else ("raw", "riu2", "u2", "ror")
    if isinstance(mapping, str) and mapping in formulas:
        return Mapper(P, n_codes(P, mapping), mapping)
    return Mapper(P, n_codes(P, mapping), "raw", table(P, mapping))


def example_patterns(P: int, mapping: Mapping) -> list[int | None]:
    """Give the smallest pattern with each code, or None for "non-uniform" and unused codes."""
    if isinstance(mapping, str) and mapping == "raw":
        return list(range(1 << P))
    if isinstance(mapping, str) and mapping == "riu2":
        return [*((1 << ones) - 1 for ones in range(P + 1)), None]
    if isinstance(mapping, str) and mapping == "u2":
        full = (1 << P) - 1
        arcs = [(1 << ones) - 1 for ones in range(1, P)]
        turned = [(arc >> turn | arc << (P - turn)) & full for arc in arcs for turn in range(P)]
        return [0, *turned, full, None]
    codes, patterns = np.unique(table(P, mapping), return_index=True)
    smallest = dict(zip(codes.tolist(), patterns.tolist(), strict=True))
    return [smallest.get(code) for code in range(n_codes(P, mapping))]


def names(P: int, mapping: Mapping) -> list[str]:
    if not isinstance(mapping, str):
        return [f"label{code}" for code in range(n_codes(P, mapping))]
    if mapping == "riu2":
        return [*(f"ones{ones}" for ones in range(P + 1)), "nonuniform"]
    return [
        "nonuniform" if bits is None else f"{bits:0{P}b}" for bits in example_patterns(P, mapping)
    ]
