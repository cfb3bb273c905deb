"""Lazy codes and histograms of Dask arrays, equal to the in-memory ones for any chunking."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from lbpcore._descriptors.base import Descriptor, check_descriptor, refuse_no_data
from lbpcore._execution import histograms as _histograms
from lbpcore._execution import inputs as _images
from lbpcore._execution import walks as _passes
from lbpcore._execution.regions import Cells, divide
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array, Pair

__all__ = ["codes", "histogram"]


def codes(
    descriptor: Descriptor,
    array: Any,
    *,
    channel_axis: int | None = None,
    workers: int | None = None,
) -> da.Array:
    """`Descriptor.codes`, as a Dask array. `workers` is the threads for each chunk."""
    pixels = _stack(descriptor, array, channel_axis, workers)
    spans = _spans(pixels, descriptor._plan.margins, descriptor.halo)
    return da.map_blocks(
        partial(_chunk_codes, descriptor, spans, workers),
        _with_halos(pixels, spans),
        chunks=(*pixels.chunks[:-2], *(tuple(s.stop - s.start for s in along) for along in spans)),
        meta=np.empty((0,) * pixels.ndim, descriptor._code_dtype),
    )


def histogram(
    descriptor: Descriptor,
    array: Any,
    *,
    grid: Pair | None = None,
    window: Pair | None = None,
    step: Pair | None = None,
    labels: Any = None,
    mask: Any = None,
    norm: str | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
) -> da.Array:
    """`Descriptor.histogram`, as a Dask array. `workers` is the threads for each chunk.

    `mask` and `labels` may be Dask arrays too. The highest label is computed at once, since it
    sets the result's shape.
    """
    pixels = _stack(descriptor, array, channel_axis, workers)
    dtype, n_bins = _histograms.result_dtype(norm), descriptor._counting_plan.n_bins
    axes, divisions = divide(pixels.shape, grid, window, step, labels)
    spans = _spans(pixels, (0, 0), descriptor.halo)

    def beside_pixels(name: str, plane: Any) -> Any:
        spread = _images.spread(name, plane, pixels.shape, channel_axis is not None)
        return _with_halos(spread.rechunk(pixels.chunks), spans)

    if mask is not None:
        mask = beside_pixels("mask", _lazy(mask, partial(_images.as_mask, "mask")))
    if labels is not None:
        plane = _lazy(labels, _images.as_labels)
        labels, axes = beside_pixels("labels", plane), (max(int(plane.max().compute()) + 1, 0),)
        if axes == (0,):
            return da.zeros((*pixels.shape[:-2], 0, n_bins), dtype=dtype)

    # Each chunk counts its own pieces of the cells, and regions are then sums of pieces.
    chunk_edges = [np.array([0, *(span.stop for span in along)]) for along in spans]
    cells = [division.cells(edges) for division, edges in zip(divisions, chunk_edges, strict=True)]
    pieces = (np.diff(c.edges.searchsorted(e)) for c, e in zip(cells, chunk_edges, strict=True))
    n_labels = 1 if labels is None else axes[0]
    counts = da.map_blocks(
        partial(_chunk_counts, descriptor, spans, workers, [c.edges for c in cells], n_labels),
        _with_halos(pixels, spans),
        mask,
        labels,
        new_axis=pixels.ndim,
        chunks=(*pixels.chunks[:-2], *(tuple(p.tolist()) for p in pieces), (n_labels * n_bins,)),
        meta=np.empty((0,) * (pixels.ndim + 1), np.int64),
    )
    if grid is None and window is None:
        counts = counts.sum(axis=(-3, -2)).reshape(*pixels.shape[:-2], *axes, n_bins)
    else:
        for axis, along in enumerate(cells, pixels.ndim - 2):
            counts = _sum_pieces(counts, axis, along)
    return counts.map_blocks(
        partial(_normalised, descriptor, norm), meta=np.empty((0,) * counts.ndim, dtype)
    )


class _Span(NamedTuple):
    """A chunk along one axis, and the ranges of the image that its codes can read."""

    start: int
    stop: int
    ranges: list[tuple[int, int]]
    shift: int  # from the image's coordinates to those of the ranges laid end to end


def _spans(pixels: da.Array, margins: tuple[int, ...], halo: int) -> list[list[_Span]]:
    """A chunk near an edge keeps that edge and gains the opposite one, so it is a small image on
    which every border, "wrap" included, reads what it would on the whole.
    """

    def span(start: int, stop: int, length: int) -> _Span:
        low, high = start - halo, stop + halo
        if high - low >= length:
            return _Span(start, stop, [(0, length)], 0)
        if low < 0:
            return _Span(start, stop, [(0, high), (length + low, length)], 0)
        if high > length:
            return _Span(start, stop, [(0, high - length), (low, length)], high - length - low)
        return _Span(start, stop, [(low, high)], -low)

    return [
        [
            span(start, stop, length)
            for start, stop in pairwise(
                np.unique(np.cumsum((0, *chunks)).clip(margin, length - margin)).tolist()
            )
        ]
        for chunks, length, margin in zip(
            pixels.chunks[-2:], pixels.shape[-2:], margins, strict=True
        )
    ]


def _with_halos(array: da.Array, spans: list[list[_Span]]) -> da.Array:
    for axis, along in enumerate(spans, array.ndim - 2):
        pieces = [_slice(array, axis, *bounds) for span in along for bounds in span.ranges]
        sizes = tuple(sum(high - low for low, high in span.ranges) for span in along)
        array = da.concatenate(pieces, axis).rechunk({axis: sizes})
    return array


def _slice(array: da.Array, axis: int, start: int, stop: int) -> da.Array:
    return array[(slice(None),) * axis + (slice(start, stop),)]


def _lazy(value: Any, convert: Callable[[Any], Array] | None = None) -> da.Array:
    if not isinstance(value, da.Array):
        value = value if hasattr(value, "shape") else np.asarray(value)
        value = da.from_array(value, name=False, asarray=not isinstance(value, np.ma.MaskedArray))
    if np.isnan(value.size):
        raise ValueError("an array has unknown chunk sizes: call its compute_chunk_sizes() first")
    if convert is None:
        return value
    return value.map_blocks(convert, meta=convert(np.empty((0,) * value.ndim, value.dtype)))


def _stack(
    descriptor: Descriptor, array: Any, channel_axis: int | None, workers: int | None
) -> Any:
    """The array with rows and columns last, once everything that can be checked now has been."""
    plan, pixels = check_descriptor("descriptor", descriptor)._plan, _lazy(array)
    if plan.surveys is not None:
        raise ValueError("CLBP needs means over a whole image, so it cannot work chunk by chunk")
    descriptor._check_pixels(_images.numbers("image", np.empty(0, pixels.dtype)).dtype)
    _workers.resolve(workers)
    axis = _images.check_shape(pixels.shape, channel_axis)
    pixels = pixels if axis is None else da.moveaxis(pixels, axis, -3)
    _passes.coded_shape(plan, pixels.shape)
    return pixels


def _chunk_codes(
    descriptor: Descriptor,
    spans: list[list[_Span]],
    workers: int | None,
    chunk: Any,
    block_id: Any = None,
) -> Array:
    plan, pixels = descriptor._plan, _images.numbers("image", chunk)
    refuse_no_data(_images.is_masked(chunk))
    found = _passes.store(plan, pixels, descriptor._code_dtype, None, _workers.resolve(workers))
    rows, cols = (
        slice(along[i].start + along[i].shift - margin, along[i].stop + along[i].shift - margin)
        for along, i, margin in zip(spans, block_id[-2:], plan.margins, strict=True)
    )
    return found[..., rows, cols]


def _chunk_counts(
    descriptor: Descriptor,
    spans: list[list[_Span]],
    workers: int | None,
    cell_edges: list[Array],
    n_labels: int,
    chunk: Any,
    mask: Array | None,
    labels: Array | None,
    block_id: Any = None,
) -> Array:
    here = (along[i] for along, i in zip(spans, block_id[-3:-1], strict=True))
    rows, cols = (
        edges[(edges >= span.start) & (edges <= span.stop)] + span.shift
        for edges, span in zip(cell_edges, here, strict=True)
    )
    nodata = np.ma.getmaskarray(chunk) if _images.is_masked(chunk) else None
    walk = _passes.begin(descriptor._plan, _images.numbers("image", chunk), 1, mask, nodata)
    threads, n_cells = (
        _passes.threads_for(walk, _workers.resolve(workers)),
        (len(rows) - 1, len(cols) - 1),
    )
    counts = np.zeros((walk.count, *n_cells, n_labels * descriptor.n_bins), np.int64)
    if labels is None:
        _passes.count_cells(walk, counts, 0, walk.count, rows, cols, threads)
    else:
        by_label = counts.reshape(walk.count, n_labels, -1)
        _passes.count_labels(walk, by_label, 0, walk.count, labels, (*rows, *cols), threads)
    return counts.reshape(*chunk.shape[:-2], *counts.shape[1:])


def _sum_pieces(counts: da.Array, axis: int, cells: Cells) -> da.Array:
    """Regions along an axis: a chunk of them for those that start in each chunk of the counts."""
    groups = np.unique(cells.starts.searchsorted(np.cumsum((0, *counts.chunks[axis]))))
    sums = []
    for first, stop in pairwise(groups.tolist()):
        starts, stops = cells.starts[first:stop], cells.stops[first:stop]
        needed = _slice(counts, axis, starts[0], max(stops[-1], starts[0] + 1)).rechunk({axis: -1})
        add = partial(
            _histograms.sum_cells, axis=axis, starts=starts - starts[0], stops=stops - starts[0]
        )
        chunks = (*needed.chunks[:axis], (stop - first,), *needed.chunks[axis + 1 :])
        sums.append(needed.map_blocks(add, chunks=chunks, meta=counts._meta))
    return da.concatenate(sums, axis)


def _normalised(descriptor: Descriptor, norm: str | None, counts: Array) -> Array:
    return _histograms.normalised(descriptor._plan, counts, norm)
