"""The public function that reads an image file."""

from typing import IO, Any

import numpy as np

from lbpcore._readers.images import ReadOptions
from lbpcore._readers.opening import is_content, is_path, open_file
from lbpcore._util import checks
from lbpcore._util.public import public
from lbpcore._util.types import Array, FilePath


@public
def read_image(
    path: FilePath | bytes | IO[bytes], *, channel_axis: int | None = None, level: int = 0
) -> Array:
    """Read the pixels that `extract` describes.

    Parameters
    ----------
    path : path, bytes or binary file object
        A PNG, JPEG, TIFF or other image file, an ``.npy`` file or, with the ``medical`` extra, a
        DICOM, NIfTI, NRRD or MetaImage file. NIfTI and MetaImage need a path or a named file.
    channel_axis : int, optional
        Where the channels go, all of them but alpha. Without it, a colour picture becomes grey.
    level : int
        A pyramid's level. 0 is full size.

    Returns
    -------
    ndarray
        Upright, and at the file's own depth. Pages, frames, slices and time points are leading
        axes. It is a ``numpy.ma`` array if the file declares no-data, or has a mask of its own.
        It is writable, unless it comes from an ``.npy`` file.

    Raises
    ------
    ValueError
        If the file is damaged, ambiguous or over 10^9 pixels, lacks the level, or has channels that
        are not colours while `channel_axis` is None.
    OSError
        If it cannot be opened.

    Examples
    --------
    >>> from PIL import Image
    >>> Image.new("RGB", (30, 20)).save("picture.png")
    >>> lc.read_image("picture.png").shape, lc.read_image("picture.png", channel_axis=-1).shape
    ((20, 30), (20, 30, 3))
    """
    if not (is_path(path) or is_content(path)):
        raise TypeError(f"path must be a path, bytes or a binary file, not {type(path).__name__}")
    with open_file(path, check_read_options(channel_axis, level)) as image:
        pixels = image.read()
    if not (pixels.flags.writeable or image.is_memory_mapped):
        pixels = pixels.copy()
    return pixels if channel_axis is None else np.moveaxis(pixels, -3, channel_axis)


def check_read_options(channel_axis: Any, level: Any) -> ReadOptions:
    """Check the arguments of `read_image`, and return them as options."""
    if channel_axis is not None:
        channel_axis = checks.integer("channel_axis", channel_axis, -64, 64)
    return ReadOptions(channel_axis, checks.integer("level", level, 0))
