"""Putting an output file in place only once it is whole, and never over another kind of ours."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from lbpcore._storage.archives import kind_of, write
from lbpcore._util.types import FilePath


def writable_target(path: FilePath) -> str:
    """Return the file that a path leads to, if we are allowed to replace it."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not (os.path.isfile(target) and os.access(target, os.W_OK)):
        raise OSError(f"cannot write {os.fspath(path)}: it is read-only, or not an ordinary file")
    return target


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
