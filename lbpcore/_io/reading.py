"""Opening an image file of any format."""

import io
import os
import stat
from typing import Any, Self

import numpy as np

from lbpcore._io import everyday, medical, npy, tiff
from lbpcore._io.archives import unreadable
from lbpcore._io.picture import Picture, Request
from lbpcore._util import checks
from lbpcore._util.public import public
from lbpcore._util.types import Array, FilePath

SUFFIXES = (*everyday.SUFFIXES, *tiff.SUFFIXES, *medical.SUFFIXES, ".npy")
_READ_AT_ONCE = 1 << 18  # bytes
# Opening a pipe would otherwise wait for ever.
_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


@public
def read_image(path: FilePath, *, channel_axis: int | None = None, level: int = 0) -> Array:
    """Read the pixels that `extract` describes.

    Parameters
    ----------
    path : path
        A PNG, JPEG, TIFF or other image file, an ``.npy`` file or, with the ``medical`` extra, a
        DICOM, NIfTI, NRRD or MetaImage file.
    channel_axis : int, optional
        Where the channels go, all of them but alpha. Without it, a colour picture becomes grey.
    level : int
        A pyramid's level. 0 is full size.

    Returns
    -------
    ndarray
        Upright, and at the file's own depth. Pages, frames, slices and time points are leading
        axes. It is a ``numpy.ma`` array if the file declares no-data, or has a mask of its own.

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
    pixels = read(path, image_request(channel_axis, level))
    return pixels if channel_axis is None else np.moveaxis(pixels, -3, channel_axis)


def image_request(channel_axis: Any, level: Any) -> Request:
    axis = None if channel_axis is None else checks.integer("channel_axis", channel_axis, -64, 64)
    return Request(axis, checks.integer("level", level, 0))


def read(path: FilePath, request: Request) -> Array:
    with ImageFile(path, request) as file:
        return file.whole()


class ImageFile(Picture):
    """A file's picture. However its content then fails, the error is a ValueError that names it."""

    def __init__(self, path: FilePath, request: Request) -> None:
        self.name, self.role = os.fspath(path), request.role
        handle = os.open(self.name, _FLAGS)
        try:
            status = os.fstat(handle)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(f"cannot read {self.name}: it is not an ordinary file")
            start = os.read(handle, min(status.st_size, _READ_AT_ONCE))
        finally:
            os.close(handle)
        try:
            self.picture = _picture(self.name, start, len(start) == status.st_size, request)
        except Exception as error:
            raise self._unreadable(error) from error
        self.stack, self.size, self.tile = self.picture.stack, self.picture.size, self.picture.tile

    @property
    def has_separate_pages(self) -> bool:  # type: ignore[override]
        return self.picture.has_separate_pages

    def _unreadable(self, error: Exception) -> ValueError:
        what = {"image": "an image", "mask": "a mask", "labels": "labels"}[self.role]
        return unreadable(self.name, what, error)

    def whole(self) -> Array:
        try:
            return self.picture.whole()
        except Exception as error:
            raise self._unreadable(error) from error

    def page(self, index: int) -> Any:
        try:
            page = self.picture.page(index)
        except Exception as error:
            raise self._unreadable(error) from error
        if self.tile:
            page.renamed = self._unreadable
        return page

    def close(self) -> None:
        self.picture.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.picture.close()


def _picture(name: str, start: bytes, is_whole: bool, request: Request) -> Picture:
    """Formats are told apart by their content, except for the medical ones that have no sign."""
    is_dicom = start[128:132] == b"DICM"
    if start[:2] in (b"II", b"MM") and not is_dicom:
        return tiff.open_picture(io.BytesIO(start) if is_whole else open(name, "rb"), request)
    if request.level:
        request.check_levels(1)
    if start[:6] == b"\x93NUMPY":
        return npy.open_picture(name, request)
    if is_dicom or name.lower().endswith(medical.SUFFIXES):
        return medical.open_picture(name, is_dicom, request)
    if not is_whole:
        everyday.identify(start)  # before a video, say, is read for nothing
        with open(name, "rb") as file:
            start = file.read()
    return everyday.open_picture(start, request)
