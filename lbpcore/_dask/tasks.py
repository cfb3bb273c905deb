"""What the tasks of our Dask graphs do, on the workers.

A task gets each array as a list: its own chunk, then a list of fragments for each neighbour.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lbpcore._dask.mosaics import Fragment, Mosaic, split_around
from lbpcore._descriptors.base import Descriptor
from lbpcore._regions import blocks, histograms, sharing
from lbpcore._regions.blocks import Block
from lbpcore._regions.means import new_totals
from lbpcore._util import threads
from lbpcore._util.types import Area, Array
from lbpcore._walk.walker import means_of

_COPIED_PIXELS = 1 << 18  # A smaller chunk is quicker to copy than to walk in five parts.


class ChunkWork(NamedTuple):
    """The work on one chunk of an image of some size. Each public method is one kind of task."""

    descriptor: Descriptor
    size: tuple[int, ...]
    chunk: Area
    workers: int

    def _mosaic(self, pieces: list[Any] | None) -> Any:
        if pieces is None:
            return None
        own = Fragment(self.chunk[0], self.chunk[2], pieces[0])
        return Mosaic(self.size, [own, *(each for fragments in pieces[1:] for each in fragments)])

    def _areas(self, area: Area) -> list[Area]:
        """Split an area so that most is walked where it lies, and only its edges are copied."""
        if (area[1] - area[0]) * (area[3] - area[2]) < _COPIED_PIXELS:
            return [area]
        plan = self.descriptor._plan
        inner: Any = []
        for axis, (start, stop) in enumerate((self.chunk[:2], self.chunk[2:])):
            reach = plan.reaches[axis]
            inner.append(start + reach if plan.wraps[axis] or start > 0 else start)
            inner.append(stop - reach if plan.wraps[axis] or stop < self.size[axis] else stop)
        (top, bottom, left, right), *edges = split_around(area, inner)
        return [(*rows, left, right) for rows in threads.split(top, bottom, self.workers)] + edges

    def _block_maker(self, pixels: list[Any], mask: Any, means: Array | None) -> partial[Block]:
        """Make a function that gives the `Block` at an area."""
        plan = self.descriptor._plan
        return partial(
            Block, plan, pixels=self._mosaic(pixels), mask=self._mosaic(mask), means=means
        )

    def totals(self, kinds: int, pixels: list[Any], mask: Any) -> Array:
        """Give `totals[image, reduction]` for some kinds of reduction."""
        return blocks.totals_in_blocks(
            self.descriptor._plan,
            kinds,
            self._areas(self.chunk),
            self._mosaic(pixels),
            self._mosaic(mask),
            self.workers,
        )

    def codes(self, area: Area, pixels: list[Any], mask: None, means: Array | None) -> Array:
        """Give the codes of an area. They are masked where they read a masked pixel."""
        top, bottom, left, right = area
        shape = *pixels[0].shape[:-2], bottom - top, right - left
        block_at = self._block_maker(pixels, mask, means)
        codes = np.empty(shape, self.descriptor._code_dtype)
        beside_no_data = []

        def store(part: Area) -> None:
            block = block_at(part)
            block.store(codes, top, left)
            if block.has_no_data:
                beside_no_data.append(block)

        threads.run(store, self._areas(area), self.workers)
        if not beside_no_data:
            return codes
        is_kept = np.ones(shape, np.uint8)
        for block in beside_no_data:
            block.store(is_kept, top, left, "whether kept")
        return np.ma.masked_array(codes, is_kept == 0)

    def cell_counts(
        self, rows: Array, cols: Array, pixels: list[Any], mask: Any, means: Array | None
    ) -> Array:
        """Give the counts in the cells between some edges."""
        stack = pixels[0].shape[:-2]
        shape = len(rows) - 1, len(cols) - 1, self.descriptor.n_bins
        counts = np.zeros((math.prod(stack), *shape), np.int64)
        block_at = self._block_maker(pixels, mask, means)
        areas = self._areas(self.chunk)
        blocks.count_in_blocks(block_at, areas, counts, (0, len(counts)), rows, cols, self.workers)
        return counts.reshape(*stack, *shape)

    def counts(self, pixels: list[Any], mask: Any, means: Array | None) -> Array:
        """Give the counts of the whole chunk."""
        rows, cols = np.array(self.chunk, np.intp).reshape(2, 2)
        return self.cell_counts(rows, cols, pixels, mask, means)[..., 0, 0, :]

    def label_totals(self, n_labels: int, pixels: list[Any], mask: Any, labels: Any) -> Array:
        """Give `totals[image, label, reduction]` for the means over regions."""
        totals = new_totals(self.descriptor._plan, math.prod(pixels[0].shape[:-2]), n_labels)
        block_at = self._block_maker(pixels, mask, None)

        def add(area: Area, own: Array) -> None:
            block = block_at(area)
            block.add_label_totals(own, block.read(self._mosaic(labels)))

        sharing.add_up(totals, lambda _: ..., add, self._areas(self.chunk), self.workers)
        return totals

    def label_counts(
        self,
        n_labels: int,
        pixels: list[Any],
        mask: Any,
        labels: Any,
        means: Array | None,
        label_means: Array | None,
    ) -> Array:
        stack = pixels[0].shape[:-2]
        counts = np.zeros((math.prod(stack), n_labels, self.descriptor.n_bins), np.int64)
        block_at = self._block_maker(pixels, mask, means)

        def count(area: Area, own: Array) -> None:
            block = block_at(area)
            block.count_labels(own, block.read(self._mosaic(labels)), label_means)

        sharing.add_up(counts, lambda _: ..., count, self._areas(self.chunk), self.workers)
        return counts.reshape(*stack, *counts.shape[1:])

    def window_counts(
        self,
        tops: Array,
        lefts: Array,
        window: tuple[int, int],
        pixels: list[Any],
        mask: Any,
        means: Array | None,
    ) -> Array:
        """Give the counts of the windows that start in the chunk, each with its own means."""
        stack = pixels[0].shape[:-2]
        shape = len(tops), len(lefts), self.descriptor.n_bins
        counts = np.zeros((math.prod(stack), *shape), np.int64)
        block_at = self._block_maker(pixels, mask, means)

        def count(cols: slice, own: Array) -> None:
            block = block_at(blocks.area_of_windows(tops, lefts[cols], window))
            block.count_windows(own, 0, len(own), tops, lefts[cols], window)

        strips = [slice(*bounds) for bounds in threads.split(0, len(lefts), self.workers)]
        sharing.add_up(counts, lambda cols: np.s_[:, :, cols], count, strips, self.workers)
        return counts.reshape(*stack, *shape)


def summed(arrays: list[Array]) -> Array:
    total = arrays[0].copy()
    for array in arrays[1:]:
        total += array
    return total


def means_of_sum(descriptor: Descriptor, totals: list[Array]) -> Array:
    return means_of(descriptor._plan, summed(totals))


def normalised(descriptor: Descriptor, norm: str | None, counts: Array) -> Array:
    return histograms.normalised(descriptor._plan, counts, norm)


def normalised_sum(descriptor: Descriptor, norm: str | None, counts: list[Array]) -> Array:
    return normalised(descriptor, norm, summed(counts))
