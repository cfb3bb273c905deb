"""The finished work of a run, kept beside its output until that is whole.

`PATH.partial` is a folder with an SQLite database, which gives us commits that survive a kill, and
a lock that dies with its process. Rows are filed under a key made of their files' names, sizes and
times, so they serve a later run wherever those files then come in its order.
"""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self

import numpy as np

from lbpcore._batch.describing import Rows
from lbpcore._batch.sources import Source, is_path
from lbpcore._io import archives
from lbpcore._util.types import FilePath

_COMMIT_SECONDS = 1.0
_DATABASE = "rows.sqlite"
_TABLES = """
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE IF NOT EXISTS pieces (
        key BLOB, number INTEGER, is_last INTEGER, n_rows INTEGER, width INTEGER, page INTEGER,
        positions BLOB, labels BLOB, features BLOB
    );
    CREATE UNIQUE INDEX IF NOT EXISTS by_key ON pieces (key, number);
    DROP TABLE IF EXISTS sequence;
    CREATE TABLE sequence (number INTEGER PRIMARY KEY, key BLOB, name BLOB, reason BLOB);
"""


def key_of(source: Source) -> bytes:
    """An array cannot be told from another, so each gets a key that never comes again."""
    facts = []
    for given in source[1:]:
        if given is not None and not is_path(given):
            return os.urandom(16)
        try:
            status = None if given is None else os.stat(given)
        except (OSError, ValueError):
            return os.urandom(16)
        facts.append(status and (os.path.abspath(given), status.st_size, status.st_mtime_ns))
    return hashlib.sha256(ascii(facts).encode()).digest()[:16]


def encoded(text: str) -> bytes:
    """A file's name need not be valid Unicode."""
    return text.encode("utf-8", "surrogatepass")


def decoded(content: bytes) -> str:
    return content.decode("utf-8", "surrogatepass")


class Journal:
    def __init__(self, path: FilePath) -> None:
        self.path, self.folder = os.fspath(path), archives.writable_target(path) + ".partial"
        self.committed, self.is_spent = time.monotonic(), False

    def __enter__(self) -> Self:
        try:
            if not os.path.isdir(self.folder):
                os.mkdir(self.folder, 0o700)  # the output itself may be private
        except OSError as error:
            cause = (
                f"{self.folder} is in the way"
                if isinstance(error, FileExistsError)
                else error.strerror
            )
            raise type(error)(f"cannot write {self.path}: {cause}") from None
        try:
            try:
                self._connect()
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):
                    raise
                self._remove_files()  # it is damaged
                self._connect()
        except sqlite3.Error as error:
            raise self._explained(error) from None
        self._remove_files(only=".tmp")
        return self

    def _connect(self) -> None:
        self.database = sqlite3.connect(os.path.join(self.folder, _DATABASE), timeout=0)
        try:
            self.database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL; "
                f"PRAGMA page_size = 16384; BEGIN EXCLUSIVE; {_TABLES} COMMIT;"
            )
        except BaseException:
            self.database.close()
            raise

    def _explained(self, error: sqlite3.Error) -> OSError:
        if "locked" in str(error):
            return OSError(f"cannot write {self.path}: another run is writing it")
        return OSError(f"cannot write {self.path}: {error}. The same call again goes on from here")

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with suppress(sqlite3.Error):
            if not self.is_spent:
                self.database.commit()
                self.is_spent = not self.database.execute(
                    "SELECT 1 FROM pieces WHERE is_last"
                ).fetchone()
        if self.is_spent and os.name != "nt":  # while it is still locked, where that can be done
            self._remove_files()
        self.database.close()
        if self.is_spent:
            with suppress(OSError):  # another run may have begun
                if os.name == "nt":
                    self._remove_files()
                os.rmdir(self.folder)
        if isinstance(error, sqlite3.Error):
            raise self._explained(error) from None

    def _remove_files(self, only: str = "") -> None:
        for name in sorted(os.listdir(self.folder), reverse=True):
            if name.startswith((_DATABASE, ".lbpcore-")) and name.endswith(only):
                os.unlink(os.path.join(self.folder, name))

    def fact(self, name: str) -> str | None:
        found = self.database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return found and found[0]

    def note(self, name: str, value: str) -> None:
        self.database.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))

    def begin(self, settings: str, may_resume: bool) -> bool:
        """Whether there is earlier work under these settings. Any other is dropped."""
        if not may_resume or self.fact("settings") != settings:
            self.database.execute("DELETE FROM pieces")
            self.note("settings", settings)
        return bool(self.database.execute("SELECT 1 FROM pieces").fetchone())

    def width_of(self, key: bytes) -> int | None:
        """The length of a source's rows, if they are all here."""
        query = "SELECT width FROM pieces WHERE key = ? AND is_last"
        found = self.database.execute(query, (key,)).fetchone()
        return found and found[0]

    def add_piece(self, key: bytes, number: int, is_last: bool, rows: Rows | None) -> None:
        """A source's pieces are the same whenever they are made. It has no rows without labels."""
        values: tuple[Any, ...] = 0, 0, None, b"", b"", b""
        if rows:
            places = (a if a is None else a.astype(np.int64).tobytes() for a in rows[2:])
            values = *rows.features.shape, rows.page, *places, rows.features.tobytes()
        self.database.execute(
            "INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (key, number, is_last, *values),
        )

    def add_sources(self, sources: Iterable[tuple[Any, ...]]) -> None:
        self.database.executemany("INSERT INTO sequence VALUES (?, ?, ?, ?)", sources)
        if time.monotonic() > self.committed + _COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        self.database.commit()
        self.committed = time.monotonic()

    def pieces(self, columns: str) -> Iterator[Any]:
        """Those of the good sources, in order."""
        return self.database.execute(
            f"SELECT {columns} FROM sequence CROSS JOIN pieces INDEXED BY by_key USING (key) "
            "WHERE reason IS NULL ORDER BY sequence.number, pieces.number"
        )

    def skipped(self) -> list[tuple[str, str]]:
        query = "SELECT name, reason FROM sequence WHERE reason IS NOT NULL ORDER BY number"
        return [(decoded(name), decoded(reason)) for name, reason in self.database.execute(query)]
