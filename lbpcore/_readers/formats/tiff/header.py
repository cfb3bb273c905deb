"""Reading a TIFF file's tags with tifffile, and refusing what it would silently make do with."""

import os
import re
import struct
from collections.abc import Iterable
from operator import index
from typing import IO, Any

import tifffile

from lbpcore._readers.errors import BadSource
from lbpcore._readers.files import EncodedFile
from lbpcore._readers.formats.tiff import tags
from lbpcore._readers.formats.tiff.quiet_stream import QuietStream
from lbpcore._readers.samples import ORIENTATION_TAG


def read_header(file: EncodedFile, stream: IO[bytes]) -> Any:
    """Read the tags of a file's first page. The caller closes the stream."""
    # tifffile must not go on to other files, as it does for NDTiff and names with "_MMStack".
    name = os.path.basename(file.name).lower()
    flags: dict[str, Any] = {"is_ndtiff": False}
    if file.is_small:  # An .ndpi suffix would make it read 64-bit offsets, which only a slide has.
        flags["is_ndpi"] = False
    quiet: Any = QuietStream(stream, file.head)
    tiff = tifffile.TiffFile(quiet, name=name, **flags)
    tiff.filehandle.set_lock(True)  # Threads share the file.
    _check_first_page(tiff)
    return tiff


def is_geotiff(tiff: Any) -> bool:
    """Tell whether a file has georeferencing."""
    return not tags.GEOREFERENCING.isdisjoint(tiff.pages.first.tags.keys())


def orientation_of(page: Any) -> Any:
    """Return a page's orientation, which is 1 if it is upright."""
    return page.tags.valueof(ORIENTATION_TAG, 1)


def _check_first_page(tiff: Any) -> None:
    """Refuse a file whose first page is garbled, or has lost a tag that gives the pixels meaning.

    tifffile drops a tag whose value lies past the end of a file that was cut short.
    """
    if not tiff.pages:
        raise BadSource("it is cut short, or holds no picture")
    page = tiff.pages.first
    check_tags(page)
    if _count_entries(page) > len(page.tags):
        lost = tags.MEANINGFUL.intersection(_read_entries(page)).difference(page.tags.keys())
        if lost:
            raise BadSource(f"it is cut short, or has lost tag {min(lost)}")


def _count_entries(page: Any) -> int:
    """Return how many tags a page lists, and leave the file at the first of them."""
    file = page.parent.filehandle
    file.seek(page.offset)
    sizes = page.parent.tiff
    (count,) = struct.unpack(sizes.tagnoformat, file.read(sizes.tagnosize))
    return int(count)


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
    incidental = dict.fromkeys(tags.INCIDENTAL)
    expected = _read_entries(keyframe) | incidental
    return all(
        page is not None and (page.is_virtual or _read_entries(page) | incidental == expected)
        for page in pages
        if page is not keyframe
    )


def check_tags(page: Any) -> None:
    """Refuse a page whose layout makes no sense. tifffile passes on whatever a tag holds."""
    keyframe = page.keyframe
    try:
        lengths = (*keyframe.shaped, keyframe.samplesperpixel)
        others = (
            keyframe.compression,
            keyframe.photometric,
            keyframe.predictor,
            keyframe.fillorder,
            keyframe.planarconfig,
            keyframe.tilelength,
            keyframe.tilewidth,
            keyframe.rowsperstrip,
            orientation_of(keyframe),
            *keyframe.extrasamples,
            page.dataoffsets[0],
            *page.databytecounts[:1],
        )
        is_sound = min(map(index, lengths)) > 0 and min(map(index, others)) >= 0
    except (TypeError, IndexError):  # A tag has the wrong type, or the wrong number of values.
        is_sound = False
    if not is_sound:
        raise BadSource("it is empty, or its tags are damaged")
    if keyframe.dtype is None or keyframe.dtype.kind not in "buif":
        raise BadSource("its pixels are not real numbers of a supported type")


def check_tiles_abut(page: Any, level: int) -> None:
    """Refuse a level of a Ventana or Trestle slide whose tiles overlap. Its seams would repeat."""
    metadata = str(page.tags.valueof(tags.XMP))
    overlaps = re.findall(r"TileJointInfo[^>]*Overlap[XY]=.-?[1-9]", metadata)
    if listed := re.search(r"OverlapsXY=([ \d]+)", page.parent.pages.first.description):
        overlaps += [n for n in listed[1].split()[2 * level : 2 * level + 2] if int(n)]
    if overlaps:
        raise BadSource(
            f"the tiles of its level {level} overlap, and stitching is not supported: pick a "
            "smaller level, or convert it with OpenSlide"
        )
