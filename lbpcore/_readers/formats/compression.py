"""Decompressing a volume's voxels, as far as their checksum."""

import bz2
import io
from collections.abc import Callable
from typing import IO, Any

from lbpcore._readers.errors import BadSource, call_blaming_source
from lbpcore._util.extras import needing

_PIECE_BYTES = 1 << 16
_SPARE_BYTES = 1 << 20


def decode(stream: IO[bytes], encoding: str, n_bytes: int) -> bytes:
    """Decode the rest of a stream, verify any checksum, and refuse it unless it has `n_bytes`."""
    if encoding == "raw":
        check_length(stream, stream.tell() + n_bytes)
        return stream.read()
    if encoding == "hex":
        raw = call_blaming_source(bytes.fromhex, stream.read().decode("latin-1"))
        return decode(io.BytesIO(raw), "raw", n_bytes)
    if encoding in ("gzip", "gz", "zlib"):
        return call_blaming_source(_decompress, stream, _make_inflater, n_bytes)
    if encoding in ("bzip2", "bz2"):
        return call_blaming_source(_decompress, stream, bz2.BZ2Decompressor, n_bytes)
    raise BadSource(f"its encoding, {encoding}, is not supported")


def check_length(stream: IO[bytes], n_bytes: int) -> None:
    """Refuse a file that has fewer than `n_bytes` in all, without reading it."""
    position = stream.tell()
    if stream.seek(0, io.SEEK_END) < n_bytes:
        raise BadSource("it is cut short")
    stream.seek(position)


def _make_inflater() -> Any:
    with needing("medical"):
        from zlib_ng import zlib_ng  # Python's own zlib takes half as long again.

    return zlib_ng.decompressobj(32 + zlib_ng.MAX_WBITS)  # It takes zlib's wrapper, or gzip's.


def _decompress(stream: IO[bytes], make_decompressor: Callable[[], Any], n_bytes: int) -> bytes:
    """Decompress a piece at a time, so that memory is used only as data are found.

    This stops at the first checksum after `n_bytes`. What follows is ignored, such as the line
    break that a text editor adds when it saves a header.
    """
    limit = 2 * n_bytes + _SPARE_BYTES
    content = io.BytesIO()
    decompressor = make_decompressor()
    while content.tell() < n_bytes or not decompressor.eof:
        compressed = decompressor.unused_data or stream.read(_PIECE_BYTES)
        if not compressed:
            raise BadSource("it is cut short")
        if decompressor.eof:  # Parallel compressors write several streams in a row.
            decompressor = make_decompressor()
        content.write(decompressor.decompress(compressed, limit - content.tell()))
        if content.tell() >= limit:
            raise BadSource("it is damaged: it holds far more voxels than its header says")
    return content.getvalue()
