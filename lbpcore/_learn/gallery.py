"""The models of a classifier, which can grow without being copied."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbpcore._matching import distances, likelihoods
from lbpcore._util import threads
from lbpcore._util.types import Array

# The distance of an all-zero sample from every model; an all-zero model is twice as far.
FAR = 1e30
_SMALL_PIECE = 1 << 20  # bins


class Piece(NamedTuple):
    histograms: Array
    totals: Array


class Gallery:
    """Models in the order in which they were given. It never changes: each change makes another.

    `owners` are their indices into `classes`. If it `is_pooled`, the rows of a class add up to one.
    """

    def __init__(self, classes: Array, owners: Array, pieces: list[Piece], is_pooled: bool) -> None:
        self.classes, self.owners, self.pieces, self.is_pooled = classes, owners, pieces, is_pooled

    @classmethod
    def of(cls, histograms: Array, labels: Array, is_pooled: bool) -> "Gallery":
        """It keeps the array itself, unless it pools the rows."""
        classes, owners = np.unique(labels, return_inverse=True)
        if is_pooled:
            return _pooled(classes, owners, [histograms])
        return cls(classes, owners, [_piece(histograms)], False)

    def plus(self, other: "Gallery") -> "Gallery":
        if _are_text(self.classes) != _are_text(other.classes):
            raise ValueError(
                f"y mixes text and numbers: it has {other.classes[0]!r}, and the classes so far "
                f"have {self.classes[0]!r}"
            )
        classes = self.classes.astype(np.result_type(self.classes, other.classes))
        places = classes.searchsorted(other.classes)
        is_new = classes[places.clip(max=len(classes) - 1)] != other.classes
        moved = np.arange(len(classes))
        moved += places[is_new].searchsorted(moved, "right")
        classes = np.insert(classes, places[is_new], other.classes[is_new])
        added = classes.searchsorted(other.classes)[other.owners]
        pieces = [*self.pieces, *other.pieces]
        if sum(piece.histograms.size for piece in pieces[-2:]) <= _SMALL_PIECE:
            pieces[-2:] = [Piece(*map(np.concatenate, zip(*pieces[-2:], strict=True)))]
        return Gallery(classes, np.concatenate([moved[self.owners], added]), pieces, self.is_pooled)

    def without(self, is_dropped: Array) -> "Gallery":
        """Given whether each class goes."""
        classes, is_kept = self.classes[~is_dropped], ~is_dropped[self.owners]
        if classes.dtype.kind == "U":  # the dtype would tell the length of the longest name
            classes = np.array(classes.tolist())
        ends = np.cumsum([len(piece.totals) for piece in self.pieces])
        pieces = [
            piece if kept.all() else Piece(piece.histograms[kept], piece.totals[kept])
            for piece, kept in zip(self.pieces, np.split(is_kept, ends[:-1]), strict=True)
            if kept.any()
        ]
        owners = (np.cumsum(~is_dropped) - 1)[self.owners[is_kept]]
        return Gallery(classes, owners, pieces, self.is_pooled)

    @property
    def settled(self) -> "Gallery":
        """With one row for each class, if it is pooled."""
        is_settled = not self.is_pooled or np.array_equal(self.owners, np.arange(len(self.classes)))
        return self if is_settled else self._pooled_anew

    @cached_property
    def _pooled_anew(self) -> "Gallery":
        return _pooled(self.classes, self.owners, self.matrices)

    @property
    def matrices(self) -> list[Array]:
        return [piece.histograms for piece in self.pieces]

    @property
    def dtype(self) -> Any:
        return np.result_type(*{piece.histograms.dtype for piece in self.pieces})

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.owners), self.pieces[0].histograms.shape[1]

    def histograms(self) -> Array:
        return self.matrices[0] if len(self.pieces) == 1 else np.concatenate(self.matrices)

    @cached_property
    def by_class(self) -> Any:
        """An index that groups the models by class."""
        is_grouped = (np.diff(self.owners) >= 0).all()
        return slice(None) if is_grouped else np.argsort(self.owners, kind="stable")

    @cached_property
    def class_starts(self) -> Array:
        return np.flatnonzero(np.diff(self.owners[self.by_class], prepend=-1))

    @cached_property
    def _totals(self) -> Array:
        return np.concatenate([piece.totals for piece in self.pieces])

    @cached_property
    def _surprisals(self) -> likelihoods.Surprisals:
        """They take no more room than the histograms, unless those have under 4 bytes a bin."""
        precision = np.float64 if self.dtype.itemsize == 8 else np.float32
        return likelihoods.Surprisals(self.matrices, self._totals, precision)

    def distances(
        self, samples: Array, totals: Array, metric: str, weights: Array | None, workers: int
    ) -> Array:
        """From each sample to each model. The log-likelihood is the sum of a log(a / b)."""
        dtype = np.float32 if samples.dtype == self.dtype == np.float32 else np.float64
        out, first = np.empty((len(samples), len(self.owners)), dtype), 0
        if metric == "log_likelihood":
            self._surprisals.compare(samples, totals, weights, out)
            out -= _entropies(samples, totals, weights)[:, None]
            if weights is None:  # only rounding takes it below 0
                np.maximum(out, 0, out=out)
        else:
            for piece in self.pieces:
                place = out[:, first : (first := first + len(piece.totals))]
                distances.compare(samples, totals, *piece, metric, weights, place, workers)
        out[totals == 0] = FAR
        out[:, self._totals == 0] = 2 * FAR
        return out


def _entropies(samples: Array, totals: Array, weights: Array | None) -> Array:
    shares = likelihoods.shares(samples, totals)
    terms = shares * np.log(shares, out=np.zeros_like(shares), where=shares > 0)
    return -(terms.sum(axis=1) if weights is None else terms @ weights)


def _piece(histograms: Array) -> Piece:
    return Piece(histograms, distances.checked_totals("X", histograms))


def _pooled(classes: Array, owners: Array, matrices: list[Array]) -> Gallery:
    is_float = any(matrix.dtype.kind == "f" for matrix in matrices)
    sums = np.zeros((len(classes), matrices[0].shape[1]), np.float64 if is_float else np.int64)
    for place, block in threads.row_blocks(matrices, _SMALL_PIECE):
        own = owners[place]
        order = np.argsort(own, kind="stable")
        present, starts = np.unique(own[order], return_index=True)
        sums[present] += np.add.reduceat(block[order], starts, dtype=sums.dtype)
    return Gallery(classes, np.arange(len(classes)), [_piece(sums)], True)


def _are_text(classes: Array) -> bool:
    return isinstance(classes[0], str | bytes)
