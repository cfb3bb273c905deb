"""Walks over a stack that is in memory, shared between threads."""

import threading
from typing import Protocol

import numpy as np

from lbpcore._regions import means, sharing
from lbpcore._util import inputs, machine, threads
from lbpcore._util.errors import BadInput
from lbpcore._util.inputs import MaskedStack
from lbpcore._util.types import Area, Array, DType
from lbpcore._walk.plan import Plan
from lbpcore._walk.walker import Walker, means_of

_LABEL_TOTALS_BYTES = 1 << 24


class Counter(Protocol):
    """Counts a plan's codes in a stack of images, wherever their pixels are.

    Each method adds to `counts`, whose first axis is for the images from `first` to `stop`.
    """

    plan: Plan
    count: int  # This is the number of images.
    block_bytes: int  # So many bytes of counts repay one call.

    def count_cells(
        self, counts: Array, first: int, stop: int, rows: Array, cols: Array, workers: int
    ) -> None:
        """Add to `counts[image, cell row, cell column, bin]`, for the cells between these edges."""

    def count_windows(
        self,
        counts: Array,
        first: int,
        stop: int,
        tops: Array,
        lefts: Array,
        size: tuple[int, int],
        workers: int,
    ) -> None:
        """Add to `counts[image, window row, window column, bin]`, with each window's own means."""


def check(plan: Plan, shape: tuple[int, ...], dtype: DType) -> tuple[int, ...]:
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


class ArrayCounter:
    """The `Counter` of a stack in memory. It takes the images' means with `workers` threads."""

    block_bytes = 1 << 21

    def __init__(self, plan: Plan, masked_stack: MaskedStack, workers: int) -> None:
        self.plan = plan
        self.masked_stack = masked_stack
        self.workers = workers
        self.walker = Walker(plan, *masked_stack)
        self.count = self.walker.count
        self._walkers = {0: self.walker}  # The key is the kinds of mean that a walker knows.
        self._lock = threading.Lock()

    def walker_for_parts(self, has_many_regions: bool = False) -> Walker:
        """Get a walker that knows each image's means, so that a call on a part takes none."""
        kinds = means.kinds_to_take(self.plan, has_many_regions)
        with self._lock:
            if kinds not in self._walkers:
                found = means.take_means(self.walker, kinds, self.workers)
                self._walkers[kinds] = Walker(self.plan, *self.masked_stack, found)
        return self._walkers[kinds]

    def count_cells(
        self, counts: Array, first: int, stop: int, rows: Array, cols: Array, workers: int
    ) -> None:
        whole = 0, self.walker.height, 0, self.walker.width
        is_whole = (rows[0], rows[-1], cols[0], cols[-1]) == whole
        if is_whole and workers == 1:
            self.walker.count_cells(counts, first, stop, rows, cols)
        elif is_whole and self.walker.guess_tolerance(counts.shape[1] * counts.shape[2]):
            for index, own in zip(range(first, stop), counts, strict=True):
                self._count_in_one_pass(own, index, rows, cols, workers)
        else:
            _count_in_bands(self.walker_for_parts(), counts, first, stop, rows, cols, workers)

    def _count_in_one_pass(
        self, counts: Array, index: int, rows: Array, cols: Array, workers: int
    ) -> None:
        """Count one image with guessed means or, if those are too far off, with the true ones."""
        true_means = means.count_with_guessed_means(self.walker, index, rows, cols, counts, workers)
        if true_means is not None:
            stack_means = np.zeros((self.count, len(true_means)))
            stack_means[index] = true_means
            walker = Walker(self.plan, *self.masked_stack, stack_means)
            _count_in_bands(walker, counts[None], index, index + 1, rows, cols, workers)

    def count_windows(
        self,
        counts: Array,
        first: int,
        stop: int,
        tops: Array,
        lefts: Array,
        size: tuple[int, int],
        workers: int,
    ) -> None:
        walker = self.walker_for_parts(has_many_regions=True)
        # The windows of one column share their work, so columns are dealt out first.
        columns = [slice(*bounds) for bounds in threads.split(0, len(lefts), workers)]
        n_bands = -(-workers // len(columns))
        bands = [slice(*bounds) for bounds in threads.split(0, len(tops), n_bands)]

        def count(task: tuple[slice, slice], own: Array) -> None:
            rows, cols = task
            walker.count_windows(own, first, stop, tops[rows], lefts[cols], size)

        tasks = [(rows, cols) for rows in bands for cols in columns]
        sharing.add_up(counts, lambda task: (slice(None), *task), count, tasks, workers)

    def count_labels(
        self, counts: Array, first: int, stop: int, labels: Array, workers: int
    ) -> None:
        """Add to `counts[image, label, bin]`. `labels` have the shape of the whole stack."""
        height = self.walker.height
        width = self.walker.width
        if workers == 1:
            self.walker.count_labels(counts, first, stop, labels, (0, height, 0, width))
            return
        walker = self.walker_for_parts(has_many_regions=True)
        areas = [(*band, 0, width) for band in sharing.bands(0, height, workers, counts.nbytes)]

        def count(part: Array, label_means: Array | None, first_label: int) -> None:
            def add(area: Area, own: Array) -> None:
                walker.count_labels(own, first, stop, labels, area, label_means, first_label)

            sharing.add_up(part, lambda _: ..., add, areas, workers)

        def take_label_means(first_label: int, stop_label: int) -> Array:
            def add(area: Area, own: Array) -> None:
                walker.add_label_totals(own, first, stop, labels, area, first_label)

            totals = means.new_totals(self.plan, stop - first, stop_label - first_label)
            sharing.add_up(totals, lambda _: ..., add, areas, workers)
            return means_of(self.plan, totals)

        if not self.plan.has_region_means:
            count(counts, None, 0)
            return
        labels_at_once = _LABEL_TOTALS_BYTES // ((stop - first) * means.totals_bytes(self.plan))
        for low, high in threads.blocks(counts.shape[1], labels_at_once):
            count(counts[:, low:high], take_label_means(low, high), low)


def _count_in_bands(
    walker: Walker, counts: Array, first: int, stop: int, rows: Array, cols: Array, workers: int
) -> None:
    """Do `Counter.count_cells` with a walker that knows the means, and bands for the threads."""
    if workers == 1:
        walker.count_cells(counts, first, stop, rows, cols)
        return
    bands = sharing.bands(rows[0], rows[-1], workers, counts[:, 0].nbytes)
    sharing.add_up(
        counts,
        lambda band: np.s_[:, band.cells],
        lambda band, own: walker.count_cells(own, first, stop, band.edges, cols),
        [sharing.cells_within(rows, *band) for band in bands],
        workers,
    )


def store(
    plan: Plan, pixels: Array, dtype: DType, out: Array | None, workers: int, what: str = "results"
) -> Array:
    """Give the code or value images of a stack. `what` is one of `walker.STORED`.

    If `pixels` is a masked array, so is the result: it hides whatever reads a masked pixel.
    """
    shape = check(plan, pixels.shape, pixels.dtype)
    if out is None:
        if pixels.size > 1 << 20:
            machine.check_fits(shape, dtype, "take a histogram, or part of the image at a time")
        out = np.empty(shape, dtype)
    else:
        inputs.check_out(out, shape, dtype, pixels)
    if workers == 1 and type(pixels) is np.ndarray:  # Small images leave no time for more.
        walker = Walker(plan, pixels)
        walker.store(out, 0, walker.count, (0, walker.height, 0, walker.width), plan.margins, what)
        return out

    masked_stack = inputs.split_no_data(pixels)
    workers = threads.worthwhile(workers, plan.cost * pixels.size)
    counter = ArrayCounter(plan, masked_stack, workers)
    has_whole_images = sharing.has_images_for_each(counter.count, workers)
    walker = counter.walker if has_whole_images else counter.walker_for_parts()
    pieces = sharing.pieces(walker.count, (walker.height, walker.width), workers, walker.count)

    def store_all(target: Array, what: str) -> None:
        threads.run(lambda piece: walker.store(target, *piece, plan.margins, what), pieces, workers)

    store_all(out, what)
    if masked_stack.nodata is None:
        return out
    is_kept = np.empty(shape, np.uint8)
    store_all(is_kept, "whether kept")
    return np.ma.masked_array(np.asarray(out), is_kept == 0)
