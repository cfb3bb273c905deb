"""What the medical formats share: their voxels' scale and components."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lbpcore._readers.errors import BadSource
from lbpcore._readers.images import Geometry, LazyImage, ReadOptions, without_ones
from lbpcore._readers.samples import Samples, convert_samples
from lbpcore._util.types import Array

_LABEL_TOLERANCE = 1e-3  # Converting a scaled file to floats leaves its labels this far out.


def make_volume(
    shape: tuple[int, ...],
    decode: Callable[[], Array],
    geometry: Geometry | None,
    options: ReadOptions,
    is_colour: bool = False,
) -> LazyImage:
    """Present voxels as an image. `shape` ends with rows, columns and components.

    Three components are colours if they are bytes, or given `is_colour`.
    """
    if len(shape) < 3:
        raise BadSource(f"an image has rows and columns, but its shape is {shape[:-1]}")
    options.check_size(shape[:-1])
    stack = without_ones(shape[:-3])

    def convert() -> Array:
        voxels = decode().reshape(stack + shape[-3:])
        voxels = voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
        if options.role == "labels" and voxels.dtype.kind == "f":
            voxels = _round_near_wholes(voxels, _LABEL_TOLERANCE)
        if shape[-1] == 1:
            return convert_samples(voxels[..., 0], Samples.GREY, options)
        has_colours = shape[-1] == 3 and (is_colour or voxels.itemsize == 1)
        return convert_samples(voxels, Samples.COLOURS if has_colours else Samples.BANDS, options)

    image = LazyImage(stack, shape[-3:-1], convert)
    image.geometry = geometry
    return image


def rescale(voxels: Array, slope: Any, intercept: Any, dtype: Any, options: ReadOptions) -> Array:
    """Apply a file's scale, which may have a value for each index of the first axis.

    A mask or label that the scale left within half its step of a whole number becomes that number.
    """
    slopes = np.broadcast_to(slope, len(voxels))
    intercepts = np.broadcast_to(intercept, len(voxels))
    scaled = np.empty(voxels.shape, dtype)
    for index, part in enumerate(voxels):
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.multiply(part, slopes[index], dtype=np.float64)
            values += intercepts[index]
            if options.role != "image" and voxels.dtype.kind != "f":
                # A little more than half allows for a slope that was itself rounded.
                values = _round_near_wholes(values, min(0.51 * abs(slopes[index]), 0.2))
            scaled[index] = values
    return scaled


def _round_near_wholes(values: Array, tolerance: float) -> Array:
    wholes = np.rint(values)
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(values - wholes) <= tolerance, wholes, values)
