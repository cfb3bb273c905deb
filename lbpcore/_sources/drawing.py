"""Checking what the user gave as sources, and drawing batches from it."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any

import numpy as np

from lbpcore._readers import is_content, is_lazy_array, is_path
from lbpcore._sources import lazy_stacks
from lbpcore._sources.batch import Batch, Source, bytes_held, one_of_each_type, unpacked
from lbpcore._sources.snapshots import PARTS, FileCopy, Snapshots
from lbpcore._util import inputs

_COPIED_BYTES = 1 << 21  # A batch from an iterator ends when it holds this much.
_DRAWING_SECONDS = 0.5  # It also ends after this long, so that a slow iterator's rows are saved.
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
        self._snapshots = Snapshots(self._channel_axis)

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
            if batch.must_be_read_now:
                copies += [(source, part, FileCopy(getattr(source, part))) for part in PARTS]
            kept.append(source)
        for source, part, copy in copies:
            setattr(source, part, copy.original_or_copy())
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
        self._snapshots.must_be_read_now = False
        try:
            while source := self._next_source(iterators):
                self._snapshots.take(source, may_change)
                drawn.append(source)
                n_bytes += bytes_held(source.image)
                if source.mask is not None or source.labels is not None:
                    n_bytes += bytes_held((source.mask, source.labels))
                is_full = len(drawn) == size or n_bytes >= _COPIED_BYTES
                if is_full or self._snapshots.must_be_read_now or time.monotonic() > deadline:
                    break
        except Exception as error:
            if not drawn:
                raise
            self._error = error  # The sources before it are described first, and so not lost.
        return Batch.of(self.n_drawn, drawn, self._snapshots.must_be_read_now)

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
            f"sources has shape {shape}, like one image with channels: pass it as [image]. If it "
            "is a stack of grey images, pass it as list(stack)"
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
