"""The training rows of a classifier, which can grow without being copied."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbpcore._matching import add_by_class, checked_totals
from lbpcore._model.labels import are_text, common_dtype
from lbpcore._util import threads
from lbpcore._util.types import Array

_SMALL_PIECE = 1 << 20  # bins


class Piece(NamedTuple):
    """Consecutive rows of a gallery, and the sum of each."""

    histograms: Array
    totals: Array

    @classmethod
    def of(cls, histograms: Array) -> "Piece":
        return cls(histograms, checked_totals("X", histograms))


class TrainingWindows(NamedTuple):
    """How a classifier's training images were cut into samples."""

    size: tuple[int, ...]
    step: tuple[int, ...]
    min_coverage: float


@dataclass(frozen=True, eq=False)
class Gallery:
    """Rows in the order in which they were given. Each change makes another gallery.

    Attributes
    ----------
    classes : ndarray
        The sorted labels.
    row_classes : ndarray
        Each row's index into `classes`.
    pieces : list of Piece
    is_pooled : bool
        Whether the rows are sums, so that the single samples are lost. After `plus`, a class can
        have several such rows until `pooled` adds them up.
    groups : ndarray or None
        For each row, a number that it shares with the other windows of its image. None says that
        each row is a whole image.
    windows : TrainingWindows or None
    """

    classes: Array
    row_classes: Array
    pieces: list[Piece]
    is_pooled: bool = False
    groups: Array | None = None
    windows: TrainingWindows | None = None

    @classmethod
    def of(cls, histograms: Array, labels: Array) -> "Gallery":
        """Make a gallery that holds the array itself."""
        classes, row_classes = np.unique(labels, return_inverse=True)
        return cls(classes, row_classes, [Piece.of(histograms)])

    def plus(self, other: "Gallery") -> "Gallery":
        """Append another gallery's rows."""
        classes, new_numbers = _merged_classes(self.classes, other.classes)
        added = classes.searchsorted(other.classes.astype(classes.dtype))[other.row_classes]
        pieces = [*self.pieces, *other.pieces]
        if sum(piece.histograms.size for piece in pieces[-2:]) <= _SMALL_PIECE:
            histograms = np.concatenate([piece.histograms for piece in pieces[-2:]])
            totals = np.concatenate([piece.totals for piece in pieces[-2:]])
            pieces[-2:] = [Piece(histograms, totals)]
        groups = None
        if self.groups is not None or other.groups is not None:
            old_groups = self.row_groups()
            groups = np.concatenate([old_groups, other.row_groups() + old_groups.max() + 1])
        row_classes = np.concatenate([new_numbers[self.row_classes], added])
        return replace(self, classes=classes, row_classes=row_classes, pieces=pieces, groups=groups)

    def subset(self, is_kept: Array) -> "Gallery":
        """Keep some of the rows, and only the classes that those have."""
        present, row_classes = np.unique(self.row_classes[is_kept], return_inverse=True)
        classes = self.classes[present]
        if classes.dtype.kind == "U":  # the dtype would tell the length of a dropped name
            classes = np.array(classes.tolist())
        ends = np.cumsum([len(piece.totals) for piece in self.pieces])
        pieces = [
            piece if kept.all() else Piece(piece.histograms[kept], piece.totals[kept])
            for piece, kept in zip(self.pieces, np.split(is_kept, ends[:-1]), strict=True)
            if kept.any()
        ]
        groups = self.groups
        if groups is not None:
            groups = np.unique(groups[is_kept], return_inverse=True)[1]
        return replace(self, classes=classes, row_classes=row_classes, pieces=pieces, groups=groups)

    def pooled(self) -> "Gallery":
        """Add up each class's rows into one."""
        if self.is_pooled and np.array_equal(self.row_classes, np.arange(len(self.classes))):
            return self
        return self._class_sums

    def compacted(self) -> "Gallery":
        """Give the rows that stand for the gallery: for a pooled one, one for each class."""
        return self.pooled() if self.is_pooled else self

    @cached_property
    def _class_sums(self) -> "Gallery":
        dtype = np.float64 if self.dtype.kind == "f" else np.int64
        sums = np.zeros((len(self.classes), self.shape[1]), dtype)
        for place, rows in threads.row_blocks(self.matrices, _SMALL_PIECE):
            add_by_class(sums, self.row_classes[place], rows)
        return Gallery(
            self.classes, np.arange(len(sums)), [Piece.of(sums)], True, windows=self.windows
        )

    @property
    def matrices(self) -> list[Array]:
        return [piece.histograms for piece in self.pieces]

    @property
    def dtype(self) -> Any:
        return np.result_type(*{piece.histograms.dtype for piece in self.pieces})

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_classes), self.pieces[0].histograms.shape[1]

    @cached_property
    def totals(self) -> Array:
        return np.concatenate([piece.totals for piece in self.pieces])

    @cached_property
    def class_order(self) -> Any:
        """An index that groups the rows by class."""
        is_grouped = (np.diff(self.row_classes) >= 0).all()
        return slice(None) if is_grouped else np.argsort(self.row_classes, kind="stable")

    @cached_property
    def scorers(self) -> dict[Any, Any]:
        """A place for the last scorer that was prepared from these rows, under its settings."""
        return {}

    def histograms(self) -> Array:
        """Give all the rows as one matrix."""
        return self.matrices[0] if len(self.pieces) == 1 else np.concatenate(self.matrices)

    def row_groups(self) -> Array:
        """Give each row's group, whether or not any rows share one."""
        return np.arange(len(self.row_classes)) if self.groups is None else self.groups


def _merged_classes(old: Array, new: Array) -> tuple[Array, Array]:
    """Merge two sorted arrays of labels without sorting them again.

    Returns the merged labels, and the index into them of each old label.
    """
    if are_text(old) != are_text(new):
        raise ValueError(
            f"y mixes text and numbers: it has {new[0]!r}, and the classes so far have {old[0]!r}"
        )
    dtype = common_dtype(old, new)
    if dtype.kind == "O" and "O" not in (old.dtype.kind, new.dtype.kind):
        if "b" not in (old.dtype.kind, new.dtype.kind):
            raise ValueError(f"y's {new.dtype} and the classes' {old.dtype} fit no one dtype")
        dtype = np.result_type(old, new)
    old = old.astype(dtype)
    new = new.astype(dtype)
    places = old.searchsorted(new)
    is_unseen = old[places.clip(max=len(old) - 1)] != new
    new_numbers = np.arange(len(old))
    new_numbers += places[is_unseen].searchsorted(new_numbers, "right")
    return np.insert(old, places[is_unseen], new[is_unseen]), new_numbers
