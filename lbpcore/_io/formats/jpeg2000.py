"""What a JPEG 2000 header says about its components, which neither Pillow nor imagecodecs tells."""

from typing import NamedTuple

import numpy as np

from lbpcore._io.errors import BadSource

# The fields' places are those of annexes A and I in ITU-T T.800.
_CODESTREAM_START = b"\xff\x4f\xff\x51"
_CODING_STYLE = b"\xff\x52"
_GREY_SPACE = b"colr\x01\0\0\0\0\0\x11"
_YCBCR_SPACE = b"colr\x01\0\0\0\0\0\x12"
_ALPHA_TYPES = (1, 2)


class Components(NamedTuple):
    """How the components of a file or a bare codestream are stored.

    `is_converted_to_rgb` tells whether the decoder takes them for YCbCr, and converts them.
    """

    bits: int
    is_bare_codestream: bool
    has_colour_transform: bool
    ends_with_alpha: bool
    is_declared_grey: bool
    is_converted_to_rgb: bool


def read_components(content: bytes) -> Components:
    """Read the boxes and the main header."""
    start = content.find(_CODESTREAM_START)
    sampling_start = start + 42
    sampling_stop = start + 4 + int.from_bytes(content[start + 4 : start + 6])
    style = sampling_stop
    while style < len(content) and not content.startswith(_CODING_STYLE, style):
        style += 2 + int.from_bytes(content[style + 2 : style + 4])
    if start < 0 or max(sampling_start, style + 8) >= len(content):
        raise BadSource("it is cut short, or its JPEG 2000 header is damaged")
    sampling = content[sampling_start:sampling_stop]  # Each has a depth, and a step on each axis.
    is_subsampled = any(step != 1 for step in sampling[1::3] + sampling[2::3])
    boxes = content[:start]
    return Components(
        bits=(content[sampling_start] & 0x7F) + 1,
        is_bare_codestream=start == 0,
        has_colour_transform=content[style + 8] != 0,
        ends_with_alpha=_ends_with_alpha(boxes),
        is_declared_grey=_GREY_SPACE in boxes,
        is_converted_to_rgb=is_subsampled or _YCBCR_SPACE in boxes,
    )


def _ends_with_alpha(boxes: bytes) -> bool:
    """Tell whether the box of channel definitions declares an alpha channel."""
    definitions = boxes.partition(b"cdef")[2]
    n_channels = min(int.from_bytes(definitions[:2]), (len(definitions) - 2) // 6)
    if n_channels < 1:
        return False
    types = np.frombuffer(definitions, ">u2", 3 * n_channels, offset=2)[1::3]
    return bool(np.isin(types, _ALPHA_TYPES).any())
