"""The training rows of a classifier, which can grow without being copied."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbpcore._matching import add_by_class, checked_totals
from lbpcore._model.labels import kept_classes, merged_classes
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


class Origins(NamedTuple):
    """Where each row comes from, which cross-validation must know.

    Attributes
    ----------
    images : ndarray of int
        A number that an image's windows and copies share.
    specimens : ndarray of int
        A number that the images of one group share.
    is_copy : ndarray of bool
        Whether the row is of a zoomed or cropped copy of its image.
    """

    images: Array
    specimens: Array
    is_copy: Array

    @classmethod
    def of_images(cls, images: Array) -> "Origins":
        """Describe rows that are no copies, of images that are in no groups."""
        return cls(images, images, np.zeros(len(images), bool))

    def plus(self, other: "Origins") -> "Origins":
        """Append the origins of other images."""
        return Origins(
            np.concatenate([self.images, other.images + self.images.max() + 1]),
            np.concatenate([self.specimens, other.specimens + self.specimens.max() + 1]),
            np.concatenate([self.is_copy, other.is_copy]),
        )

    def subset(self, is_kept: Array) -> "Origins":
        """Keep some rows, with numbers that do not tell how many images were dropped."""
        return Origins(
            np.unique(self.images[is_kept], return_inverse=True)[1],
            np.unique(self.specimens[is_kept], return_inverse=True)[1],
            self.is_copy[is_kept],
        )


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
    origins : Origins or None
        None says that each row is a whole image, in no group.
    prepared : dict
        What a `Matcher` last worked out from these rows.
    """

    classes: Array
    row_classes: Array
    pieces: list[Piece]
    is_pooled: bool = False
    origins: Origins | None = None
    prepared: dict[str, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, histograms: Array, labels: Array, origins: Origins | None = None) -> "Gallery":
        """Make a gallery that holds the array itself."""
        return cls.of_blocks([histograms], labels, origins)

    @classmethod
    def of_blocks(
        cls, blocks: list[Array], labels: Array, origins: Origins | None = None
    ) -> "Gallery":
        """Make a gallery that holds the rows of several arrays."""
        classes, row_classes = np.unique(labels, return_inverse=True)
        return cls(classes, row_classes, list(map(Piece.of, blocks)), origins=origins)

    def plus(self, other: "Gallery") -> "Gallery":
        """Append another gallery's rows."""
        classes, new_numbers = merged_classes(self.classes, other.classes)
        added = classes.searchsorted(other.classes.astype(classes.dtype))[other.row_classes]
        pieces = [*self.pieces, *other.pieces]
        if sum(piece.histograms.size for piece in pieces[-2:]) <= _SMALL_PIECE:
            histograms = np.concatenate([piece.histograms for piece in pieces[-2:]])
            totals = np.concatenate([piece.totals for piece in pieces[-2:]])
            pieces[-2:] = [Piece(histograms, totals)]
        origins = None
        if self.origins or other.origins:
            origins = self.row_origins.plus(other.row_origins)
        row_classes = np.concatenate([new_numbers[self.row_classes], added])
        return Gallery(classes, row_classes, pieces, self.is_pooled, origins)

    def subset(self, is_kept: Array) -> "Gallery":
        """Keep some of the rows, and only the classes that those have."""
        present, row_classes = np.unique(self.row_classes[is_kept], return_inverse=True)
        ends = np.cumsum([len(piece.totals) for piece in self.pieces])
        pieces = [
            piece if kept.all() else Piece(piece.histograms[kept], piece.totals[kept])
            for piece, kept in zip(self.pieces, np.split(is_kept, ends[:-1]), strict=True)
            if kept.any()
        ]
        origins = self.origins.subset(is_kept) if self.origins else None
        classes = kept_classes(self.classes, present)
        return Gallery(classes, row_classes, pieces, self.is_pooled, origins)

    def with_classes(self, is_kept: Array) -> "Gallery":
        """Keep some of the classes."""
        return self.subset(is_kept[self.row_classes])

    def without_copies(self) -> "Gallery":
        return self.subset(~self.row_origins.is_copy) if self.has_copies else self

    def unpooled(self) -> "Gallery":
        """Take any sums as ordinary rows."""
        return replace(self, is_pooled=False)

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
        sums = np.zeros((len(self.classes), self.n_features), dtype)
        for place, rows in threads.row_blocks(self.matrices, _SMALL_PIECE):
            add_by_class(sums, self.row_classes[place], rows)
        return Gallery(self.classes, np.arange(len(sums)), [Piece.of(sums)], is_pooled=True)

    @property
    def matrices(self) -> list[Array]:
        return [piece.histograms for piece in self.pieces]

    @property
    def dtype(self) -> Any:
        return np.result_type(*{piece.histograms.dtype for piece in self.pieces})

    @property
    def n_rows(self) -> int:
        return len(self.row_classes)

    @property
    def n_features(self) -> int:
        return int(self.pieces[0].histograms.shape[1])

    @property
    def n_bytes(self) -> int:
        return sum(matrix.nbytes for matrix in self.matrices)

    @property
    def has_copies(self) -> bool:
        return self.origins is not None and bool(self.origins.is_copy.any())

    @property
    def row_origins(self) -> Origins:
        """The origins, whether or not any rows share one."""
        return self.origins or Origins.of_images(np.arange(self.n_rows))

    @cached_property
    def totals(self) -> Array:
        return np.concatenate([piece.totals for piece in self.pieces])

    @cached_property
    def counts(self) -> Array:
        """The number of each class's rows that are not all zero."""
        return np.bincount(self.row_classes[self.totals > 0], minlength=len(self.classes))

    @cached_property
    def class_order(self) -> Any:
        """An index that groups the rows by class."""
        is_grouped = (np.diff(self.row_classes) >= 0).all()
        return slice(None) if is_grouped else np.argsort(self.row_classes, kind="stable")

    def histograms(self) -> Array:
        """Give all the rows as one matrix."""
        return self.matrices[0] if len(self.pieces) == 1 else np.concatenate(self.matrices)
