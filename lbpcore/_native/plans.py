"""Native plans and models, from what a native caller can name."""

import io
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lbpcore._compat import dropin
from lbpcore._descriptors.base import check_descriptor
from lbpcore._descriptors.bsif import BSIF
from lbpcore._descriptors.lbp import LBP
from lbpcore._descriptors.naming import named
from lbpcore._descriptors.var import VAR
from lbpcore._native.handles import LONGEST_SIDE, NativeModel, NativePlan
from lbpcore._util import checks
from lbpcore._walk import MAX_RADIUS, Plan


def of_descriptor(descriptor: Any) -> NativePlan:
    return NativePlan(*_plan_and_dtype(descriptor))


def _plan_and_dtype(descriptor: Any) -> tuple[Plan, DTypeLike]:
    """Give the engine's plan for a descriptor, and the dtype of its codes or values."""
    if check_descriptor("descriptor", descriptor)._n_axes != 2:
        raise NotImplementedError("the native interface describes 2-D images, not volumes")
    if isinstance(descriptor, VAR) and descriptor.cuts is None:
        return descriptor._values_plan, np.float64
    return descriptor._plan, np.min_scalar_type(descriptor.n_bins - 1)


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


# Models need scikit-learn, which plans do not, so the functions below import what they use.


def of_model_file(path: str) -> NativeModel:
    from lbpcore._learn.models import load_model

    return _of_pipeline(load_model(path))


def of_model_content(content: bytes) -> NativeModel:
    from lbpcore._learn.models import read_model

    return _of_pipeline(read_model(io.BytesIO(content)))


def _of_pipeline(pipeline: Any) -> NativeModel:
    from lbpcore._learn.classifier import scorer_of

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
