"""Reading the files in a zip or tar archive, in its own order, without unpacking it."""

import io
import posixpath
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from typing import IO, Any

from lbpcore._readers import (
    GDAL_MASK_SUFFIXES,
    GDAL_METADATA_SUFFIX,
    BadSource,
    call_blaming_source,
    declares_no_data,
)

SUFFIXES = ".zip", ".tar", ".tar.gz", ".tgz"
MAX_BYTES = 1 << 28
_SMALL_BYTES = 1 << 24
_MOST_LINKS = 8

# A member is its name, and its bytes, its file object or the reason why it cannot be read.
Member = tuple[str, Any]


def read_members(path: str, is_wanted: Callable[[str], bool], max_bytes: float) -> Iterator[Member]:
    """Yield the files whose names are wanted. Raise BadSource where the archive is damaged.

    A file of over `max_bytes` is refused, unless it can be streamed from an uncompressed tar.
    """
    read = _read_zip if path.lower().endswith(".zip") else _read_tar
    members = read(path, is_wanted, max_bytes)
    try:
        while member := call_blaming_source(next, members, None):
            yield member
    except BadSource as error:
        raise BadSource(f"cannot read {path} as an archive: {error}") from error


def names_with_no_data_beside(path: str) -> set[str]:
    """List the files whose no-data GDAL keeps in another member, as far as the archive is whole."""
    found = set()

    def is_metadata(name: str) -> bool:
        if name.endswith(GDAL_MASK_SUFFIXES):  # A mask need not be read.
            found.add(posixpath.splitext(name)[0])
        return name.endswith(GDAL_METADATA_SUFFIX)

    with suppress(BadSource):
        for name, content in read_members(path, is_metadata, _SMALL_BYTES):
            if not isinstance(content, bytes) or declares_no_data(content):
                found.add(name.removesuffix(GDAL_METADATA_SUFFIX))
    return found


def contents_of(path: str, is_wanted: Callable[[str], bool], max_bytes: float) -> dict[str, Any]:
    """Read the wanted files into memory. Once they pass `MAX_BYTES`, each is an error instead."""
    contents = {}
    room = MAX_BYTES
    too_much = BadSource(f"the archive's masks and labels take over {room:,} bytes: unpack it")
    with suppress(BadSource):  # The pass over the images names the damage.
        for name, member in read_members(path, is_wanted, max_bytes):
            if hasattr(member, "read"):
                member = call_blaming_source(member.read, max(room, 0) + 1)
            room -= len(member) if isinstance(member, bytes) else 0
            contents[name] = member if room >= 0 else too_much
    return contents


def _tidy(name: str) -> str:
    return posixpath.normpath(name).lstrip("/")


def _content(open_member: Callable[[], Any], size: int, max_bytes: float) -> Any:
    """Read a member of this stated size. A large one is a file object, which stays here."""
    if size > max_bytes:
        return BadSource(
            f"its {size:,} bytes are over the limit of {max_bytes:,.0f} for a file in an archive: "
            "unpack it"
        )
    with open_member() as member:
        content = member.read(size or 1)
    return content if size <= _SMALL_BYTES else io.BytesIO(content)


def _read_zip(path: str, is_wanted: Callable[[str], bool], max_bytes: float) -> Iterator[Member]:
    with _open_zip(path) as archive:
        for entry in archive.infolist():
            name = _tidy(entry.filename.replace("\\", "/"))
            if entry.is_dir() or not is_wanted(name):
                continue
            try:
                content = call_blaming_source(
                    _content, partial(archive.open, entry), entry.file_size, max_bytes
                )
            except BadSource as error:
                content = error
            yield name, content


def _open_zip(path: str) -> zipfile.ZipFile:
    """Open a zip file. Many programs write names in UTF-8, but do not set the flag for it."""
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:  # The names are in the format's own code page.
        return zipfile.ZipFile(path)


def _read_tar(path: str, is_wanted: Callable[[str], bool], max_bytes: float) -> Iterator[Member]:
    with ExitStack() as opened:
        archive = opened.enter_context(_open_tar(path))
        targets = cache(lambda: _LinkTargets(path, max_bytes, opened))  # Only a link calls for it.
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep every entry.
            name = _tidy(entry.name)
            if entry.isdir() or not is_wanted(name):
                continue
            open_entry: Callable[[tarfile.TarInfo], Any] = archive.extractfile
            if _is_link(entry):
                entry = targets().follow(entry)
                open_entry = targets().open
            if not entry.isfile():
                yield name, BadSource("it is not a file in the archive, or a link to one")
            elif _is_uncompressed(archive) and entry.size > _SMALL_BYTES and not entry.issparse():
                yield name, open_entry(entry)
            else:
                yield name, _content(partial(open_entry, entry), entry.size, max_bytes)
        _check_end(archive.fileobj, archive.offset)


class _LinkTargets:
    """The files that a tar's links lead to, in any order. `opened` closes what this opens.

    Each step back in a compressed tar would decompress it from its start. So there the targets are
    first copied to a temporary file, in one pass.
    """

    def __init__(self, path: str, max_bytes: float, opened: ExitStack) -> None:
        self._archive = opened.enter_context(_open_tar(path))
        self._entries = {_tidy(entry.name): entry for entry in self._archive}
        self._starts: dict[tarfile.TarInfo, int] = {}
        if _is_uncompressed(self._archive):
            return
        self._copies = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        targets = {self.follow(entry) for entry in self._archive if _is_link(entry)}
        for entry in self._archive:
            if entry in targets and entry.isfile() and entry.size <= max_bytes:
                content = self.open(entry)
                self._starts[entry] = self._copies.tell()
                shutil.copyfileobj(content, self._copies)

    def follow(self, entry: tarfile.TarInfo) -> tarfile.TarInfo:
        """Follow a link within the archive. One that leads nowhere stays a link."""
        for _ in range(_MOST_LINKS):
            folder = posixpath.dirname(entry.name) if entry.issym() else ""
            if _is_link(entry):
                entry = self._entries.get(_tidy(posixpath.join(folder, entry.linkname)), entry)
        return entry

    def open(self, target: tarfile.TarInfo) -> Any:
        """Return a target as a file object."""
        if target not in self._starts:
            return self._archive.extractfile(target)
        self._copies.seek(self._starts[target])
        return io.BytesIO(self._copies.read(target.size))


def _is_link(entry: tarfile.TarInfo) -> bool:
    return entry.islnk() or entry.issym()


def _is_uncompressed(archive: tarfile.TarFile) -> bool:
    return isinstance(archive.fileobj, io.BufferedReader)


def _open_tar(path: str) -> tarfile.TarFile:
    try:
        return tarfile.open(path)
    except tarfile.ReadError:
        raise BadSource("it is damaged, or not a tar file") from None


def _check_end(file: IO[bytes] | Any, end: int) -> None:
    """Refuse a tar file unless only zeros follow its last entry, which ends at this offset.

    tarfile takes a damaged or missing header for the end. Reading on also checks gzip's checksum.
    """
    is_whole = file.tell() >= end + tarfile.BLOCKSIZE
    while is_whole and (rest := file.read(1 << 20)):
        is_whole = not rest.strip(b"\0")
    if not is_whole:
        raise BadSource(f"it is damaged or cut short after {end:,} bytes")
