"""A source, and a batch of consecutive sources."""

import os
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from lbpcore._readers import is_lazy_array, is_path
from lbpcore._sources.watching import WatchedPath
from lbpcore._util.public import Public
from lbpcore._util.types import Array

# For these types, these give what `bytes_held` does, and are several times as quick.
_QUICK_MEASURES = {bytes: len, np.ndarray: attrgetter("nbytes")}


@dataclass(eq=False, repr=False, slots=True)
class Source(metaclass=Public):
    """An image of a batch, together with its name, its mask and its labels.

    Parameters
    ----------
    image : source
        A path, an array, a file's content or anything else that `extract` takes.
    name : str, optional
        It stands in errors, and in the ``paths`` of a feature file. The default is the image's
        path, or else its place in the batch, as in ``"source 3"``.
    mask : source, optional
        Its nonzero pixels count.
    labels : source, optional
        For `extract_to`, which gives a row for each label above 0.

    Examples
    --------
    >>> sources = [lc.Source(np.zeros((9, 9)), name="blank")]
    >>> with lc.extract_to("features.npz", lc.LBP(), sources) as table:
    ...     table.paths.tolist()
    ['blank']
    """

    image: Any
    _: KW_ONLY
    name: Any = None
    mask: Any = None
    labels: Any = None

    def __repr__(self) -> str:
        image = repr(self.image) if is_path(self.image) else f"<{type(self.image).__name__}>"
        return f"Source({image}, name={self.name!r})"


class Failure(NamedTuple):
    """A source that has no rows. Any that it gave before it failed must be dropped."""

    number: int
    name: str
    error: Exception


def unpacked(given: Any, mask: Any = None, labels: Any = None) -> Source:
    """Combine what the user gave for one image, which may itself be a `Source`."""
    if not isinstance(given, Source):
        return Source(given, name=_name_of_file_object(given), mask=mask, labels=labels)
    for role, inside, beside in ("a mask", given.mask, mask), ("labels", given.labels, labels):
        if inside is not None and beside is not None:
            raise ValueError(f"{given!r} is given {role} twice: in it, and beside it")
    if given.name is None:
        name = _name_of_file_object(given.image)
    else:
        name = os.fsdecode(given.name) if is_path(given.name) else str(given.name)
    return Source(
        given.image,
        name=name,
        mask=given.mask if mask is None else mask,
        labels=given.labels if labels is None else labels,
    )


def source_of(given: Any, mask: Any = None) -> Source:
    """Make a named source of an image that is in no batch."""
    source = unpacked(given, mask)
    source.name = source.name or _path_of(source.image) or "the image"
    return source


def _name_of_file_object(image: Any) -> str | None:
    return _path_of(getattr(image, "name", None)) if hasattr(image, "read") else None


def _path_of(image: Any) -> str | None:
    """Return an image's path, if it has one. A tuple of channel files goes by the first."""
    first = image[0] if type(image) is tuple and image else image
    return os.fsdecode(first) if is_path(first) else None


def is_file(given: Any) -> bool:
    """Tell whether something is a path, bytes, or a tuple of those."""
    if type(given) is tuple:
        return all(map(is_file, given))
    return isinstance(given, (str, bytes, os.PathLike))


def bytes_held(given: Any) -> int:
    """Return the memory that an image, a mask or labels take, before anything is read."""
    if isinstance(given, np.ndarray):
        return given.nbytes
    if isinstance(given, bytes):
        return len(given)
    if isinstance(given, tuple):
        return sum(map(bytes_held, given))
    if hasattr(given, "getbands"):  # It is a Pillow image.
        return int(given.width * given.height * len(given.getbands()))
    return 0


def blamed(name: str, error: Exception) -> Exception:
    """Return an error of the same type, whose message names the source."""
    message = str(error) or type(error).__name__
    is_named = f"{name} as " in message or f"{name}: " in message
    if is_named or getattr(error, "filename", None) == name:
        return error
    # NumPy's own MemoryError takes no message.
    renamed = (MemoryError if isinstance(error, MemoryError) else type(error))(f"{name}: {message}")
    renamed.__cause__ = error
    return renamed


@dataclass
class Batch:
    """Consecutive sources, kept by column: an object for each would cost more than a small image.

    Attributes
    ----------
    first : int
        The first source's number among all the sources.
    images : list or ndarray
        An exception stands for a source that has failed already. That holds for masks too.
    names, masks, labels : list, ndarray or None
        A column is None if no source has a value in it.
    must_be_read_now : bool
        Whether they must be read by the caller, before another is drawn from their iterator.
    """

    first: int
    images: Any
    names: Any = None
    masks: Any = None
    labels: Any = None
    must_be_read_now: bool = False

    @classmethod
    def of(cls, first: int, sources: list[Source], must_be_read_now: bool = False) -> "Batch":
        """Arrange sources by column."""
        columns = (
            [source.name for source in sources],
            [source.mask for source in sources],
            [source.labels for source in sources],
        )
        names, masks, labels = (c if any(x is not None for x in c) else None for c in columns)
        return cls(
            first, [source.image for source in sources], names, masks, labels, must_be_read_now
        )

    def __len__(self) -> int:
        return len(self.images)

    def part(self, start: int, stop: int | None = None) -> "Batch":
        """Return the sources between two indices."""
        columns = self.images, self.names, self.masks, self.labels
        images, names, masks, labels = (c if c is None else c[start:stop] for c in columns)
        return Batch(self.first + start, images, names, masks, labels, self.must_be_read_now)

    def name(self, index: int) -> str:
        """Return what a source is called in errors and in feature files."""
        if self.names is not None and self.names[index] is not None:
            return self.names[index]
        image = self.images[index]
        return image if type(image) is str else _path_of(image) or f"source {self.first + index}"

    def sources(self) -> Iterator[Source]:
        """Yield the sources, with their names filled in."""
        masks = repeat(None) if self.masks is None else self.masks
        labels = repeat(None) if self.labels is None else self.labels
        are_own_names = self.names is None and set(map(type, self.images)) == {str}
        names = self.images if are_own_names else map(self.name, range(len(self)))
        for image, name, mask, own_labels in zip(self.images, names, masks, labels, strict=False):
            yield Source(image, name=name, mask=mask, labels=own_labels)

    def columns(self) -> list[Any]:
        """Return the images, and the masks and the labels if there are any."""
        return [column for column in (self.images, self.masks, self.labels) if column is not None]

    def within_bytes(self, max_bytes: int) -> "Batch":
        """Return the first sources, as far as their arrays and bytes fit. There is at least one."""
        return self.part(0, max(1, int(self.sizes().cumsum().searchsorted(max_bytes, "right"))))

    def sizes(self) -> Array:
        """Measure the memory that each source's arrays and bytes take."""
        sizes = np.zeros(len(self), np.int64)
        for column in self.columns():
            if isinstance(column, np.ndarray):
                sizes += column[0].nbytes
                continue
            types = set(map(type, column))
            if not all(issubclass(each, (str, os.PathLike)) for each in types):
                measure: Any = _QUICK_MEASURES.get(types.pop()) if len(types) == 1 else None
                sizes += np.fromiter(map(measure or bytes_held, column), np.int64, len(column))
        return sizes

    def holds_files(self) -> bool:
        """Tell whether the images are all files or bytes, apart from any that have failed."""
        samples = one_of_each_type(self.images)
        return all(is_file(each) or isinstance(each, Exception) for each in samples)

    def can_be_sent(self) -> bool:
        """Tell whether another process could take it. Lazy arrays and open files stay here."""
        samples = [each for column in self.columns() for each in one_of_each_type(column)]
        return not any(is_lazy_array(each) or hasattr(each, "read") for each in samples)

    def under(self, folder: str) -> "Batch":
        """Resolve relative paths against a folder, for a process that works in another."""

        def resolved(given: Any) -> Any:
            if type(given) is tuple:
                return tuple(map(resolved, given))
            if type(given) is WatchedPath:
                return replace(given, path=resolved(given.path))
            return os.path.join(folder, os.fsdecode(given)) if is_path(given) else given

        columns = self.images, self.masks, self.labels
        images, masks, labels = (c if c is None else list(map(resolved, c)) for c in columns)
        names = list(map(self.name, range(len(self))))
        return replace(self, images=images, names=names, masks=masks, labels=labels)


def one_of_each_type(column: Any) -> list[Any]:
    """Pick an item of each type, so that a long column can be judged quickly."""
    if hasattr(column, "dtype") and column.dtype.kind != "O":
        return list(column[:1])
    if len(set(map(type, column))) == 1:
        return list(column[:1])
    return list({type(item): item for item in column}.values())
