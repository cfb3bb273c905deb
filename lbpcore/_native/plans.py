"""Native plans, from what a native caller can name."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lbpcore._compat import dropin_plan
from lbpcore._descriptors import (
    BSIF,
    LBP,
    VAR,
    check_descriptor,
    n_axes_of,
    named,
    plan_of,
    values_plan_of,
)
from lbpcore._native.handles import LONGEST_SIDE, NativePlan
from lbpcore._util import checks
from lbpcore._walk import MAX_RADIUS, Plan


def of_descriptor(descriptor: Any) -> NativePlan:
    return NativePlan(*plan_and_dtype(descriptor))


def plan_and_dtype(descriptor: Any) -> tuple[Plan, DTypeLike]:
    """Give the engine's plan for a descriptor, and the dtype of its codes or values."""
    descriptor = check_descriptor("descriptor", descriptor)
    if n_axes_of(descriptor) != 2:
        raise NotImplementedError("the native interface describes 2-D images, not volumes")
    if isinstance(descriptor, VAR) and descriptor.cuts is None:
        return values_plan_of(descriptor), np.float64
    return plan_of(descriptor), np.min_scalar_type(descriptor.n_bins - 1)


def of_lbp(P: int, R: float, mapping: str, border: str) -> NativePlan:
    return of_descriptor(LBP(P, R, mapping, border=border))


def of_var(P: int, R: float, border: str) -> NativePlan:
    return of_descriptor(VAR(P, R, border=border))


def of_bsif(size: int, bits: int, border: str) -> NativePlan:
    return of_descriptor(BSIF(size, bits, border=border))


def of_name(name: str) -> NativePlan:
    return of_descriptor(named(name).descriptor)


def of_dropin(P: int, R: float, method: str) -> NativePlan:
    R = checks.real("R", R, -MAX_RADIUS, MAX_RADIUS)
    return NativePlan(dropin_plan(P, R, method, LONGEST_SIDE, LONGEST_SIDE), np.float64)
