"""The TIFF tags that several modules read, and checks on what tifffile makes of a page's tags."""

import re
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from lbpcore._io.errors import BadSource
from lbpcore._io.samples import ORIENTATION_TAG

GEO_TAGS = frozenset([33550, 33922, 34264, 34735])  # The scale, tie points, transform and keys.
NO_DATA_TAG = 42113
# The first ones hold the depth, description, palette, levels, extra samples and type of number.
_MEANINGFUL_TAGS = frozenset([258, 270, 320, 330, 338, 339, NO_DATA_TAG, *GEO_TAGS])
# These say where a page's pixels lie, or are notes such as its description, resolution and time.
_INCIDENTAL_TAGS = (273, 279, 324, 325, 270, 282, 283, 285, 297, 305, 306, 50838, 50839)
_XMP_TAG = 700


def orientation_of(page: Any) -> Any:
    """Return a page's orientation, which is 1 if it is upright."""
    return page.tags.valueof(ORIENTATION_TAG, 1)


def check_first_page(tiff: Any) -> None:
    """Refuse a file whose first page is garbled, or has lost a tag that gives the pixels meaning.

    tifffile drops a tag whose value lies past the end of a file that was cut short.
    """
    if not tiff.pages:
        raise BadSource("it is cut short, or holds no picture")
    page = tiff.pages.first
    check_tags(page)
    if _count_entries(page) > len(page.tags):
        lost = _MEANINGFUL_TAGS.intersection(_read_entries(page)).difference(page.tags.keys())
        if lost:
            raise BadSource(f"it is cut short, or has lost tag {min(lost)}")


def _count_entries(page: Any) -> int:
    """Return how many tags a page lists, and leave the file at the first of them."""
    file = page.parent.filehandle
    file.seek(page.offset)
    sizes = page.parent.tiff
    return int(struct.unpack(sizes.tagnoformat, file.read(sizes.tagnosize))[0])


def _read_entries(page: Any) -> dict[int, bytes]:
    """Return a page's tags by number, each with its value or its value's place, still encoded."""
    file = page.parent.filehandle
    sizes = page.parent.tiff
    with file.lock:
        count = _count_entries(page)
        entries = file.read(count * sizes.tagsize)
    if len(entries) < count * sizes.tagsize:
        raise BadSource("it is cut short")
    return dict(struct.iter_unpack(f"{sizes.byteorder}H{sizes.tagsize - 2}s", entries))


def are_alike(pages: Iterable[Any], keyframe: Any) -> bool:
    """Tell whether the keyframe's tags hold for all the pages.

    The tags are compared as bytes, since decoding them takes many times as long as a small page.
    """
    incidental = dict.fromkeys(_INCIDENTAL_TAGS)
    expected = _read_entries(keyframe) | incidental
    return all(
        page is not None and (page.is_virtual or _read_entries(page) | incidental == expected)
        for page in pages
        if page is not keyframe
    )


def check_tags(page: Any) -> None:
    """Refuse a page whose layout makes no sense. tifffile passes on whatever a tag holds."""
    layout = page.keyframe
    lengths = (*layout.shaped, layout.samplesperpixel)
    codes = (
        layout.compression,
        layout.photometric,
        layout.predictor,
        layout.fillorder,
        layout.planarconfig,
    )
    segment = (layout.tilelength, layout.tilewidth, layout.rowsperstrip)
    orientation = orientation_of(layout)
    lists = (page.dataoffsets, page.databytecounts, layout.extrasamples)
    is_sound = all(isinstance(values, tuple | list) for values in lists)
    if is_sound:
        starts = (*page.dataoffsets[:1], *page.databytecounts[:1])
        numbers = (*lengths, *codes, *segment, orientation, *starts, *layout.extrasamples)
        is_sound = all(isinstance(n, int | np.integer) and n >= 0 for n in numbers)
    if not (is_sound and all(lengths) and page.dataoffsets):
        raise BadSource("it is empty, or its tags are damaged")
    if layout.dtype is None or layout.dtype.kind not in "buif":
        raise BadSource("its pixels are not real numbers of a supported type")


def check_tiles_abut(tiff: Any, page: Any, level: int) -> None:
    """Refuse a level of a Ventana or Trestle slide whose tiles overlap. Its seams would repeat."""
    if not page.is_tiled:
        return
    metadata = str(page.tags.valueof(_XMP_TAG))
    overlaps = re.findall(r"TileJointInfo[^>]*Overlap[XY]=.-?[1-9]", metadata)
    if listed := re.search(r"OverlapsXY=([ \d]+)", tiff.pages.first.description):
        overlaps += [n for n in listed[1].split()[2 * level : 2 * level + 2] if int(n)]
    if overlaps:
        raise BadSource(
            f"the tiles of its level {level} overlap, and stitching is not supported: pick a "
            "smaller level, or convert it with OpenSlide"
        )
