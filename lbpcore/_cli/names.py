"""Telling images from other files by their names, and holding millions of paths."""

import unicodedata
import zlib
from collections.abc import Iterator
from typing import Any

from lbpcore._readers import IMAGE_SUFFIXES
from lbpcore._sources import PlainColumn

# Archivers and file servers leave these folders beside the pictures.
_HIDDEN_FOLDERS = "__MACOSX", "@eaDir"
_DOUBLE_SUFFIXES = ".nii.gz", ".ome.tif", ".ome.tiff", ".ome.btf"
_CHUNK_LENGTH = 4096


def is_hidden(name: str) -> bool:
    """Tell whether a file or folder is one that a search passes over in silence."""
    return name.startswith(".") or name in _HIDDEN_FOLDERS


def is_image(name: str) -> bool:
    """Tell whether a name ends in an image's extension."""
    return name.lower().endswith(IMAGE_SUFFIXES)


def stem(name: str) -> str:
    """Return a file's name without its extension, if that is an image's."""
    if not is_image(name):
        return name
    return name.rsplit(".", 2 if name.lower().endswith(_DOUBLE_SUFFIXES) else 1)[0]


def composed(name: str) -> str:
    """Spell a name in Unicode's composed form. macOS may store an accent apart from its letter."""
    return unicodedata.normalize("NFC", name)


class PathList(PlainColumn):
    """A list of paths that takes a few bytes for each, because it keeps them compressed."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._tail: list[str] = []
        self._last_chunk: tuple[int, list[str]] = -1, []

    def extend(self, paths: list[str]) -> None:
        """Append paths, in which there is no NUL character."""
        self._tail += paths
        n_whole = len(self._tail) - len(self._tail) % _CHUNK_LENGTH
        for start in range(0, n_whole, _CHUNK_LENGTH):
            text = "\0".join(self._tail[start : start + _CHUNK_LENGTH])
            self._chunks.append(zlib.compress(text.encode("utf-8", "surrogatepass"), 1))
        del self._tail[:n_whole]

    def __len__(self) -> int:
        return len(self._chunks) * _CHUNK_LENGTH + len(self._tail)

    def __iter__(self) -> Iterator[str]:
        for number in range(len(self._chunks) + 1):
            yield from self._chunk(number)

    def __getitem__(self, span: Any) -> list[str]:
        start, stop, _ = span.indices(len(self))
        paths: list[str] = []
        for number in range(start // _CHUNK_LENGTH, -(-stop // _CHUNK_LENGTH)):
            origin = number * _CHUNK_LENGTH
            paths += self._chunk(number)[max(start - origin, 0) : stop - origin]
        return paths

    def _chunk(self, number: int) -> list[str]:
        if number == len(self._chunks):
            return self._tail
        if self._last_chunk[0] != number:
            text = zlib.decompress(self._chunks[number]).decode("utf-8", "surrogatepass")
            self._last_chunk = number, text.split("\0")
        return self._last_chunk[1]
