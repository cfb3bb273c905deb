"""The formats of feature files. Each module checks an output, writes a table, and reads arrays."""

import os
from typing import IO, Any, Protocol

from lbpcore._feature_files.formats import csv, npz, parquet
from lbpcore._feature_files.formats.table import Table
from lbpcore._util.types import FilePath


class Format(Protocol):
    """What each format's module provides."""

    MAX_FEATURES: float

    def check_output(self, path: FilePath) -> None:
        """Raise now whatever would stop the file from being written."""

    def write(self, path: FilePath, table: Table, workers: int) -> None:
        """Write a table. Any older file stays whole until the new one is."""

    def read(self, file: IO[bytes], name: str, settings: dict[str, Any] | None) -> dict[str, Any]:
        """Read the array of this name, and any others that come with it at no cost."""


_BY_SUFFIX: dict[str, Format] = {".npz": npz, ".csv": csv, ".parquet": parquet}
SUFFIXES = tuple(_BY_SUFFIX)


def of(path: FilePath, default: Format | None = None) -> Format:
    """Choose the format that a file's name asks for."""
    name = os.fspath(path)
    found = next((_BY_SUFFIX[each] for each in SUFFIXES if name.lower().endswith(each)), default)
    if found is None:
        raise ValueError(f"the output's name must end in {' or '.join(SUFFIXES)}: {name}")
    return found


def check_width(path: FilePath, n_features: int) -> None:
    """Refuse rows that are too long to be read back from a file of this name."""
    if n_features > (most := of(path).MAX_FEATURES):
        raise ValueError(
            f"cannot write {os.fspath(path)}: a row has {n_features:,} features, and this format "
            f"holds {most:,}. Write an .npz file, or use fewer cells or bins"
        )
