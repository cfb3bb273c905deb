"""Filter banks in the MATLAB layout of BSIF's authors."""

import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import IO

import numpy as np

from lbpcore._storage import archives
from lbpcore._util.types import Array

_VARIABLE = "ICAtextureFilters"
_MOST_BYTES = 1 << 24  # This is twice the largest bank.

# These are from the description of the level 5 MAT-file format.
_HEADER_BYTES = 128
_COMPRESSED = 15
_NUMBER_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13)
_NUMBER_CLASSES = range(6, 16)
_COMPLEX_FLAG = 0x800


def read_filters(file: IO[bytes]) -> Array:
    """Read a bank's filters, as an array of shape ``(bits, size, size)``."""
    from scipy.io.matlab import loadmat, matfile_version

    if archives.is_text(file.read(_HEADER_BYTES)):  # A binary header has its version in it.
        raise ValueError("it was saved as text: save it with -v7, or load it and use from_filters")
    file.seek(0)
    version = matfile_version(file)[0]
    if version == 2:
        raise ValueError("it is a MATLAB 7.3 file: save it with -v7")
    file.seek(0)
    if version == 1:
        _check_tags(file.read())
    filters = loadmat(file, variable_names=[_VARIABLE]).get(_VARIABLE)
    if filters is None:
        raise ValueError(f"it has no variable {_VARIABLE}")
    filters = np.atleast_3d(filters)  # MATLAB drops a last axis of length 1.
    if filters.ndim != 3 or filters.shape[0] != filters.shape[1]:
        raise ValueError(f"{_VARIABLE} must have shape (size, size, bits), not {filters.shape}")
    return filters.transpose(2, 0, 1)


def _check_tags(content: bytes) -> None:
    """Refuse damaged type tags. SciPy trusts them, and would crash the interpreter."""
    order = "<" if content[_HEADER_BYTES - 2] == ord("I") else ">"
    for kind, variable in _elements(content[_HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            variable = zlib.decompressobj().decompress(variable, _MOST_BYTES)[8:]
        # The name is its third element. SciPy reads no more of any other variable.
        if _VARIABLE.encode() not in (value for _, value in islice(_elements(variable, order), 3)):
            continue
        if len(variable) >= _MOST_BYTES - 8:
            raise ValueError(f"{_VARIABLE} is larger than any bank")
        (_, flags), _, _, *data = _elements(variable, order)
        (word,) = struct.unpack_from(f"{order}I", flags)
        is_real = word & 0xFF in _NUMBER_CLASSES and not word & _COMPLEX_FLAG
        if len(flags) != 8 or not is_real or len(data) != 1 or data[0][0] not in _NUMBER_TYPES:
            raise ValueError(f"{_VARIABLE} is complex, damaged, or not an array of numbers")


def _elements(content: bytes, order: str) -> Iterator[tuple[int, bytes]]:
    start = 0
    while start < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, start)
        if kind >> 16:  # A small element shares its eight bytes with its tag.
            yield kind & 0xFFFF, content[start + 4 : start + 8]
            start += 8
        else:
            yield kind, content[start + 8 : start + 8 + size]
            start += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
