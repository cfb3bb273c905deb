"""Our `.npz` files: plain arrays without pickle, with a kind and a format version."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from lbpcore._util.types import Array, FilePath

FORMAT_VERSION = 1


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A new file that takes the path's place only once it is whole."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not (os.path.isfile(target) and os.access(target, os.W_OK)):
        raise OSError(f"cannot write {os.fspath(path)}: it is read-only, or not an ordinary file")
    temporary = os.path.join(os.path.dirname(target), f".lbpcore-{os.urandom(6).hex()}.tmp")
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
        os.replace(temporary, target)
    except BaseException:
        os.unlink(temporary)
        raise


@contextmanager
def reading(path: FilePath, what: str) -> Iterator[IO[bytes]]:
    """An open file. However its content then fails, the error is a ValueError that names it."""
    with open(os.fspath(path), "rb") as file:
        try:
            yield file
        except Exception as error:  # decoders raise all sorts on damaged input
            cause = str(error) or type(error).__name__
            raise ValueError(f"cannot read {os.fspath(path)} as {what}: {cause}") from error


def write(file: IO[bytes], kind: str, **arrays: Any) -> None:
    for name, array in arrays.items():
        if np.asarray(array).dtype.hasobject:
            raise TypeError(f"{name} must be numbers or strings to be saved")
    np.savez(file, kind=kind, format_version=FORMAT_VERSION, **arrays)


def read(file: IO[bytes], *kinds: str) -> Mapping[str, Array]:
    """The arrays of an archive of one of these kinds, each read when it is asked for."""
    arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
    if "kind" not in arrays or "format_version" not in arrays:
        raise ValueError("it was not written by lbpcore")
    version, kind = int(arrays["format_version"]), str(arrays["kind"])
    if version != FORMAT_VERSION:
        raise ValueError(
            f"its format version is {version}, and this lbpcore reads {FORMAT_VERSION}: upgrade it"
        )
    if kind not in kinds:
        raise ValueError(f"it is a {kind} file")
    return arrays
