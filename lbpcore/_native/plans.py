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
from lbpcore._native.handles import LONGEST_SIDE, NativeModel, NativePlan
from lbpcore._util import checks
from lbpcore._walk import MAX_RADIUS, Plan


def of_descriptor(descriptor: Any) -> NativePlan:
    return NativePlan(*_plan_and_dtype(descriptor))


def _plan_and_dtype(descriptor: Any) -> tuple[Plan, DTypeLike]:
    """Give the engine's plan for a descriptor, and the dtype of its codes or values."""
    if n_axes_of(check_descriptor("descriptor", descriptor)) != 2:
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


# Models need scikit-learn, which plans do not, so the functions below import what they use.


def of_model_file(path: str) -> NativeModel:
    from lbpcore._estimators.models import load_model

    return _of_pipeline(load_model(path))


def of_model_content(content: bytes) -> NativeModel:
    from lbpcore._estimators.models import read_model

    return _of_pipeline(read_model(io.BytesIO(content)))


def _of_pipeline(pipeline: Any) -> NativeModel:
    from lbpcore._estimators.classifier import scorer_of

    features, classifier = pipeline
    return NativeModel(
        *_plan_and_dtype(features.descriptor_),
        scorer=scorer_of(classifier),
        grid=(1, 1) if features.grid is None else checks.sizes("grid", features.grid),
        norm=features.norm,
        n_channels=features.n_channels_,
        class_names=classifier.classes_.astype(str).tolist(),
        max_distance=math.inf if classifier.max_distance is None else classifier.max_distance,
    )
