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
FORMAT_VERSIONS = {"bank": 1, "banks": 1, "features": 3, "model": 3}
SIDECAR_KIND = "CSV description"

_ZIP_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the name and the extra fields.
_ZIP64_BYTES = 20
_PARQUET_MAGIC = b"PAR1"
_PARQUET_KEY = b"lbpcore"


def writable_target(path: FilePath) -> str:
    """Return the file that a path leads to, if we are allowed to replace it."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not (os.path.isfile(target) and os.access(target, os.W_OK)):
        raise OSError(f"cannot write {os.fspath(path)}: it is read-only, or not an ordinary file")
    return target


def kind_of(path: FilePath) -> str | None:
    """Return the kind of one of our files, of any version, and None for anything else."""
    with suppress(OSError, ValueError), reading(path, "one of our files") as file:
        arrays = _open(file)
        is_sidecar = str(arrays["kind"]) == "features" and "features" not in arrays
        return SIDECAR_KIND if is_sidecar and hasattr(arrays, "zip") else str(arrays["kind"])
    return None


def check_replaceable(path: FilePath, kind: str | None) -> None:
    """Refuse to write a file of this kind over one of ours of another kind."""
    found = kind_of(writable_target(path))
    if found not in (None, kind):
        raise FileExistsError(
            f"cannot write {os.fspath(path)}: it is a {found} file, which would be lost. Choose "
            "another name, or delete it"
        )


@contextmanager
def replacing(path: FilePath, folder: str | None = None) -> Iterator[IO[bytes]]:
    """Open a new file that takes the path's place once it is whole.

    It is made in `folder`, or else beside the path. It never replaces one of our files of another
    kind.
    """
    folder = folder or os.path.dirname(writable_target(path))
    temporary = os.path.join(folder, f".lbpcore-{os.urandom(6).hex()}.tmp")
    try:
        with _new_file(temporary, path) as file:
            yield file
        if os.path.exists(path):
            check_replaceable(path, kind_of(temporary))
        _move(temporary, path)
    finally:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(temporary)


@contextmanager
def _new_file(temporary: str, path: FilePath) -> Iterator[IO[bytes]]:
    """Create a file with the permissions of any at `path`, and see that it reaches the disk."""
    try:
        file = open(temporary, "xb")  # noqa: SIM115
    except OSError as error:
        raise type(error)(f"cannot write {os.fspath(path)}: {error.strerror}") from None
    with file:
        if os.path.exists(path):
            os.chmod(temporary, os.stat(path).st_mode)
        yield file
        file.flush()
        os.fsync(file.fileno())


def _move(temporary: str, path: FilePath) -> None:
    try:
        os.replace(temporary, os.path.realpath(path))
    except PermissionError as error:  # Windows replaces no file that is open.
        raise PermissionError(
            f"cannot replace {os.fspath(path)}: {error.strerror}. Close whatever has it open, "
            "such as a spreadsheet or the result of load_features, and try again"
        ) from None


def working_folder_of(path: FilePath) -> str:
    """Return the folder in which a feature file is made."""
    return os.path.realpath(path) + ".partial"


def _new_csv_of(path: FilePath) -> str:
    return os.path.join(working_folder_of(path), "new.csv")


@contextmanager
def replacing_csv(path: FilePath, **facts: Any) -> Iterator[IO[bytes]]:
    """Open a new CSV file that takes the path's place together with a new sidecar of these arrays.

    Two files cannot be moved at once. So both are made in the working folder, and the CSV file is
    moved first. A sidecar that is left there alone is the true one, as `archive_of` knows.
    """
    new_csv = _new_csv_of(path)
    try:
        with _new_file(new_csv, path) as file:
            yield file
        with _new_file(sidecar(new_csv), sidecar(path)) as file:
            write(file, "features", **facts)
        _move(new_csv, path)
    finally:
        settle_csv(path)


def settle_csv(path: FilePath) -> None:
    """Finish a `replacing_csv` that has moved its CSV file, and undo one that has not."""
    new_csv = _new_csv_of(path)
    if archive_of(path) == sidecar(new_csv):
        _move(sidecar(new_csv), sidecar(path))
    for leftover in sidecar(new_csv), new_csv:
        with suppress(FileNotFoundError):
            os.unlink(leftover)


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


def sidecar(csv_path: FilePath) -> str:
    """Name the archive beside a CSV file, which has no room for a descriptor or a version."""
    return f"{os.fspath(csv_path)}.npz"


def archive_of(path: FilePath) -> FilePath:
    """Return the file that holds a file's kind, descriptor and settings."""
    if not os.fspath(path).lower().endswith(".csv"):
        return path
    new_csv = _new_csv_of(path)
    is_half_moved = os.path.exists(sidecar(new_csv)) and not os.path.exists(new_csv)
    return sidecar(new_csv if is_half_moved else path)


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


def is_text(start: bytes) -> bool:
    """Tell whether the start of a file holds only printable characters."""
    return bool(start) and all(byte in b"\t\n\r" or byte >= 32 for byte in start)


def _open(file: IO[bytes]) -> Mapping[str, Any]:
    start = file.read(128)
    if is_text(start):
        raise ValueError("it is text, and not an .npz file")
    if not start.startswith(_PARQUET_MAGIC):
        return np.lib.npyio.NpzFile(file, allow_pickle=False)
    with needing("parquet"):
        import pyarrow.parquet
    metadata = pyarrow.parquet.read_metadata(file).metadata or {}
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
