"""The one way of counting: cut into areas, take totals for the means, count each area, and add.

A walk that sees the whole of a region takes that region's means itself, and is quicker for it. So
totals are taken here only for regions that span several areas.
"""

import threading
from typing import Any

import numpy as np

from lbpcore._regions import guessing, sharing
from lbpcore._regions.blocks import ArrayBlocks, Block, Blocks, area_of_windows
from lbpcore._util import threads
from lbpcore._util.errors import BadInput
from lbpcore._util.types import Area, Array, DType
from lbpcore._walk import (
    ALL_REDUCTIONS,
    REGION_REDUCTIONS,
    SHARED_REDUCTIONS,
    Plan,
    Walker,
    means_of,
    new_totals,
)

ADVICE = "use fewer regions or bins, or fewer images at a time"
_TOTALS_AT_ONCE = 256  # It counts images, whose totals are larger than a small one's pixels.


def check_takes(plan: Plan, shape: tuple[int, ...], dtype: DType) -> tuple[int, ...]:
    """Check that a plan takes a stack, and return the shape of its code images."""
    plan.check_dtype(dtype)
    rows, cols = plan.margins
    height = shape[-2] - 2 * rows
    width = shape[-1] - 2 * cols
    if height < 1 or width < 1:
        raise BadInput(
            f"image of {shape[-2]}x{shape[-1]} pixels is too small: with border='valid' it must be "
            f"at least {2 * rows + 1}x{2 * cols + 1}"
        )
    return shape[:-2] + (height, width)  # noqa: RUF005 (it is twice as quick as unpacking)


def kinds_to_take(plan: Plan, has_many_regions: bool) -> int:
    """Choose the reductions to take over a whole image before it is counted. 0 means none.

    Windows and labels are many regions, each of which then takes its own means. A grid is one.
    """
    if has_many_regions and plan.has_region_means:
        return SHARED_REDUCTIONS if plan.has_shared_reductions else 0
    return ALL_REDUCTIONS if plan.n_reductions else 0


class Counter:
    """Counts a plan's codes in a stack, wherever its pixels are. Threads may share one.

    The methods take a slice of the `images`, and add to arrays whose first axis is for those.

    Parameters
    ----------
    plan : Plan
    blocks : Blocks
    workers : int
        The threads that take the images' means, when they are first needed.
    means : (image, reduction) ndarray, optional
        Those means, which must be given if the blocks are only part of each image.
    """

    def __init__(
        self, plan: Plan, blocks: Blocks, workers: int = 1, means: Array | None = None
    ) -> None:
        check_takes(plan, blocks.shape, blocks.pixels.dtype)
        self.plan = plan
        self.blocks = blocks
        self.count = blocks.count
        self.images = slice(0, self.count)
        self._workers = workers
        self._given_means = means
        self._means: dict[int, Array] = {}  # The key is their kinds.
        self._lock = threading.Lock()

    def means(self, has_many_regions: bool = False) -> Array | None:
        """Get the means over each whole image. The first call reads the images to take them."""
        kinds = kinds_to_take(self.plan, has_many_regions)
        if not kinds or self._given_means is not None:
            return self._given_means
        with self._lock:
            if kinds not in self._means:
                self._means[kinds] = self._take_means(kinds)
        return self._means[kinds]

    def _take_means(self, kinds: int) -> Array:
        means = np.empty((self.count, self.plan.n_reductions))

        def take(images: slice, workers: int) -> None:
            totals = self.totals(images, self.blocks.area, kinds, workers)
            means[images] = means_of(self.plan, totals)

        groups = sharing.groups_of_images(self.count, _TOTALS_AT_ONCE, self._workers)
        threads.share_out(take, groups, self._workers)
        return means

    def means_for(self, areas: list[Area], has_many_regions: bool = False) -> Array | None:
        """Get the images' means, unless a walk over these areas can take them itself."""
        return None if areas == [self.blocks.whole] else self.means(has_many_regions)

    def walker(self, area: Area, means: Array | None) -> tuple[Walker, Block]:
        """Read the block of an area, and make a walker of it."""
        block = self.blocks.block(self.plan, area)
        return Walker(self.plan, *block.stack, means), block

    def totals(self, images: slice, whole: Area, kinds: int, workers: int) -> Array:
        """Take some kinds of total over an area, as `totals[image, reduction]`."""

        def add(area: Area, own: Array) -> None:
            walker, block = self.walker(area, None)
            walker.add_totals(own, images.start, images.stop, block.own(area), kinds)

        ignores_mask = self.plan.has_image_means and kinds != REGION_REDUCTIONS
        areas = self.blocks.areas(whole, workers, None if ignores_mask else self.blocks.mask)
        totals = new_totals(self.plan, images.stop - images.start)
        sharing.add_up(totals, lambda _: ..., add, areas, workers)
        return totals

    def count_cells(
        self, counts: Array, images: slice, rows: Array, cols: Array, workers: int
    ) -> None:
        """Add to `counts[image, cell row, cell column, bin]`, for the cells between these edges."""
        whole = int(rows[0]), int(rows[-1]), int(cols[0]), int(cols[-1])
        areas = self.blocks.areas(whole, workers, self.blocks.mask, counts[:, 0].nbytes)
        if workers > 1 and isinstance(self.blocks, ArrayBlocks) and whole == self.blocks.whole:
            walker, _ = self.walker(whole, None)
            if guessing.can_pay(walker, counts):
                self._count_with_guesses(walker, counts, images, rows, cols, areas, workers)
                return
        self._count_areas(counts, images, rows, cols, areas, self.means_for(areas), workers)

    def _count_with_guesses(
        self,
        walker: Walker,
        counts: Array,
        images: slice,
        rows: Array,
        cols: Array,
        areas: list[Area],
        workers: int,
    ) -> None:
        """Count each image with guessed means or, if those are too far off, with the true ones."""
        for index, own in enumerate(counts, images.start):
            true_means = guessing.count(walker, index, rows, cols, own, workers)
            if true_means is not None:
                means = np.tile(true_means, (self.count, 1))
                image = slice(index, index + 1)
                self._count_areas(own[None], image, rows, cols, areas, means, workers)

    def _count_areas(
        self,
        counts: Array,
        images: slice,
        rows: Array,
        cols: Array,
        areas: list[Area],
        means: Array | None,
        workers: int,
    ) -> None:
        if areas == [self.blocks.whole] and counts.flags.c_contiguous:
            # Cutting and adding would take a fifth of a small image's time.
            walker, _ = self.walker(self.blocks.whole, means)
            walker.count_cells(counts, images.start, images.stop, rows, cols)
            return

        def index_of(area: Area) -> Any:
            down = sharing.cells_within(rows, *area[:2])
            across = sharing.cells_within(cols, *area[2:])
            return np.s_[:, down.cells, across.cells]

        def count(area: Area, own: Array) -> None:
            walker, block = self.walker(area, means)
            own_rows = sharing.cells_within(rows, *area[:2]).edges + block.rows.shift
            own_cols = sharing.cells_within(cols, *area[2:]).edges + block.cols.shift
            walker.count_cells(own, images.start, images.stop, own_rows, own_cols)

        sharing.add_up(counts, index_of, count, areas, workers)

    def count_windows(
        self,
        counts: Array,
        images: slice,
        tops: Array,
        lefts: Array,
        size: tuple[int, int],
        workers: int,
    ) -> None:
        """Add to `counts[image, window row, window column, bin]`, with each window's own means."""
        means = self.means(has_many_regions=True)
        if size[0] * size[1] > self.blocks.most_window_pixels:
            for i, j in np.ndindex(len(tops), len(lefts)):
                window = area_of_windows(tops[i : i + 1], lefts[j : j + 1], size)
                self._count_large_window(counts[:, i : i + 1, j : j + 1], images, window, workers)
            return

        def count(group: tuple[slice, slice], own: Array) -> None:
            rows, cols = group
            walker, block = self.walker(area_of_windows(tops[rows], lefts[cols], size), means)
            own_tops = tops[rows] + block.rows.shift
            own_lefts = lefts[cols] + block.cols.shift
            walker.count_windows(own, images.start, images.stop, own_tops, own_lefts, size)

        groups = self.blocks.window_groups(tops, lefts, size, workers)
        sharing.add_up(counts, lambda group: (slice(None), *group), count, groups, workers)

    def _count_large_window(self, counts: Array, images: slice, window: Area, workers: int) -> None:
        """Count a window that spans several areas, as one cell with its own means."""
        means = np.zeros((self.count, self.plan.n_reductions))
        means[images] = means_of(self.plan, self.totals(images, window, REGION_REDUCTIONS, workers))
        if (shared := self.means(has_many_regions=True)) is not None:
            means += shared  # Each kind of mean is 0 in the array that does not hold it.
        rows, cols = np.array(window, np.intp).reshape(2, 2)
        areas = self.blocks.areas(window, workers, self.blocks.mask)
        self._count_areas(counts, images, rows, cols, areas, means, workers)
