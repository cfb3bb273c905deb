"""The lazy image that every reader returns, and the options that it is read with."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from lbpcore._readers.errors import BadSource, call_naming_errors
from lbpcore._util.types import Array, DType

MAX_PIXELS = 10**9

Role = Literal["image", "mask", "labels"]


class ReadOptions(NamedTuple):
    """How to read a source. `n_axes` is 3 if the descriptor takes volumes."""

    channel_axis: int | None = None
    level: int = 0
    max_pixels: float = MAX_PIXELS
    n_axes: int = 2
    role: Role = "image"

    def check_size(self, shape: tuple[int, ...]) -> None:
        """Refuse a shape that is empty, or has more pixels than the limit."""
        if min(shape) < 1:
            raise BadSource(f"it is empty: its shape is {shape}")
        if math.prod(shape) > self.max_pixels:
            raise BadSource(
                f"its {'x'.join(map(str, shape))} pixels are over the limit of "
                f"{self.max_pixels:,.0f}"
            )

    def check_level(self, n_levels: int) -> None:
        """Refuse a file that lacks the level."""
        if self.level >= n_levels:
            levels = "only level 0" if n_levels == 1 else f"levels 0 to {n_levels - 1}"
            raise BadSource(f"it has {levels}, not level {self.level}")


class Geometry(NamedTuple):
    """Where a medical file's voxels lie.

    `affine` takes a column, row and slice to the patient's left, back and head, as in DICOM.
    `lengths` are the numbers of columns, rows and slices. `unit` is the affine's unit of length in
    millimetres, if the file names one.
    """

    affine: Array
    lengths: tuple[int, ...]
    unit: float | None = None


@dataclass
class LazyPage:
    """One 2-D image, with any channels first, that is read as ``page[..., rows, columns]``."""

    shape: tuple[int, ...]
    dtype: DType
    read_area: Callable[[slice, slice], Array]
    is_masked: bool = False
    error_prefix: str = ""

    def __getitem__(self, index: Any) -> Array:
        top, bottom, _ = index[-2].indices(self.shape[-2])
        left, right, _ = index[-1].indices(self.shape[-1])
        rows = slice(top, bottom)
        columns = slice(left, right)
        return call_naming_errors(self.error_prefix, self.read_area, rows, columns)


class LazyImage:
    """An open image or stack whose header has been read, and whose pixels are decoded on demand.

    Attributes
    ----------
    stack : tuple of int
        The lengths of the leading axes, such as pages or slices. It is empty for one image.
    size : tuple of int
        The numbers of rows and columns.
    chunks : tuple of int, or None
        The size of a tile, if a page can be read a tile at a time.
    has_separate_pages : bool
        Whether one page can be decoded without the others.
    is_tiled_file : bool
        Whether it is a tiled file, whose mask may be a thumbnail.
    is_memory_mapped : bool
        Whether `read` may give a view of the file.
    geometry : Geometry or None
        Where the voxels of a medical file lie in the patient.
    error_prefix : str
        The start of the message of an error in decoding, which names the source.
    """

    chunks: tuple[int, ...] | None = None
    has_separate_pages = False
    is_tiled_file = False
    is_memory_mapped = False
    geometry: Geometry | None = None
    error_prefix = ""
    _pixels: Array | None = None

    def __init__(
        self, stack: tuple[int, ...], size: tuple[int, ...], decode: Callable[[], Array] | None
    ) -> None:
        """Take the function that decodes all the pixels, or None if a subclass has `_decode`."""
        self.stack = stack
        self.size = size
        self._decoder = decode

    def read(self) -> Array:
        """Return all the pixels. Their axes are the stack's, any channels, rows and columns."""
        if self._pixels is None:
            self._pixels = call_naming_errors(self.error_prefix, self._decoder or self._decode)
        return self._pixels

    def page(self, index: int) -> Any:
        """Return one image of the flattened stack: a `LazyPage` given chunks, or else an array."""
        if not (self.chunks or self.has_separate_pages):
            pixels = self.read()
            return pixels[np.unravel_index(index, self.stack)] if self.stack else pixels
        page = call_naming_errors(self.error_prefix, self._open_page, index)
        page.error_prefix = self.error_prefix
        return page if self.chunks else page[..., :, :]

    def level_sizes(self) -> list[tuple[int, ...]]:
        """Return the size of each level of the pyramid, the largest first."""
        return [self.size]

    def select_level(self, level: int) -> None:
        """Turn to another of the levels in `level_sizes`, before anything is decoded."""

    def close(self) -> None:
        """Close any file that is still open."""

    def _decode(self) -> Array:
        raise NotImplementedError

    def _open_page(self, index: int) -> LazyPage:
        """Open one page of an image that has chunks or separate pages."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def without_ones(lengths: tuple[int, ...]) -> tuple[int, ...]:
    """Drop the axes of length 1 from a stack's shape."""
    return tuple([n for n in lengths if n != 1])


def stack_arrays(arrays: list[Array], axis: int = 0) -> Array:
    """Stack arrays along a new axis, keeping the masks of any that have one."""
    if all(type(array) is np.ndarray for array in arrays):
        return np.stack(arrays, axis)
    return np.ma.stack(arrays, axis)


def paste(piece: Array, whole: Array, place: Any) -> Array:
    """Copy a piece into an array, and return that array: as a masked one, if the piece is."""
    if type(piece) is not np.ndarray and type(whole) is np.ndarray:
        whole = np.ma.asarray(whole)
    whole[place] = piece
    return whole
