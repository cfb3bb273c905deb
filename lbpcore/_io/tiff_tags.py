"""The TIFF tags that several modules read, and checks on what tifffile makes of a page's tags."""

import re
import struct
from typing import Any

import numpy as np

from lbpcore._io.errors import BadSource
from lbpcore._io.samples import ORIENTATION_TAG

GEO_TAGS = frozenset([33550, 33922, 34264, 34735])  # The scale, tie points, transform and keys.
NO_DATA_TAG = 42113
# The first ones hold the depth, description, palette, levels, extra samples and type of number.
_MEANINGFUL_TAGS = frozenset([258, 270, 320, 330, 338, 339, NO_DATA_TAG, *GEO_TAGS])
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
    sizes = tiff.tiff
    tiff.filehandle.seek(page.offset)
    (n_listed,) = struct.unpack(sizes.tagnoformat, tiff.filehandle.read(sizes.tagnosize))
    if n_listed > len(page.tags):
        entries = tiff.filehandle.read(n_listed * sizes.tagsize)
        listed = np.frombuffer(entries, tiff.byteorder + "u2", len(entries) // 2)
        lost = set(listed[:: sizes.tagsize // 2].tolist()).difference(page.tags.keys())
        if lost & _MEANINGFUL_TAGS:
            raise BadSource(f"it is cut short, or has lost tag {min(lost & _MEANINGFUL_TAGS)}")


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
