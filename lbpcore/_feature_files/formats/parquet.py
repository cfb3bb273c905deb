"""Feature files as Parquet, with the descriptor and the settings in the file's metadata."""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

import numpy as np

from lbpcore import _storage
from lbpcore._feature_files.formats.table import Table, place_arrays, split_places
from lbpcore._util import threads
from lbpcore._util.extras import needing
from lbpcore._util.types import Array, FilePath

# Readers refuse a schema of over a million entries. Its root, the path and the places take five.
MAX_FEATURES: float = 1_000_000 - 5
_GROUP_BYTES = 48 << 20
_ROWS_AT_ONCE = 64  # Transposing is quickest in pieces that stay in the cache.


def _pyarrow() -> Any:
    with needing("parquet"):
        import pyarrow
        import pyarrow.parquet
    return pyarrow


def check_output(path: FilePath) -> None:
    """Refuse a path that holds any other Parquet file, which may be where the images come from."""
    pyarrow = _pyarrow()
    _storage.check_replaceable(path, "features")
    if os.path.isfile(path) and _storage.kind_of(path) is None:
        with suppress(pyarrow.ArrowException), open(path, "rb") as file:
            pyarrow.parquet.read_schema(file)
            raise FileExistsError(
                f"cannot write {os.fspath(path)}: it holds a table that lbpcore did not write"
            )


def write(path: FilePath, table: Table, workers: int) -> None:
    """Write a row group on one thread while this one gathers the next."""
    pyarrow = _pyarrow()
    feature_type = pyarrow.from_numpy_dtype(table.dtype)
    fields = [("path", pyarrow.string())]
    fields += [(name, pyarrow.int64()) for name in table.place_columns]
    fields += [(name, feature_type) for name in table.names.tolist()]
    schema = pyarrow.schema(fields, _storage.parquet_metadata(table.facts))
    located = ["path", *table.place_columns]
    with (
        _storage.replacing(path, table.folder) as file,
        pyarrow.parquet.ParquetWriter(
            file,
            schema,
            use_dictionary=["path"],
            write_statistics=located,
            write_page_checksum=True,
        ) as writer,
        ThreadPoolExecutor(1) as pool,
    ):
        writing: Future[None] | None = None
        for group in _row_groups(table):
            if writing is not None:
                writing.result()
            writing = pool.submit(writer.write_batch, group.as_batch(schema))
            if workers == 1:
                writing.result()
        if writing is not None:
            writing.result()


class _RowGroup:
    """Rows that are gathered by column."""

    def __init__(self, table: Table, n_rows: int) -> None:
        self.paths: list[bytes] = []
        self.places = np.empty((len(table.place_columns), n_rows), np.int64)
        self.features = np.empty((len(table.names), n_rows), table.dtype)

    @property
    def room(self) -> int:
        """The number of rows that it still lacks."""
        return int(self.features.shape[1]) - len(self.paths)

    def add(self, paths: Array, places: Array, features: Array) -> None:
        """Append rows, for which there must be room."""
        start = len(self.paths)
        self.paths += paths.tolist()
        self.places[:, start : len(self.paths)] = places.T
        at_once = max(_ROWS_AT_ONCE, (1 << 14) // features.shape[1])
        for low, high in threads.blocks(len(features), at_once):
            self.features[:, start + low : start + high] = features[low:high].T

    def as_batch(self, schema: Any) -> Any:
        """Wrap the columns without a copy. `pyarrow.array` would import pandas, which is slow."""
        pyarrow = _pyarrow()
        edges = np.cumsum([0, *map(len, self.paths)], dtype=np.int32)
        buffers = [[edges, b"".join(self.paths)], *([c] for c in (*self.places, *self.features))]
        columns = [
            pyarrow.Array.from_buffers(kind, len(self.paths), [None, *map(pyarrow.py_buffer, own)])
            for kind, own in zip(schema.types, buffers, strict=True)
        ]
        return pyarrow.RecordBatch.from_arrays(columns, schema=schema)


def _row_groups(table: Table) -> Iterator[_RowGroup]:
    row_bytes = len(table.names) * table.dtype.itemsize + table.name_length + 64
    sizes = threads.blocks(table.n_rows, _GROUP_BYTES // row_bytes)
    groups = (_RowGroup(table, stop - start) for start, stop in sizes)
    group = None
    for record in table.records():
        # Parquet holds only valid Unicode, which a file's name need not be.
        names = [name.encode("utf-8", "backslashreplace") for name in record.read("names").tolist()]
        paths = np.array(names, object).repeat(record.read("lengths"))
        columns = [paths, table.places_of(record), record.read("features")]
        while len(columns[0]):
            group = group or next(groups)
            room = group.room
            group.add(*(column[:room] for column in columns))
            columns = [column[room:] for column in columns]
            if not group.room:
                yield group
                group = None


def read(file: IO[bytes], name: str, settings: dict[str, Any] | None) -> dict[str, Any]:
    """Read the features, or else all the other arrays."""
    parquet = _storage.open_parquet(file)
    header = parquet.schema_arrow.names
    spans, first_feature = split_places(header)
    if name == "features":
        dtype = np.int64 if settings and settings["norm"] is None else np.float32
        return {name: _matrix(parquet, header[first_feature:], dtype)}
    known_paths: dict[str, str] = {}  # Equal paths share one string.
    chunks = parquet.read(["path"])[0].chunks
    paths = [known_paths.setdefault(path, path) for chunk in chunks for path in chunk.to_pylist()]
    return place_arrays(spans, _matrix(parquet, header[1:first_feature], np.int64)) | {
        "names": np.array(header[first_feature:]),
        "paths": np.array(paths, object),
    }


def _matrix(parquet: Any, columns: list[str], dtype: Any) -> Array:
    """Read columns of numbers into one array, a row group at a time."""
    matrix = np.empty((parquet.metadata.num_rows, len(columns)), dtype)
    start = 0
    for group in range(parquet.num_row_groups if columns else 0):
        table = parquet.read_row_group(group, columns)
        matrix[start : start + len(table)] = np.array([c.to_numpy() for c in table.columns]).T
        start += len(table)
    return matrix
