"""What every reader gives, so that a picture has the same pixels however it was saved."""

import math
from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from lbpcore._engine.planes import luma
from lbpcore._util import threads
from lbpcore._util.types import Array

MAX_PIXELS = 10**9
ORIENTATION_TAG = 274  # in EXIF and in TIFF


class Request(NamedTuple):
    """What is wanted of a file. Its `role` is "image", "mask" or "labels"."""

    channel_axis: int | None = None
    level: int = 0
    max_pixels: float = MAX_PIXELS
    role: str = "image"

    def check_size(self, shape: tuple[int, ...]) -> None:
        if math.prod(shape) > self.max_pixels:
            raise ValueError(
                f"its {'x'.join(map(str, shape))} pixels are over the limit of "
                f"{self.max_pixels:,.0f}"
            )

    def check_levels(self, n_levels: int) -> None:
        if self.level >= n_levels:
            levels = "only level 0" if n_levels == 1 else f"levels 0 to {n_levels - 1}"
            raise ValueError(f"it has {levels}, not level {self.level}")


class Picture:
    """Pixels that are decoded on demand: stack axes, any channels, then rows and columns."""

    tile: tuple[int, int] | None = None  # if its pages are decoded tile by tile
    has_separate_pages = False  # whether one is decoded without the others

    def __init__(
        self, stack: tuple[int, ...], size: tuple[int, ...], decode: Callable[[], Array]
    ) -> None:
        self.stack, self.size, self.decode = stack, size, decode
        self.pixels: Array | None = None

    def whole(self) -> Array:
        if self.pixels is None:
            self.pixels = self.decode()
        return self.pixels

    def page(self, index: int) -> Any:
        """One image of the stack: an array or, if it has tiles, something to slice."""
        return self.whole()[np.unravel_index(index, self.stack)] if self.stack else self.whole()

    def close(self) -> None:
        pass


def of_array(pixels: Array, has_channels: bool) -> Picture:
    return Picture(pixels.shape[: -2 - has_channels], pixels.shape[-2:], lambda: pixels)


class Samples(Enum):
    """What a decoded array's last axis holds."""

    GREY = "columns: there is no axis of samples"
    COLOURS = "red, green and blue, and perhaps further bands"
    BANDS = "channels that are not colours"


def arranged(pixels: Array, samples: Samples, request: Request, orientation: Any = None) -> Array:
    """Decoded pixels as a `Picture` gives them."""
    if samples is Samples.GREY:
        if request.channel_axis is not None:
            pixels = _thrice(pixels)
    elif request.role == "mask" and samples is Samples.COLOURS:
        pixels = pixels.max(axis=-1)
    elif request.role != "image":
        what = "RGB colours" if samples is Samples.COLOURS else f"{pixels.shape[-1]} channels"
        raise ValueError(f"it holds {what}: save it with one number a pixel, or with a palette")
    elif request.channel_axis is not None:
        pixels = np.moveaxis(pixels, -1, -3)
    elif samples is Samples.COLOURS:
        pixels = grey(pixels)
    else:
        raise ValueError(
            f"its {pixels.shape[-1]} channels are not colours: pass channel_axis=-1, or "
            "--channels, to describe each"
        )
    return pixels if orientation in (None, 1) else upright(pixels, orientation)


def without_alpha(pixels: Array, request: Request) -> tuple[Array, Samples]:
    """For a last axis of grey or RGB, either perhaps with alpha."""
    if pixels.shape[-1] < 3:
        return pixels[..., 0], Samples.GREY
    is_for_grey = request.channel_axis is None and request.role == "image"
    return pixels if is_for_grey else pixels[..., :3], Samples.COLOURS


def is_turned(orientation: Any) -> bool:
    return orientation in (5, 6, 7, 8)


def upright(pixels: Array, orientation: Any) -> Array:
    if is_turned(orientation):
        pixels = pixels.swapaxes(-1, -2)
    down, across = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return pixels[..., ::down, ::across]


def _thrice(pixels: Array) -> Array:
    if isinstance(pixels, np.ma.MaskedArray):
        return np.ma.masked_array(_thrice(pixels.data), _thrice(np.ma.getmaskarray(pixels)))
    return np.broadcast_to(pixels[..., None, :, :], (*pixels.shape[:-2], 3, *pixels.shape[-2:]))


def grey(pixels: Array) -> Array:
    """ITU-R 601 luma with Pillow's weights, at the pixels' own depth. Grey stays exactly itself."""
    if type(pixels) is not np.ndarray:
        # In 8 bits no-data is also an ordinary value, which a pure colour has in some channels.
        missing: Any = np.ma.getmaskarray(pixels)[..., :3]
        missing = missing.all(axis=-1) if pixels.itemsize == 1 else missing.any(axis=-1)
        return np.ma.masked_array(grey(np.asarray(pixels)), missing)
    rows = pixels.reshape(-1, *pixels.shape[-2:])
    if pixels.dtype == np.uint8:
        packed = np.ascontiguousarray(rows if rows.shape[-1] <= 4 else rows[..., :3])
        return luma(packed).reshape(pixels.shape[:-1])
    result = np.empty(rows.shape[:2], pixels.dtype)
    for first, stop in threads.blocks(len(rows), (1 << 15) // rows.shape[1]):
        red, green, blue = (rows[first:stop, :, c].astype(np.float64) for c in range(3))
        with np.errstate(invalid="ignore", over="ignore"):
            exact = green + (19595 * (red - green) + 7471 * (blue - green)) / 65536
            result[first:stop] = exact if pixels.dtype.kind == "f" else np.floor(exact + 0.5)
    return result.reshape(pixels.shape[:-1])
