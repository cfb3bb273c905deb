"""A short cut for small TIFF files that hold one uncompressed picture, as patches usually do.

tifffile takes longer over the tags than describing such a picture takes. The files of a data set
tend to differ only in their pixels, so the last one's layout is kept, and serves for any file whose
other bytes are the same.
"""

from typing import Any, NamedTuple

import numpy as np
from tifffile import PHOTOMETRIC

from lbpcore._io.drawn_masks import convert_picture
from lbpcore._io.images import LazyImage, ReadOptions
from lbpcore._io.tiff_layout import is_lone_page
from lbpcore._io.tiff_tags import GEO_TAGS, NO_DATA_TAG, orientation_of
from lbpcore._util.types import Array, DType

_SAMPLES_PER_PIXEL = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}
_TAGS_WITH_MEANING = frozenset([*GEO_TAGS, NO_DATA_TAG])


class PlainLayout(NamedTuple):
    """A file's bytes before and after its pixels, and the array that lies between them."""

    before: bytes
    after: bytes
    n_bytes: int
    shape: tuple[int, ...]
    dtype: DType

    def open(self, content: bytes, options: ReadOptions) -> LazyImage:
        """Open a file that has this layout."""
        options.check_level(1)
        options.check_size(self.shape[:2])

        def decode() -> Array:
            pixels = np.ndarray(self.shape, self.dtype, content, len(self.before))
            if pixels.itemsize > 1:  # The copy is aligned, and in the machine's byte order.
                pixels = pixels.astype(self.dtype.newbyteorder("="))
            return convert_picture(pixels, options)

        return LazyImage((), self.shape[:2], decode)


_last_layout: PlainLayout | None = None


def recall_layout(content: bytes) -> PlainLayout | None:
    """Return the last layout that was found, if this file has it too."""
    last = _last_layout
    if last is None or last.n_bytes != len(content):
        return None
    return last if content.startswith(last.before) and content.endswith(last.after) else None


def find_layout(tiff: Any, content: bytes) -> PlainLayout | None:
    """Return the layout of a file whose tags tifffile has read, if the file is plain."""
    global _last_layout
    page = tiff.pages.first
    is_plain = (
        page.is_final
        and not (page.is_tiled or page.extrasamples)
        and page.shaped[:2] == (1, 1)
        and page.shaped[4] == _SAMPLES_PER_PIXEL.get(page.photometric)
        and _TAGS_WITH_MEANING.isdisjoint(page.tags.keys())
        and orientation_of(page) == 1
        and is_lone_page(tiff)
    )
    if not is_plain or not 0 < page.dataoffsets[0] <= len(content) - page.nbytes:
        return None
    start = page.dataoffsets[0]
    dtype = page.dtype.newbyteorder(tiff.byteorder)
    layout = PlainLayout(
        content[:start], content[start + page.nbytes :], len(content), page.shaped[2:], dtype
    )
    _last_layout = layout
    return layout
