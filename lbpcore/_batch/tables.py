"""Feature files."""

import csv
import io
from typing import IO, Any

from lbpcore._util.types import Array


def sidecar(csv_path: str) -> str:
    """A CSV file has no room for a descriptor or a format version, so they go beside it."""
    return f"{csv_path}.npz"


def write_csv(
    file: IO[bytes], features: Array, paths: Array, names: Array, positions: Array | None = None
) -> None:
    text = io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["path", *(() if positions is None else ("row", "column")), *names.tolist()])
    for index, (path, row) in enumerate(zip(paths.tolist(), features, strict=True)):
        position: Any = () if positions is None else positions[index].tolist()
        writer.writerow([_never_a_formula(path), *position, *row.tolist()])
    text.detach()


def _never_a_formula(path: str) -> str:
    """The same path, starting with nothing that a spreadsheet would evaluate."""
    return f"./{path}" if path[0] in "=+-@" or path[0].isspace() else path
