"""Our own files: plain arrays without pickle, with a kind and a format version.

They are `.npz` archives. A CSV feature file has one beside it, and a Parquet one has the same facts
in its metadata.
"""

import json
import os
import struct
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import numpy as np

from lbpcore._util.extras import needing
from lbpcore._util.types import Array, FilePath

# These are the versions that we write, by kind. Every earlier version is read too.
FORMAT_VERSIONS = {"bank": 1, "banks": 1, "features": 3, "model": 4}
SIDECAR_KIND = "CSV description"

_ZIP_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the name and the extra fields.
_ZIP64_BYTES = 20
_PARQUET_MAGIC = b"PAR1"
_PARQUET_KEY = b"lbpcore"


def kind_of(path: FilePath) -> str | None:
    """Return the kind of one of our files, of any version, and None for anything else."""
    with suppress(OSError, ValueError), reading(path, "one of our files") as file:
        arrays = _open(file)
        is_sidecar = str(arrays["kind"]) == "features" and "features" not in arrays
        return SIDECAR_KIND if is_sidecar and hasattr(arrays, "zip") else str(arrays["kind"])
    return None


@contextmanager
def reading(path: FilePath, what: str) -> Iterator[IO[bytes]]:
    """Open a file. However its content then fails, the error is a ValueError that names it."""
    if os.path.exists(path) and not os.path.isfile(path):  # Opening a pipe would wait for ever.
        raise OSError(f"cannot read {os.fspath(path)}: it is not an ordinary file")
    with open(os.fspath(path), "rb") as file:
        try:
            yield file
        except Exception as error:  # Decoders raise all sorts on damaged input.
            cause = str(error) or type(error).__name__
            raise ValueError(f"cannot read {os.fspath(path)} as {what}: {cause}") from error


class Streamed(NamedTuple):
    """An array that is written as its consecutive pieces come."""

    dtype: Any
    shape: tuple[int, ...]
    pieces: Iterable[Array]
    is_deflated: bool = False


def write(file: IO[bytes], kind: str, **arrays: Any) -> None:
    """Write an archive. Each array that is not deflated is aligned, to be memory-mapped."""
    arrays |= {"kind": kind, "format_version": FORMAT_VERSIONS[kind]}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, given in arrays.items():
            if not isinstance(given, Streamed):
                array = np.asarray(given)
                given = Streamed(array.dtype, array.shape, [array])
            if np.dtype(given.dtype).hasobject:
                raise TypeError(f"{name} must be numbers or strings to be saved")
            entry = f"{name}.npy" if given.is_deflated else _aligned(f"{name}.npy", file.tell())
            with archive.open(entry, "w", force_zip64=True) as member:
                _write_array(member, given)


def _aligned(name: str, offset: int) -> zipfile.ZipInfo:
    """Make an entry for this offset, padded so that its content starts on a cache line."""
    entry = zipfile.ZipInfo(name)
    padding = -(offset + _ZIP_HEADER.size + len(name) + _ZIP64_BYTES + 4) % 64
    entry.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
    return entry


def _write_array(member: IO[bytes], array: Streamed) -> None:
    described = np.lib.format.dtype_to_descr(np.dtype(array.dtype))
    header = {"descr": described, "fortran_order": False, "shape": tuple(map(int, array.shape))}
    np.lib.format.write_array_header_1_0(member, header)
    for piece in array.pieces:
        member.write(np.ascontiguousarray(piece, array.dtype).reshape(-1).view(np.uint8).data)


def parquet_metadata(facts: dict[str, str]) -> dict[bytes, str]:
    """Make the metadata of a Parquet feature file, which `read` gives back as if it were arrays."""
    stamp = {"kind": "features", "format_version": FORMAT_VERSIONS["features"]}
    return {_PARQUET_KEY: json.dumps(stamp | facts)}


def open_parquet(file: IO[bytes]) -> Any:
    """Open a Parquet file. Long names, or many skipped sources, pass pyarrow's limit of 100 MB."""
    with needing("parquet"):
        from pyarrow.parquet import ParquetFile
    return ParquetFile(file, page_checksum_verification=True, thrift_string_size_limit=1 << 30)


def is_text(start: bytes) -> bool:
    """Tell whether the start of a file holds only printable characters."""
    return bool(start) and all(byte in b"\t\n\r" or byte >= 32 for byte in start)


def _open(file: IO[bytes]) -> Mapping[str, Any]:
    start = file.read(128)
    if is_text(start):
        raise ValueError("it is text, and not an .npz file")
    if not start.startswith(_PARQUET_MAGIC):
        return np.lib.npyio.NpzFile(file, allow_pickle=False)
    metadata = open_parquet(file).metadata.metadata or {}
    return json.loads(metadata.get(_PARQUET_KEY, "{}"))


def read(file: IO[bytes], *kinds: str) -> Mapping[str, Array]:
    """Open a file of one of these kinds. Each array is read when it is asked for."""
    arrays = _open(file)
    if "kind" not in arrays or "format_version" not in arrays:
        raise ValueError("it was not written by lbpcore")
    version = int(arrays["format_version"])
    kind = str(arrays["kind"])
    if kind not in kinds:
        raise ValueError(f"it is a {kind} file")
    if not 1 <= version <= FORMAT_VERSIONS[kind]:
        raise ValueError(
            f"its format version is {version}, and this lbpcore reads up to "
            f"{FORMAT_VERSIONS[kind]}: upgrade it"
        )
    return arrays


def mapped(file: IO[bytes], arrays: Any, name: str) -> Array:
    """Return one of the arrays that `read` gave, memory-mapped unless it was compressed."""
    entry = arrays.zip.getinfo(f"{name}.npy")
    if entry.compress_type != zipfile.ZIP_STORED:
        return arrays[name]
    file.seek(entry.header_offset)
    file.seek(sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))), os.SEEK_CUR)
    np.lib.format.read_magic(file)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.hasobject or 0 in shape:
        return arrays[name]
    return np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_fortran else "C")
