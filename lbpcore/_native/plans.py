"""Native plans and models, from what a native caller can name."""

import io
import math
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
from lbpcore._model import Model, Reading, load, read_model
from lbpcore._native.handles import LONGEST_SIDE, NativeModel, NativePlan
from lbpcore._util import checks
from lbpcore._walk import MAX_RADIUS, Plan


def of_descriptor(descriptor: Any) -> NativePlan:
    return NativePlan(*_plan_and_dtype(descriptor))


def _plan_and_dtype(descriptor: Any) -> tuple[Plan, DTypeLike]:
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


def of_model_file(path: str) -> NativeModel:
    return _of_model(load(path, Reading.TO_CLASSIFY))


def of_model_content(content: bytes) -> NativeModel:
    return _of_model(read_model(io.BytesIO(content), Reading.TO_CLASSIFY))


def _of_model(model: Model) -> NativeModel:
    features, classifier, _ = model
    settings = features.settings()
    max_distance = classifier.parameters.max_distance
    return NativeModel(
        *_plan_and_dtype(features.descriptor),
        scorer=classifier.measure().scorer(classifier.learnt.dtype),
        grid=(1, 1) if settings.grid is None else checks.sizes("grid", settings.grid),
        norm=settings.norm,
        n_channels=features.n_channels,
        class_names=classifier.classes.astype(str).tolist(),
        max_distance=math.inf if max_distance is None else max_distance,
    )
