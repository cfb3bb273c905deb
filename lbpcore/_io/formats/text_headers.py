"""NRRD and MetaImage files: a header of text, and voxels after it or in further files.

pynrrd reads NRRD's header. MetaImage's is read here, since metaimageio refuses any file that is
not 3-D, and SimpleITK does not notice damage.
"""

import io
import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import IO, Any

import numpy as np

from lbpcore._io import files, geometry
from lbpcore._io.errors import SOURCE_ERRORS, BadSource, call_blaming_source
from lbpcore._io.files import EncodedFile
from lbpcore._io.formats import voxels
from lbpcore._io.images import Geometry, LazyImage, ReadOptions
from lbpcore._util.extras import needing
from lbpcore._util.types import Array, DType

_NRRD_ENCODINGS = {
    **{"raw": "raw", "hex": "hex", "gz": "gzip", "gzip": "gzip", "bz2": "bzip2", "bzip2": "bzip2"},
    **dict.fromkeys(["ascii", "text", "txt"], "text"),
}
_NRRD_DOMAIN_KINDS = ("domain", "space", "time", "???", "none")
_METAIMAGE_TYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"},
    **{"LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8"},
    **{"FLOAT": "f4", "DOUBLE": "f8"},
}
_MOST_DATA_FILES = 1 << 20


@dataclass
class _Header:
    """What either format says of its voxels.

    `shape` is as they are stored, with the slowest axis first. They start `n_bytes` into the
    header's own file, unless there are `data_files`. Before them come `lines_before` lines, and
    then `bytes_before` bytes as in `read_voxels`.
    """

    shape: tuple[int, ...]
    dtype: DType
    encoding: str
    component_axis: int | None
    geometry: Geometry | None
    n_bytes: int
    data_files: list[str] = field(default_factory=list)
    lines_before: int = 0
    bytes_before: int = 0


def open_nrrd_or_metaimage(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a file of either format."""
    header = _read_header(file)
    if header.data_files and file.path is None:
        raise BadSource("its voxels lie in another file, so it must be given as a path")
    shape = list(header.shape)
    shape.append(1 if header.component_axis is None else shape.pop(header.component_axis))

    def decode() -> Array:
        count, n_left_over = divmod(math.prod(header.shape), len(header.data_files) or 1)
        if n_left_over:
            raise BadSource(f"its {len(header.data_files)} data files cannot share it equally")
        if header.data_files:
            parts = [
                _read_part(files.from_path(path), 0, header, count) for path in header.data_files
            ]
        else:
            parts = [_read_part(file, header.n_bytes, header, count)]
        stored = (parts[0] if len(parts) == 1 else np.concatenate(parts)).reshape(header.shape)
        if header.component_axis is None:
            return stored
        return np.moveaxis(stored, header.component_axis, -1)

    return voxels.make_volume(tuple(shape), decode, header.geometry, options)


def find_data_files(path: str) -> list[str]:
    """List the files that hold a header's voxels. A header that cannot be read has none."""
    with suppress(*SOURCE_ERRORS):
        return _read_header(files.from_path(path)).data_files
    return []


def _read_part(file: EncodedFile, start: int, header: _Header, count: int) -> Array:
    with file.open() as stream:
        stream.seek(start)
        for _ in zip(range(header.lines_before), stream, strict=False):
            pass
        return voxels.read_voxels(stream, header.encoding, header.dtype, count, header.bytes_before)


def _read_header(file: EncodedFile) -> _Header:
    """Read either format's header, and make the paths of its data files complete."""
    parse = _parse_nrrd if file.head.startswith(b"NRRD") else _parse_metaimage
    with file.open() as stream:
        # A garbled field fails wherever it is first used, with any type of error.
        header = call_blaming_source(parse, stream)
    if min(header.shape, default=0) < 1 or header.bytes_before < -1:
        raise BadSource(f"it is empty or damaged: its shape is {header.shape}")
    folder = os.path.dirname(file.path or "")
    header.data_files = [os.path.join(folder, name) for name in header.data_files]
    return header


def _list_data_files(value: str, rest: IO[bytes]) -> list[str]:
    """Expand a name; or "LIST", before a name on each line; or a pattern with a range."""
    words = value.split()
    if words[0] == "LIST":
        return [os.fsdecode(line.strip()) for line in rest if line.strip()]
    if "%" not in words[0] or len(words) < 4:
        return [value]
    first, last, step = map(int, words[1:4])
    numbers = range(first, last + (1 if step > 0 else -1), step)
    return [words[0] % number for number in numbers[:_MOST_DATA_FILES]]


def _require(fields: dict[str, Any], *names: str) -> None:
    for name in names:
        if name not in fields:
            raise BadSource(f"its header is cut short, or lacks the field {name!r}")


def _parse_nrrd(stream: IO[bytes]) -> _Header:
    with needing("medical"):
        import nrrd

    lines = []
    data_files: list[str] = []
    for line in takewhile(bytes.strip, stream):
        name, _, value = line.partition(b": ")
        if name in (b"data file", b"datafile"):  # pynrrd takes only one name, in ASCII.
            data_files = _list_data_files(os.fsdecode(value.strip()), stream)
        elif b":=" not in name:  # The other lines are a program's own notes.
            lines.append(line)
    fields = nrrd.read_header(lines)
    _require(fields, "type", "sizes", "encoding")
    if fields["encoding"].lower() not in _NRRD_ENCODINGS:
        raise BadSource(f"its encoding, {fields['encoding']}, is not supported")
    # pynrrd tells the dtype only by reading, so it is given no voxels to read.
    no_voxels = {"dimension": 1, "sizes": np.array([0]), "encoding": "raw", "endian": "little"}
    no_voxels |= {name: fields[name] for name in ("type", "endian") if name in fields}
    dtype = nrrd.read_data(no_voxels, io.BytesIO()).dtype

    lengths = tuple(map(int, fields["sizes"]))
    kinds = fields.get("kinds", ["domain"] * len(lengths))
    ranges = [axis for axis in range(len(lengths)) if kinds[axis].lower() not in _NRRD_DOMAIN_KINDS]
    if len(ranges) > 1:
        raise BadSource(f"it has {len(ranges)} axes of components, and only one is supported")
    domain = [axis for axis in range(len(lengths)) if axis not in ranges]
    return _Header(
        shape=lengths[::-1],
        dtype=dtype,
        encoding=_NRRD_ENCODINGS[fields["encoding"].lower()],
        component_axis=len(lengths) - 1 - ranges[0] if ranges else None,
        geometry=_nrrd_geometry(fields, domain),
        n_bytes=stream.tell(),
        data_files=data_files,
        lines_before=fields.get("line skip", fields.get("lineskip", 0)),
        bytes_before=fields.get("byte skip", fields.get("byteskip", 0)),
    )


def _nrrd_geometry(fields: dict[str, Any], axes: list[int]) -> Geometry | None:
    """Return the geometry of the first three of these axes, which are not components."""
    axes = axes[:3]
    if "space directions" in fields:
        steps = np.array(fields["space directions"])[axes]
    else:
        spacings = np.array(fields.get("spacings", np.ones(len(fields["sizes"]))))
        steps = np.diag(np.nan_to_num(spacings[axes], nan=1))
    if len(axes) < 2 or np.isnan(steps).any():
        return None
    origin = np.nan_to_num(fields.get("space origin", np.zeros(3)))
    found = geometry.make_geometry(steps, origin, tuple(fields["sizes"][axes].tolist()))
    space = fields.get("space", "").lower()
    if space.startswith(("right-anterior", "ras")):
        found.affine[:2] *= -1
    elif space.startswith(("left-anterior", "las")):
        found.affine[1] *= -1
    return found


def _parse_metaimage(stream: IO[bytes]) -> _Header:
    fields: dict[str, str] = {}
    while "ElementDataFile" not in fields and (line := stream.readline(1 << 16)):
        if b"\0" in line:  # It is not text, so the header has ended.
            break
        name, *value = re.split("[=:]", os.fsdecode(line), maxsplit=1)
        fields[name.strip()] = "".join(value).strip()
    _require(fields, "DimSize", "ElementType", "ElementDataFile")

    def is_true(name: str, default: str = "False") -> bool:
        return fields.get(name, default).startswith(("T", "t", "1"))

    def numbers(names: tuple[str, ...], default: Array) -> Array:
        """Read a field that has several names, in the default's shape."""
        text = next((fields[name] for name in names if name in fields), None)
        return default if text is None else np.array(text.split(), float).reshape(default.shape)

    lengths = tuple(map(int, fields["DimSize"].split()))[: int(fields.get("NDims", 10))]
    n_axes = len(lengths)
    spacing = numbers(("ElementSpacing", "ElementSize"), np.ones(n_axes))
    directions = numbers(("TransformMatrix", "Orientation", "Rotation"), np.eye(n_axes))
    origin = numbers(("Offset", "Origin", "Position"), np.zeros(n_axes))
    type_name = fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")
    if type_name not in _METAIMAGE_TYPES:
        raise BadSource(f"its type of pixel, {fields['ElementType']}, is not supported")
    is_big_endian = is_true("BinaryDataByteOrderMSB") or is_true("ElementByteOrderMSB")
    encoding = "zlib" if is_true("CompressedData") else "raw"
    n_bytes = stream.tell()
    is_local = fields["ElementDataFile"].upper() == "LOCAL"
    return _Header(
        shape=(*lengths[::-1], int(fields.get("ElementNumberOfChannels", 1))),
        dtype=np.dtype((">" if is_big_endian else "<") + _METAIMAGE_TYPES[type_name]),
        encoding=encoding if is_true("BinaryData", "True") else "text",
        component_axis=-1,
        geometry=geometry.make_geometry(directions * spacing[:, None], origin, lengths),
        n_bytes=0 if int(fields.get("HeaderSize", 0)) > 0 else n_bytes,
        data_files=[] if is_local else _list_data_files(fields["ElementDataFile"], stream),
        bytes_before=int(fields.get("HeaderSize", 0)),
    )
