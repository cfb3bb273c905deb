"""What a DICOM file's stored values stand for: a palette's colours, or real units."""

from typing import Any

import numpy as np

from lbpcore._readers.formats import voxels
from lbpcore._readers.formats.dicom.attributes import (
    count_bits_stored,
    find_frame_item,
    read_number,
)
from lbpcore._readers.images import ReadOptions
from lbpcore._util.types import Array, DType


def look_up_colours(indices: Array, dataset: Any) -> Array:
    """Apply the palette. Its colours are as deep as the indices, as in GDCM."""
    from pydicom.pixels import apply_color_lut

    colours = apply_color_lut(indices, dataset)[..., :3]
    if colours.itemsize > indices.itemsize:
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
    return colours


def invert(stored: Array, dataset: Any) -> Array:
    """Make black the lowest value, in a file where white is."""
    if stored.dtype.kind == "u":
        return stored.dtype.type(2 ** count_bits_stored(stored, dataset) - 1) - stored
    return -stored if stored.dtype.kind == "f" else ~stored


def to_real_units(stored: Array, dataset: Any, options: ReadOptions) -> Array:
    """Apply the modality's table, or else each frame's scale."""
    from pydicom.pixels import apply_modality_lut

    if dataset.get("ModalityLUTSequence"):
        # pydicom finds the table's entries in the pixels' own dtype, which may overflow.
        return apply_modality_lut(stored.astype(np.int64), dataset)
    items = [
        find_frame_item(dataset, i, "PixelValueTransformationSequence") for i in range(len(stored))
    ]
    slopes = np.array([read_number(item, "RescaleSlope", 1.0) or 1.0 for item in items])
    intercepts = np.array([read_number(item, "RescaleIntercept", 0) for item in items])
    if "DoseGridScaling" in dataset:
        slopes[:] = read_number(dataset, "DoseGridScaling", 1)
    if (slopes == 1).all() and not intercepts.any():
        return stored
    dtype = _narrowest_dtype(stored, dataset, slopes, intercepts)
    if dtype.kind == "f":
        return voxels.rescale(stored, slopes, intercepts, dtype, options)
    frames = stored.reshape(len(stored), -1).astype(dtype)
    # The result fits the dtype, so any overflow on the way cancels out.
    frames *= slopes.astype(np.int64).astype(dtype)[:, None]
    frames += intercepts.astype(np.int64).astype(dtype)[:, None]
    return frames


def _narrowest_dtype(stored: Array, dataset: Any, slopes: Array, intercepts: Array) -> DType:
    """Return the dtype that holds every value that the scale can give, as GDCM chooses it."""
    if stored.dtype.kind != "f" and not (slopes % 1).any() and not (intercepts % 1).any():
        n_values = 2 ** count_bits_stored(stored, dataset)
        lowest = -(n_values // 2) if stored.dtype.kind == "i" else 0
        ends = np.outer([float(lowest), float(lowest + n_values - 1)], slopes) + intercepts
        for name in ("uint8", "int8", "uint16", "int16", "uint32", "int32"):
            if np.iinfo(name).min <= ends.min() and ends.max() <= np.iinfo(name).max:
                return np.dtype(name)
    return np.dtype(np.float64)
