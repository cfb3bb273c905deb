"""Our `.npz` files: plain arrays without pickle, with a kind and a format version."""

import os
import struct
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from lbpcore._util.types import Array, FilePath

# What we write, by kind. Every earlier version is read too.
FORMAT_VERSIONS = {"bank": 1, "banks": 1, "features": 3, "model": 3}

_ZIP_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the name and the extra fields
_ZIP64_BYTES = 20


def writable_target(path: FilePath) -> str:
    """The file that a path leads to, if we may replace it."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not (os.path.isfile(target) and os.access(target, os.W_OK)):
        raise OSError(f"cannot write {os.fspath(path)}: it is read-only, or not an ordinary file")
    return target


@contextmanager
def replacing(path: FilePath, folder: str | None = None) -> Iterator[IO[bytes]]:
    """A new file that takes the path's place only once it is whole. It is made in the folder."""
    target = writable_target(path)
    temporary = os.path.join(
        folder or os.path.dirname(target), f".lbpcore-{os.urandom(6).hex()}.tmp"
    )
    try:
        file = open(temporary, "xb")  # noqa: SIM115
    except OSError as error:
        raise type(error)(f"cannot write {os.fspath(path)}: {error.strerror}") from None
    try:
        with file:
            if os.path.exists(target):
                os.chmod(temporary, os.stat(target).st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        try:
            os.replace(temporary, target)
        except PermissionError as error:  # Windows replaces no file that is open
            raise PermissionError(
                f"cannot replace {os.fspath(path)}: {error.strerror}. Close whatever has it open, "
                "such as a spreadsheet or the result of load_features, and try again"
            ) from None
    except BaseException:
        if os.path.exists(temporary):
            os.unlink(temporary)
        raise


def unreadable(path: FilePath, what: str, error: Exception) -> ValueError:
    cause = str(error) or type(error).__name__
    return ValueError(f"cannot read {os.fspath(path)} as {what}: {cause}")


@contextmanager
def reading(path: FilePath, what: str) -> Iterator[IO[bytes]]:
    """An open file. However its content then fails, the error is a ValueError that names it."""
    if os.path.exists(path) and not os.path.isfile(path):  # opening a pipe would wait for ever
        raise OSError(f"cannot read {os.fspath(path)}: it is not an ordinary file")
    with open(os.fspath(path), "rb") as file:
        try:
            yield file
        except Exception as error:  # decoders raise all sorts on damaged input
            raise unreadable(path, what, error) from error


def is_csv(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".csv")


def sidecar(csv_path: FilePath) -> str:
    """A CSV file has no room for a descriptor or a format version, so they go beside it."""
    return f"{os.fspath(csv_path)}.npz"


def archive_of(path: FilePath) -> FilePath:
    return sidecar(path) if is_csv(path) else path


class Streamed(NamedTuple):
    """An array that is written as its consecutive pieces come."""

    dtype: Any
    shape: tuple[int, ...]
    pieces: Iterable[Array]
    is_deflated: bool = False


def write(file: IO[bytes], kind: str, **arrays: Any) -> None:
    """Each array that is not deflated starts on a cache line, ready to be memory-mapped."""
    arrays |= {"kind": kind, "format_version": FORMAT_VERSIONS[kind]}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, given in arrays.items():
            if not isinstance(given, Streamed):
                given = Streamed((array := np.asarray(given)).dtype, array.shape, [array])
            if np.dtype(given.dtype).hasobject:
                raise TypeError(f"{name} must be numbers or strings to be saved")
            entry = f"{name}.npy" if given.is_deflated else _aligned(f"{name}.npy", file.tell())
            with archive.open(entry, "w", force_zip64=True) as member:
                _write_array(member, given)


def _aligned(name: str, offset: int) -> zipfile.ZipInfo:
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


def is_text(start: bytes) -> bool:
    return bool(start) and all(byte in b"\t\n\r" or byte >= 32 for byte in start)


def read(file: IO[bytes], *kinds: str) -> Mapping[str, Array]:
    """The arrays of an archive of one of these kinds, each read when it is asked for."""
    if is_text(file.read(128)):
        raise ValueError("it is text, and not an .npz file")
    arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
    if "kind" not in arrays or "format_version" not in arrays:
        raise ValueError("it was not written by lbpcore")
    version, kind = int(arrays["format_version"]), str(arrays["kind"])
    if kind not in kinds:
        raise ValueError(f"it is a {kind} file")
    if not 1 <= version <= FORMAT_VERSIONS[kind]:
        raise ValueError(
            f"its format version is {version}, and this lbpcore reads up to "
            f"{FORMAT_VERSIONS[kind]}: upgrade it"
        )
    return arrays


def mapped(file: IO[bytes], arrays: Any, name: str) -> Array:
    """One of the arrays that `read` gave, memory-mapped unless it was compressed."""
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
