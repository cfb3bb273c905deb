"""Native plans, from what a native caller can name."""

from typing import Any

import numpy as np

from lbpcore._compat import dropin
from lbpcore._descriptors.base import check_descriptor
from lbpcore._descriptors.bsif import BSIF
from lbpcore._descriptors.lbp import LBP
from lbpcore._descriptors.naming import named
from lbpcore._descriptors.var import VAR
from lbpcore._engine.taps import MAX_RADIUS
from lbpcore._native.handles import LONGEST_SIDE, NativePlan
from lbpcore._util import checks


def of_descriptor(descriptor: Any) -> NativePlan:
    if check_descriptor("descriptor", descriptor)._n_axes != 2:
        raise NotImplementedError("the native interface describes 2-D images, not volumes")
    if isinstance(descriptor, VAR) and descriptor.cuts is None:
        return NativePlan(descriptor._values_plan, np.float64)
    return NativePlan(descriptor._plan, np.min_scalar_type(descriptor.n_bins - 1))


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
    return NativePlan(dropin.make_plan(P, R, method, LONGEST_SIDE, LONGEST_SIDE), np.float64)
