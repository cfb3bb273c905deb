"""Keeping tifffile from logging an error for a sound no-data tag.

It does so for the usual values, such as the lowest float32 and the highest int16. Its logger
belongs to the whole program, and we parse the tag ourselves. So it sees the tag by another number.
"""

from typing import Any, Literal

from lbpcore._readers.formats.tiff import tags

# A page's table of tags follows their count, which has 2 bytes in TIFF and 8 in BigTIFF.
_ENTRY_BYTES_BY_COUNT_BYTES = {2: 12, 8: 20}
_TEXT = 2  # An entry starts with its tag's number and type.


class QuietStream:
    """An open TIFF file, in whose tables of tags `NO_DATA` reads as `RENUMBERED_NO_DATA`."""

    def __init__(self, stream: Any, head: bytes) -> None:
        self.seek = stream.seek
        self.tell = stream.tell
        self.readinto = stream.readinto
        self._read = stream.read
        self._order: Literal["big", "little"] = "big" if head.startswith(b"MM") else "little"
        self._entry_start = tags.NO_DATA.to_bytes(2, self._order) + _TEXT.to_bytes(2, self._order)
        self._previous = b""

    def read(self, size: int = -1) -> bytes:
        """Read bytes. They are a table of tags if those read just before were its count."""
        count = self._previous
        content = self._previous = self._read(size)
        entry_bytes = _ENTRY_BYTES_BY_COUNT_BYTES.get(len(count))
        if entry_bytes and size == entry_bytes * int.from_bytes(count, self._order):
            return self._renumbered(content, entry_bytes)
        return content

    def _renumbered(self, table: bytes, entry_bytes: int) -> bytes:
        start = table.find(self._entry_start)
        if start < 0 or start % entry_bytes:
            return table
        return table[:start] + tags.RENUMBERED_NO_DATA.to_bytes(2, self._order) + table[start + 2 :]
