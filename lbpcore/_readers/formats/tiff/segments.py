"""Reading an area of a TIFF page from its strips or tiles, and refusing those that are damaged."""

from itertools import product
from typing import Any

import numpy as np

from lbpcore._readers.errors import BadSource
from lbpcore._readers.formats.tiff.codecs import choose_decoder
from lbpcore._readers.images import paste
from lbpcore._readers.tiles import find_overlaps
from lbpcore._util import threads
from lbpcore._util.types import Array


def segment_size(page: Any) -> tuple[int, int]:
    """Return the rows and columns of a page's tiles or strips."""
    size = page.rowsperstrip, page.imagewidth
    if page.is_tiled:
        size = page.tilelength, page.tilewidth
    if not all(size):
        raise BadSource(f"it is damaged: its strips or tiles have shape {size}")
    return size


def read_area(page: Any, rows: slice, columns: slice) -> Array:
    """Decode an area to rows, columns and samples. What the file leaves out is masked."""
    keyframe = page.keyframe
    n_planes, _, height, width, n_interleaved = keyframe.shaped
    area_size = rows.stop - rows.start, columns.stop - columns.start
    if area_size == (height, width) and _is_one_array(page):
        check_within_file(page, page.dataoffsets[0], keyframe.nbytes)
        planes = page.asarray(squeeze=False)[:, 0]
        return planes[0] if n_planes == 1 else np.moveaxis(planes[..., 0], 0, -1)

    segment_height, segment_width = segment_size(keyframe)
    n_down = -(-height // segment_height)
    n_across = -(-width // segment_width)
    if min(len(page.dataoffsets), len(page.databytecounts)) < n_planes * n_down * n_across:
        raise BadSource("it is damaged: it lists too few strips or tiles")
    samples = np.empty((*area_size, n_planes * n_interleaved), keyframe.dtype)
    decode = choose_decoder(page, (segment_height, segment_width))
    downs = find_overlaps(rows, segment_height)
    acrosses = find_overlaps(columns, segment_width)
    for plane, down, across in product(range(n_planes), downs, acrosses):
        index = (plane * n_down + down.number) * n_across + across.number
        place = down.in_area, across.in_area, slice(plane, plane + n_interleaved)
        if page.dataoffsets[index] and page.databytecounts[index]:
            n_rows = min(segment_height, height - down.number * segment_height)
            n_columns = min(segment_width, width - across.number * segment_width)
            segment = decode(_read_segment(page, index), index, (n_rows, n_columns))
            shape = segment.shape
            if shape[2:] != (n_interleaved,) or shape[0] < n_rows or shape[1] < n_columns:
                raise BadSource(f"it is damaged: a strip or tile has shape {shape}")
            piece = segment[down.in_tile, across.in_tile]
        else:  # A sparse file leaves out the segments that are empty.
            piece = np.ma.masked_array(np.zeros(samples[place].shape, keyframe.dtype), True)
        samples = paste(piece, samples, place)
    return samples


def _is_one_array(page: Any) -> bool:
    """Tell whether a page's samples lie in the file uncompressed, and in one piece."""
    own = page.dataoffsets
    usual = page.keyframe.dataoffsets
    return bool(page.keyframe.is_final and all(own) and own[-1] - own[0] == usual[-1] - usual[0])


def check_within_file(page: Any, offset: int, n_bytes: int) -> None:
    """Refuse a range of bytes that the page's file does not have."""
    if min(offset, n_bytes) < 0 or offset + n_bytes > page.parent.filehandle.size:
        raise BadSource("it is cut short")


def _read_segment(page: Any, index: int) -> bytes:
    check_within_file(page, page.dataoffsets[index], page.databytecounts[index])
    file = page.parent.filehandle
    with file.lock:
        file.seek(page.dataoffsets[index])
        return bytes(file.read(page.databytecounts[index]))


def read_longest_segment(page: Any) -> bytes:
    """Return one strip or tile as it is stored. The first may have been left out."""
    lengths = page.databytecounts[: len(page.dataoffsets)]
    return _read_segment(page, int(np.argmax(lengths)))


def whole_area(page: Any) -> tuple[slice, slice]:
    """Return all the rows and columns of a page."""
    return slice(0, page.imagelength), slice(0, page.imagewidth)


def segment_areas(page: Any) -> list[tuple[slice, slice]]:
    """List the rows and columns of each strip or tile."""
    height, width = segment_size(page)
    downs = threads.blocks(page.imagelength, height)
    acrosses = threads.blocks(page.imagewidth, width)
    return [(slice(*down), slice(*across)) for down, across in product(downs, acrosses)]
