"""Decoding the strips and tiles of a TIFF page, and refusing those that are damaged.

tifffile pads a segment that is too short, drops LERC's mask, and lets libjpeg make up pixels. So
the codecs are called from here, and tifffile decodes only what is rare.
"""

from contextlib import AbstractContextManager
from itertools import product
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from lbpcore._io import jpeg, jpeg2000
from lbpcore._io.errors import BadSource
from lbpcore._io.tiles import find_overlaps
from lbpcore._util.types import Array

JPEG = (6, 7, 33007, 34892)
JPEG2000 = (33003, 33004, 33005, 34712)
_JPEG2000_YCBCR = (33003, 33004)  # Aperio uses the first for YCbCr, and libvips the second.
_FAX = (2, 3, 4)
_FLOAT_PREDICTORS = (3, 34894, 34895)

Lock = AbstractContextManager[Any]


class Stored(NamedTuple):
    """Samples by row, column and sample; and those that the file leaves out, if there are any."""

    samples: Array
    missing: Array | None = None


def segment_size(page: Any) -> tuple[int, int]:
    """Return the rows and columns of a page's tiles or strips."""
    size = page.rowsperstrip, page.imagewidth
    if page.is_tiled:
        size = page.tilelength, page.tilewidth
    if not all(type(length) is int and length > 0 for length in size):
        raise BadSource(f"it is damaged: its strips or tiles have shape {size}")
    return size


def read_area(page: Any, rows: slice, columns: slice, lock: Lock) -> Stored:
    """Decode the segments under an area. The lock guards the file, which threads share."""
    layout = page.keyframe
    n_planes, _, height, width, n_interleaved = layout.shaped
    area_size = rows.stop - rows.start, columns.stop - columns.start
    if area_size == (height, width) and layout.is_final and all(page.dataoffsets):
        return Stored(_read_uncompressed(page, lock))

    segment_height, segment_width = segment_size(layout)
    n_down = -(-height // segment_height)
    n_across = -(-width // segment_width)
    if min(len(page.dataoffsets), len(page.databytecounts)) < n_planes * n_down * n_across:
        raise BadSource("it is damaged: it lists too few strips or tiles")
    samples = np.empty((*area_size, n_planes * n_interleaved), layout.dtype)
    missing = None
    downs = find_overlaps(rows, segment_height)
    acrosses = find_overlaps(columns, segment_width)
    for plane, down, across in product(range(n_planes), downs, acrosses):
        index = (plane * n_down + down.number) * n_across + across.number
        place = down.in_area, across.in_area, slice(plane, plane + n_interleaved)
        if page.dataoffsets[index] and page.databytecounts[index]:
            n_rows = min(segment_height, height - down.number * segment_height)
            n_columns = min(segment_width, width - across.number * segment_width)
            segment = _decode_segment(page, index, (n_rows, n_columns, n_interleaved), lock)
            samples[place] = segment.samples[down.in_tile, across.in_tile]
            if segment.missing is None:
                continue
            is_missing: Any = segment.missing[down.in_tile, across.in_tile]
        else:  # A sparse file leaves out the segments that are empty.
            samples[place] = 0
            is_missing = True
        if missing is None:
            missing = np.zeros(samples.shape, bool)
        missing[place] = is_missing
    return Stored(samples, missing)


def _read_bytes(page: Any, offset: Any, n_bytes: Any, lock: Lock) -> bytes:
    file = page.parent.filehandle
    if not isinstance(offset + n_bytes, int | np.integer) or min(offset, n_bytes) < 0:
        raise BadSource("it is damaged: a strip or tile has no proper place")
    if offset + n_bytes > file.size:
        raise BadSource("it is cut short")
    with lock:
        file.seek(offset)
        return bytes(file.read(n_bytes))


def _read_uncompressed(page: Any, lock: Lock) -> Array:
    """Read a page whose samples lie in the file as one array."""
    layout = page.keyframe
    if page.dataoffsets[0] + layout.nbytes > page.parent.filehandle.size:
        raise BadSource("it is cut short")
    with lock:
        page.parent.filehandle.seek(page.dataoffsets[0])
        samples = page.parent.filehandle.read_array(
            page.parent.byteorder + layout.dtype.char, layout.size
        )
    n_planes, _, height, width, n_interleaved = layout.shaped
    if n_planes == 1:
        return samples.reshape(height, width, n_interleaved)
    return samples.reshape(n_planes, height, width).transpose(1, 2, 0)


def _decode_segment(page: Any, index: int, needed: tuple[int, int, int], lock: Lock) -> Stored:
    """Decode one strip or tile. `needed` is the shape of its part that lies within the image."""
    layout = page.keyframe
    content = _read_bytes(page, page.dataoffsets[index], page.databytecounts[index], lock)
    missing = None
    if layout.compression in JPEG2000:
        samples = _decode_jpeg2000(content, layout)
    elif layout.compression == COMPRESSION.LERC:
        samples, missing = _decode_lerc(content, needed[2])
    elif _is_usual_jpeg(layout, needed[2]):
        tables = page.jpegtables[2:-2] if page.jpegtables else b""
        is_rgb = layout.photometric == PHOTOMETRIC.RGB
        samples = jpeg.decode_jpeg(content[:2] + tables + content[2:], is_rgb)
    elif layout.compression in tifffile.TIFF.IMAGE_COMPRESSIONS or layout.compression in _FAX:
        samples = _decode_with_tifffile(content, page, index, lock)
    else:
        raw = _decompress(content, layout, needed)
        if layout.bitspersample == 8 * layout.dtype.itemsize:
            samples = _unpack(raw, layout, needed)
        else:
            samples = _decode_with_tifffile(content, page, index, lock)
    is_covered = (
        samples.ndim == 3 and samples.shape[0] >= needed[0] and samples.shape[1] >= needed[1]
    )
    if not is_covered or samples.shape[2] != needed[2]:
        raise BadSource(f"it is damaged: a strip or tile has shape {samples.shape}, not {needed}")
    return Stored(samples, missing)


def _decode_with_tifffile(content: bytes, page: Any, index: int, lock: Lock) -> Array:
    with lock:  # tifffile reads the file when it makes the decoder.
        decode = page.keyframe.decode
    header = page.keyframe.jpegheader
    return decode(content, index, jpegtables=page.jpegtables, jpegheader=header)[0][0]


def _decompress(content: bytes, layout: Any, needed: tuple[int, int, int]) -> bytes:
    """Decompress a segment of a general-purpose codec, and check that it has all its rows."""
    if layout.photometric == PHOTOMETRIC.YCBCR and layout.is_subsampled:
        raise BadSource("subsampled YCbCr is supported only in JPEG: convert it to RGB")
    height, width = segment_size(layout)
    if layout.fillorder == 2:
        content = imagecodecs.bitorder_decode(content)
    if layout.compression != COMPRESSION.NONE:
        room = height * width * needed[2] * layout.dtype.itemsize
        content = tifffile.TIFF.DECOMPRESSORS[layout.compression](content, out=room)
    bits = layout.bitspersample
    bits_per_pixel = sum(bits) if isinstance(bits, tuple) else bits * needed[2]
    # Some programs leave out the part of a tile that lies beyond the image.
    cropped, padded = (needed[0] * -(-n * bits_per_pixel // 8) for n in (needed[1], width))
    if len(content) < padded and len(content) != cropped:
        raise BadSource("it is damaged: a strip or tile is too short")
    return content


def _unpack(raw: bytes, layout: Any, needed: tuple[int, int, int]) -> Array:
    """Turn a decompressed segment of whole-byte samples into an array, and undo any predictor."""
    shape = needed[0], segment_size(layout)[1], needed[2]
    if len(raw) < shape[0] * shape[1] * shape[2] * layout.dtype.itemsize:
        shape = needed
    # libtiff ignores a predictor without compression.
    predictor = 1 if layout.compression == COMPRESSION.NONE else layout.predictor
    byte_order = "=" if predictor in _FLOAT_PREDICTORS else layout.parent.byteorder
    samples = np.ndarray(shape, byte_order + layout.dtype.char, raw)
    if predictor == 1:
        return samples
    return tifffile.TIFF.UNPREDICTORS[predictor](samples.astype(layout.dtype), axis=-2)


def _is_usual_jpeg(layout: Any, n_interleaved: int) -> bool:
    is_colour = n_interleaved == 3 and layout.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    return (
        layout.compression == COMPRESSION.JPEG
        and layout.bitspersample == 8
        and layout.jpegheader is None
        and (n_interleaved == 1 or is_colour)
    )


def _decode_lerc(content: bytes, n_interleaved: int) -> Stored:
    """GDAL keeps NaN, or else an alpha of 0 and 255, in LERC's mask of valid pixels."""
    samples, is_valid = imagecodecs.lerc_decode(content, masks=True)
    if is_valid is not None and is_valid.ndim == 3:  # Each band has a mask of its own.
        samples = np.moveaxis(samples, 0, -1)
        is_valid = np.moveaxis(is_valid, 0, -1)
    samples = np.atleast_3d(samples)
    if samples.shape[2] == n_interleaved - 1:
        alpha = np.ones(samples.shape[:2], bool) if is_valid is None else is_valid
        return Stored(np.dstack([samples, alpha * np.uint8(255)]))
    if is_valid is None:
        return Stored(samples)
    is_missing = ~np.atleast_3d(is_valid)
    if samples.dtype.kind == "f":
        samples = np.where(is_missing, np.nan, samples)
    return Stored(samples, is_missing)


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
