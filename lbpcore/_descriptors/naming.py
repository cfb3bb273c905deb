"""Finding the descriptor that a text stands for: in notation, or as the name of a file."""

import os
from typing import Any, NamedTuple

from lbpcore._descriptors import notation, stored
from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.bsif import BSIF


class Named(NamedTuple):
    """A descriptor, with the path and the kind of any model or feature file that it came from."""

    descriptor: Descriptor
    source: str | None = None
    kind: str | None = None


def named(text: str) -> Named:
    """Read what `-d` takes. A file's name can be followed by prefilters, as notation can."""
    path = text if os.path.isfile(text) else text.partition("@")[0]
    is_file = os.path.isfile(path) and not notation.is_notation(path)
    if not (is_file or path.lower().endswith((".npz", ".mat", ".csv", ".parquet"))):
        return Named(notation.parse(text))
    found = _from_file(path)
    if path == text:
        return found
    return Named(notation.parse(text, found.descriptor))


def _from_file(path: str) -> Named:
    from lbpcore import _storage

    if path.lower().endswith(".mat"):
        return Named(BSIF.from_file(path))
    with _storage.reading(_storage.archive_of(path), "a bank, model or feature file") as file:
        arrays: Any = _storage.read(file, "bank", "model", "features")
        if arrays["kind"] == "bank":
            return Named(BSIF.from_filters(arrays["filters"]))
        return Named(stored.descriptor_from_json(arrays["descriptor"]), path, str(arrays["kind"]))
