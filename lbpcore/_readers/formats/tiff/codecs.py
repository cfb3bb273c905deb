"""Choosing the library call that decodes one strip or tile of a TIFF page.

tifffile's own decoder pads a segment that is too short, drops LERC's mask, and lets libjpeg make
up pixels. So it is left only the codecs where none of that matters.
"""

from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR

from lbpcore._readers.drawn_masks import Loss
from lbpcore._readers.errors import BadSource
from lbpcore._readers.formats import jpeg, jpeg2000, raster
from lbpcore._util.types import Array

JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
# Aperio uses the first of these for YCbCr, and libvips the second.
_JPEG2000_YCBCR = (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.JPEG_2000_LOSSY)
JPEG2000 = (*_JPEG2000_YCBCR, COMPRESSION.APERIO_JP2000_RGB, COMPRESSION.JPEG2000)
_WEBP = (COMPRESSION.WEBP, COMPRESSION.WEBP_DEPRECATED)
_SOMETIMES_LOSSY = (
    COMPRESSION.JPEGXR,
    COMPRESSION.JPEGXR_NDPI,
    COMPRESSION.JPEGXL,
    COMPRESSION.JPEGXL_DNG,
)
_FAX = (COMPRESSION.CCITTRLE, COMPRESSION.CCITT_T4, COMPRESSION.CCITT_T6)
_FLOAT_PREDICTORS = (PREDICTOR.FLOATINGPOINT, PREDICTOR.FLOATINGPOINTX2, PREDICTOR.FLOATINGPOINTX4)

# A decoder takes a segment's bytes, its number, and the size of its part within the image.
_Decoder = Callable[[bytes, int, tuple[int, int]], Array]


def find_loss(page: Any, read_segment: Callable[[], bytes]) -> Loss:
    """Tell whether a page's compression has changed its values. A segment's header may say."""
    if page.compression == COMPRESSION.JPEG and page.jpegheader is None:
        return jpeg.find_loss(read_segment())
    if page.compression in JPEG:
        return Loss.CERTAIN
    if page.compression in JPEG2000:
        return jpeg2000.read_components(read_segment()).loss
    if page.compression in _WEBP:
        return raster.find_webp_loss(read_segment())
    return Loss.POSSIBLE if page.compression in _SOMETIMES_LOSSY else Loss.NONE


def choose_decoder(page: Any, segment_size: tuple[int, int]) -> _Decoder:
    """Return the decoder for a page's strips or tiles, which have this size."""
    keyframe = page.keyframe
    n_interleaved = keyframe.shaped[-1]
    if keyframe.compression in JPEG2000:
        return lambda content, *_: _decode_jpeg2000(content, keyframe)
    if keyframe.compression == COMPRESSION.LERC:
        return lambda content, *_: _decode_lerc(content, n_interleaved)
    if _is_usual_jpeg(keyframe, n_interleaved):
        tables = page.jpegtables[2:-2] if isinstance(page.jpegtables, bytes) else b""
        is_rgb = keyframe.photometric == PHOTOMETRIC.RGB
        return lambda data, *_: jpeg.decode_jpeg(data[:2] + tables + data[2:], is_rgb)
    if keyframe.compression in tifffile.TIFF.IMAGE_COMPRESSIONS or keyframe.compression in _FAX:
        return lambda content, index, _: _decode_with_tifffile(content, page, index)
    return _make_byte_decoder(page, segment_size)


def _decode_with_tifffile(content: bytes, page: Any, index: int) -> Array:
    with page.parent.filehandle.lock:  # tifffile reads the file when it makes the decoder.
        decode = page.keyframe.decode
    header = page.keyframe.jpegheader
    return decode(content, index, jpegtables=page.jpegtables, jpegheader=header)[0][0]


def _make_byte_decoder(page: Any, segment_size: tuple[int, int]) -> _Decoder:
    """Make the decoder for a codec that knows nothing of images, such as LZW, or for none."""
    keyframe = page.keyframe
    if keyframe.photometric == PHOTOMETRIC.YCBCR and keyframe.is_subsampled:
        raise BadSource("subsampled YCbCr is supported only in JPEG: convert it to RGB")
    height, width = segment_size
    n_interleaved = keyframe.shaped[-1]
    room = height * width * n_interleaved * keyframe.dtype.itemsize
    bits = keyframe.bitspersample
    bits_per_pixel = sum(bits) if isinstance(bits, tuple) else bits * n_interleaved
    is_compressed = keyframe.compression != COMPRESSION.NONE
    decompress = tifffile.TIFF.DECOMPRESSORS[keyframe.compression]
    predictor = keyframe.predictor if is_compressed else 1  # libtiff ignores it likewise.
    byte_order = "=" if predictor in _FLOAT_PREDICTORS else keyframe.parent.byteorder
    dtype = keyframe.dtype.newbyteorder(byte_order)

    def decode(content: bytes, index: int, size: tuple[int, int]) -> Array:
        raw = imagecodecs.bitorder_decode(content) if keyframe.fillorder == 2 else content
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
            samples = tifffile.TIFF.UNPREDICTORS[predictor](samples.astype(keyframe.dtype), axis=-2)
        return samples

    return decode


def _is_usual_jpeg(keyframe: Any, n_interleaved: int) -> bool:
    is_colour = n_interleaved == 3 and keyframe.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    return (
        keyframe.compression == COMPRESSION.JPEG
        and keyframe.bitspersample == 8
        and keyframe.jpegheader is None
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


def _decode_jpeg2000(content: bytes, keyframe: Any) -> Array:
    """Decode a segment, and convert any YCbCr that the codec leaves as it is."""
    samples = np.atleast_3d(imagecodecs.jpeg2k_decode(content))
    if samples.shape[2] == 3 and _is_left_as_ycbcr(jpeg2000.read_components(content), keyframe):
        return ycbcr_to_rgb(samples)
    return samples


def _is_left_as_ycbcr(components: jpeg2000.Components, keyframe: Any) -> bool:
    if components.is_converted_to_rgb:
        return False
    if keyframe.photometric == PHOTOMETRIC.YCBCR:
        return True
    if keyframe.compression not in _JPEG2000_YCBCR or not components.is_bare_codestream:
        return False
    # Bio-Formats and tifffile use the same numbers for RGB. Unlike libvips, they sign their files.
    software = keyframe.parent.pages.first.software
    if keyframe.parent.is_svs or not software:
        return True
    return "Bio-Formats" not in software and not components.has_colour_transform


def ycbcr_to_rgb(samples: Array) -> Array:
    """Convert a last axis of full-range ITU-R 601 YCbCr."""
    if samples.dtype != np.uint8 or samples.shape[-1] != 3:
        raise BadSource("YCbCr is supported only as three 8-bit samples: convert it to RGB")
    size = samples.shape[-2], samples.size // (3 * samples.shape[-2])
    colours = Image.frombytes("YCbCr", size, samples.tobytes()).convert("RGB")
    return np.asarray(colours).reshape(samples.shape)
