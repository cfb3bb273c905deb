"""Telling whether a source is the one that an earlier run described."""

import hashlib
import os
from typing import Any

from lbpcore._readers import companion_files, is_path
from lbpcore._sources.batch import Source
from lbpcore._sources.watching import state_of

FINGERPRINT_BYTES = 16
NO_FINGERPRINT = bytes(
    FINGERPRINT_BYTES
)  # It stands for what cannot be recognised, such as an array.
_SAMPLE_BYTES = 1 << 16


def fingerprint(source: Source) -> bytes:
    """Hash the content of a source's bytes, and the state of its files.

    Take it before the source is read, so that a file that changes meanwhile is described again.
    """
    try:
        facts = _facts(source.image), _facts(source.mask), _facts(source.labels)
    except (OSError, ValueError):
        return NO_FINGERPRINT
    return hashlib.sha256(ascii(facts).encode()).digest()[:FINGERPRINT_BYTES]


def _facts(given: Any) -> Any:
    if given is None:
        return None
    if is_path(given):
        return [_state(path) for path in (given, *companion_files(given))]
    if isinstance(given, bytes):
        return hashlib.sha256(given).hexdigest()
    if isinstance(given, tuple):
        return tuple(map(_facts, given))
    raise ValueError("an array has no fingerprint")


def _state(path: Any) -> tuple[Any, ...]:
    """Describe a file so that another of the same size and time of modification differs.

    On Windows, `st_ctime` is the time of creation, so there the file's start, middle and end are
    hashed too.
    """
    status = os.stat(path)
    state = state_of(status)
    if os.name != "nt":
        return state
    samples = hashlib.sha256()
    with open(path, "rb") as file:
        for offset in sorted({0, status.st_size // 2, max(0, status.st_size - _SAMPLE_BYTES)}):
            file.seek(offset)
            samples.update(file.read(_SAMPLE_BYTES))
    return *state, samples.hexdigest()
