"""JPEG 2000 files, and the codestreams inside other formats. imagecodecs decodes them.

Neither it nor Pillow tells what the components are, so the few fields that do are read here. Their
places are those of annexes A and I in ITU-T T.800.
"""

from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from lbpcore._readers.drawn_masks import Loss, convert_picture
from lbpcore._readers.errors import BadSource
from lbpcore._readers.formats import pillow
from lbpcore._readers.images import ReadOptions
from lbpcore._readers.samples import Samples, convert_samples
from lbpcore._util.types import Array

_CODESTREAM_START = b"\xff\x4f\xff\x51"
_CODING_STYLE = b"\xff\x52"
_GREY_SPACE = b"colr\x01\0\0\0\0\0\x11"
_YCBCR_SPACE = b"colr\x01\0\0\0\0\0\x12"
_IRREVERSIBLE_WAVELET = 0
_ALPHA_TYPES = (1, 2)


class Components(NamedTuple):
    """How the components of a file or a bare codestream are stored.

    `is_converted_to_rgb` tells whether the decoder takes them for YCbCr, and converts them. `loss`
    is never known to be none, since even a reversible stream may have been thinned to a size.
    """

    is_bare_codestream: bool
    has_colour_transform: bool
    ends_with_alpha: bool
    is_declared_grey: bool
    is_converted_to_rgb: bool
    loss: Loss


def decode_jpeg2000(image: Any, content: bytes, options: ReadOptions) -> Array:
    """Decode a file. Its second or fourth component is alpha only if the file says so."""
    components = read_components(content)
    if image.mode in ("P", "PA", "CMYK"):
        return pillow.convert_frames(image, options, components.loss)
    pixels = np.atleast_3d(imagecodecs.jpeg2k_decode(content))
    if pixels.shape[:2] != (image.height, image.width):
        raise BadSource("all its components are subsampled, which is not supported")
    if pixels.shape[-1] in (1, 3) or components.ends_with_alpha:
        return convert_picture(pixels, options, components.loss)
    if pixels.shape[-1] == 2 or components.is_declared_grey:
        return convert_samples(pixels, Samples.BANDS, options)
    if options.role != "image":
        return convert_picture(pixels, options, components.loss)
    return convert_samples(pixels, Samples.COLOURS, options)


def read_components(content: bytes) -> Components:
    """Read the boxes before the codestream, and the codestream's main header."""
    start = content.find(_CODESTREAM_START)
    size_start = start + 2
    style_start = size_start
    while style_start < len(content) and not content.startswith(_CODING_STYLE, style_start):
        style_start = _end_of_segment(content, style_start)
    if start < 0 or style_start + 13 >= len(content):
        raise BadSource("it is cut short, or its JPEG 2000 header is damaged")
    # The size segment ends with three bytes for each component: its depth and its two steps.
    sampling = content[size_start + 40 : _end_of_segment(content, size_start)]
    is_subsampled = any(step != 1 for step in sampling[1::3] + sampling[2::3])
    boxes = content[:start]
    return Components(
        is_bare_codestream=start == 0,
        has_colour_transform=content[style_start + 8] != 0,
        ends_with_alpha=_declares_alpha(boxes),
        is_declared_grey=_GREY_SPACE in boxes,
        is_converted_to_rgb=is_subsampled or _YCBCR_SPACE in boxes,
        loss=Loss.CERTAIN if content[style_start + 13] == _IRREVERSIBLE_WAVELET else Loss.POSSIBLE,
    )


def _end_of_segment(content: bytes, start: int) -> int:
    """Step over a segment, which starts with a marker and a length of two bytes each."""
    return start + 2 + int.from_bytes(content[start + 2 : start + 4])


def _declares_alpha(boxes: bytes) -> bool:
    """Look in the box of channel definitions: a count, and then three numbers for each channel."""
    definitions = boxes.partition(b"cdef")[2]
    n_channels = min(int.from_bytes(definitions[:2]), (len(definitions) - 2) // 6)
    if n_channels < 1:
        return False
    types = np.frombuffer(definitions, ">u2", 3 * n_channels, offset=2)[1::3]
    return bool(np.isin(types, _ALPHA_TYPES).any())
