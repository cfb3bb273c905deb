"""Dask graphs with a task for each chunk, which gets only what it needs of its neighbours."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from lbpcore._dask import mosaics, tasks
from lbpcore._dask.tasks import ChunkWork
from lbpcore._descriptors import Descriptor, code_dtype_of, plan_of
from lbpcore._regions import Division, area_of_windows, kinds_to_take, result_dtype, span
from lbpcore._util import threads
from lbpcore._util.types import Area, Array

_SUMMED_AT_ONCE = 32

Key = tuple[Any, ...]


class _Unowned:
    """Shows Dask an array that it would otherwise copy whole, even if it is a memory map."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.shape = array.shape
        self.dtype = array.dtype
        self.ndim = array.ndim

    def __getitem__(self, index: Any) -> Array:
        return self.array[index]


def lazy(value: Any, convert: Callable[[Any], Array] | None = None) -> da.Array:
    """Make a Dask array of anything like an array, and have `convert` applied to each chunk."""
    if not isinstance(value, da.Array):
        value = value if hasattr(value, "shape") else np.asarray(value)
        is_masked = isinstance(value, np.ma.MaskedArray)
        source = _Unowned(value) if isinstance(value, np.memmap) else value
        value = da.from_array(source, name=False, asarray=not is_masked)
    if np.isnan(value.size):
        raise ValueError("an array has unknown chunk sizes: call its compute_chunk_sizes() first")
    if convert is None:
        return value
    return value.map_blocks(convert, meta=convert(np.zeros((0,) * value.ndim, value.dtype)))


class ChunkIndex(NamedTuple):
    """A chunk's number along the stack's axes, along the rows and along the columns."""

    stack: tuple[int, ...]
    row: int
    col: int

    @property
    def flat(self) -> tuple[int, ...]:
        return *self.stack, self.row, self.col


class GraphBuilder:
    """Builds one graph on a stack, and on a mask with the same chunks."""

    def __init__(
        self, descriptor: Descriptor, pixels: da.Array, mask: da.Array | None, workers: int
    ) -> None:
        self.descriptor = descriptor
        self.plan = plan_of(descriptor)
        self.pixels = pixels
        self.mask = mask
        self.workers = workers
        self.token = os.urandom(8).hex()
        self.tasks: dict[Key, Any] = {}
        self.inputs: dict[str, da.Array] = {}
        self.edges = [list(accumulate(sizes, initial=0)) for sizes in pixels.chunks[-2:]]
        self.stacks = list(np.ndindex(pixels.numblocks[:-2]))
        # Along each axis, these are the numbers of the chunks that are not empty.
        self.used = [[i for i, size in enumerate(sizes) if size] for sizes in pixels.chunks[-2:]]

    def _add(self, what: str, index: tuple[int, ...], *task: Any) -> Key:
        """Add a task, which is a function and its arguments, and return its key."""
        key = f"lbpcore-{what}-{self.token}", *index
        self.tasks[key] = task
        return key

    def _chunks_of(self, stack: tuple[int, ...]) -> list[ChunkIndex]:
        return [ChunkIndex(stack, row, col) for row, col in product(*self.used)]

    def _work(self, chunk: ChunkIndex) -> ChunkWork:
        top, bottom = self.edges[0][chunk.row : chunk.row + 2]
        left, right = self.edges[1][chunk.col : chunk.col + 2]
        size = self.pixels.shape[-2:]
        return ChunkWork(self.descriptor, size, (top, bottom, left, right), self.workers)

    def _ranges_read(self, axis: int, start: int, stop: int) -> list[tuple[int, int]]:
        """Find the ranges of an axis that the codes from start to stop read."""
        length = self.edges[axis][-1]
        return span(start, stop, length, self.plan.reaches[axis], self.plan.wraps[axis]).ranges

    def _chunks_touched(self, axis: int, ranges: list[tuple[int, int]]) -> list[int]:
        edges = self.edges[axis]
        touched = (range(bisect_right(edges, a) - 1, bisect_left(edges, b)) for a, b in ranges)
        return sorted({i for numbers in touched for i in numbers if edges[i] < edges[i + 1]})

    def _pieces(self, array: da.Array | None, chunk: ChunkIndex, area: Area | None = None) -> Any:
        """List the keys of a chunk of an array, and of the fragments of its neighbours.

        The fragments hold what the codes in `area` read. By default that is the chunk itself.
        """
        if array is None:
            return None
        self.inputs[array.name] = array
        number = list(self.inputs).index(array.name)
        top, bottom, left, right = area or self._work(chunk).chunk
        rows = self._ranges_read(0, top, bottom)
        cols = self._ranges_read(1, left, right)
        pieces = [(array.name, *chunk.flat)]
        for row, col in product(self._chunks_touched(0, rows), self._chunks_touched(1, cols)):
            neighbour = ChunkIndex(chunk.stack, row, col)
            if neighbour == chunk:
                continue
            corner: Any = {"top": self.edges[0][row], "left": self.edges[1][col]}
            if area is None:  # All of a chunk's neighbours share this task.
                cut = partial(mosaics.outer_strips, **corner, reach=self.plan.reaches)
                index = neighbour.flat
            else:
                cut = partial(mosaics.parts_within, **corner, rows=rows, cols=cols)
                index = *neighbour.flat, chunk.row, chunk.col
            pieces.append(self._add(f"halo{number}", index, cut, (array.name, *neighbour.flat)))
        return pieces

    def _image_and_mask(self, chunk: ChunkIndex, area: Area | None = None) -> tuple[Any, Any]:
        return self._pieces(self.pixels, chunk, area), self._pieces(self.mask, chunk, area)

    def _add_sum(
        self,
        what: str,
        index: tuple[int, ...],
        finish: Callable[[list[Array]], Array],
        terms: dict[ChunkIndex, tuple[Any, ...]],
    ) -> Key:
        """Add a task for each chunk, and one that gives `finish` some arrays with the same sum."""
        keys = [self._add(f"{what}-part", chunk.flat, *task) for chunk, task in terms.items()]
        while len(keys) > _SUMMED_AT_ONCE:
            keys = [
                self._add(f"{what}-sum", (*index, len(keys), first), tasks.summed, keys[first:stop])
                for first, stop in threads.blocks(len(keys), _SUMMED_AT_ONCE)
            ]
        return self._add(what, index, finish, keys)

    def _means(self, stack: tuple[int, ...], has_many_regions: bool = False) -> Key | None:
        """Add the tasks that take the means over each whole image, if the plan needs any."""
        kinds = kinds_to_take(self.plan, has_many_regions)
        if not kinds:
            return None
        totals = {
            chunk: (partial(self._work(chunk).totals, kinds), *self._image_and_mask(chunk))
            for chunk in self._chunks_of(stack)
        }
        return self._add_sum(
            "means", (*stack, 0), partial(tasks.means_of_sum, self.descriptor), totals
        )

    def _array(self, what: str, chunks: tuple[Any, ...], dtype: Any) -> da.Array:
        """Finish the graph as an array, whose axes after the stack's have these chunks."""
        name = f"lbpcore-{what}-{self.token}"
        chunks = (*self.pixels.chunks[:-2], *chunks)
        graph = HighLevelGraph.from_collections(name, self.tasks, list(self.inputs.values()))
        return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

    def _ranges_with_codes(self, axis: int) -> dict[int, tuple[int, int]]:
        """Give the range of centres that have a code, in each chunk along an axis that has any."""
        margin = self.plan.margins[axis]
        edges = np.clip(self.edges[axis], margin, self.edges[axis][-1] - margin).tolist()
        return {i: (start, stop) for i, (start, stop) in enumerate(pairwise(edges)) if start < stop}

    def codes(self) -> da.Array:
        rows = self._ranges_with_codes(0)
        cols = self._ranges_with_codes(1)
        for stack in self.stacks:
            means = self._means(stack)
            for (y, row), (x, col) in product(enumerate(rows), enumerate(cols)):
                chunk = ChunkIndex(stack, row, col)
                work = partial(self._work(chunk).codes, (*rows[row], *cols[col]))
                self._add("codes", (*stack, y, x), work, *self._image_and_mask(chunk), means)
        chunks = [tuple(stop - start for start, stop in along.values()) for along in (rows, cols)]
        return self._array("codes", tuple(chunks), code_dtype_of(self.descriptor))

    def whole_histograms(self, norm: str | None) -> da.Array:
        finish = partial(tasks.normalised_sum, self.descriptor, norm)
        for stack in self.stacks:
            means = self._means(stack)
            counts = {
                chunk: (self._work(chunk).counts, *self._image_and_mask(chunk), means)
                for chunk in self._chunks_of(stack)
            }
            self._add_sum("histogram", (*stack, 0), finish, counts)
        return self._array("histogram", ((self.plan.n_bins,),), result_dtype(norm))

    def label_histograms(self, norm: str | None, labels: da.Array, n_labels: int) -> da.Array:
        finish = partial(tasks.normalised_sum, self.descriptor, norm)
        for stack in self.stacks:
            means = self._means(stack, has_many_regions=True)
            arrays = {
                chunk: (*self._image_and_mask(chunk), self._pieces(labels, chunk))
                for chunk in self._chunks_of(stack)
            }
            label_means = None
            if self.plan.has_region_means:
                totals = {
                    chunk: (partial(self._work(chunk).label_totals, n_labels), *given)
                    for chunk, given in arrays.items()
                }
                conclude = partial(tasks.means_of_sum, self.descriptor)
                label_means = self._add_sum("label-means", (*stack, 0), conclude, totals)
            counts = {
                chunk: (
                    partial(self._work(chunk).label_counts, n_labels),
                    *given,
                    means,
                    label_means,
                )
                for chunk, given in arrays.items()
            }
            self._add_sum("histogram", (*stack, 0, 0), finish, counts)
        chunks = (n_labels,), (self.plan.n_bins,)
        return self._array("histogram", chunks, result_dtype(norm))

    def cell_counts(self, row_edges: Array, col_edges: Array) -> da.Array:
        """Count in the cells between some edges, among which are those of the chunks."""
        rows = self._within_each_chunk(0, row_edges, includes_end=True)
        cols = self._within_each_chunk(1, col_edges, includes_end=True)
        for stack in self.stacks:
            means = self._means(stack)
            for (y, row), (x, col) in product(enumerate(rows), enumerate(cols)):
                chunk = ChunkIndex(stack, row, col)
                work = partial(self._work(chunk).cell_counts, rows[row], cols[col])
                self._add("cells", (*stack, y, x, 0), work, *self._image_and_mask(chunk), means)
        chunks = [tuple(len(edges) - 1 for edges in along.values()) for along in (rows, cols)]
        return self._array("cells", (*chunks, (self.plan.n_bins,)), np.int64)

    def window_counts(self, down: Division, across: Division) -> da.Array:
        """Count in windows that have their own means. Each is left to the chunk it starts in."""
        tops = self._within_each_chunk(0, down.window_starts(), includes_end=False)
        lefts = self._within_each_chunk(1, across.window_starts(), includes_end=False)
        size = down.window, across.window
        for stack in self.stacks:
            means = self._means(stack, has_many_regions=True)
            for (y, row), (x, col) in product(enumerate(tops), enumerate(lefts)):
                chunk = ChunkIndex(stack, row, col)
                work = partial(self._work(chunk).window_counts, tops[row], lefts[col], size)
                arrays = self._image_and_mask(chunk, area_of_windows(tops[row], lefts[col], size))
                self._add("windows", (*stack, y, x, 0), work, *arrays, means)
        chunks = [tuple(map(len, along.values())) for along in (tops, lefts)]
        return self._array("windows", (*chunks, (self.plan.n_bins,)), np.int64)

    def _within_each_chunk(self, axis: int, places: Array, includes_end: bool) -> dict[int, Array]:
        """Deal ascending places along an axis out to the chunks, leaving out those with none."""
        found = {}
        for number in self.used[axis]:
            start, stop = self.edges[axis][number : number + 2]
            own = places[places.searchsorted(start) : places.searchsorted(stop + includes_end)]
            if own.size:
                found[number] = own
        return found
