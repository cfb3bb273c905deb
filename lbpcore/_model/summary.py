"""What the Mahalanobis distance needs of many rows, in room that does not grow with them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbpcore._matching import Moments
from lbpcore._model.gallery import Gallery
from lbpcore._model.labels import kept_classes, merged_classes
from lbpcore._util.types import Array

_PENDING_BYTES = 1 << 25  # of rows that wait to be summarised together


class ClassSummary(NamedTuple):
    """The moments of one class's rows. The scatter is symmetric, so only its lower half is kept."""

    n_rows: int
    mean: Array
    half_scatter: Array

    @classmethod
    def of(cls, moments: Moments) -> "ClassSummary":
        lower = np.tri(len(moments.scatter), dtype=bool)
        return cls(int(moments.counts[0]), moments.means[0], moments.scatter[lower])

    def plus(self, other: "ClassSummary") -> "ClassSummary":
        return ClassSummary.of(_moments([self]).plus(_moments([other])))


@dataclass(frozen=True, eq=False)
class Summary:
    """It stands in for a `Gallery` whose rows are gone.

    `parts` has an entry for each class. It is empty in a model that was read only to classify,
    whose fit is already in `prepared`.
    """

    classes: Array
    n_features: int
    dtype: Any
    parts: list[ClassSummary]
    prepared: dict[str, Any] = field(default_factory=dict, init=False)
    is_pooled = False

    @classmethod
    def of(cls, gallery: Gallery) -> "Summary":
        parts = []
        for number in range(len(gallery.classes)):
            own = gallery.subset(gallery.row_classes == number)
            parts.append(ClassSummary.of(Moments.of(own.matrices, own.totals, own.row_classes, 1)))
        return cls(gallery.classes, gallery.n_features, gallery.dtype, parts)

    def plus(self, other: "Summary") -> "Summary":
        """Add another summary, of the same classes or of new ones."""
        classes, new_numbers = merged_classes(self.classes, other.classes)
        parts = dict(zip(new_numbers.tolist(), self.parts, strict=True))
        added = classes.searchsorted(other.classes.astype(classes.dtype)).tolist()
        for number, part in zip(added, other.parts, strict=True):
            parts[number] = parts[number].plus(part) if number in parts else part
        dtype = np.result_type(self.dtype, other.dtype)
        return Summary(classes, self.n_features, dtype, [parts[key] for key in sorted(parts)])

    def with_classes(self, is_kept: Array) -> "Summary":
        """Keep some of the classes."""
        parts = [self.parts[number] for number in np.flatnonzero(is_kept)]
        return Summary(kept_classes(self.classes, is_kept), self.n_features, self.dtype, parts)

    def compacted(self) -> Gallery:
        """Give a row to stand for each class."""
        return Gallery.of(np.array([part.mean**2 for part in self.parts]), self.classes)

    def moments(self) -> Moments:
        return _moments(self.parts)

    @cached_property
    def counts(self) -> Array:
        """The number of each class's rows. Where they were not read, each is taken to have one."""
        return np.array([part.n_rows for part in self.parts] or [1] * len(self.classes))


def _moments(parts: list[ClassSummary]) -> Moments:
    lower = np.tri(len(parts[0].mean), dtype=bool)
    scatter = np.empty(lower.shape)
    scatter[lower] = scatter.T[lower] = sum(part.half_scatter for part in parts)
    counts = np.array([part.n_rows for part in parts])
    return Moments(counts, np.array([part.mean for part in parts]), scatter)


def is_summary_smaller(gallery: Gallery) -> bool:
    n_values = gallery.n_features * (gallery.n_features + 3) // 2
    return 8 * n_values * len(gallery.classes) < gallery.n_bytes


def joined(first: Gallery | Summary, second: Gallery | Summary) -> Gallery | Summary:
    """Put two sets of rows together. If either is summarised, so is the result."""
    if isinstance(first, Gallery) and isinstance(second, Gallery):
        return first.plus(second)
    return _summarised(first).plus(_summarised(second))


def _summarised(learnt: Gallery | Summary) -> Summary:
    return learnt if isinstance(learnt, Summary) else Summary.of(learnt)


class Collector:
    """Gathers rows as they come. If it `may_summarise`, it does so once that takes less room."""

    def __init__(self, may_summarise: bool) -> None:
        self._may_summarise = may_summarise
        self._summary: Summary | None = None
        self._blocks: list[Array] = []
        self._labels: list[Array] = []
        self._n_bytes = 0
        self._next_check = _PENDING_BYTES

    def add(self, rows: Array, labels: Array) -> None:
        self._blocks.append(rows)
        self._labels.append(labels)
        self._n_bytes += rows.nbytes
        if self._may_summarise and self._n_bytes > self._next_check:
            self.result()
            self._next_check = max(2 * self._n_bytes, _PENDING_BYTES)

    def result(self) -> Gallery | Summary | None:
        """Give all that was added, or None if that is nothing."""
        if not self._blocks:
            return self._summary
        gallery = Gallery.of_blocks(self._blocks, np.concatenate(self._labels))
        if self._summary is None and not (self._may_summarise and is_summary_smaller(gallery)):
            return gallery
        added = Summary.of(gallery)
        self._summary = added if self._summary is None else self._summary.plus(added)
        self._blocks = []
        self._labels = []
        self._n_bytes = 0
        return self._summary
