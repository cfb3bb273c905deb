"""The finished work of a run, kept in the folder ``PATH.partial`` until the output is whole.

The rows lie in logs, under their sources' names and fingerprints, so they serve a later run
wherever those sources then come in its order. Only the logs outlive a run. What it knows about them
is in a temporary SQLite database, which spills to disk, so memory does not grow with the sources.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

from lbpcore import _storage
from lbpcore._feature_files import records
from lbpcore._feature_files.records import Entry, LogWriter, Record
from lbpcore._sources import Batch, Source, fingerprint
from lbpcore._util.types import FilePath

_LOCK = "lock"
_NOTE = "fit.note"
_ENTRY_COLUMNS = "log, start, stop, position, n_sources, first, n_features"
_TABLES = f"""
    CREATE TABLE finished (name, fingerprint, {_ENTRY_COLUMNS});
    CREATE TABLE output ({_ENTRY_COLUMNS});
"""


class Journal:
    """The working folder of one output. As a context manager, it holds the folder's lock.

    Attributes
    ----------
    resumes : bool
        Whether an earlier run left rows that this one may use.
    is_spent : bool
        Set it once the output is whole. The folder is then removed at the end.
    """

    log: LogWriter

    def __init__(self, path: FilePath) -> None:
        self.path = os.fspath(path)
        self.folder = _storage.working_folder_of(path)
        self.resumes = False
        self.is_spent = False
        self._partial_source: int | None = None
        self._outdated: list[str] = []

    def __enter__(self) -> Self:
        try:
            if not os.path.isdir(self.folder):
                os.mkdir(self.folder, 0o700)  # The output itself may be private.
        except FileExistsError:
            raise FileExistsError(
                f"cannot write {self.path}: {self.folder} is in the way"
            ) from None
        except OSError as error:
            raise type(error)(f"cannot write {self.path}: {error.strerror}") from None
        self._lock = self._take_lock()
        try:
            _storage.settle_csv(self.path)
            self._remove(name for name in self._own_files() if name.endswith(".tmp"))
            self._index = sqlite3.connect("")
            self._index.executescript(_TABLES)
        except BaseException:
            self._lock.close()
            raise
        return self

    def _take_lock(self) -> sqlite3.Connection:
        """Lock an empty database. SQLite's lock works everywhere, and dies with its process."""
        path = os.path.join(self.folder, _LOCK)
        try:
            if os.path.isfile(path) and os.path.getsize(path):  # It is damaged.
                os.truncate(path, 0)
            lock = sqlite3.connect(path, timeout=0)
            try:
                lock.executescript("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE;")
            except BaseException:
                lock.close()
                raise
        except sqlite3.Error as error:
            cause = "another run is writing it" if "locked" in str(error) else error
            raise OSError(f"cannot write {self.path}: {cause}") from None
        return lock

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._index.close()
        is_finished = self.is_spent or not self._holds_finished_work()
        if is_finished:
            self._remove(self._own_files())
        if is_finished and os.name != "nt":  # Windows cannot remove a file that is open.
            self._remove([_LOCK])
        self._lock.close()
        if is_finished:
            with suppress(OSError):  # Another run may have begun.
                self._remove([_LOCK] if os.name == "nt" else [])
                os.rmdir(self.folder)
        if isinstance(error, sqlite3.Error):
            raise OSError(f"cannot write {self.path}: {error}, in the temporary folder") from None

    def _holds_finished_work(self) -> bool:
        names = self._own_files()
        logs = (name for name in names if name.endswith(records.SUFFIX))
        return _NOTE in names or any(
            any(records.finished_sources(self.folder, log)) for log in logs
        )

    def _own_files(self) -> list[str]:
        """List the working files of this release and earlier ones, apart from the lock."""
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        return [n for n in names if n.endswith((records.SUFFIX, ".tmp", _NOTE)) or "sqlite" in n]

    def _remove(self, names: Any) -> None:
        for name in list(names):
            with suppress(OSError):  # On Windows, a killed run's worker may still have it open.
                os.unlink(os.path.join(self.folder, name))

    def read_note(self, key: str) -> str | None:
        """Return the text that was noted under this key, if it is there and undamaged."""
        with suppress(OSError, ValueError), open(os.path.join(self.folder, _NOTE)) as file:
            checksum, text = file.read().split("\n", 1)
            return text if checksum == _digest(key + text) else None
        return None

    def write_note(self, key: str, text: str) -> None:
        """Keep an ASCII text for a later run, in place of any other."""
        with open(os.path.join(self.folder, _NOTE), "w") as file:
            file.write(f"{_digest(key + text)}\n{text}")

    def begin(self, settings: str) -> None:
        """Index the earlier work under these settings. Any other goes once this run has rows."""
        prefix = _digest(settings)
        self.log = LogWriter(self.folder, f"{prefix}-{os.urandom(4).hex()}", self.path)
        for name in self._own_files():
            n_before = self._index.total_changes
            if name.startswith(prefix):
                found = records.finished_sources(self.folder, name)
                self._index.executemany(
                    "INSERT INTO finished VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    ((_encoded(each), key, *_stored(entry)) for each, key, entry in found),
                )
            if self._index.total_changes > n_before:
                self.resumes = True
            elif name != _NOTE:
                self._outdated.append(name)
        self._index.execute("CREATE INDEX by_name ON finished (name, fingerprint)")

    def split_off_finished(self, batch: Batch) -> Iterator[tuple[Batch, list[Entry] | None]]:
        """Cut a batch into runs of sources that are new, and runs with their earlier entry."""
        entries = list(map(self._earlier_entry, batch.sources()))
        start = 0
        for stop in range(1, len(batch) + 1):
            if stop < len(batch) and _follows(entries[stop - 1], entries[stop]):
                continue
            part = batch.part(start, stop)
            entry = entries[start]
            yield part, entry and [entry._replace(first=part.first, n_sources=len(part))]
            start = stop

    def _earlier_entry(self, source: Source) -> Entry | None:
        name = _encoded(source.name)
        # Most sources that are still to do are ruled out by their names, without a look at a file.
        if not self._index.execute("SELECT 1 FROM finished WHERE name = ?", (name,)).fetchone():
            return None
        query = f"SELECT {_ENTRY_COLUMNS} FROM finished WHERE name = ? AND fingerprint = ?"
        found = self._index.execute(query, (name, fingerprint(source))).fetchone()
        return found and Entry(*found)

    def add(self, entry: Entry) -> None:
        """Make an entry's rows the next ones of the output."""
        self._index.execute("INSERT INTO output VALUES (?, ?, ?, ?, ?, ?, ?)", _stored(entry))
        self._partial_source = entry.first if entry.is_partial else None
        if self._outdated and not entry.is_partial:
            self._remove(self._outdated)
            self._outdated = []

    def drop(self, number: int) -> None:
        """Take back any rows that a source gave before it failed."""
        if number == self._partial_source:
            self._index.execute("DELETE FROM output WHERE first = ?", (number,))

    def records(self) -> Iterator[Record]:
        """Yield the output's records in order. Each can be read until the next is drawn."""
        for found in self._index.execute("SELECT * FROM output ORDER BY rowid"):
            yield from records.records_of(self.folder, Entry(*found))


def _stored(entry: Entry) -> tuple[Any, ...]:
    return tuple(getattr(entry, name) for name in _ENTRY_COLUMNS.split(", "))


def _follows(before: Entry | None, after: Entry | None) -> bool:
    """Tell whether two sources are both new, or are neighbours in one record."""
    if before is None or after is None:
        return before is after
    return after == before._replace(position=before.position + 1)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _encoded(name: str) -> bytes:
    """Encode a name, which like a file's need not be valid Unicode."""
    return name.encode("utf-8", "surrogatepass")
