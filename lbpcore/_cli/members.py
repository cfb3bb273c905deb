"""Reading the files in a zip or tar archive, in its own order, without unpacking it."""

import io
import posixpath
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from typing import IO, Any

from lbpcore._readers.errors import BadSource, call_blaming_source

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


def names_in(path: str, is_wanted: Callable[[str], bool]) -> set[str]:
    """List the wanted names in an archive, as far as it can be read, without reading the files."""
    found = set()

    def note(name: str) -> bool:
        if is_wanted(name):
            found.add(name)
        return False

    with suppress(BadSource):
        list(read_members(path, note, 0))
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
    with zipfile.ZipFile(path) as archive:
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


def _read_tar(path: str, is_wanted: Callable[[str], bool], max_bytes: float) -> Iterator[Member]:
    with ExitStack() as opened:
        archive = opened.enter_context(_open_tar(path))
        is_plain = isinstance(archive.fileobj, io.BufferedReader)

        @cache
        def random_access() -> tuple[tarfile.TarFile, dict[str, tarfile.TarInfo]]:
            """Open the archive again and list it, which only a link calls for."""
            again = opened.enter_context(_open_tar(path))
            return again, {_tidy(entry.name): entry for entry in again}

        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep every entry.
            name = _tidy(entry.name)
            if entry.isdir() or not is_wanted(name):
                continue
            holder = archive
            if entry.islnk() or entry.issym():
                holder, entries = random_access()
                entry = _followed(entry, entries)
            if not entry.isfile():
                yield name, BadSource("it is not a file in the archive, or a link to one")
            elif is_plain and entry.size > _SMALL_BYTES and not entry.issparse():
                yield name, holder.extractfile(entry)
            else:
                yield name, _content(partial(holder.extractfile, entry), entry.size, max_bytes)
        _check_end(archive.fileobj, archive.offset)


def _open_tar(path: str) -> tarfile.TarFile:
    try:
        return tarfile.open(path)
    except tarfile.ReadError:
        raise BadSource("it is damaged, or not a tar file") from None


def _followed(entry: tarfile.TarInfo, entries: dict[str, tarfile.TarInfo]) -> tarfile.TarInfo:
    """Follow a link within the archive. One that leads nowhere stays a link."""
    for _ in range(_MOST_LINKS):
        folder = posixpath.dirname(entry.name) if entry.issym() else ""
        if entry.islnk() or entry.issym():
            entry = entries.get(_tidy(posixpath.join(folder, entry.linkname)), entry)
    return entry


def _check_end(file: IO[bytes] | Any, end: int) -> None:
    """Refuse a tar file unless only zeros follow its last entry, which ends at this offset.

    tarfile takes a damaged or missing header for the end. Reading on also checks gzip's checksum.
    """
    is_whole = file.tell() >= end + tarfile.BLOCKSIZE
    while is_whole and (rest := file.read(1 << 20)):
        is_whole = not rest.strip(b"\0")
    if not is_whole:
        raise BadSource(f"it is damaged or cut short after {end:,} bytes")
