"""Writing a feature file from a journal, a piece at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

import numpy as np

from lbpcore._batch.describing import Describer
from lbpcore._batch.journal import Journal, decoded
from lbpcore._descriptors import stored
from lbpcore._io import archives
from lbpcore._io.archives import Streamed
from lbpcore._util import threads
from lbpcore._util.types import Array, FilePath

# A CSV file's columns before the features, by the array that each goes to. "path" comes first.
PLACE_COLUMNS = {"pages": ["page"], "positions": ["row", "column"], "labels": ["label"]}
_BYTES_AT_ONCE = 1 << 20


def write(
    path: FilePath, journal: Journal, describer: Describer, n_channels: int, has_labels: bool
) -> tuple[int, int]:
    n_rows = n_pieces = longest = has_pages = 0
    for count, name, page in journal.pieces("n_rows, name, page"):
        n_rows, n_pieces = n_rows + count, n_pieces + 1
        longest, has_pages = max(longest, len(decoded(name))), has_pages or page is not None
    names, text = describer.names(n_channels), np.dtype(f"U{max(longest, 1)}")
    is_present = has_pages, describer.settings.window, has_labels
    places = [name for name, present in zip(PLACE_COLUMNS, is_present, strict=True) if present]
    arrays: dict[str, Any] = {
        "descriptor": stored.to_json(describer.descriptor),
        "settings": stored.to_json(describer.settings._asdict()),
        "skipped": stored.to_json(journal.skipped()),
        "names": names,
    }
    if archives.is_csv(path):
        with archives.replacing(path, journal.folder) as file:
            _write_csv(file, journal, describer.dtype, names, places)
            file.flush()
            with archives.replacing(archives.sidecar(path), journal.folder) as beside:
                archives.write(beside, "features", **arrays)
        return n_rows, len(names)

    def column(name: str, dtype: Any, *row_shape: int) -> Streamed:
        blobs = _joined(blob for (blob,) in journal.pieces(name))
        return Streamed(dtype, (n_rows, *row_shape), (np.frombuffer(b, dtype) for b in blobs))

    def named(count: str) -> Iterator[tuple[str, int]]:
        yield from ((decoded(name), n) for name, n in journal.pieces(f"name, {count}"))

    def counted(columns: str) -> Iterator[tuple[int, int]]:
        yield from journal.pieces(columns)

    arrays |= {
        "features": column("features", describer.dtype, len(names)),
        "paths": Streamed(text, (n_rows,), _repeated(named("n_rows"), text), True),
        # The same paths, each once for a run of rows.
        "run_paths": Streamed(text, (n_pieces,), _repeated(named("1"), text), True),
        "run_lengths": Streamed(np.int64, (n_pieces,), _repeated(counted("n_rows, 1"), np.int64)),
    }
    pages = _repeated(counted("ifnull(page, 0), n_rows"), np.int64)
    possible = {
        "pages": lambda: Streamed(np.int64, (n_rows,), pages),
        "positions": lambda: column("positions", np.int64, 2),
        "labels": lambda: column("labels", np.int64),
    }
    with archives.replacing(path, journal.folder) as file:
        archives.write(file, "features", **arrays, **{name: possible[name]() for name in places})
    return n_rows, len(names)


def _joined(blobs: Iterable[bytes]) -> Iterator[bytearray]:
    content = bytearray()
    for blob in blobs:
        content += blob
        if len(content) > _BYTES_AT_ONCE:
            yield content
            content = bytearray()
    yield content


def _repeated(runs: Iterator[tuple[Any, int]], dtype: Any) -> Iterator[Array]:
    """Each value so many times, in pieces of bounded size."""
    at_once = _BYTES_AT_ONCE // np.dtype(dtype).itemsize
    while some := list(islice(runs, 1024)):
        values, ends = np.array([v for v, _ in some], dtype), np.cumsum([n for _, n in some])
        for first, stop in threads.blocks(int(ends[-1]), at_once):
            yield values[ends.searchsorted(np.arange(first, stop), "right")]


def _write_csv(
    file: IO[bytes], journal: Journal, dtype: Any, names: Array, places: list[str]
) -> None:
    text = io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["path", *chain(*(PLACE_COLUMNS[name] for name in places)), *names.tolist()])
    for name, count, page, *blobs in journal.pieces(
        "name, n_rows, page, positions, labels, features"
    ):
        start = [_never_a_formula(decoded(name)), *[page or 0] * ("pages" in places)]
        parts = [
            np.frombuffer(blob, kind).reshape(count, -1)
            for blob, kind in zip(blobs, (np.int64, np.int64, dtype), strict=True)
            if blob
        ]
        writer.writerows(
            [*start, *chain(*(part[i].tolist() for part in parts))] for i in range(count)
        )
    text.detach()


def _never_a_formula(path: str) -> str:
    """The same path, starting with nothing that a spreadsheet would evaluate."""
    return f"./{path}" if starts_a_formula(path) else path


def starts_a_formula(text: str) -> bool:
    return text[:1] in tuple("=+-@") or text[:1].isspace()
