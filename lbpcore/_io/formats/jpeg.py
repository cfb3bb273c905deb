"""JPEG files, and the JPEG streams inside other formats.

libjpeg makes up the pixels of a damaged stream, and only warns. simplejpeg turns its first warning
into an error. It decodes the usual 8-bit streams, and imagecodecs the rest. imagecodecs decodes
them all on a Python for which simplejpeg has no build.
"""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from PIL import Image

from lbpcore._io.drawn_masks import Loss, convert_picture
from lbpcore._io.errors import BadSource, call_blaming_source
from lbpcore._io.formats import pillow
from lbpcore._io.images import LazyImage, ReadOptions
from lbpcore._io.samples import ORIENTATION_TAG, is_sideways, turn_upright
from lbpcore._util.types import Array

try:
    import simplejpeg
except ModuleNotFoundError:
    simplejpeg = None

# The markers are those of table B.1 in ITU-T T.81.
_START = b"\xff\xd8"
END = b"\xff\xd9"
_SCAN = b"\xff\xda"
_JFIF = b"\xff\xe0"
_EXIF = b"\xff\xe1"
_ICC = b"\xff\xe2"
_ADOBE_RGB = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"
_SEQUENTIAL_FRAMES = (b"\xff\xc0", b"\xff\xc1", b"\xff\xc9")
_LOSSY_FRAMES = (*_SEQUENTIAL_FRAMES, b"\xff\xc2", b"\xff\xca")
_FRAMES = (*_LOSSY_FRAMES, b"\xff\xc3")
_METADATA_MARKER = re.compile(_EXIF)  # EXIF and XMP share it. A pattern finds it the quickest.
_MARKER_WITH_LENGTH = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")

_OUTPUT_SPACES = {"Gray": "GRAY", "CMYK": "CMYK", "YCCK": "CMYK"}


class _Segments(NamedTuple):
    """A stream's header, up to its first scan's data. Each segment starts with its marker."""

    every: list[bytes]
    frame: bytes
    body_start: int


def open_jpeg(content: bytes, options: ReadOptions) -> LazyImage:
    """Open a JPEG file. Of a phone's MPO file, only the first picture is read."""
    header = _read_header(content)
    size = header[:2] if header else _size_of(_split(content).frame)
    options.check_size(size)
    pillow.check_pillow_limit(size, content)
    orientation = None
    # Pillow takes twice as long over a header as decoding a small picture takes.
    if _METADATA_MARKER.search(content) and (b"Exif\0\0" in content or b"tiff:Orient" in content):
        orientation = _read_orientation(content)

    def decode() -> Array:
        pixels = _decode(content, header)
        if pixels.shape[-1] == 4:  # Adobe's programs store CMYK inverted, and others follow them.
            inks = Image.frombytes("CMYK", size[::-1], pixels.tobytes(), "raw", "CMYK;I")
            pixels = np.asarray(inks.convert("RGB"))
        return turn_upright(convert_picture(pixels, options, Loss.CERTAIN), orientation)

    return LazyImage((), size[::-1] if is_sideways(orientation) else size, decode)


def decode_jpeg(content: bytes, is_rgb: bool = False) -> Array:
    """Decode a stream to rows, columns and samples, and refuse it if it shows damage.

    With `is_rgb`, three components are not taken for YCbCr unless the stream itself says so.
    """
    if is_rgb:
        content = content[:2] + _ADOBE_RGB + content[2:]
    return _decode(content, _read_header(content))


def _decode(content: bytes, header: Any) -> Array:
    """Decode a stream, given what `_read_header` made of it."""
    if header:
        space = _OUTPUT_SPACES.get(header[2], "RGB")
        try:
            return simplejpeg.decode_jpeg(content, space)
        except ValueError:
            pass
    segments = _split(content)
    if header and segments.frame.startswith(_LOSSY_FRAMES) and segments.frame[4] == 8:
        return _decode_tidied(content, segments, space)
    if content.find(END, segments.body_start) < 0:
        raise BadSource("it is cut short")
    return np.atleast_3d(imagecodecs.jpeg8_decode(content))


def _read_header(content: bytes) -> Any:
    """Return the height, width and colour space, or None if simplejpeg cannot tell them."""
    try:
        return simplejpeg and simplejpeg.decode_jpeg_header(content, strict=False)
    except (ValueError, KeyError):
        return None


def _split(content: bytes) -> _Segments:
    """Find the segments of the header, and skip any stray bytes between them."""
    segments: list[bytes] = []
    stop = len(_START)
    while marker := _MARKER_WITH_LENGTH.search(content, stop):
        stop = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
        segments.append(content[marker.start() : stop])
        if marker[0] == _SCAN:
            for segment in segments:
                if segment.startswith(_FRAMES) and len(segment) > 9:
                    return _Segments(segments, segment, stop)
            raise BadSource("it is damaged, or a kind of JPEG that is not supported, like JPEG-LS")
    raise BadSource("it is cut short")


def _size_of(frame: bytes) -> tuple[int, int]:
    return int.from_bytes(frame[5:7]), int.from_bytes(frame[7:9])


def _decode_tidied(content: bytes, segments: _Segments, space: str) -> Array:
    """Decode strictly, without the flaws that libjpeg warns of although they change no pixel."""
    is_sequential = segments.frame.startswith(_SEQUENTIAL_FRAMES)
    header = _START
    for segment in segments.every:
        if segment.startswith(_JFIF) and segment[4:9] == b"JFIF\0":
            segment = segment[:9] + b"\1" + segment[10:]  # Only this major version exists.
        elif segment.startswith(_SCAN) and is_sequential:
            segment = segment[:-3] + b"\0\x3f\0"  # Some phones leave these unused fields at zero.
        if not segment.startswith(_ICC):
            header += segment
    scans, end, _ = content[segments.body_start :].partition(END)
    if not (end or is_sequential):  # Whole scans may be missing, which libjpeg would not notice.
        raise BadSource("it is cut short")
    unpadded = header + scans.rstrip(b"\0")
    # The last zero or two may be data, and not padding.
    for n_zeros in range(min(len(header) + len(scans) - len(unpadded), 2), 0, -1):
        with suppress(ValueError):
            return simplejpeg.decode_jpeg(unpadded + bytes(n_zeros) + END, space)
    return simplejpeg.decode_jpeg(unpadded + END, space)


def _read_orientation(content: bytes) -> Any:
    try:
        return pillow.read_orientation(pillow.open_with_pillow(content))
    except BadSource:  # Pillow opens only 8-bit files.
        exif = Image.Exif()
        for segment in _split(content).every:
            if segment.startswith(_EXIF) and segment[4:8] == b"Exif":
                with suppress(BadSource):
                    call_blaming_source(exif.load, segment[4:])
        return exif.get(ORIENTATION_TAG)
