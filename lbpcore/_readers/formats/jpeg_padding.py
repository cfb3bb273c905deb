"""Taking out the few bytes that webcams put before a JPEG stream's restart markers.

Those markers cut the data into intervals, and only decoding an interval shows where its data end.
Damage can leave bytes over too, but in one interval, while a webcam pads many.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

from lbpcore._readers.formats.jpeg_header import END, read_header

_MOST_PADDING = 8
_RESTART_MARKER = re.compile(rb"(\xff[\xd0-\xd7])")


def without_padding(stream: bytes, decode: Callable[[bytes], Any]) -> list[bytes]:
    """Return streams of which one is sound if padding was the only flaw, or none if it may not be.

    They differ in the last interval, whose padding shows only when the whole stream is decoded.
    `decode` raises libjpeg's first warning.
    """
    start = read_header(stream).stop
    header = stream[:start]
    *parts, last = _RESTART_MARKER.split(stream[start:].removesuffix(END))
    intervals = [interval.rstrip(b"\xff") for interval in parts[::2]]  # Any marker may follow 0xff.
    parts[::2] = [_trim(interval, header, decode) for interval in intervals]
    n_padded = sum(map(operator.ne, intervals, parts[::2]))
    if n_padded < 2:
        return []
    before_last = b"".join([header, *parts])
    return [before_last + last[: len(last) - n] + END for n in range(_MOST_PADDING + 1)]


def _trim(interval: bytes, header: bytes, decode: Callable[[bytes], Any]) -> bytes:
    """Drop the last bytes of an interval, as long as the decoder does not miss them."""
    for _ in range(_MOST_PADDING):
        if _is_too_short(interval[:-1], header, decode):
            break
        interval = interval[:-1]
    return interval


def _is_too_short(interval: bytes, header: bytes, decode: Callable[[bytes], Any]) -> bool:
    """Decode an interval as if it were the first. If it is whole, the flaw lies after it."""
    try:
        decode(header + interval + END)
    except ValueError as error:
        return "premature end" in str(error)
    return False
