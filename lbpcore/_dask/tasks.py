"""What the tasks of our Dask graphs do, on the workers: each is one call of a counter."""

from typing import Any, NamedTuple

import numpy as np

from lbpcore import _regions as regions
from lbpcore._dask.mosaics import ChunkBlocks
from lbpcore._descriptors import Descriptor, code_dtype_of, plan_of
from lbpcore._regions import Counter, LabelledArea
from lbpcore._util.types import Area, Array
from lbpcore._walk import means_of


class ChunkWork(NamedTuple):
    """The work on one chunk of an image of some size. Each public method is one kind of task.

    They take arrays as `ChunkBlocks` does, and the `means` of the whole images.
    """

    descriptor: Descriptor
    size: tuple[int, ...]
    chunk: Area
    workers: int

    def _counter(self, pixels: Any, mask: Any, means: Array | None = None) -> Counter:
        plan = plan_of(self.descriptor)
        blocks = ChunkBlocks(plan, self.size, self.chunk, pixels, mask)
        return Counter(plan, blocks, means=None if means is None else _aligned(means))

    def totals(self, kinds: int, pixels: Any, mask: Any) -> Array:
        """Give `totals[image, reduction]` for some kinds of reduction."""
        counter = self._counter(pixels, mask)
        return counter.totals(counter.images, self.chunk, kinds, self.workers)

    def codes(self, area: Area, pixels: Any, mask: None, means: Array | None) -> Array:
        """Give the codes of an area. They are masked where they read a masked pixel."""
        counter = self._counter(pixels, mask, means)
        top, bottom, left, right = area
        shape = *counter.blocks.shape[:-2], bottom - top, right - left
        codes = np.empty(shape, code_dtype_of(self.descriptor))
        return regions.store_area(counter, area, codes, (top, left), self.workers)

    def cell_counts(
        self, rows: Array, cols: Array, pixels: Any, mask: Any, means: Array | None
    ) -> Array:
        """Give the counts in the cells between some edges."""
        counter = self._counter(pixels, mask, means)
        counts, result = _new_counts(counter, len(rows) - 1, len(cols) - 1)
        counter.count_cells(counts, counter.images, _aligned(rows), _aligned(cols), self.workers)
        return result

    def counts(self, pixels: Any, mask: Any, means: Array | None) -> Array:
        """Give the counts of the whole chunk."""
        rows, cols = np.array(self.chunk, np.intp).reshape(2, 2)
        return self.cell_counts(rows, cols, pixels, mask, means)[..., 0, 0, :]

    def window_counts(
        self,
        tops: Array,
        lefts: Array,
        window: tuple[int, int],
        pixels: Any,
        mask: Any,
        means: Array | None,
    ) -> Array:
        """Give the counts of the windows that start in the chunk, each with its own means."""
        counter = self._counter(pixels, mask, means)
        counts, result = _new_counts(counter, len(tops), len(lefts))
        tops = _aligned(tops)
        lefts = _aligned(lefts)
        counter.count_windows(counts, counter.images, tops, lefts, window, self.workers)
        return result

    def _labelled(self, counter: Any, labels: Any) -> tuple[Any, list[LabelledArea]]:
        areas = counter.blocks.areas(self.chunk, self.workers, None)
        return counter.blocks.mosaic(labels), list(map(LabelledArea, areas))

    def label_totals(self, n_labels: int, pixels: Any, mask: Any, labels: Any) -> Array:
        """Give `totals[image, label, reduction]` for the means over regions."""
        counter = self._counter(pixels, mask)
        labels, parts = self._labelled(counter, labels)
        return regions.label_totals(counter, labels, n_labels, counter.images, parts, self.workers)

    def label_counts(
        self,
        n_labels: int,
        pixels: Any,
        mask: Any,
        labels: Any,
        means: Array | None,
        label_means: Array | None,
    ) -> Array:
        """Give the counts of each label."""
        counter = self._counter(pixels, mask, means)
        labels, parts = self._labelled(counter, labels)
        counts, result = _new_counts(counter, n_labels)
        if label_means is not None:
            label_means = _aligned(label_means)
        regions.count_labels(
            counter, labels, counts, counter.images, parts, self.workers, label_means
        )
        return result


def _aligned(array: Array) -> Array:
    """Align an array for the kernels. One that Dask has sent over a socket may start anywhere."""
    return np.require(array, requirements="A")


def _new_counts(counter: Counter, *region_shape: int) -> tuple[Array, Array]:
    """Make zeroed counts, and view them with one axis for the images, and with the stack's own."""
    counts = np.zeros((counter.count, *region_shape, counter.plan.n_bins), np.int64)
    return counts, counts.reshape(*counter.blocks.shape[:-2], *counts.shape[1:])


def summed(arrays: list[Array]) -> Array:
    total = arrays[0].copy()
    for array in arrays[1:]:
        total += array
    return total


def means_of_sum(descriptor: Descriptor, totals: list[Array]) -> Array:
    return means_of(plan_of(descriptor), summed(totals))


def normalised(descriptor: Descriptor, norm: str | None, counts: Array) -> Array:
    return regions.normalised(plan_of(descriptor), _aligned(counts), norm)


def normalised_sum(descriptor: Descriptor, norm: str | None, counts: list[Array]) -> Array:
    return normalised(descriptor, norm, summed(counts))
