"""Walking an image that is never whole in memory, a block at a time.

Each block is read with its halo as a small image of its own. It keeps the true edges that it lies
near and, under a wrapping border, gains the opposite ones. So every border reads there what it
would on the whole image.
"""

import math
import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, product
from typing import Any, NamedTuple, Protocol

import numpy as np

from lbpcore._regions import sharing, walks
from lbpcore._regions.means import kinds_to_take, new_totals
from lbpcore._util import inputs
from lbpcore._util.types import Area, Array, DType
from lbpcore._walk.plan import REGION_REDUCTIONS, Plan
from lbpcore._walk.walker import Walker, means_of

_BLOCK_SHAPE = 256, 4096  # A block is at least this large, and is a whole number of chunks.
_STRIP_BLOCKS = 4  # Blocks are taken down strips this wide, so that a cache can hold their halos.
_LARGEST_WINDOW_READ = 1 << 22  # A window of more pixels is read in blocks, twice.


class Chunked(Protocol):
    """A stack whose pixels are read on demand, at best in whole chunks."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> DType: ...
    def __getitem__(self, index: Any) -> Array: ...


class Span(NamedTuple):
    """A block along one axis: the ranges of the image that it reads, laid end to end."""

    ranges: list[tuple[int, int]]
    shift: int  # Adding this turns the image's coordinates into the block's.


def span(start: int, stop: int, length: int, reach: int, wraps: bool) -> Span:
    """Find what must be read of an axis of this length, to code the pixels from start to stop."""
    low = start - reach
    high = stop + reach
    if not wraps or (low >= 0 and high <= length):
        return Span([(max(low, 0), min(high, length))], -max(low, 0))
    if high - low >= length:
        return Span([(0, length)], 0)
    if low < 0:
        return Span([(0, high), (length + low, length)], 0)
    return Span([(0, high - length), (low, length)], high - length - low)


def joined(pieces: list[Array], axis: int) -> Array:
    """Concatenate arrays, and keep any masks that they have."""
    if len(pieces) == 1:
        return pieces[0]
    concatenate: Any = np.ma.concatenate if any(map(inputs.is_masked, pieces)) else np.concatenate
    return concatenate(pieces, axis)


class Block:
    """A plan on one area of a stack. Its methods take the whole image's coordinates.

    `means[image, reduction]` are the whole images'. They can be None while they are being taken, or
    if the plan needs none.
    """

    def __init__(
        self, plan: Plan, area: Area, pixels: Chunked, mask: Chunked | None, means: Array | None
    ) -> None:
        top, bottom, left, right = area
        self.rows = span(top, bottom, pixels.shape[-2], plan.reaches[0], plan.wraps[0])
        self.cols = span(left, right, pixels.shape[-1], plan.reaches[1], plan.wraps[1])
        down = self.rows.shift
        across = self.cols.shift
        self.area = top + down, bottom + down, left + across, right + across
        own_pixels = inputs.as_image(self.read(pixels))
        self.shape = own_pixels.shape
        own_mask = None if mask is None else self._spread(inputs.as_mask("mask", self.read(mask)))
        masked_stack = inputs.split_no_data(own_pixels, own_mask)
        self.has_no_data = masked_stack.nodata is not None
        self.walker = Walker(plan, *masked_stack, means)

    def read(self, array: Chunked) -> Array:
        """Read the part of an array that lies where this block's pixels do."""
        bands = []
        for top, bottom in self.rows.ranges:
            pieces = [array[..., top:bottom, left:right] for left, right in self.cols.ranges]
            bands.append(joined(pieces, -1))
        return joined(bands, -2)

    def _spread(self, array: Array) -> Array:
        return array if array.shape == self.shape else np.broadcast_to(array, self.shape)

    def store(self, out: Array, top: int, left: int, what: str = "results") -> None:
        """Do `Walker.store`, into an array whose first item is for the centre (top, left)."""
        origin = top + self.rows.shift, left + self.cols.shift
        self.walker.store(out, 0, self.walker.count, self.area, origin, what)

    def add_totals(self, totals: Array, kinds: int) -> None:
        self.walker.add_totals(totals, 0, self.walker.count, self.area, kinds)

    def count_cells(self, counts: Array, first: int, stop: int, rows: Array, cols: Array) -> None:
        self.walker.count_cells(counts, first, stop, rows + self.rows.shift, cols + self.cols.shift)

    def count_windows(
        self, counts: Array, first: int, stop: int, tops: Array, lefts: Array, size: tuple[int, int]
    ) -> None:
        own_tops = tops + self.rows.shift
        own_lefts = lefts + self.cols.shift
        self.walker.count_windows(counts, first, stop, own_tops, own_lefts, size)

    def add_label_totals(self, totals: Array, labels: Array) -> None:
        """Do `Walker.add_label_totals`, with labels as `read` gives them."""
        self.walker.add_label_totals(totals, 0, self.walker.count, self._spread(labels), self.area)

    def count_labels(self, counts: Array, labels: Array, label_means: Array | None) -> None:
        """Do `Walker.count_labels`, with labels as `read` gives them."""
        labels = self._spread(labels)
        self.walker.count_labels(counts, 0, self.walker.count, labels, self.area, label_means)


def totals_in_blocks(
    plan: Plan, kinds: int, areas: list[Area], pixels: Chunked, mask: Chunked | None, workers: int
) -> Array:
    """Take some kinds of total over some areas, as `totals[image, reduction]`."""
    totals = new_totals(plan, math.prod(pixels.shape[:-2]))
    sharing.add_up(
        totals,
        lambda _: ...,
        lambda area, own: Block(plan, area, pixels, mask, None).add_totals(own, kinds),
        areas,
        workers,
    )
    return totals


def count_in_blocks(
    block_at: Callable[[Area], Block],
    areas: list[Area],
    counts: Array,
    images: tuple[int, int],
    rows: Array,
    cols: Array,
    workers: int,
) -> None:
    """Add some areas to `counts[image, cell row, cell column, bin]`.

    `images` is the range of the stack to count, and `rows` and `cols` are the edges of the cells.
    """

    def index_of(area: Area) -> Any:
        down = sharing.cells_within(rows, *area[:2])
        across = sharing.cells_within(cols, *area[2:])
        return np.s_[:, down.cells, across.cells]

    def count(area: Area, own: Array) -> None:
        down = sharing.cells_within(rows, *area[:2])
        across = sharing.cells_within(cols, *area[2:])
        block_at(area).count_cells(own, *images, down.edges, across.edges)

    sharing.add_up(counts, index_of, count, areas, workers)


def area_of_windows(tops: Array, lefts: Array, size: tuple[int, int]) -> Area:
    """Find the area that some windows cover."""
    return int(tops[0]), int(tops[-1]) + size[0], int(lefts[0]), int(lefts[-1]) + size[1]


class StreamedCounter:
    """The `Counter` of a stack that lies in chunks of some shape.

    Chunks outside the mask are not read, unless the plan needs means over the whole image.
    """

    block_bytes = 1 << 25

    def __init__(
        self,
        plan: Plan,
        pixels: Chunked,
        chunk: tuple[int, ...],
        mask: Chunked | None,
        workers: int,
    ) -> None:
        walks.check(plan, pixels.shape, pixels.dtype)
        self.plan = plan
        self.pixels = pixels
        self.chunk = chunk
        self.mask = mask
        self.workers = workers
        self.count = math.prod(pixels.shape[:-2])
        self.whole = 0, pixels.shape[-2], 0, pixels.shape[-1]
        self.block_shape = [
            -(-least // size) * size for least, size in zip(_BLOCK_SHAPE, chunk, strict=True)
        ]
        self._means: dict[int, Array] = {}
        self._lock = threading.Lock()

    def means(self, has_many_regions: bool = False) -> Array | None:
        """Get the means over each whole image. The first call reads the images to take them."""
        kinds = kinds_to_take(self.plan, has_many_regions)
        with self._lock:
            if kinds and kinds not in self._means:
                areas = self.areas(self.whole, None if self.plan.has_image_means else self.mask)
                totals = self._totals(kinds, areas, self.workers)
                self._means[kinds] = means_of(self.plan, totals)
        return self._means.get(kinds)

    def _totals(self, kinds: int, areas: list[Area], workers: int) -> Array:
        return totals_in_blocks(self.plan, kinds, areas, self.pixels, self.mask, workers)

    def block_at(self, area: Area, means: Array | None) -> Block:
        return Block(self.plan, area, self.pixels, self.mask, means)

    def count_cells(
        self, counts: Array, first: int, stop: int, rows: Array, cols: Array, workers: int
    ) -> None:
        areas = self.areas((int(rows[0]), int(rows[-1]), int(cols[0]), int(cols[-1])), self.mask)
        block_at = partial(self.block_at, means=self.means())
        count_in_blocks(block_at, areas, counts, (first, stop), rows, cols, workers)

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
        means = self.means(has_many_regions=True)
        if size[0] * size[1] > _LARGEST_WINDOW_READ:
            for i, j in np.ndindex(len(tops), len(lefts)):
                window = area_of_windows(tops[i : i + 1], lefts[j : j + 1], size)
                own = counts[:, i : i + 1, j : j + 1]
                self._count_large_window(own, (first, stop), window, means, workers)
            return

        def count(task: tuple[slice, slice], own: Array) -> None:
            rows, cols = task
            block = self.block_at(area_of_windows(tops[rows], lefts[cols], size), means)
            block.count_windows(own, first, stop, tops[rows], lefts[cols], size)

        bands = _groups_by_block(tops, self.block_shape[0])
        strips = _groups_by_block(lefts, self.block_shape[1])
        tasks = [
            task
            for cols, rows in product(strips, bands)
            for task in self._windows_under_mask(tops, lefts, size, rows, cols)
        ]
        sharing.add_up(counts, lambda task: (slice(None), *task), count, tasks, workers)

    def _windows_under_mask(
        self, tops: Array, lefts: Array, size: tuple[int, int], rows: slice, cols: slice
    ) -> Iterator[tuple[slice, slice]]:
        """Cut a block of windows down to the groups of columns that the mask touches."""
        if self.mask is None:
            yield rows, cols
            return
        top, bottom, left, right = area_of_windows(tops[rows], lefts[cols], size)
        chosen = _chosen_in(self.mask, (top, bottom, left, right))
        touched_rows = np.flatnonzero(_are_touched(chosen.any(axis=1), tops[rows] - top, size[0]))
        touched_cols = _are_touched(chosen.any(axis=0), lefts[cols] - left, size[1])
        changes = cols.start + np.flatnonzero(np.diff(touched_cols, prepend=False, append=False))
        for first, stop in changes.reshape(-1, 2) if touched_rows.size else ():
            band = slice(rows.start + touched_rows[0], rows.start + touched_rows[-1] + 1)
            yield band, slice(first, stop)

    def _count_large_window(
        self,
        counts: Array,
        images: tuple[int, int],
        window: Area,
        image_means: Array | None,
        workers: int,
    ) -> None:
        """Count one window in two passes over its blocks: for its means, and for its codes."""
        areas = self.areas(window, self.mask)
        totals = self._totals(REGION_REDUCTIONS, areas, workers)
        # Each kind of mean is 0 in the array that does not hold it.
        means = means_of(self.plan, totals) + (0 if image_means is None else image_means)
        rows, cols = np.array(window, np.intp).reshape(2, 2)
        block_at = partial(self.block_at, means=means)
        count_in_blocks(block_at, areas, counts, images, rows, cols, workers)

    def areas(self, whole: Area, chooser: Chunked | None) -> list[Area]:
        """Cut an area into blocks. Given a mask or labels, keep only what they choose of it."""
        top, bottom, left, right = whole
        height, width = self.block_shape
        blocks = [
            (*rows, *cols)
            for strip in _cut(left, right, _STRIP_BLOCKS * width)
            for rows, cols in product(_cut(top, bottom, height), _cut(*strip, width))
        ]
        if chooser is None:
            return blocks
        return [area for block in blocks for area in self._chosen_areas(block, chooser)]

    def _chosen_areas(self, block: Area, chooser: Chunked) -> Iterator[Area]:
        """Find the bounding box of what is chosen in each chunk. Boxes that line up are merged."""
        top, bottom, left, right = block
        chosen = _chosen_in(chooser, block)
        for first_row, stop_row in _cut(top, bottom, self.chunk[0]):
            boxes: list[Area] = []
            for first_col, stop_col in _cut(left, right, self.chunk[1]):
                part = chosen[first_row - top : stop_row - top, first_col - left : stop_col - left]
                box = _bounding_box(part, first_row, first_col)
                if box and boxes and _continues(boxes[-1], box):
                    boxes[-1] = (*boxes[-1][:3], box[3])
                elif box:
                    boxes.append(box)
            yield from boxes


def _chosen_in(chooser: Chunked, area: Area) -> Array:
    """Flag the pixels of an area that a mask or labels choose in any image of the stack."""
    top, bottom, left, right = area
    chosen = inputs.as_mask("mask", chooser[..., top:bottom, left:right])
    return np.asarray(chosen.any(axis=tuple(range(chosen.ndim - 2)))) if chosen.ndim > 2 else chosen


def _are_touched(flags: Any, starts: Array, length: int) -> Array:
    """Tell for each of some ranges of one length whether any of its flags is set."""
    set_before = np.concatenate([[0], flags.cumsum()])
    return set_before[starts + length] > set_before[starts]


def _groups_by_block(starts: Array, block_length: int) -> list[slice]:
    """Group the windows along an axis by the block in which they start."""
    firsts = np.flatnonzero(np.diff(starts // block_length, prepend=-1)).tolist()
    return [slice(first, stop) for first, stop in pairwise([*firsts, len(starts)])]


def _cut(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    """Cut a range at the multiples of a size."""
    return list(pairwise([start, *range(start - start % size + size, stop, size), stop]))


def _continues(left_box: Area, right_box: Area) -> bool:
    """Tell whether two boxes have the same rows, and the second starts where the first ends."""
    return left_box[:2] == right_box[:2] and left_box[3] == right_box[2]


def _bounding_box(chosen: Array, top: int, left: int) -> Area | None:
    """Find the box around the set flags of an array whose corner lies at (top, left)."""
    rows = top + np.flatnonzero(chosen.any(axis=1))
    if not rows.size:
        return None
    cols = left + np.flatnonzero(chosen.any(axis=0))
    return int(rows[0]), int(rows[-1]) + 1, int(cols[0]), int(cols[-1]) + 1
