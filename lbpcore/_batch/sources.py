"""The sources of a batch: checking them, and drawing them a few at a time."""

import os
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from lbpcore._execution import inputs

# What one bad source can raise.
FAILURES = (OSError, TypeError, ValueError, MemoryError)
_COPIED_BYTES = 1 << 20  # in one batch


class NotOneRow(ValueError):
    """A source that is not to be described as one of a batch of rows, such as a stack."""


class Source(NamedTuple):
    """Each of the three is an array or a path."""

    number: int
    image: Any
    mask: Any = None
    labels: Any = None

    @property
    def name(self) -> str:
        return os.fspath(self.image) if is_path(self.image) else f"source {self.number}"

    def blame(self, error: Exception) -> Exception:
        """The error, with a message that says which source it is about."""
        is_named = f"{self.name} as " in str(error) or f"{self.name}: " in str(error)
        if is_named or getattr(error, "filename", None) == self.name:
            return error
        is_exact = isinstance(error, OSError | NotOneRow)
        kind = type(error) if is_exact else next(k for k in FAILURES if isinstance(error, k))
        renamed = kind(f"{self.name}: {str(error) or type(error).__name__}")
        renamed.__cause__ = error
        return renamed


class Batch(NamedTuple):
    """Some sources, by column: an object for each would take longer than a small image does."""

    numbers: Any
    images: list[Any]
    masks: list[Any] | None = None
    labels: list[Any] | None = None

    def source(self, index: int) -> Source:
        return Source(*(None if column is None else column[index] for column in self))  # type: ignore[arg-type]

    def sources(self) -> Iterator[Source]:
        return map(self.source, range(len(self.images)))

    def only(self, indices: list[int]) -> "Batch":
        return Batch(*(None if column is None else [column[i] for i in indices] for column in self))  # type: ignore[arg-type]

    def with_absolute_paths(self) -> "Batch":
        """For a process with another working folder."""
        columns = (c and [os.path.abspath(x) if is_path(x) else x for x in c] for c in self[1:])
        return Batch(self.numbers, *columns)  # type: ignore[arg-type]


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def snapshot(source: Any, channel_axis: int | None = None, is_image: bool = True) -> Any:
    """A source as it is now. An iterator may go on to change the object that it gave."""
    if source is None or is_path(source) or hasattr(source, "__dask_graph__"):
        return source
    if isinstance(source, np.memmap) and not source.flags.writeable:
        return source
    with suppress(*FAILURES):  # it fails again where the error can name it
        return (inputs.as_image(source, channel_axis) if is_image else np.asanyarray(source)).copy()
    return source


def _column(name: str, items: Any) -> Any:
    if is_path(items) or not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a list of images or paths, not {items!r}")
    if hasattr(items, "columns"):  # iterating over a data frame gives its column names
        items = np.asarray(items)
    if isinstance(items, np.ndarray) and items.dtype.kind in "OU":
        return items[:, 0] if items.shape[1:] == (1,) else items
    if len(getattr(items, "shape", ())) == 2:
        raise ValueError(f"{name} is one image, of shape {items.shape}: put it in a list")
    return items


class Sources:
    """Images, each perhaps with a mask and labels. `count` is None for an iterator."""

    def __init__(
        self, images: Any, masks: Any = None, labels: Any = None, channel_axis: int | None = None
    ) -> None:
        given = {"sources": images, "masks": masks, "labels": labels}
        self.columns = {
            name: _column(name, items)
            for name, items in given.items()
            if items is not None or name == "sources"
        }
        self.images, self.channel_axis = self.columns["sources"], channel_axis
        if len(shape := getattr(self.images, "shape", ())) == 3 and 0 not in shape:
            _check_is_stack(shape, channel_axis)
        self.count = len(self.images) if isinstance(self.images, Sized) else None
        for name, column in self.columns.items():
            if self.count is not None and isinstance(column, Sized) and len(column) != self.count:
                raise ValueError(f"there are {self.count} sources, but {len(column)} {name}")
        self.can_repeat = not any(isinstance(column, Iterator) for column in self.columns.values())

    def peek(self) -> Source | None:
        """The first image, which an iterator will still give."""
        rest = iter(self.images)
        taken = [snapshot(image, self.channel_axis) for image in islice(rest, 1)]
        if rest is self.images:
            self.images = self.columns["sources"] = chain(taken, rest)
        return Source(0, taken[0]) if taken else None

    def first_is_large(self) -> bool:
        """A guess, before anything has been timed."""
        if not isinstance(self.images, list | tuple | np.ndarray) or not self.count:
            return False
        first = self.images[0]
        if not is_path(first):
            return isinstance(first, np.ndarray) and first.size > 1 << 19
        return os.path.isfile(first) and os.path.getsize(first) > 1 << 17

    def batches(self, sizes: Iterator[int]) -> Iterator[Batch]:
        """Each is of up to the next size."""
        columns = {name: self._stable(name, column) for name, column in self.columns.items()}
        are_copies = not all(map(_keeps_its_items, self.columns.values()))
        first, images = 0, columns.pop("sources")
        for size in sizes:
            taken = _up_to_some_bytes(images, size) if are_copies else list(islice(images, size))
            beside = {name: list(islice(rest, len(taken) or 1)) for name, rest in columns.items()}
            for name, some in beside.items():
                if len(some) != len(taken):
                    which = "more" if len(some) > len(taken) else "fewer"
                    raise ValueError(f"there are {which} {name} than sources")
            if not taken:
                return
            yield Batch(range(first, first + len(taken)), taken, **beside)
            first += len(taken)

    def _stable(self, name: str, column: Any) -> Iterator[Any]:
        if _keeps_its_items(column):
            return iter(column)
        return (snapshot(item, self.channel_axis, name == "sources") for item in column)


def _keeps_its_items(column: Any) -> bool:
    return isinstance(column, list | tuple | np.ndarray)


def _up_to_some_bytes(items: Iterator[Any], count: int) -> list[Any]:
    taken, room = [], _COPIED_BYTES
    for item in islice(items, count):
        taken.append(item)
        if (room := room - getattr(item, "nbytes", 0)) <= 0:
            break
    return taken


def _check_is_stack(shape: tuple[int, ...], channel_axis: int | None) -> None:
    if channel_axis is not None or shape[-1] <= 4 or inputs.ends_with_bands(shape):
        raise ValueError(
            f"sources has shape {shape}, like one image with channels: pass [image], with "
            "channel_axis. If it is a stack of grey images, pass it as list(stack), without"
        )
