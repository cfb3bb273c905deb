"""Feature files as CSV, with the descriptor and the settings in an archive beside them."""

import csv
import math
import re
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

import numpy as np

from lbpcore import _storage
from lbpcore._feature_files.formats.csv_lines import format_lines
from lbpcore._feature_files.formats.csv_parsing import parse_lines, starts_a_formula
from lbpcore._feature_files.formats.table import Table, place_arrays, split_places
from lbpcore._util import threads
from lbpcore._util.types import Array, FilePath

MAX_FEATURES = math.inf
_VALUES_AT_ONCE = 1 << 17
_MOST_THREADS = 8  # More would only wait for the disk.
_LINE = re.compile(rb"[^\r\n]*")
_FRACTION_AT_LINE_END = re.compile(rb"\.[\deE+-]*[\r\n]")


def check_output(path: FilePath) -> None:
    """Refuse a path that holds another kind of file, or has one in its sidecar's place."""
    _storage.check_replaceable(path, None)
    _storage.check_replaceable(_storage.sidecar(path), _storage.SIDECAR_KIND)


def write(path: FilePath, table: Table, workers: int) -> None:
    """Write the lines as threads format them, and then the sidecar."""
    n_threads = min(workers, _MOST_THREADS)
    with (
        _storage.replacing_csv(path, names=table.names, **table.facts) as file,
        ThreadPoolExecutor(n_threads) as pool,
    ):
        header = ["path", *table.place_columns, *table.names.tolist()]
        file.write(b",".join(map(_quoted, header)) + b"\r\n")
        waiting = deque[Future[Array]]()
        for record in table.records():
            paths = [_quoted(_never_a_formula(name)) for name in record.read("names").tolist()]
            edges = np.cumsum([0, *map(len, paths)], dtype=np.int64)
            owners = np.arange(len(paths), dtype=np.int64).repeat(record.read("lengths"))
            columns = owners, table.places_of(record), record.read("features")
            text = b"".join(paths)
            for span in threads.blocks(len(owners), _VALUES_AT_ONCE // len(table.names)):
                parts = (column[slice(*span)] for column in columns)
                waiting.append(pool.submit(format_lines, text, edges, *parts))
                if len(waiting) > 2 * n_threads:
                    file.write(waiting.popleft().result().data)
        for lines in waiting:
            file.write(lines.result().data)


def _quoted(text: str) -> bytes:
    """Quote a field. A file's name that is not valid Unicode keeps its own bytes."""
    return b'"%b"' % text.replace('"', '""').encode("utf-8", "surrogateescape")


def _never_a_formula(path: str) -> str:
    """Return the same path, starting with nothing that a spreadsheet would evaluate."""
    return f"./{path}" if starts_a_formula(path) else path


def read(file: IO[bytes], name: str, settings: dict[str, Any] | None) -> dict[str, Any]:
    """Read all the arrays. Format version 1 has no settings, so its numbers show their type."""
    text = np.memmap(file, np.uint8, "r")
    first_line = next(_LINE.finditer(text.data))
    header = next(csv.reader([first_line[0].decode("utf-8-sig", "surrogateescape")]))
    if header[:1] != ["path"]:
        raise ValueError("its first column is not 'path': it must be separated by commas")
    spans, first_feature = split_places(header)

    lines = text[first_line.end() :]
    paths, numbers = parse_lines(lines, len(header) - 1)
    are_counts = not (settings["norm"] if settings else _FRACTION_AT_LINE_END.search(lines.data))
    places, features = np.hsplit(numbers, [first_feature - 1])
    return place_arrays(spans, places.astype(np.int64)) | {
        "features": features.astype(np.int64 if are_counts else np.float32),
        "names": np.array(header[first_feature:]),
        "paths": np.fromiter(paths, object, len(paths)),
    }
