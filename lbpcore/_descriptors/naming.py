"""The descriptor that a text stands for: in notation, or as a file that holds one."""

import os
from typing import Any, NamedTuple

from lbpcore._descriptors import notation, stored
from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.bsif import BSIF
from lbpcore._io import archives


class Named(NamedTuple):
    """`source` is the model or feature file that it came from, whose other settings go with it."""

    descriptor: Descriptor
    source: str | None = None
    kind: str | None = None


def named(text: str) -> Named:
    path, at, prefilters = (text, "", "") if os.path.isfile(text) else text.partition("@")
    is_file = os.path.isfile(path) and not notation.is_notation(path)
    if not (is_file or path.lower().endswith((".npz", ".mat", ".csv"))):
        return Named(notation.parse(text))
    found = _from_file(path)
    if not at:
        return found
    return Named(notation.parse(f"{path}@{prefilters}", found.descriptor))


def _from_file(path: str) -> Named:
    if path.lower().endswith(".mat"):
        return Named(BSIF.from_file(path))
    with archives.reading(archives.archive_of(path), "a bank, model or feature file") as file:
        arrays: Any = archives.read(file, "bank", "model", "features")
        if arrays["kind"] == "bank":
            return Named(BSIF.from_filters(arrays["filters"]))
        return Named(stored.descriptor_from_json(arrays["descriptor"]), path, str(arrays["kind"]))
