"""Decompressing a volume's voxels with Python's own modules, as far as their checksum."""

import bz2
import gzip
import io
import zlib
from collections.abc import Callable
from typing import IO, Any

from lbpcore._io.errors import BadSource

_PIECE_BYTES = 1 << 20


def decode(stream: IO[bytes], encoding: str, n_bytes: int) -> bytes:
    """Decode the rest of a stream, verify any checksum, and refuse it unless it has `n_bytes`."""
    if encoding == "raw":
        check_length(stream, stream.tell() + n_bytes)
        return stream.read()
    if encoding not in _DECODERS:
        raise BadSource(f"its encoding, {encoding}, is not supported")
    limit = 2 * n_bytes + _PIECE_BYTES
    try:
        content = _DECODERS[encoding](stream, limit)
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise BadSource(f"it is cut short or damaged: {error}") from error
    if len(content) < n_bytes:
        raise BadSource("it is cut short")
    if len(content) >= limit:
        raise BadSource("it is damaged: it holds far more voxels than its header says")
    return content


def check_length(stream: IO[bytes], n_bytes: int) -> None:
    """Refuse a file that has fewer than `n_bytes` in all, without reading it."""
    position = stream.tell()
    if stream.seek(0, io.SEEK_END) < n_bytes:
        raise BadSource("it is cut short")
    stream.seek(position)


def _read_pieces(stream: Any, limit: int) -> bytes:
    """Read a compressed file a piece at a time, so that memory is used only as data are found."""
    content = io.BytesIO()
    try:
        while content.tell() < limit and (piece := stream.read1(_PIECE_BYTES)):
            content.write(piece)
    except gzip.BadGzipFile as error:
        # A text editor that saves a header adds a line break after the last checksum.
        if not str(error).startswith("Not a gzipped file"):
            raise
    return content.getvalue()


def _inflate(stream: IO[bytes], limit: int) -> bytes:
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)  # This takes zlib's wrapper, or gzip's.
    content = inflater.decompress(stream.read(), limit)
    if len(content) < limit and not inflater.eof:
        raise EOFError("its compressed data have no end")
    return content


# A decoder takes a stream, and a limit on the bytes that it may give.
_DECODERS: dict[str, Callable[[IO[bytes], int], bytes]] = {
    "gzip": lambda stream, limit: _read_pieces(gzip.GzipFile(fileobj=stream, mode="rb"), limit),
    "bzip2": lambda stream, limit: _read_pieces(bz2.BZ2File(stream), limit),
    "zlib": _inflate,
    "hex": lambda stream, _: bytes.fromhex(stream.read().decode()),
}
_DECODERS["gz"] = _DECODERS["gzip"]
_DECODERS["bz2"] = _DECODERS["bzip2"]
