"""An image file that is given as a path, as bytes or as a file object."""

import io
import os
import stat
from dataclasses import dataclass
from typing import IO, Any

from lbpcore._readers.errors import BadSource, call_blaming_source

_READ_AT_ONCE = 1 << 18  # A file of up to this many bytes takes one system call to read.
# Without O_NONBLOCK, opening a pipe would wait for ever.
_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


@dataclass(slots=True)
class EncodedFile:
    """A file before decoding. `head` holds its first bytes, or all of them if it is small.

    The rest is at `path`, or in `stream`, which is the user's own file object.
    """

    name: str
    head: bytes
    n_bytes: int
    path: str | None = None
    stream: IO[bytes] | None = None

    @property
    def is_small(self) -> bool:
        """Whether `head` is the whole file."""
        return len(self.head) == self.n_bytes

    def open(self) -> IO[bytes]:
        """Open the file at its start. The caller closes the result."""
        if self.is_small:
            return io.BytesIO(self.head)
        if self.stream is not None:
            return io.BufferedReader(_BorrowedStream(self.stream))
        assert self.path is not None
        return open(self.path, "rb")

    def content(self) -> bytes:
        """Return all the file's bytes."""
        if self.is_small:
            return self.head
        with self.open() as stream:
            return stream.read()


def from_path(path: str) -> EncodedFile:
    """Read the start of an ordinary file."""
    handle = os.open(path, _FLAGS)
    try:
        status = os.fstat(handle)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(f"cannot read {path}: it is not an ordinary file")
        head = os.read(handle, min(status.st_size, _READ_AT_ONCE))
    finally:
        os.close(handle)
    return EncodedFile(path, head, status.st_size, path)


def from_content(content: Any, name: str) -> EncodedFile:
    """Take bytes, or a binary file object from its present position.

    A file object that can seek keeps its position, so that it can be read again. One that stands
    at its end, as it does after being written, is read from its start.
    """
    if hasattr(content, "read"):
        return call_blaming_source(_from_stream, content, name)
    return EncodedFile(name, bytes(content), memoryview(content).nbytes)


def _from_stream(stream: IO[bytes], name: str) -> EncodedFile:
    if getattr(stream, "closed", False):
        raise BadSource("the file object is closed")
    if isinstance(stream, io.TextIOBase):
        raise BadSource("the file object is in text mode: open it with 'rb'")
    if not (hasattr(stream, "seekable") and stream.seekable()):
        return from_content(stream.read(), name)
    position = stream.tell()
    try:
        stream.seek(0, os.SEEK_END)
        n_bytes = stream.tell()
        start = position if position < n_bytes else 0
        stream.seek(start)
        if start or n_bytes <= _READ_AT_ONCE:
            return from_content(stream.read(), name)
        return EncodedFile(name, stream.read(_READ_AT_ONCE), n_bytes, stream=stream)
    finally:
        stream.seek(position)


class _BorrowedStream(io.RawIOBase):
    """A view of a user's file object that never closes it, and puts its position back."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._position = stream.tell()
        stream.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        call_blaming_source(self._stream.seek, offset, whence)
        return self._stream.tell()

    def readall(self) -> bytes:
        return call_blaming_source(self._stream.read)

    def readinto(self, buffer: Any) -> int:
        content = call_blaming_source(self._stream.read, len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def close(self) -> None:
        if not self.closed and not getattr(self._stream, "closed", False):
            self._stream.seek(self._position)
        super().close()
