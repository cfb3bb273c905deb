"""PBM, PGM and PPM files. netpbmfile decodes those whose values Pillow would rescale."""

import io
import math
import re
from typing import Any

import netpbmfile
import numpy as np

from lbpcore._readers.drawn_masks import convert_picture
from lbpcore._readers.errors import BadSource, call_blaming_source
from lbpcore._readers.formats import pillow
from lbpcore._readers.images import ReadOptions
from lbpcore._util.types import Array

_HEADER_START = re.compile(rb"^\s*P[1-7]\s", re.MULTILINE)


def decode_netpbm(image: Any, content: bytes, options: ReadOptions) -> Array:
    """Decode a file that Pillow has opened."""
    maxval = _find_maxval(image)
    end = _find_end_of_binary_pixels(image, maxval)
    if end > len(content):
        raise BadSource("it is cut short")
    # Both libraries would ignore the other images, or take their headers for pixels.
    if _HEADER_START.search(content[end:]):
        raise BadSource("it holds several images: save them one to a file, or as a TIFF stack")
    tile = image.tile[0]
    shape = image.height, image.width, len(image.getbands())
    if tile.codec_name == "raw" and image.mode in ("L", "RGB"):  # Plain bytes need no decoding.
        return convert_picture(np.ndarray(shape, np.uint8, content, tile.offset), options)
    # As in other formats, a shallow image is stretched to 255, but shallow labels are not.
    if maxval == 255 or (maxval < 255 and options.role == "image"):
        return pillow.convert_frames(image, options)
    pixels = call_blaming_source(netpbmfile.imread(io.BytesIO(content)).reshape, shape)
    return convert_picture(pixels.astype(pixels.dtype.newbyteorder("=")), options)


def _find_maxval(image: Any) -> int:
    """Return the value that stands for white. It is taken as 255 for bits and floats."""
    tile = image.tile[0]
    if image.mode in ("1", "F"):
        return 255
    if tile.codec_name == "raw":
        return 65535 if image.mode == "I" else 255
    return int(tile.args[-1])


def _find_end_of_binary_pixels(image: Any, maxval: int) -> int:
    """Return where the first image's pixels end or, if they are text, where they start."""
    tile = image.tile[0]
    if tile.codec_name == "ppm_plain":
        return int(tile.offset)
    bits = {"1": 1, "F": 32}.get(image.mode, 16 if maxval > 255 else 8)
    row_bytes = math.ceil(image.width * len(image.getbands()) * bits / 8)
    return int(tile.offset + image.height * row_bytes)
