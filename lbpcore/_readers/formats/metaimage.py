"""MetaImage files, which differ from NRRD only in their header's words. It is translated here.

No library will do: metaimageio fails on ITK's 2-D and 4-D files, and SimpleITK makes up the voxels
of a damaged one.
"""

import os
import re
from typing import IO

import numpy as np

from lbpcore._readers import files
from lbpcore._readers.errors import BadSource, call_blaming_source
from lbpcore._readers.files import EncodedFile
from lbpcore._readers.formats import nrrd
from lbpcore._readers.images import LazyImage, ReadOptions
from lbpcore._util.types import Array

_NRRD_TYPES = {
    "MET_CHAR": "int8",
    "MET_UCHAR": "uint8",
    "MET_SHORT": "int16",
    "MET_USHORT": "uint16",
    "MET_INT": "int32",
    "MET_UINT": "uint32",
    "MET_LONG": "int32",
    "MET_ULONG": "uint32",
    "MET_LONG_LONG": "int64",
    "MET_ULONG_LONG": "uint64",
    "MET_FLOAT": "float",
    "MET_DOUBLE": "double",
}
_LONGEST_LINE = 1 << 16


def open_metaimage(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open an .mha file, or an .mhd header."""
    with file.open() as stream:
        header = call_blaming_source(read_header, stream)
    return nrrd.open_volume(file, header, options)


def list_companions(path: str) -> list[str]:
    """List the data files that a header names."""
    with files.from_path(path).open() as stream:
        return read_header(stream).data_paths(path)


def read_header(stream: IO[bytes]) -> nrrd.Header:
    """Read a header as NRRD would put it. A garbled one may raise any type of error."""
    tags = _read_tags(stream)
    nrrd.require_fields(tags, "DimSize", "ElementType", "ElementDataFile")
    sizes = [int(size) for size in tags["DimSize"].split()][: int(tags.get("NDims", 10))]
    n_axes = len(sizes)
    spacing = _numbers(tags, ("ElementSpacing", "ElementSize"), np.ones(n_axes))
    directions = _numbers(tags, ("TransformMatrix", "Orientation", "Rotation"), np.eye(n_axes))
    element_type = tags["ElementType"].removesuffix("_ARRAY")
    if element_type not in _NRRD_TYPES:
        raise BadSource(f"its type of pixel, {element_type}, is not supported")
    # As in ITK, the first of these tags holds if a header has both.
    is_big_endian = _is_true(tags, "BinaryDataByteOrderMSB", tags.get("ElementByteOrderMSB", ""))
    encoding = "zlib" if _is_true(tags, "CompressedData") else "raw"
    header_size = int(tags.get("HeaderSize", 0))  # It is -1 if the voxels end the file.
    fields = {
        "type": _NRRD_TYPES[element_type],
        "endian": "big" if is_big_endian else "little",
        "encoding": encoding if _is_true(tags, "BinaryData", "True") else "text",
        "byte skip": min(header_size, 0),
        "sizes": [int(tags.get("ElementNumberOfChannels", 1)), *sizes],
        "kinds": ["vector"] + ["domain"] * n_axes,
        "space directions": [np.full(n_axes, np.nan), *(directions * spacing[:, None])],
        "space origin": _numbers(tags, ("Offset", "Origin", "Position"), np.zeros(n_axes)),
    }
    if tags["ElementDataFile"].upper() == "LOCAL":
        return nrrd.Header(fields, [], header_size if header_size > 0 else stream.tell())
    data_files = nrrd.list_data_files(tags["ElementDataFile"], stream)
    return nrrd.Header(fields, data_files, max(header_size, 0))


def _read_tags(stream: IO[bytes]) -> dict[str, str]:
    """Read lines such as "NDims = 3", up to the one that ends the header."""
    tags: dict[str, str] = {}
    while "ElementDataFile" not in tags and (line := stream.readline(_LONGEST_LINE)):
        if b"\0" in line:  # It is not text, so the header has ended.
            break
        name, *value = re.split("[=:]", os.fsdecode(line), maxsplit=1)
        tags[name.strip()] = "".join(value).strip()
    return tags


def _is_true(tags: dict[str, str], name: str, default: str = "False") -> bool:
    return tags.get(name, default).startswith(("T", "t", "1"))


def _numbers(tags: dict[str, str], names: tuple[str, ...], default: Array) -> Array:
    """Read a tag that has several names, in the default's shape."""
    for name in names:
        if name in tags:
            return np.array(tags[name].split(), float).reshape(default.shape)
    return default
