"""Multi-block LBP (Zhang, Chu, Xiang, Liao and Li, 2007), with scikit-image's signatures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lbpcore._util import checks, inputs
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike

# Each block's bit has this weight. They go clockwise from the top left, highest first.
_WEIGHTS = np.array([[128, 64, 32], [1, 0, 16], [2, 4, 8]], np.uint8)


@public
def multiblock_lbp(
    int_image: ArrayLike, r: ArrayLike, c: ArrayLike, width: int, height: int
) -> Any:
    """Give the pattern of eight blocks' sums around a ninth, from an integral image.

    Integer sums are exact however large the image.

    Parameters
    ----------
    int_image : (M, N) array_like
        The integral image, ``image.cumsum(0).cumsum(1)``.
    r, c : int or array_like of int
        The top left corner of the nine blocks. Arrays broadcast together.
    width, height : int
        The size of one block.

    Returns
    -------
    int or ndarray of uint8
        An array if `r` or `c` is one.

    Raises
    ------
    ValueError
        If the blocks do not lie inside the image.

    Examples
    --------
    >>> image = np.array([[9, 0, 0], [0, 5, 0], [0, 0, 0]])
    >>> lc.multiblock_lbp(image.cumsum(0).cumsum(1), 0, 0, 1, 1)
    128
    """
    integral = inputs.numbers("int_image", int_image)
    if integral.ndim != 2:
        raise ValueError(f"int_image must be 2-D, but its shape is {integral.shape}")
    rows = _corner_indices("r", r, "height", height, integral.shape[0])[..., :, None]
    cols = _corner_indices("c", c, "width", width, integral.shape[1])[..., None, :]
    corners = integral[rows, cols].astype(np.float64 if integral.dtype.kind == "f" else np.int64)
    corners = np.where((rows < 0) | (cols < 0), 0, corners)
    strips = corners[..., 1:, :] - corners[..., :-1, :]
    sums = strips[..., 1:] - strips[..., :-1]
    codes = ((sums >= sums[..., 1:2, 1:2]) * _WEIGHTS).sum(axis=(-2, -1), dtype=np.uint8)
    return codes if codes.ndim else int(codes)


def _corner_indices(name: str, start: ArrayLike, size_name: str, size: int, length: int) -> Array:
    """Check where the blocks start along one axis, and return the four indices of their corners.

    `length` is the image's along that axis. The names are those of the arguments, for messages.
    """
    size = checks.integer(size_name, size, 1)
    starts = inputs.numbers(name, start)
    if starts.dtype.kind == "f" and (starts != np.floor(starts)).any():
        raise ValueError(f"{name} must be whole numbers")
    if starts.size and (starts.min() < 0 or starts.max() > length - 3 * size):
        raise ValueError(
            f"{name} is out of bounds: three blocks of {size_name} {size} must start at 0 or "
            f"later and end within the image's {length}"
        )
    return starts.astype(np.intp)[..., None] + np.arange(-1, 3 * size, size)


@public
def draw_multiblock_lbp(
    image: ArrayLike,
    r: int,
    c: int,
    width: int,
    height: int,
    lbp_code: int = 0,
    color_greater_block: Sequence[float] = (1, 1, 1),
    color_less_block: Sequence[float] = (0, 0.69, 0.96),
    alpha: float = 0.5,
) -> Array:
    """Copy the image as float RGB, with each of the eight blocks tinted by its bit.

    Parameters
    ----------
    image : (M, N) or (M, N, 3) array_like
        Integers are scaled so that their dtype's maximum is 1.
    r, c, width, height : int
        As for `multiblock_lbp`.
    lbp_code : int
        The pattern to draw.
    color_greater_block, color_less_block : (3,) sequence of float
        The tints for a bit of 1 and a bit of 0.
    alpha : float
        The tints' opacity.

    Returns
    -------
    (M, N, 3) ndarray

    Raises
    ------
    ValueError
        If the image is neither grey nor RGB.

    Examples
    --------
    >>> lc.draw_multiblock_lbp(np.zeros((3, 3)), 0, 0, 1, 1, lbp_code=128)[0, 0]
    array([0.5, 0.5, 0.5])
    """
    pixels = inputs.numbers("image", image)
    if pixels.ndim not in (2, 3):
        raise ValueError(f"image must be grey or RGB, but its shape is {pixels.shape}")
    picture = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels.copy()
    if pixels.dtype.kind in "ui":
        picture = np.maximum(picture * (1 / np.iinfo(pixels.dtype).max), -1)
    elif pixels.dtype.kind == "b":
        picture = picture.astype(np.float64)

    for (i, j), weight in np.ndenumerate(_WEIGHTS):
        if weight:
            tint = color_greater_block if lbp_code & int(weight) else color_less_block
            top = r + i * height
            left = c + j * width
            block = picture[top : top + height, left : left + width]
            block[...] = (1 - alpha) * block + alpha * np.asarray(tint, np.float64)
    return picture
