"""Keeping what an iterator gave safe from what it does next.

It may refill its array, turn its Pillow image to another frame, close its file object, or write
another image to the same path.
"""

import os
import stat
import time
from contextlib import suppress
from typing import Any

import numpy as np

from lbpcore._readers import (
    SOURCE_ERRORS,
    call_blaming_source,
    from_content,
    from_path,
    is_content,
    is_lazy_array,
    is_path,
)
from lbpcore._sources.batch import Source
from lbpcore._sources.watching import WatchedPath, has_changed_since, state_of
from lbpcore._util import inputs

PARTS = "image", "mask", "labels"
_LARGEST_FILE_OBJECT = 1 << 24  # A larger one may be a slide, and is not read into memory.
_LARGEST_COPY = 1 << 27


class Snapshots:
    """Copies the sources of one call. What cannot be copied sets `must_be_read_now`."""

    def __init__(self, channel_axis: int | None) -> None:
        self.must_be_read_now = False
        self._channel_axis = channel_axis
        self._start = time.time_ns()

    def take(self, source: Source, may_change: bool) -> None:
        """Replace the source's parts by copies. File objects are read even if nothing changes."""
        source.image = self._of(source.image, "image", may_change)
        if source.mask is not None:
            source.mask = self._of(source.mask, "mask", may_change)
        if source.labels is not None:
            source.labels = self._of(source.labels, "labels", may_change)

    def _of(self, given: Any, role: str, may_change: bool) -> Any:
        if type(given) is np.ndarray:
            return given.copy() if may_change else given
        if given is None or isinstance(given, (bytes, dict, Exception)):
            return given
        if is_path(given):
            return self._watched(given) if may_change else given
        if type(given) is tuple:
            return tuple(self._of(each, role, may_change) for each in given)
        try:
            if is_content(given):
                return self._content_of(given)
            return self._copy_of(given, role) if may_change else given
        except SOURCE_ERRORS as error:
            return error

    def _content_of(self, given: Any) -> Any:
        file = from_content(given, "")
        if file.stream is not None and file.n_bytes > _LARGEST_FILE_OBJECT:
            self.must_be_read_now = True
            return given
        return file.content()

    def _copy_of(self, given: Any, role: str) -> Any:
        is_read_only_file = isinstance(given, np.memmap) and not given.flags.writeable
        if is_read_only_file or is_lazy_array(given):
            return given
        if inputs.is_pillow(given):
            return call_blaming_source(given.copy)
        if role == "image":
            return call_blaming_source(inputs.as_image, given, self._channel_axis).copy()
        return call_blaming_source(np.asanyarray, given).copy()

    def _watched(self, path: Any) -> Any:
        """Watch a path. A file that was written since the call began is read at once instead."""
        try:
            status = own_status = os.lstat(path)
            if stat.S_ISLNK(own_status.st_mode):
                status = os.stat(path)
        except (OSError, ValueError):
            return path
        if any(has_changed_since(each, self._start) for each in (status, own_status)):
            self.must_be_read_now = True
            return path
        return WatchedPath(path, state_of(status))


class FileCopy:
    """The content of a file that an iterator has just written or opened, and may go on to change.

    Anything else that it is given stays as it is.
    """

    def __init__(self, given: Any) -> None:
        self._given = given
        self._parts = list(map(FileCopy, given)) if type(given) is tuple else None
        self._copy = given
        try:
            if hasattr(given, "read"):
                self._copy = from_content(given, "").content()
            elif is_path(given) and type(given) is not WatchedPath:
                status = os.stat(given)
                is_small = status.st_size <= _LARGEST_COPY
                self._copy = _content(given) if is_small else WatchedPath(given, state_of(status))
        except SOURCE_ERRORS as error:
            self._copy = error

    def original_or_copy(self) -> Any:
        """Return the path if its file has not changed, since some formats need one."""
        if self._parts is not None:
            return tuple(part.original_or_copy() for part in self._parts)
        with suppress(*SOURCE_ERRORS):
            has_copy = is_path(self._given) and isinstance(self._copy, bytes)
            if has_copy and _content(self._given) == self._copy:
                return self._given
        return self._copy


def _content(path: Any) -> bytes:
    return from_path(os.fsdecode(path)).content()
