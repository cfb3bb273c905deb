"""The engine's plans, from what a native caller can name."""

from typing import Any, NamedTuple

import numpy as np

from lbpcore._compat import dropin
from lbpcore._descriptors import value
from lbpcore._descriptors.base import check_descriptor
from lbpcore._descriptors.naming import named
from lbpcore._descriptors.var import VAR
from lbpcore._engine.plan import Plan
from lbpcore._engine.taps import MAX_RADIUS
from lbpcore._execution.histograms import MOST_BINS
from lbpcore._util import checks
from lbpcore._util.types import DType

LONGEST = 1 << 40  # side of an image; with a stride's limit, no offset can overflow


class Made(NamedTuple):
    plan: Plan
    out_dtype: DType
    can_count: bool


def _made(plan: Plan, out_dtype: Any) -> Made:
    return Made(plan, np.dtype(out_dtype), 0 < np.diff(plan.bin_edges).max() <= MOST_BINS)


def of_descriptor(descriptor: Any) -> Made:
    if check_descriptor("descriptor", descriptor)._n_axes != 2:
        raise NotImplementedError("the native interface describes 2-D images, not volumes")
    if isinstance(descriptor, VAR) and descriptor.cuts is None:
        return _made(descriptor._values_plan, np.float64)
    return _made(descriptor._plan, np.min_scalar_type(descriptor.n_bins - 1))


def of_class(name: str, border: str, *arguments: Any) -> Made:
    kind: Any = value.classes()[name]
    return of_descriptor(kind(*arguments, border=border))


def of_name(name: str) -> Made:
    return of_descriptor(named(name).descriptor)


def of_dropin(P: int, R: float, method: str) -> Made:
    R = checks.real("R", R, -MAX_RADIUS, MAX_RADIUS)
    return _made(dropin.make_plan(P, R, method, LONGEST, LONGEST), np.float64)
