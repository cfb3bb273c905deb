"""Matching an open mask or label image to the image that it belongs to."""

import math

import numpy as np

from lbpcore._readers import geometry
from lbpcore._readers.errors import BadSource, call_naming_errors
from lbpcore._readers.images import LazyImage, LazyPage
from lbpcore._util.types import Array


def match_mask(mask: LazyImage, image: LazyImage, level: int, subject: str) -> LazyImage:
    """Return a mask with the image's size, and its stack or none.

    `level` is the image's. An error's message starts with `subject`, such as "its mask".
    """
    if mask.geometry is not None and image.geometry is not None:
        mask = geometry.place_mask(mask, image, subject)
    sizes = mask.level_sizes()
    if len(sizes) > 1:
        level = sizes.index(image.size) if image.size in sizes else min(level, len(sizes) - 1)
        call_naming_errors(mask.error_prefix, mask.select_level, level)
    if mask.stack in ((), image.stack):
        if mask.size == image.size:
            return mask
        if image.is_tiled_file and _is_thumbnail(mask.size, image.size):
            return _EnlargedMask(mask, image)
    hint = ""
    if image.is_tiled_file:
        hint = ". A thumbnail must be half that size or less, in the same proportions"
    raise BadSource(
        f"{subject} has shape {mask.stack + mask.size}, but the image has "
        f"{image.stack + image.size}{hint}"
    )


def _is_thumbnail(size: tuple[int, ...], full_size: tuple[int, ...]) -> bool:
    """Tell whether one scale, of a half or less, gives both lengths when they are rounded."""
    lowest = max((n - 1) / full for n, full in zip(size, full_size, strict=True))
    highest = min((n + 1) / full for n, full in zip(size, full_size, strict=True))
    return lowest < min(highest, 0.5)


class _EnlargedMask(LazyImage):
    """A thumbnail at its image's size, in which each pixel takes the nearest one."""

    def __init__(self, thumbnail: LazyImage, image: LazyImage) -> None:
        super().__init__(thumbnail.stack, image.size, None)
        self._thumbnail = thumbnail
        self.chunks = image.chunks

    def close(self) -> None:
        self._thumbnail.close()

    def _decode(self) -> Array:
        return self._enlarge(self._thumbnail.read(), slice(0, self.size[0]), slice(0, self.size[1]))

    def _open_page(self, index: int) -> LazyPage:
        page = self._thumbnail.page(index)
        return LazyPage(self.size, page.dtype, lambda *area: self._enlarge(page, *area))

    def _enlarge(self, small: Array | LazyPage, rows: slice, columns: slice) -> Array:
        down = _nearest(rows, self.size[0], small.shape[-2])
        across = _nearest(columns, self.size[1], small.shape[-1])
        piece = small[..., down[0] : down[-1] + 1, across[0] : across[-1] + 1]
        return piece.take(across - across[0], axis=-1).take(down - down[0], axis=-2)


def _nearest(part: slice, full_length: int, length: int) -> Array:
    """Return the thumbnail's pixel under the centre of each full-size pixel, along one axis."""
    return (2 * np.arange(part.start, part.stop, dtype=np.int64) + 1) * length // (2 * full_length)


def broadcast_mask(mask: Array, image: LazyImage) -> Array:
    """Broadcast an array to the image's shape if NumPy's rules allow it, or else return it."""
    shape = image.stack + image.size
    if math.prod(mask.shape[:-2]) == 1:
        mask = mask.reshape(mask.shape[-2:])
        shape = image.size
    lengths = zip(mask.shape[::-1], shape[::-1], strict=False)
    if mask.shape == shape or mask.ndim > len(shape) or any(n not in (1, m) for n, m in lengths):
        return mask
    return np.broadcast_to(mask if type(mask) is np.ndarray else np.ma.filled(mask, 0), shape)
