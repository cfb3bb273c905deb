"""Feature files as NumPy archives."""

import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from lbpcore import _storage
from lbpcore._extraction import PLACE_COLUMNS
from lbpcore._feature_files.formats.table import Table
from lbpcore._storage import Streamed
from lbpcore._util import threads
from lbpcore._util.types import Array, FilePath

MAX_FEATURES = math.inf
_BYTES_AT_ONCE = 1 << 22


def check_output(path: FilePath) -> None:
    """Refuse a path that holds another kind of file."""
    _storage.check_replaceable(path, "features")


def write(path: FilePath, table: Table, workers: int) -> None:
    """Write each array in one pass over the journal."""
    text = np.dtype(f"U{table.name_length}")
    n_rows = table.n_rows
    arrays = {
        "features": Streamed(table.dtype, (n_rows, len(table.names)), table.column("features")),
        "paths": Streamed(text, (n_rows,), _paths(table, text.itemsize), is_deflated=True),
        "run_paths": Streamed(text, (table.n_runs,), table.column("names"), is_deflated=True),
        "run_lengths": Streamed(np.int64, (table.n_runs,), table.column("lengths")),
    }
    for place in table.places:
        shape = (n_rows, 2) if place == "positions" else (n_rows,)
        arrays[place] = Streamed(np.int64, shape, table.column(place))
    with _storage.replacing(path, table.folder) as file:
        _storage.write(file, "features", names=table.names, **table.facts, **arrays)


def _paths(table: Table, itemsize: int) -> Iterator[Array]:
    """Yield each row's path, in pieces of bounded size."""
    for record in table.records():
        names = record.read("names")
        ends = record.read("lengths").cumsum()
        for start, stop in threads.blocks(len(record.rows), _BYTES_AT_ONCE // itemsize):
            yield names[ends.searchsorted(np.arange(start, stop), "right")]


def read(file: IO[bytes], name: str, settings: dict[str, Any] | None) -> dict[str, Any]:
    """Read one array. Numbers are memory-mapped, and equal paths share one string."""
    arrays = _storage.read(file, "features")
    if name == "paths" and "run_paths" in arrays:
        return {name: arrays["run_paths"].astype(object).repeat(arrays["run_lengths"])}
    if name == "paths":
        return {name: arrays[name].astype(object)}
    if name in PLACE_COLUMNS and name not in arrays:
        return {name: None}
    return {name: arrays[name] if name == "names" else _storage.mapped(file, arrays, name)}
