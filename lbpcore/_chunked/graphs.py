"""Dask graphs with a task for each chunk, which gets only the rims of its neighbours."""

import math
import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from lbpcore._chunked.mosaics import Fragment, Mosaic, frames, rim
from lbpcore._descriptors.base import Descriptor
from lbpcore._engine.plan import Plan
from lbpcore._engine.walker import means_of
from lbpcore._execution import blocks, histograms, walks
from lbpcore._execution.blocks import Block
from lbpcore._util import threads
from lbpcore._util.types import Area, Array

_SUMMED_AT_ONCE = 32
_COPIED_PIXELS = 1 << 18  # a smaller chunk is quicker to copy than to walk in five parts


class _Unowned:
    """Shows Dask an array that it would otherwise copy whole, memory map or not."""

    def __init__(self, array: Array) -> None:
        self.array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, array.ndim

    def __getitem__(self, index: Any) -> Array:
        return self.array[index]


def lazy(value: Any, convert: Callable[[Any], Array] | None = None) -> da.Array:
    if not isinstance(value, da.Array):
        value = value if hasattr(value, "shape") else np.asarray(value)
        is_masked = isinstance(value, np.ma.MaskedArray)
        source = _Unowned(value) if isinstance(value, np.memmap) else value
        value = da.from_array(source, name=False, asarray=not is_masked)
    if np.isnan(value.size):
        raise ValueError("an array has unknown chunk sizes: call its compute_chunk_sizes() first")
    if convert is None:
        return value
    return value.map_blocks(convert, meta=convert(np.empty((0,) * value.ndim, value.dtype)))


class Place(NamedTuple):
    """What a chunk's task knows."""

    descriptor: Descriptor
    size: tuple[int, ...]  # of the image
    chunk: Area
    workers: int

    def mosaic(self, pieces: list[Any] | None) -> Any:
        """`pieces` are a chunk, then the rims of its neighbours."""
        if pieces is None:
            return None
        return Mosaic(self.size, Fragment(self.chunk[0], self.chunk[2], pieces[0]), pieces[1:])

    def areas(self, plan: Plan, area: Area) -> list[Area]:
        """Most of a chunk is walked where it lies, and only its edges are copied."""
        if (area[1] - area[0]) * (area[3] - area[2]) < _COPIED_PIXELS:
            return [area]
        inner: list[int] = []
        for axis, (start, stop) in enumerate((self.chunk[:2], self.chunk[2:])):
            reach, wraps = plan.reaches[axis], plan.wraps[axis]
            inner += (
                start + reach * (wraps or start > 0),
                stop - reach * (wraps or stop < self.size[axis]),
            )
        largest, *rest = frames(area, tuple(inner))  # type: ignore[arg-type]
        return [(*rows, *largest[2:]) for rows in threads.split(*largest[:2], self.workers)] + rest


def _totals(place: Place, pixels: list[Any], mask: list[Any] | None) -> Array:
    plan, image, chosen = (
        place.descriptor._plan.reductions,
        place.mosaic(pixels),
        place.mosaic(mask),
    )
    assert plan
    areas = place.areas(plan, place.chunk)
    return blocks.totals_in_blocks(plan, areas, image, chosen, place.workers)


def _means(descriptor: Descriptor, totals: list[Array]) -> Array:
    return means_of(descriptor._plan, _sum(totals))


def _sum(arrays: list[Array]) -> Array:
    total = arrays[0].copy()
    for array in arrays[1:]:
        total += array
    return total


def _codes(place: Place, area: Area, pixels: list[Any], mask: None, means: Array | None) -> Array:
    plan, image = place.descriptor._plan, place.mosaic(pixels)
    shape = *image.shape[:-2], area[1] - area[0], area[3] - area[2]
    out = np.empty(shape, place.descriptor._code_dtype)
    threads.run(
        lambda part: Block(plan, part, image, None, means).store(out, area[0], area[2]),
        place.areas(plan, area),
        place.workers,
    )
    return out


def _cell_counts(
    place: Place, rows: Array, cols: Array, pixels: list[Any], mask: Any, means: Array | None
) -> Array:
    plan, image = place.descriptor._plan, place.mosaic(pixels)
    stack = image.shape[:-2]
    counts = np.zeros((math.prod(stack), len(rows) - 1, len(cols) - 1, plan.n_bins), np.int64)
    block_at = partial(Block, plan, pixels=image, mask=place.mosaic(mask), means=means)
    areas = place.areas(plan, place.chunk)
    blocks.count_in_blocks(block_at, areas, counts, (0, len(counts)), rows, cols, place.workers)
    return counts.reshape(*stack, *counts.shape[1:])


def _pooled_counts(
    place: Place,
    n_labels: int,
    pixels: list[Any],
    mask: Any,
    means: Array | None,
    labels: Any = None,
) -> Array:
    plan, image, chosen = place.descriptor._plan, place.mosaic(pixels), place.mosaic(mask)
    counts = np.zeros((math.prod(image.shape[:-2]), n_labels, plan.n_bins), np.int64)

    def count(area: Area, own: Array) -> None:
        block = Block(plan, area, image, chosen, means)
        if labels is None:
            block.count_cells(own, 0, len(own), np.array(area[:2]), np.array(area[2:]))
        else:
            block.count_labels(own, block.read(place.mosaic(labels)))

    walks.add_up(counts, lambda area: ..., count, place.areas(plan, place.chunk), place.workers)
    return counts.reshape(*image.shape[:-2], *(() if labels is None else (n_labels,)), plan.n_bins)


def _finished(descriptor: Descriptor, norm: str | None, counts: list[Array]) -> Array:
    return histograms.normalised(descriptor._plan, _sum(counts), norm)


class Chunks:
    """Builds one graph on a stack, and on a mask with the same chunks."""

    def __init__(
        self, descriptor: Descriptor, pixels: da.Array, mask: da.Array | None, workers: int
    ) -> None:
        self.descriptor, self.plan, self.workers = descriptor, descriptor._plan, workers
        self.pixels, self.mask, self.token = pixels, mask, os.urandom(8).hex()
        self.tasks: dict[Any, Any] = {}
        self.arrays: dict[str, da.Array] = {}
        plans = [plan for plan in (self.plan, self.plan.reductions) if plan]
        self.reach = tuple(max(plan.reaches[axis] for plan in plans) for axis in range(2))
        self.edges = [list(accumulate(sizes, initial=0)) for sizes in pixels.chunks[-2:]]
        self.stacks = list(np.ndindex(pixels.numblocks[:-2]))
        # Along each axis, the chunks that are not empty.
        self.used = [[i for i, n in enumerate(sizes) if n] for sizes in pixels.chunks[-2:]]

    def _add(self, what: str, index: tuple[int, ...], *task: Any) -> tuple[Any, ...]:
        key = f"lbpcore-{what}-{self.token}", *index
        self.tasks[key] = task
        return key

    def _place(self, i: int, j: int) -> Place:
        area: Any = *self.edges[0][i : i + 2], *self.edges[1][j : j + 2]
        return Place(self.descriptor, self.pixels.shape[-2:], area, self.workers)

    def _near(self, axis: int, index: int) -> list[int]:
        edges = self.edges[axis]
        start, stop = edges[index : index + 2]
        span = blocks.span(start, stop, edges[-1], self.reach[axis], self.plan.wraps[axis])
        touched = (range(bisect_right(edges, a) - 1, bisect_left(edges, b)) for a, b in span.ranges)
        return sorted({i for each in touched for i in each if edges[i] < edges[i + 1]})

    def _pieces(self, array: da.Array | None, stack: tuple[int, ...], i: int, j: int) -> Any:
        if array is None:
            return None
        number = self._number(array)
        pieces = [(array.name, *stack, i, j)]
        for y, x in product(self._near(0, i), self._near(1, j)):
            if (y, x) != (i, j):
                cut = partial(rim, top=self.edges[0][y], left=self.edges[1][x], reach=self.reach)
                pieces.append(
                    self._add(f"rim{number}", (*stack, y, x), cut, (array.name, *stack, y, x))
                )
        return pieces

    def _number(self, array: da.Array) -> int:
        self.arrays[array.name] = array
        return list(self.arrays).index(array.name)

    def _summed(self, what: str, stack: tuple[int, ...], keys: list[Any]) -> list[Any]:
        """Fewer keys, with the same sum."""
        while len(keys) > _SUMMED_AT_ONCE:
            groups = threads.blocks(len(keys), _SUMMED_AT_ONCE)
            keys = [
                self._add(f"{what}-sum", (*stack, len(keys), a), _sum, keys[a:b]) for a, b in groups
            ]
        return keys

    def _means(self, stack: tuple[int, ...]) -> Any:
        if self.plan.reductions is None:
            return None
        totals = [
            self._add(
                "totals",
                (*stack, i, j),
                partial(_totals, self._place(i, j)),
                *self._inputs(stack, i, j),
            )
            for i, j in product(*self.used)
        ]
        conclude = partial(_means, self.descriptor)
        return self._add("means", (*stack, 0), conclude, self._summed("totals", stack, totals))

    def _inputs(self, stack: tuple[int, ...], i: int, j: int) -> tuple[Any, Any]:
        return self._pieces(self.pixels, stack, i, j), self._pieces(self.mask, stack, i, j)

    def _array(self, what: str, chunks: tuple[Any, ...], dtype: Any) -> da.Array:
        name, chunks = f"lbpcore-{what}-{self.token}", (*self.pixels.chunks[:-2], *chunks)
        graph = HighLevelGraph.from_collections(name, self.tasks, list(self.arrays.values()))
        return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

    def codes(self) -> da.Array:
        spans = [
            [
                (i, a, b)
                for i, (a, b) in enumerate(pairwise(np.clip(e, m, e[-1] - m).tolist()))
                if a < b
            ]
            for e, m in zip(self.edges, self.plan.margins, strict=True)
        ]
        for stack in self.stacks:
            means = self._means(stack)
            for (y, (i, *rows)), (x, (j, *cols)) in product(*map(enumerate, spans)):
                work = partial(_codes, self._place(i, j), (*rows, *cols))
                self._add("codes", (*stack, y, x), work, *self._inputs(stack, i, j), means)
        chunks = tuple(tuple(b - a for _, a, b in along) for along in spans)
        return self._array("codes", chunks, self.descriptor._code_dtype)

    def pooled(
        self, norm: str | None, labels: da.Array | None = None, n_labels: int = 1
    ) -> da.Array:
        """Counts over each whole image, or by label."""
        axes = ((self.plan.n_bins,),) if labels is None else ((n_labels,), (self.plan.n_bins,))
        for stack in self.stacks:
            means, keys = self._means(stack), []
            for i, j in product(*self.used):
                work = partial(_pooled_counts, self._place(i, j), n_labels)
                given = *self._inputs(stack, i, j), means, self._pieces(labels, stack, i, j)
                keys.append(self._add("counts", (*stack, i, j), work, *given))
            finish, index = partial(_finished, self.descriptor, norm), (*stack, *[0] * len(axes))
            self._add("histogram", index, finish, self._summed("counts", stack, keys))
        return self._array("histogram", axes, histograms.result_dtype(norm))

    def cells(self, edges: list[Array]) -> da.Array:
        """Counts between edges, among which are those of the chunks."""
        own = [
            [cells[(cells >= chunks[i]) & (cells <= chunks[i + 1])] for i in used]
            for cells, chunks, used in zip(edges, self.edges, self.used, strict=True)
        ]
        for stack in self.stacks:
            means = self._means(stack)
            for (y, i), (x, j) in product(*map(enumerate, self.used)):
                work = partial(_cell_counts, self._place(i, j), own[0][y], own[1][x])
                self._add("cells", (*stack, y, x, 0), work, *self._inputs(stack, i, j), means)
        chunks = tuple(tuple(len(each) - 1 for each in along) for along in own)
        return self._array("cells", (*chunks, (self.plan.n_bins,)), np.int64)
