"""The rows that a model learns from, which may be too many to hold."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from lbpcore._extraction import DescribeBatch, Describer, Rows, describe
from lbpcore._model import empty_error
from lbpcore._readers import MAX_PIXELS
from lbpcore._scheduling import Schedule
from lbpcore._sources import Failure, Sources
from lbpcore._util import machine
from lbpcore._util.types import Array

_KEPT_BYTES = 1 << 28  # of windows. More are described again when they are needed.
_TABLE_COPIES = 2  # Training may hold the rows this many times.


class Run:
    """The images of one training, and what becomes of those that cannot be used.

    A subclass may leave a bad image out, and go on.
    """

    skips_bad = False

    def __init__(
        self, sources: Sources, schedule: Schedule, max_pixels: float = MAX_PIXELS
    ) -> None:
        self.sources = sources
        self.schedule = schedule
        self.max_pixels = max_pixels

    def leave_out(self, error: Exception) -> None:
        """Deal with an image that cannot be used."""
        raise error

    def leave_out_empty(self, error: ValueError) -> None:
        """Deal with an image in which nothing was counted, which has nothing to teach."""
        warnings.warn(f"{error}, and is left out", stacklevel=7)

    def lose_classes(self, names: list[str]) -> None:
        """Deal with classes that have no usable image."""
        raise ValueError(f"no usable image in class {', '.join(names)}")

    def check_most_are_good(self) -> None:
        """Refuse to go on, if too many images were left out."""


class Block(NamedTuple):
    """Rows that are not all zero, each with its source's number and any label of its own."""

    features: Array
    sources: Array
    labels: Array

    def subset(self, is_kept: Array) -> "Block":
        return self if is_kept.all() else Block(*(column[is_kept] for column in self))


class Samples:
    """The rows of a run's images. Making it describes them, and `blocks` gives them again.

    Attributes
    ----------
    n_rows : ndarray
        The number of rows that each source gave. It is 0 for one that was left out.
    n_blank : int
        The number of sources that could be read, and gave no rows.
    all_labels : set of int
        The labels that were met, those of all-zero rows too.
    """

    def __init__(
        self,
        run: Run,
        describer: Describer,
        n_channels: int,
        may_be_blank: bool = False,
    ) -> None:
        """Unless it `may_be_blank`, the run is told of each source without rows."""
        assert run.sources.count is not None
        self.run = run
        self.describer = describer
        self.n_rows = np.zeros(run.sources.count, np.int64)
        self.row_bytes = n_channels * describer.width * describer.dtype.itemsize
        self.n_blank = 0
        self.all_labels: set[int] = set()
        self._n_channels = n_channels
        self._has_windows = describer.settings.window is not None
        self._kept: list[Block] | None = []
        if not self._has_windows:
            self.check_fits(run.sources.count)
        self._source_labels: set[tuple[int, int]] = set()
        n_bytes = 0
        for result in self._results():
            if isinstance(result, Failure):
                self.n_rows[result.number] = 0
                run.leave_out(result.error)
                continue
            block = _block_of(result)
            np.add.at(self.n_rows, block.sources, 1)
            if result.labels is not None:
                pairs = zip(block.sources.tolist(), block.labels.tolist(), strict=True)
                self._source_labels.update(pairs)
                self.all_labels.update(result.labels.tolist())
            if not result.is_partial:
                for index in np.flatnonzero(self.n_rows[result.numbers] == 0):
                    self.n_blank += 1
                    if not may_be_blank:
                        self._leave_out_empty(result.names[index])
            n_bytes += block.features.nbytes
            if self._has_windows and n_bytes > _KEPT_BYTES:
                self._kept = None
            if self._kept is not None:
                self._kept.append(block)

    @property
    def used(self) -> Array:
        """The numbers of the sources that gave rows."""
        return np.flatnonzero(self.n_rows)

    @property
    def labels(self) -> list[int]:
        """The labels that the good sources' rows have."""
        return sorted({label for source, label in self._source_labels if self.n_rows[source]})

    def sources_with(self, label: int) -> Array:
        """Give the numbers of the good sources that have a row with this label."""
        sources = np.array([source for source, own in self._source_labels if own == label], int)
        return np.intersect1d(sources, self.used)

    def check_fits(self, n_rows: int) -> None:
        """Refuse to hold more rows than memory can."""
        shape = _TABLE_COPIES, n_rows, self.row_bytes
        machine.check_fits(shape, np.uint8, "use fewer windows, cells or bins")

    def blocks(self) -> Iterator[Block]:
        """Yield the rows of the good sources, in order."""
        for block in self._described_again() if self._kept is None else self._kept:
            good = block.subset(self.n_rows[block.sources] > 0)
            if len(good.features):
                yield good

    def _described_again(self) -> Iterator[Block]:
        n_rows = np.zeros_like(self.n_rows)
        for result in self._results():
            if isinstance(result, Rows):
                block = _block_of(result)
                np.add.at(n_rows, block.sources, 1)
                yield block
            elif self.n_rows[result.number]:
                raise result.error
        if (n_rows != self.n_rows)[self.used].any():
            raise ValueError("an image changed during the training")

    def _results(self) -> Iterator[Rows | Failure]:
        run = self.run
        run.sources.rewind()
        work = DescribeBatch(self.describer, takes_stacks=self._has_windows, takes_names=True)
        with closing(describe(work, run.sources, run.schedule, self._n_channels)) as results:
            yield from (result for result in results if isinstance(result, Rows | Failure))

    def _leave_out_empty(self, name: str) -> None:
        self.run.leave_out_empty(empty_error(name, self._has_windows))


def _block_of(rows: Rows) -> Block:
    labels = np.zeros(len(rows.features), np.int64) if rows.labels is None else rows.labels
    return Block(rows.features, rows.sources, labels).subset(np.asarray(rows.features.any(axis=1)))
