"""NRRD files, which pynrrd reads.

It is handed each data file's content already decompressed, because it does not notice a missing
checksum, and takes only one data file.
"""

import io
import math
import os
from dataclasses import dataclass
from itertools import takewhile
from typing import IO, Any

import numpy as np

from lbpcore._readers import files, geometry
from lbpcore._readers.errors import BadSource, call_blaming_source
from lbpcore._readers.files import EncodedFile
from lbpcore._readers.formats import compression, voxels
from lbpcore._readers.images import Geometry, LazyImage, ReadOptions
from lbpcore._util.extras import needing
from lbpcore._util.types import Array

_DOMAIN_KINDS = ("domain", "space", "time", "???", "none")  # Other axes hold a voxel's components.
_TEXT_ENCODINGS = ("ascii", "text", "txt")
_MOST_DATA_FILES = 1 << 20


@dataclass
class Header:
    """A NRRD header.

    Attributes
    ----------
    fields : dict
        The fields as pynrrd gives them, without the one that names the data files.
    data_files : list of str
        The names of the files that hold the voxels. It is empty if the header's own file does.
    data_start : int
        Where the data start in each of those files, or in the header's own.
    """

    fields: dict[str, Any]
    data_files: list[str]
    data_start: int

    def data_paths(self, own_path: str) -> list[str]:
        """Return the data files' paths, given the header's."""
        return [os.path.join(os.path.dirname(own_path), name) for name in self.data_files]


def open_nrrd(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a NRRD file, or a detached header."""
    with file.open() as stream:
        header = call_blaming_source(read_header, stream)
    return open_volume(file, header, options)


def list_companions(path: str) -> list[str]:
    """List the data files that a header names."""
    with files.from_path(path).open() as stream:
        return read_header(stream).data_paths(path)


def read_header(stream: IO[bytes]) -> Header:
    """Read a header. A garbled one may raise any type of error."""
    with needing("medical"):
        import nrrd

    lines = []
    data_files: list[str] = []
    for line in takewhile(bytes.strip, stream):
        name, _, value = line.partition(b": ")
        if name in (b"data file", b"datafile"):
            data_files = list_data_files(os.fsdecode(value.strip()), stream)
        elif b":=" not in name:  # The other lines are a program's own notes.
            lines.append(line)
    fields = nrrd.read_header(lines)
    require_fields(fields, "type", "sizes", "encoding")
    return Header(fields, data_files, 0 if data_files else stream.tell())


def list_data_files(value: str, rest: IO[bytes]) -> list[str]:
    """Expand a name; or "LIST", before a name on each line; or a pattern with a range."""
    words = value.split()
    if words[0] == "LIST":
        return [os.fsdecode(line.strip()) for line in rest if line.strip()]
    if "%" not in words[0] or len(words) < 4:
        return [value]
    first, last, step = map(int, words[1:4])
    numbers = range(first, last + (1 if step > 0 else -1), step)
    return [words[0] % number for number in numbers[:_MOST_DATA_FILES]]


def require_fields(fields: dict[str, Any], *names: str) -> None:
    """Refuse a header that lacks any of these fields."""
    for name in names:
        if name not in fields:
            raise BadSource(f"its header is cut short, or lacks the field {name!r}")


def open_volume(file: EncodedFile, header: Header, options: ReadOptions) -> LazyImage:
    """Open the voxels that a header describes."""
    if header.data_files and file.path is None:
        raise BadSource("its voxels lie in another file, so it must be given as a path")
    sizes = [int(size) for size in header.fields["sizes"]]  # The fastest axis comes first.
    kinds = header.fields.get("kinds", ["domain"] * len(sizes))
    if min(sizes, default=0) < 1 or len(kinds) != len(sizes):
        raise BadSource(f"it is empty or damaged: its sizes are {sizes}")
    domain_axes = [axis for axis, kind in enumerate(kinds) if kind.lower() in _DOMAIN_KINDS]
    component_axes = [axis for axis in range(len(sizes)) if axis not in domain_axes]
    if len(component_axes) > 1:
        raise BadSource(f"it has {len(component_axes)} axes of components, and only one may be")
    n_components = math.prod(sizes[axis] for axis in component_axes)
    shape = (*[sizes[axis] for axis in reversed(domain_axes)], n_components)

    def decode() -> Array:
        stored = _read_voxels(file, header, math.prod(sizes)).reshape(sizes, order="F")
        return stored.transpose(domain_axes[::-1] + component_axes)

    grid = call_blaming_source(_read_geometry, header.fields, domain_axes[:3])
    return voxels.make_volume(shape, decode, grid, options)


def _read_voxels(file: EncodedFile, header: Header, count: int) -> Array:
    """Read all the numbers into a flat array."""
    if file.path is None or not header.data_files:
        return _read_data_file(file, header, count)
    paths = header.data_paths(file.path)
    if count % len(paths):
        raise BadSource(f"its {len(paths)} data files cannot share it equally")
    parts = [_read_data_file(files.from_path(path), header, count // len(paths)) for path in paths]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _read_data_file(file: EncodedFile, header: Header, count: int) -> Array:
    """Read `count` numbers. Lines are skipped before decompression, and bytes after it."""
    fields = header.fields
    encoding = fields["encoding"].lower()
    line_skip = fields.get("line skip", fields.get("lineskip", 0))
    byte_skip = fields.get("byte skip", fields.get("byteskip", 0))
    if byte_skip < -1:
        raise BadSource(f"it is damaged: it skips {byte_skip} bytes")
    with file.open() as stream:
        stream.seek(header.data_start)
        for _ in zip(range(line_skip), stream, strict=False):
            pass
        if encoding in _TEXT_ENCODINGS:
            text = stream.read()[max(byte_skip, 0) :].replace(b",", b" ")
            return _parse_numbers(text, count, fields, "text")
        itemsize = _parse_numbers(bytes(8), 1, fields, "raw").itemsize  # Only reading tells it.
        n_bytes = count * itemsize
        content = compression.decode(stream, encoding, max(byte_skip, 0) + n_bytes)
    start = -n_bytes if byte_skip == -1 else byte_skip  # With -1, the numbers end the file.
    return _parse_numbers(content[start:], count, fields, "raw")


def _parse_numbers(content: bytes, count: int, fields: dict[str, Any], encoding: str) -> Array:
    with needing("medical"):
        import nrrd

    if fields["type"] == "block":
        raise BadSource("its pixels are not real numbers of a supported type")
    flat: Any = {name: fields[name] for name in ("type", "endian") if name in fields}
    flat |= {"dimension": 1, "sizes": np.array([count]), "encoding": encoding}
    return np.asarray(nrrd.read_data(flat, io.BytesIO(content)))


def _read_geometry(fields: dict[str, Any], axes: list[int]) -> Geometry | None:
    """Return the geometry of these axes, which are not components."""
    if "space directions" in fields:
        steps = np.array(fields["space directions"])[axes]
    else:
        spacings = np.array(fields.get("spacings", np.ones(len(fields["sizes"]))))
        steps = np.diag(np.nan_to_num(spacings[axes], nan=1))
    if len(axes) < 2 or np.isnan(steps).any():
        return None
    origin = np.nan_to_num(fields.get("space origin", np.zeros(3)))
    lengths = tuple(int(fields["sizes"][axis]) for axis in axes)
    found = geometry.make_geometry(steps, origin, lengths)
    space = fields.get("space", "").lower()
    if space.startswith(("right-anterior", "ras")):
        found.affine[:2] *= -1
    elif space.startswith(("left-anterior", "las")):
        found.affine[1] *= -1
    return found
