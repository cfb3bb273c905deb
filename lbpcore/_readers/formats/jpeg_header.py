"""The segments of a JPEG header, for the streams that simplejpeg does not take as they are.

libjpeg reports only the first flaw that it meets, so a harmless one would hide any damage after it.
`tidy` takes those out. The markers are those of table B.1 in ITU-T T.81.
"""

import re
from typing import NamedTuple

from lbpcore._readers.errors import BadSource

START = b"\xff\xd8"
END = b"\xff\xd9"
EXIF_OR_XMP = b"\xff\xe1"
_JFIF = b"\xff\xe0"
_ICC_PROFILE = b"\xff\xe2"
_SCAN = b"\xff\xda"
_SEQUENTIAL_FRAMES = (b"\xff\xc0", b"\xff\xc1", b"\xff\xc9")
_LOSSY_FRAMES = (*_SEQUENTIAL_FRAMES, b"\xff\xc2", b"\xff\xca")
_FRAMES = (*_LOSSY_FRAMES, b"\xff\xc3")
_MARKER_WITH_LENGTH = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")


class Header(NamedTuple):
    """The segments up to the first scan's data, each with its marker, and where they stop."""

    segments: list[bytes]
    frame: bytes
    stop: int

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return int.from_bytes(self.frame[5:7]), int.from_bytes(self.frame[7:9])

    @property
    def is_lossy(self) -> bool:
        """Whether the stream is not of the lossless kind."""
        return self.frame.startswith(_LOSSY_FRAMES)

    @property
    def is_usual(self) -> bool:
        """Whether the stream is lossy, and has 8 bits."""
        return self.is_lossy and self.frame[4] == 8


def read_header(content: bytes) -> Header:
    """Find the header's segments, and skip any stray bytes between them."""
    segments: list[bytes] = []
    stop = len(START)
    while marker := _MARKER_WITH_LENGTH.search(content, stop):
        length = int.from_bytes(content[marker.end() : marker.end() + 2])
        stop = marker.end() + length
        segments.append(content[marker.start() : stop])
        if marker[0] == _SCAN:
            return Header(segments, _find_frame(segments), stop)
    raise BadSource("it is cut short")


def _find_frame(segments: list[bytes]) -> bytes:
    for segment in segments:
        if segment.startswith(_FRAMES) and len(segment) > 9:
            return segment
    raise BadSource("it is damaged, or a kind of JPEG that is not supported, like JPEG-LS")


def tidy(content: bytes, header: Header) -> list[bytes]:
    """Remove the flaws that libjpeg warns of although they change no pixel.

    Zeros before the end marker are padding, but the first one or two may be data. So this returns
    up to three streams, of which one is sound if the file is.
    """
    is_sequential = header.frame.startswith(_SEQUENTIAL_FRAMES)
    scans, end, _ = content[header.stop :].partition(END)
    if not (end or is_sequential):  # Whole scans may be missing, which libjpeg would not notice.
        raise BadSource("it is cut short")
    segments = [_tidy_segment(segment, is_sequential) for segment in header.segments]
    unpadded = scans.rstrip(b"\0")
    n_zeros = min(len(scans) - len(unpadded), 2)
    return [b"".join([START, *segments, unpadded, bytes(n), END]) for n in range(n_zeros, -1, -1)]


def _tidy_segment(segment: bytes, is_sequential: bool) -> bytes:
    if segment.startswith(_ICC_PROFILE):
        return b""
    if segment.startswith(_JFIF) and segment[4:9] == b"JFIF\0":
        return segment[:9] + b"\1" + segment[10:]  # Only this major version exists.
    if segment.startswith(_SCAN) and is_sequential:
        return segment[:-3] + b"\0\x3f\0"  # Some phones leave these unused fields at zero.
    return segment
