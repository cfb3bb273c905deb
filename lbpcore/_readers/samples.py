"""The rules that give an image the same pixels in every format: grey, channels and orientation."""

from enum import Enum
from typing import Any

import numpy as np

from lbpcore._readers.errors import BadSource
from lbpcore._readers.images import ReadOptions
from lbpcore._util import threads
from lbpcore._util.inputs import CHANNELS_ADVICE
from lbpcore._util.types import Array
from lbpcore._walk import luma

ORIENTATION_TAG = 274  # The number is the same in EXIF and in TIFF.


class Samples(Enum):
    """What the last axis of a decoded array holds."""

    GREY = "columns, since a pixel has one sample"
    COLOURS = "red, green and blue, and perhaps further bands"
    BANDS = "channels that are not colours"


def convert_samples(pixels: Array, samples: Samples, options: ReadOptions) -> Array:
    """Give decoded pixels one value each or, if channels are wanted, put those before the rows."""
    if samples is Samples.GREY:
        return pixels if options.channel_axis is None else _as_three_channels(pixels)
    if options.channel_axis is not None:
        return np.moveaxis(pixels, -1, -3)
    if samples is Samples.COLOURS and options.role == "image":
        return to_grey(pixels)
    if samples is Samples.COLOURS and options.role == "mask":
        return pixels.max(axis=-1)
    if options.role != "image":
        what = "RGB colours" if samples is Samples.COLOURS else f"{pixels.shape[-1]} channels"
        raise BadSource(f"it holds {what}: save it with one number a pixel, or with a palette")
    raise BadSource(
        f"its {pixels.shape[-1]} channels are not colours: save one alone, or {CHANNELS_ADVICE}"
    )


def is_sideways(orientation: Any) -> bool:
    """Tell whether an EXIF orientation swaps rows and columns."""
    return orientation in (5, 6, 7, 8)


def turn_upright(pixels: Array, orientation: Any) -> Array:
    """Apply an EXIF orientation to the last two axes."""
    if orientation in (None, 1):
        return pixels
    if is_sideways(orientation):
        pixels = pixels.swapaxes(-1, -2)
    row_step = -1 if orientation in (3, 4, 7, 8) else 1
    column_step = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[..., ::row_step, ::column_step]


def _as_three_channels(pixels: Array) -> Array:
    if type(pixels) is not np.ndarray:
        missing = _as_three_channels(np.ma.getmaskarray(pixels))
        return np.ma.masked_array(_as_three_channels(np.asarray(pixels)), missing)
    return np.broadcast_to(pixels[..., None, :, :], (*pixels.shape[:-2], 3, *pixels.shape[-2:]))


def to_grey(pixels: Array) -> Array:
    """Compute ITU-R 601 luma with Pillow's weights, in the pixels' dtype. Grey stays unchanged."""
    if type(pixels) is not np.ndarray:
        # In 8 bits no-data is also an ordinary value, which a pure colour has in some channels.
        missing: Any = np.ma.getmaskarray(pixels)[..., :3]
        missing = missing.all(axis=-1) if pixels.itemsize == 1 else missing.any(axis=-1)
        return np.ma.masked_array(to_grey(np.asarray(pixels)), missing)
    if pixels.ndim > 3:
        return to_grey(pixels.reshape(-1, *pixels.shape[-2:])).reshape(pixels.shape[:-1])
    if pixels.dtype == np.uint8:
        return luma(np.ascontiguousarray(pixels if pixels.shape[-1] <= 4 else pixels[..., :3]))
    grey = np.empty(pixels.shape[:2], pixels.dtype)
    for start, stop in threads.blocks(len(pixels), (1 << 15) // pixels.shape[1]):
        red, green, blue = (pixels[start:stop, :, c].astype(np.float64) for c in range(3))
        with np.errstate(invalid="ignore", over="ignore"):
            exact = green + (19595 * (red - green) + 7471 * (blue - green)) / 65536
            grey[start:stop] = exact if pixels.dtype.kind == "f" else np.floor(exact + 0.5)
    return grey
