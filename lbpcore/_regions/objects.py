"""Counting by labels that may be few and far between, in bounded memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lbpcore._regions import sharing
from lbpcore._regions.blocks import Block, Chunked, StreamedCounter
from lbpcore._regions.means import new_totals, totals_bytes
from lbpcore._util import inputs, threads
from lbpcore._util.types import Area, Array
from lbpcore._walk.walker import means_of


class _LabelledArea(NamedTuple):
    """An area of the image, and the labels that occur in it, in order."""

    area: Area
    labels: Array


def _run_lengths(labels: Array) -> tuple[Array, Array]:
    """Encode labels as the value and the length of each stretch of equal ones.

    There are far fewer of those to sort than there are pixels.
    """
    flat = labels.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return flat[starts], np.diff(starts, append=flat.size)


def _present(labels: Array) -> Array:
    """Find the labels above 0 that occur, in order."""
    values, _ = _run_lengths(labels)
    return np.unique(values[values > 0])


def _indices_among(wanted: Array, labels: Array) -> Array:
    """Replace each label by its index among the sorted `wanted`, or by -1 if it is not there."""
    values, lengths = _run_lengths(labels)
    indices = wanted.searchsorted(values).astype(np.int32)
    is_wanted = wanted[indices.clip(max=len(wanted) - 1)] == values if len(wanted) else False
    return np.where(is_wanted, indices, np.int32(-1)).repeat(lengths).reshape(labels.shape)


def renumbered(labels: Array) -> tuple[Array, Array]:
    """Find the labels above 0 that occur, and make an image of their indices, with -1 elsewhere."""
    present = _present(labels)
    return present, _indices_among(present, labels)


def count(
    counter: StreamedCounter, labels: Chunked, most_bytes: int, workers: int
) -> Iterator[tuple[Array, Array]]:
    """Yield some of the labels that occur, in order, with their `counts[image, label, bin]`.

    The counts and totals that it holds at once take up to four times `most_bytes`.
    """
    plan = counter.plan
    found: dict[Area, Array] = {}

    def find_labels(area: Area) -> None:
        top, bottom, left, right = area
        found[area] = _present(inputs.as_labels(labels[..., top:bottom, left:right]))

    areas = counter.areas(counter.whole, None)
    threads.run(find_labels, areas, workers)
    present = np.unique(np.concatenate(list(found.values())))
    bytes_each = 8 * plan.n_bins + (2 * totals_bytes(plan) if plan.has_region_means else 0)
    for first, stop in threads.blocks(len(present), 4 * most_bytes // (counter.count * bytes_each)):
        wanted = present[first:stop]
        parts = [_LabelledArea(area, _between(found[area], wanted)) for area in areas]
        parts = [part for part in parts if part.labels.size]
        yield wanted, _count_wanted(counter, labels, parts, wanted, workers)


def _between(labels: Array, wanted: Array) -> Array:
    """Keep the labels from the first that is wanted to the last."""
    return labels[(labels >= wanted[0]) & (labels <= wanted[-1])]


def _count_wanted(
    counter: StreamedCounter,
    labels: Chunked,
    parts: list[_LabelledArea],
    wanted: Array,
    workers: int,
) -> Array:
    """Give `counts[image, label, bin]` for the `wanted` labels, which lie in these `parts`."""
    plan = counter.plan
    image_means = counter.means(has_many_regions=True)

    def index_of(part: _LabelledArea) -> tuple[slice, Array]:
        return slice(None), wanted.searchsorted(part.labels)

    def blocks_of(part: _LabelledArea) -> Iterator[tuple[Block, Array]]:
        """Yield each block of a part, with its labels as indices among the part's."""
        for area in counter.areas(part.area, labels if counter.mask is None else counter.mask):
            block = counter.block_at(area, image_means)
            yield block, _indices_among(part.labels, inputs.as_labels(block.read(labels)))

    def add_totals(part: _LabelledArea, own: Array) -> None:
        for block, indices in blocks_of(part):
            block.add_label_totals(own, indices)

    def add_counts(part: _LabelledArea, own: Array) -> None:
        own_means = None
        if label_means is not None:
            own_means = np.ascontiguousarray(label_means[index_of(part)])
        for block, indices in blocks_of(part):
            block.count_labels(own, indices, own_means)

    label_means = None
    if plan.has_region_means:
        totals = new_totals(plan, counter.count, len(wanted))
        sharing.add_up(totals, index_of, add_totals, parts, workers)
        label_means = means_of(plan, totals)
    counts = np.zeros((counter.count, len(wanted), plan.n_bins), np.int64)
    sharing.add_up(counts, index_of, add_counts, parts, workers)
    return counts
