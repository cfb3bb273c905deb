"""Decoding the strips and tiles of a TIFF page, and refusing those that are damaged.

tifffile pads a segment that is too short, drops LERC's mask, and lets libjpeg make up pixels. So
the codecs are called from here, and tifffile decodes only what is rare.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from lbpcore._io.errors import BadSource
from lbpcore._io.formats import jpeg, jpeg2000
from lbpcore._io.images import paste
from lbpcore._io.tiles import find_overlaps
from lbpcore._util import threads
from lbpcore._util.types import Array

JPEG = (6, 7, 33007, 34892)
JPEG2000 = (33003, 33004, 33005, 34712)
_JPEG2000_YCBCR = (33003, 33004)  # Aperio uses the first for YCbCr, and libvips the second.
_FAX = (2, 3, 4)
_FLOAT_PREDICTORS = (3, 34894, 34895)

# A decoder takes a segment's bytes, its number, and the size of its part within the image.
_Decoder = Callable[[bytes, int, tuple[int, int]], Array]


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
    layout = page.keyframe
    n_planes, _, height, width, n_interleaved = layout.shaped
    area_size = rows.stop - rows.start, columns.stop - columns.start
    if area_size == (height, width) and _is_one_array(page):
        check_within_file(page, page.dataoffsets[0], layout.nbytes)
        planes = page.asarray(squeeze=False)[:, 0]
        return planes[0] if n_planes == 1 else np.moveaxis(planes[..., 0], 0, -1)

    segment_height, segment_width = segment_size(layout)
    n_down = -(-height // segment_height)
    n_across = -(-width // segment_width)
    if min(len(page.dataoffsets), len(page.databytecounts)) < n_planes * n_down * n_across:
        raise BadSource("it is damaged: it lists too few strips or tiles")
    samples = np.empty((*area_size, n_planes * n_interleaved), layout.dtype)
    decode = _choose_decoder(page)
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
            piece = np.ma.masked_array(np.zeros(samples[place].shape, layout.dtype), True)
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


def _choose_decoder(page: Any) -> _Decoder:
    layout = page.keyframe
    n_interleaved = layout.shaped[-1]
    if layout.compression in JPEG2000:
        return lambda content, *_: _decode_jpeg2000(content, layout)
    if layout.compression == COMPRESSION.LERC:
        return lambda content, *_: _decode_lerc(content, n_interleaved)
    if _is_usual_jpeg(layout, n_interleaved):
        tables = page.jpegtables[2:-2] if isinstance(page.jpegtables, bytes) else b""
        is_rgb = layout.photometric == PHOTOMETRIC.RGB
        return lambda data, *_: jpeg.decode_jpeg(data[:2] + tables + data[2:], is_rgb)
    if layout.compression in tifffile.TIFF.IMAGE_COMPRESSIONS or layout.compression in _FAX:
        return lambda content, index, _: _decode_with_tifffile(content, page, index)
    return _make_byte_decoder(page)


def _decode_with_tifffile(content: bytes, page: Any, index: int) -> Array:
    with page.parent.filehandle.lock:  # tifffile reads the file when it makes the decoder.
        decode = page.keyframe.decode
    header = page.keyframe.jpegheader
    return decode(content, index, jpegtables=page.jpegtables, jpegheader=header)[0][0]


def _make_byte_decoder(page: Any) -> _Decoder:
    """Make the decoder for a codec that knows nothing of images, such as LZW, or for none."""
    layout = page.keyframe
    if layout.photometric == PHOTOMETRIC.YCBCR and layout.is_subsampled:
        raise BadSource("subsampled YCbCr is supported only in JPEG: convert it to RGB")
    height, width = segment_size(layout)
    n_interleaved = layout.shaped[-1]
    room = height * width * n_interleaved * layout.dtype.itemsize
    bits = layout.bitspersample
    bits_per_pixel = sum(bits) if isinstance(bits, tuple) else bits * n_interleaved
    is_compressed = layout.compression != COMPRESSION.NONE
    decompress = tifffile.TIFF.DECOMPRESSORS[layout.compression]
    predictor = layout.predictor if is_compressed else 1  # libtiff ignores it likewise.
    byte_order = "=" if predictor in _FLOAT_PREDICTORS else layout.parent.byteorder
    dtype = layout.dtype.newbyteorder(byte_order)

    def decode(content: bytes, index: int, size: tuple[int, int]) -> Array:
        raw = imagecodecs.bitorder_decode(content) if layout.fillorder == 2 else content
        if is_compressed:
            raw = decompress(raw, out=room)
        n_rows = size[0]
        n_columns = width
        if len(raw) < n_rows * -(-n_columns * bits_per_pixel // 8):
            n_columns = size[1]  # Some programs leave out the part of a tile beyond the image.
            if len(raw) != n_rows * -(-n_columns * bits_per_pixel // 8):
                raise BadSource("it is damaged: a strip or tile is too short")
        if bits != 8 * dtype.itemsize:
            return _decode_with_tifffile(content, page, index)
        samples = np.ndarray((n_rows, n_columns, n_interleaved), dtype, raw)
        if predictor != 1:
            samples = tifffile.TIFF.UNPREDICTORS[predictor](samples.astype(layout.dtype), axis=-2)
        return samples

    return decode


def _is_usual_jpeg(layout: Any, n_interleaved: int) -> bool:
    is_colour = n_interleaved == 3 and layout.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    return (
        layout.compression == COMPRESSION.JPEG
        and layout.bitspersample == 8
        and layout.jpegheader is None
        and (n_interleaved == 1 or is_colour)
    )


def _decode_lerc(content: bytes, n_interleaved: int) -> Array:
    """Decode a segment with its mask of valid pixels, where GDAL keeps NaN or a plain alpha."""
    samples, is_valid = imagecodecs.lerc_decode(content, masks=True)
    if is_valid is not None and is_valid.ndim == 3:  # Each band has a mask of its own.
        samples = np.moveaxis(samples, 0, -1)
        is_valid = np.moveaxis(is_valid, 0, -1)
    samples = np.atleast_3d(samples)
    if samples.shape[2] == n_interleaved - 1:
        alpha = np.ones(samples.shape[:2], bool) if is_valid is None else is_valid
        return np.dstack([samples, alpha * np.uint8(255)])
    if is_valid is None:
        return samples
    is_missing = np.broadcast_to(~np.atleast_3d(is_valid), samples.shape)
    if samples.dtype.kind == "f":
        samples = np.where(is_missing, np.nan, samples)
    return np.ma.masked_array(samples, is_missing)


def _decode_jpeg2000(content: bytes, layout: Any) -> Array:
    """Decode a segment, and convert any YCbCr that the codec leaves as it is."""
    samples = np.atleast_3d(imagecodecs.jpeg2k_decode(content))
    if samples.shape[2] == 3 and _is_left_as_ycbcr(jpeg2000.read_components(content), layout):
        return ycbcr_to_rgb(samples)
    return samples


def _is_left_as_ycbcr(components: jpeg2000.Components, layout: Any) -> bool:
    if components.is_converted_to_rgb:
        return False
    if layout.photometric == PHOTOMETRIC.YCBCR:
        return True
    if layout.compression not in _JPEG2000_YCBCR or not components.is_bare_codestream:
        return False
    # Bio-Formats and tifffile use the same numbers for RGB. Unlike libvips, they sign their files.
    software = layout.parent.pages.first.software
    if layout.parent.is_svs or not software:
        return True
    return "Bio-Formats" not in software and not components.has_colour_transform


def ycbcr_to_rgb(samples: Array) -> Array:
    """Convert a last axis of full-range ITU-R 601 YCbCr."""
    if samples.dtype != np.uint8 or samples.shape[-1] != 3:
        raise BadSource("YCbCr is supported only as three 8-bit samples: convert it to RGB")
    size = samples.shape[-2], samples.size // (3 * samples.shape[-2])
    colours = Image.frombytes("YCbCr", size, samples.tobytes()).convert("RGB")
    return np.asarray(colours).reshape(samples.shape)


def whole_area(page: Any) -> tuple[slice, slice]:
    """Return all the rows and columns of a page."""
    return slice(0, page.imagelength), slice(0, page.imagewidth)


def segment_areas(page: Any) -> list[tuple[slice, slice]]:
    """List the rows and columns of each strip or tile."""
    height, width = segment_size(page)
    downs = threads.blocks(page.imagelength, height)
    acrosses = threads.blocks(page.imagewidth, width)
    return [(slice(*down), slice(*across)) for down, across in product(downs, acrosses)]


def spread_areas(page: Any, count: int) -> list[tuple[slice, slice]]:
    """Pick up to `count` strips or tiles, always the same ones, from all over a page."""
    areas = segment_areas(page)
    if len(areas) <= count:
        return areas
    # Unlike even steps, those of the golden ratio do not fall into one column of tiles.
    return [areas[int((i + 0.5) * 0.6180339887 % 1 * len(areas))] for i in range(count)]
