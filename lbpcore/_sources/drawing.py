"""Checking what the user gave as sources, and drawing batches from it."""

import math
import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from typing import Any

import numpy as np

from lbpcore._readers import files
from lbpcore._readers.errors import SOURCE_ERRORS, BadSource, call_blaming_source
from lbpcore._readers.opening import is_content, is_lazy_array, is_path
from lbpcore._sources import lazy_stacks
from lbpcore._sources.batch import Batch, Source, bytes_held, one_of_each_type, unpacked
from lbpcore._sources.fingerprints import fingerprint
from lbpcore._util import inputs

_COPIED_BYTES = 1 << 21  # A batch from an iterator ends when it holds this much.
_DRAWING_SECONDS = 0.5  # It also ends after this long, so that a slow iterator's rows are saved.
_LARGEST_FILE_OBJECT = 1 << 24  # A larger one may be a slide, and is not read into memory.
_LARGEST_COPY = 1 << 27
_END = object()


class Sources:
    """Images, each perhaps with a mask and labels, from which batches are drawn in order.

    Attributes
    ----------
    count : int or None
        The number of sources, which is None for an iterator.
    n_drawn : int
        The number that have been drawn.
    """

    def __init__(
        self, images: Any, masks: Any = None, labels: Any = None, channel_axis: int | None = None
    ) -> None:
        self._channel_axis = channel_axis
        self._columns = {"sources": _column("sources", images)}
        for name, items in ("masks", masks), ("labels", labels):
            if items is not None:
                self._columns[name] = _column(name, items)
        _check_is_not_one_image(self._columns["sources"], channel_axis)
        self.count = _length(self._columns["sources"])
        for name, column in self._columns.items():
            if self.count is not None and _length(column) not in (None, self.count):
                raise ValueError(f"there are {self.count} sources, but {_length(column)} {name}")
        self._can_slice = all(map(_can_slice, self._columns.values()))
        self.rewind()

    def rewind(self) -> None:
        """Start again from the first source. An iterator cannot."""
        self.n_drawn = 0
        self._peeked: Batch | None = None
        self._error: Exception | None = None
        self._iterators = None if self._can_slice else list(map(_items, self._columns.values()))
        self._snapshots = _Snapshots(self._channel_axis)

    def peek(self) -> Batch | None:
        """Return the next source as a batch, and leave it to be drawn."""
        if self._iterators is None:
            return self._slice(1) or None
        if self._peeked is None:
            self._peeked = self.draw(1)
            self.n_drawn -= len(self._peeked or ())
        return self._peeked

    def draw(self, size: int) -> Batch | None:
        """Return up to this many further sources, or None at the end."""
        if self._peeked is not None:
            batch = self._peeked
            self._peeked = None
        elif self._iterators is None:
            batch = self._slice(size)
        else:
            batch = self._draw_one_by_one(self._iterators, size)
        self.n_drawn += len(batch)
        return batch or None

    def batches(self, size: int) -> Iterator[Batch]:
        """Draw all that is left."""
        while batch := self.draw(size):
            yield batch

    def have_labels(self) -> bool:
        """Tell whether labels were given. An iterator is judged by its first source."""
        images = self._columns["sources"]
        if "labels" in self._columns or self._can_slice:
            return "labels" in self._columns
        if isinstance(images, list | tuple):
            return any(isinstance(each, Source) and each.labels is not None for each in images)
        first = self.peek()
        return first is not None and first.labels is not None

    def kept(self) -> list[Source]:
        """Draw all that is left into a list, which can be read more than once."""
        kept = []
        copies = []
        for batch in self.batches(1):
            source = next(batch.sources())
            if batch.is_fleeting:
                copies.append((source, _FileCopy(source.image), _FileCopy(source.mask)))
            kept.append(source)
        for source, image, mask in copies:
            source.image = image.original_or_copy()
            source.mask = mask.original_or_copy()
        return kept

    def _slice(self, size: int) -> Batch:
        span = slice(self.n_drawn, self.n_drawn + size)
        parts = {name: column[span] for name, column in self._columns.items()}
        return Batch(self.n_drawn, parts.pop("sources"), **parts)

    def _draw_one_by_one(self, iterators: list[Iterator[Any]], size: int) -> Batch:
        if self._error is not None:
            raise self._error
        drawn: list[Source] = []
        n_bytes = 0
        deadline = time.monotonic() + _DRAWING_SECONDS
        may_change = not all(map(_keeps_its_items, self._columns.values()))
        self._snapshots.is_fleeting = False
        try:
            while source := self._next_source(iterators):
                self._snapshots.take(source, may_change)
                drawn.append(source)
                n_bytes += bytes_held(source.image)
                if source.mask is not None or source.labels is not None:
                    n_bytes += bytes_held((source.mask, source.labels))
                is_full = len(drawn) == size or n_bytes >= _COPIED_BYTES
                if is_full or self._snapshots.is_fleeting or time.monotonic() > deadline:
                    break
        except Exception as error:
            if not drawn:
                raise
            self._error = error  # The sources before it are described first, and so not lost.
        return Batch.of(self.n_drawn, drawn, self._snapshots.is_fleeting)

    def _next_source(self, iterators: list[Iterator[Any]]) -> Source | None:
        image = next(iterators[0], _END)
        if len(iterators) == 1:
            return None if image is _END else unpacked(image)
        beside = {}
        for name, iterator in zip(list(self._columns)[1:], iterators[1:], strict=True):
            beside[name] = next(iterator, _END)
            if (beside[name] is _END) != (image is _END):
                which = "more" if image is _END else "fewer"
                raise ValueError(f"there are {which} {name} than sources")
        return None if image is _END else unpacked(image, beside.get("masks"), beside.get("labels"))


class _Snapshots:
    """Keeps what an iterator gave safe from what it does next.

    It may refill its array, turn its Pillow image to another frame, close its file object, or
    write another image to the same path. What cannot be copied sets `is_fleeting`.
    """

    def __init__(self, channel_axis: int | None) -> None:
        self.is_fleeting = False
        self._channel_axis = channel_axis
        self._start = time.time_ns()
        self._last_paths: dict[Any, Any] = {}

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
            self.is_fleeting |= may_change and self._may_be_scratch_file(given, role)
            return given
        if type(given) is tuple:
            return tuple(self._of(each, role, may_change) for each in given)
        try:
            if is_content(given):
                return self._content_of(given)
            return self._copy_of(given, role) if may_change else given
        except SOURCE_ERRORS as error:
            return error

    def _content_of(self, given: Any) -> Any:
        file = files.from_content(given, "")
        if file.stream is not None and file.n_bytes > _LARGEST_FILE_OBJECT:
            self.is_fleeting = True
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

    def _may_be_scratch_file(self, path: Any, role: str) -> bool:
        """Tell whether the iterator may have made the file, and so may replace or delete it.

        Windows keeps a file's times when it is moved, so there the path's coming again is the only
        sign. The first path is suspect too, because nothing shows yet whether it will come again.
        """
        is_repeated = self._last_paths.get(role, path) == path
        self._last_paths[role] = path
        try:
            status = os.lstat(path)
            changed = status.st_ctime_ns
            if stat.S_ISLNK(status.st_mode):
                status = os.stat(path)
        except (OSError, ValueError):
            return False
        changed = max(changed, status.st_ctime_ns, status.st_mtime_ns)
        # A file system's clock lags, by as much as two seconds if it counts only whole ones.
        lag = 50_000_000 if changed % 10**9 else 2 * 10**9
        return is_repeated or changed > self._start - lag


class _FileCopy:
    """A file that an iterator may go on to change, and its content if that is not too large."""

    def __init__(self, given: Any) -> None:
        self._given = given
        self._parts = list(map(_FileCopy, given)) if type(given) is tuple else None
        self._content: Any = BadSource("the iterator went on to change or close it")
        self._fingerprint = fingerprint(Source(given))
        with suppress(*SOURCE_ERRORS):
            if is_path(given) and os.path.getsize(given) <= _LARGEST_COPY:
                self._content = files.from_path(os.fsdecode(given)).content()
            elif hasattr(given, "read"):
                self._content = files.from_content(given, "").content()

    def original_or_copy(self) -> Any:
        """Return the path if its file has not changed, since some formats need one."""
        given = self._given
        if self._parts is not None:
            return tuple(part.original_or_copy() for part in self._parts)
        if not is_path(given):
            return self._content if hasattr(given, "read") else given
        is_same = fingerprint(Source(given)) == self._fingerprint
        with suppress(*SOURCE_ERRORS):  # A quick rewrite may leave the file's times as they were.
            if is_same and isinstance(self._content, bytes):
                is_same = files.from_path(os.fsdecode(given)).content() == self._content
        return given if is_same else self._content


def is_one_source(given: Any) -> bool:
    """Tell whether something is plainly one image, and not an iterable of them."""
    is_encoded = is_path(given) or is_content(given)
    return is_encoded or isinstance(given, Source) or inputs.is_pillow(given)


def _column(name: str, items: Any) -> Any:
    """Check the iterable that was given for an argument, and convert a table's column."""
    if is_one_source(items) or not (isinstance(items, Iterable) or is_lazy_array(items)):
        what = repr(items) if is_path(items) or items is None else f"one {type(items).__name__}"
        raise TypeError(f"{name} must be a list of images or paths, not {what}")
    if hasattr(items, "iloc"):  # Iterating over a data frame would give its column names.
        items = np.asarray(items)
    if isinstance(items, np.ndarray) and items.dtype.kind in "OUT":
        return (items[:, 0] if items.shape[1:] == (1,) else items).tolist()
    if len(getattr(items, "shape", ())) == 2:
        raise ValueError(f"{name} is one image, of shape {items.shape}: put it in a list")
    return items


def _check_is_not_one_image(images: Any, channel_axis: int | None) -> None:
    shape: tuple[int, ...] = getattr(images, "shape", ())
    if len(shape) != 3 or 0 in shape:
        return
    if channel_axis is not None or shape[-1] <= 4 or inputs.ends_with_bands(shape):
        raise ValueError(
            f"sources has shape {shape}, like one image with channels: pass [image], with "
            "channel_axis. If it is a stack of grey images, pass it as list(stack), without"
        )


def _length(column: Any) -> int | None:
    if is_lazy_array(column):
        if math.isnan(column.shape[0]):
            raise ValueError("a Dask array's length is not known: call compute_chunk_sizes()")
        return int(column.shape[0])
    return len(column) if isinstance(column, Sized) else None


def _items(column: Any) -> Iterator[Any]:
    if hasattr(column, "to_pylist"):  # It is a column of pyarrow's.
        return (scalar.as_py() for scalar in column)
    return lazy_stacks.images_of(column) if is_lazy_array(column) else iter(column)


def _keeps_its_items(column: Any) -> bool:
    return isinstance(column, list | tuple | np.ndarray | PlainColumn) or is_lazy_array(column)


class PlainColumn(Sequence[Any]):
    """A sequence of our own making, which can be sliced, and holds only paths and errors."""


def _can_slice(column: Any) -> bool:
    """Tell whether a slice of a column will do as it is, with no look at each item."""
    if not isinstance(column, list | tuple | np.ndarray):
        return isinstance(column, PlainColumn)
    plain = str, bytes, os.PathLike, np.ndarray, type(None)
    return all(isinstance(item, plain) for item in one_of_each_type(column))
