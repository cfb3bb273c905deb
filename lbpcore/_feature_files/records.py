"""Blocks of rows as records in log files, which workers append to.

A record is a checksum, a header, and then the arrays of `_layout` end to end. A log is only ever
appended to, so a kill or a full disk can spoil no more than its last record.
"""

import math
import os
import struct
import threading
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import IO, NamedTuple

import numpy as np

from lbpcore._extraction import Rows
from lbpcore._sources import FINGERPRINT_BYTES, NO_FINGERPRINT
from lbpcore._util.types import Array, DType

SUFFIX = ".rows"
_CHECKSUM = struct.Struct("<I")
_HEADER = struct.Struct("<5Q5?")
_BUFFER_BYTES = 512  # A resumed run may read one source's row here, and the next far away.
_INTEGER = np.dtype(np.int64)
_FINGERPRINT = np.dtype(f"V{FINGERPRINT_BYTES}")


class _RecordHeader(NamedTuple):
    n_sources: int
    n_rows: int
    n_features: int
    name_length: int
    part: int
    is_partial: bool
    are_counts: bool
    has_pages: bool
    has_positions: bool
    has_labels: bool


class _Section(NamedTuple):
    """An array of a record. It has an item for each row, or else for each source."""

    dtype: DType
    item_shape: tuple[int, ...]
    is_by_row: bool
    offset: int


@lru_cache(maxsize=256)
def _layout(header: _RecordHeader) -> tuple[dict[str, _Section], int]:
    """Return where each of a record's arrays lies after the header, and their total size."""
    by_source = {
        "fingerprints": (_FINGERPRINT, ()),
        "names": (np.dtype(f"U{header.name_length}"), ()),
        "lengths": (_INTEGER, ()),
    }
    by_row = {
        "pages": (_INTEGER, ()),
        "positions": (_INTEGER, (2,)),
        "labels": (_INTEGER, ()),
        "features": (_INTEGER if header.are_counts else np.dtype("f4"), (header.n_features,)),
    }
    sections = {}
    size = 0
    for name, (dtype, item_shape) in (by_source | by_row).items():
        if getattr(header, f"has_{name}", True):
            sections[name] = _Section(dtype, item_shape, name in by_row, size)
            count = header.n_rows if name in by_row else header.n_sources
            size += count * math.prod(item_shape) * dtype.itemsize
    return sections, size


class Entry(NamedTuple):
    """Where the rows of consecutive sources lie. It stands for their `Rows`.

    Attributes
    ----------
    log : str
        The log's name within its folder.
    start, stop : int
        The bytes of the log that hold one record, or all those of one large source.
    position, n_sources : int
        The first source's index within the record, and the number of sources.
    first, n_features, is_partial
        As for `Rows`.
    """

    log: str
    start: int
    stop: int
    position: int
    n_sources: int
    first: int = 0
    n_features: int = 0
    is_partial: bool = False

    @property
    def numbers(self) -> range:
        """The sources' numbers."""
        return range(self.first, self.first + self.n_sources)


class LogWriter(NamedTuple):
    """Appends records to logs whose names start with `prefix`. Each thread has its own."""

    folder: str
    prefix: str
    output: str

    def append(self, rows: Rows) -> Entry:
        """Write a block of rows, and return where it lies."""
        names = np.array(rows.names)
        header = _RecordHeader(
            n_sources=len(names),
            n_rows=len(rows.features),
            n_features=rows.n_features,
            name_length=names.itemsize // 4,
            part=rows.part,
            is_partial=rows.is_partial,
            are_counts=rows.features.dtype.kind == "i",
            has_pages=rows.pages is not None,
            has_positions=rows.positions is not None,
            has_labels=rows.labels is not None,
        )
        given = {"names": names, "fingerprints": np.frombuffer(rows.fingerprints, _FINGERPRINT)}
        pieces: list[bytes | memoryview] = [_HEADER.pack(*header)]
        for name, section in _layout(header)[0].items():
            array = given[name] if name in given else getattr(rows, name)
            pieces.append(np.ascontiguousarray(array, section.dtype).reshape(-1).view("u1").data)
        checksum = 0
        for piece in pieces:
            checksum = zlib.crc32(piece, checksum)

        log = f"{self.prefix}-{os.getpid()}-{threading.get_ident():x}{SUFFIX}"
        try:
            with open(os.path.join(self.folder, log), "ab") as file:
                start = file.tell()
                file.writelines([_CHECKSUM.pack(checksum), *pieces])
                stop = file.tell()
        except OSError as error:
            raise OSError(
                f"cannot write {self.output}: {error.strerror}. "
                "The same call again goes on from here"
            ) from None
        return Entry(
            log,
            start,
            stop,
            position=0,
            n_sources=header.n_sources,
            first=rows.first,
            n_features=rows.n_features,
            is_partial=rows.is_partial,
        )


class Record:
    """A record in an open log, or the part of it that belongs to some of its sources."""

    def __init__(self, file: IO[bytes], start: int) -> None:
        self._file = file
        file.seek(start)
        (self._checksum,) = _CHECKSUM.unpack(file.read(_CHECKSUM.size))
        self.header = _RecordHeader(*_HEADER.unpack(file.read(_HEADER.size)))
        self._sections, size = _layout(self.header)
        self._arrays_start = file.tell()
        self.start = start
        self.stop = self._arrays_start + size
        self.sources = range(self.header.n_sources)
        self.rows = range(self.header.n_rows)

    def narrow(self, position: int, n_sources: int) -> None:
        """Keep to this many sources, from this index."""
        if n_sources < len(self.sources):
            lengths = self.read("lengths")
            first_row = int(lengths[:position].sum())
            self.rows = range(first_row, first_row + int(lengths[position:][:n_sources].sum()))
            self.sources = range(position, position + n_sources)

    def has(self, name: str) -> bool:
        """Tell whether the record has this array."""
        return name in self._sections

    def read(self, name: str) -> Array:
        """Read one of the arrays."""
        section = self._sections[name]
        items = self.rows if section.is_by_row else self.sources
        item_size = math.prod(section.item_shape) * section.dtype.itemsize
        self._file.seek(self._arrays_start + section.offset + items.start * item_size)
        content = self._file.read(len(items) * item_size)
        return np.frombuffer(content, section.dtype).reshape(len(items), *section.item_shape)

    def is_sound(self) -> bool:
        """Tell whether the record is whole, and matches its checksum."""
        if self.stop > os.fstat(self._file.fileno()).st_size:
            return False
        self._file.seek(self.start + _CHECKSUM.size)
        checksum = 0
        while n_left := self.stop - self._file.tell():
            checksum = zlib.crc32(self._file.read(min(n_left, 1 << 20)), checksum)
        return checksum == self._checksum


def records_of(folder: str, entry: Entry) -> Iterator[Record]:
    """Yield the records of an entry, narrowed to its sources."""
    with open(os.path.join(folder, entry.log), "rb", buffering=_BUFFER_BYTES) as file:
        start = entry.start
        while start < entry.stop:
            record = Record(file, start)
            record.narrow(entry.position, entry.n_sources)
            yield record
            start = record.stop


def finished_sources(folder: str, log: str) -> Iterator[tuple[str, bytes, Entry]]:
    """Yield the name, fingerprint and entry of each whole source in a log, up to any damage."""
    with open(os.path.join(folder, log), "rb") as file:
        start = source_start = 0
        while True:
            try:
                record = Record(file, start)
            except (struct.error, TypeError, ValueError, OverflowError):
                return
            if not record.is_sound():
                return
            header = record.header
            source_start = source_start if header.part else start
            start = record.stop
            if header.is_partial:
                continue
            names = record.read("names").tolist()
            for position, fingerprint in enumerate(record.read("fingerprints").tolist()):
                if fingerprint != NO_FINGERPRINT:
                    entry = Entry(log, source_start, start, position, 1, 0, header.n_features)
                    yield names[position], fingerprint, entry
