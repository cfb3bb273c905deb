"""Counting by label, for all labels from 0 on. Each has its own means, if the plan has any."""

import math
from typing import Any, NamedTuple

import numpy as np

from lbpcore._regions import sharing
from lbpcore._regions.blocks import Block
from lbpcore._regions.counter import ADVICE, Counter
from lbpcore._regions.renumbering import indices_among
from lbpcore._util import inputs, machine, threads
from lbpcore._util.types import Area, Array
from lbpcore._walk import Plan, SharedCounts, means_of, new_totals, normalise

_BATCH_BYTES = 1 << 24  # Each thread may copy this much of the labels' totals, or of their counts.


class LabelledArea(NamedTuple):
    """An area of the image, and which of the labels that are being counted lie in it.

    `places` indexes those. They are the labels from `first` on or else, if given, those `present`.
    Any that `is_counted[image, label - first]` flags are skipped.
    """

    area: Area
    places: slice | Array = slice(None)
    first: int = 0
    present: Array | None = None
    is_counted: Array | None = None

    def read(self, labels: Any, block: Block) -> Array:
        """Read a block's labels. Less `first`, they are indices among the area's own."""
        found = block.read_labels(labels)
        if self.present is not None:
            found = indices_among(self.present, found)
        return inputs.spread("labels", found, block.stack.pixels.shape)


def label_totals(
    counter: Counter,
    labels: Any,
    n_labels: int,
    images: slice,
    parts: list[LabelledArea],
    workers: int,
) -> Array:
    """Take `totals[image, label, reduction]`, for the means over each label."""

    def add(part: LabelledArea, own: Array) -> None:
        walker, block = counter.walker(part.area, None)
        area = block.own(part.area)
        indices = part.read(labels, block)
        walker.add_label_totals(
            own, images.start, images.stop, indices, area, part.first, part.is_counted
        )

    totals = new_totals(counter.plan, images.stop - images.start, n_labels)
    sharing.add_up(totals, _index_of, add, parts, workers)
    return totals


def count_labels(
    counter: Counter,
    labels: Any,
    counts: Array,
    images: slice,
    parts: list[LabelledArea],
    workers: int,
    label_means: Array | None = None,
) -> None:
    """Add to `counts[image, label, bin]`. Any `label_means` that are not given are taken first."""
    areas = [part.area for part in parts]
    means = counter.means_for(areas, has_many_regions=True)
    if label_means is None and counter.plan.has_region_means and areas != [counter.blocks.whole]:
        totals = label_totals(counter, labels, counts.shape[1], images, parts, workers)
        label_means = means_of(counter.plan, totals)

    def count(part: LabelledArea, own: Array) -> None:
        walker, block = counter.walker(part.area, means)
        area = block.own(part.area)
        indices = part.read(labels, block)
        own_means = None
        if label_means is not None:
            own_means = np.ascontiguousarray(label_means[_index_of(part)])
        walker.count_labels(
            own, images.start, images.stop, indices, area, own_means, part.first, part.is_counted
        )

    sharing.add_up(counts, _index_of, count, parts, workers)


def _index_of(part: LabelledArea) -> tuple[slice, slice | Array]:
    return slice(None), part.places


def count_all(
    counter: Counter,
    labels: Array,
    out: Array,
    images: slice,
    workers: int,
    norm: str | None = None,
) -> None:
    """Fill the zeroed `out[image, label, bin]`, for every label from 0 on."""
    blocks = counter.blocks
    if counter.plan.has_region_means:
        extents = find_extents(counter, labels, images, out.shape[1])
        count_with_own_means(counter, labels, out, images, workers, norm, extents)
    elif 8 * out.size > _BATCH_BYTES:
        for index, own in enumerate(out, images.start):
            _count_in_place(counter, labels, own, index, workers, norm)
    else:
        areas = blocks.areas(blocks.area, workers, blocks.mask, 8 * out.size)
        counts = np.zeros(out.shape, np.int64) if norm else out
        count_labels(counter, labels, counts, images, list(map(LabelledArea, areas)), workers)
        if norm:
            normalise(counter.plan, counts, norm, out)


def _count_in_place(
    counter: Counter, labels: Array, out: Array, index: int, workers: int, norm: str | None
) -> None:
    """Fill one image's zeroed `out[label, bin]` with no copy, for a plan without region means."""
    blocks = counter.blocks
    counts = out
    if norm and math.prod(blocks.shape[-2:]) < 1 << 32:
        counts = out.view(np.uint32)  # Each float32 first holds its own count.
    elif norm:
        counts = machine.allocate(out.shape, np.int64, ADVICE)
    shared = SharedCounts(counts)
    areas = blocks.areas(blocks.area, workers, blocks.mask)
    means = counter.means_for(areas, has_many_regions=True)

    def count(area: Area) -> None:
        walker, block = counter.walker(area, means)
        indices = LabelledArea(area).read(labels, block)
        walker.count_shared_labels(shared, index, indices, block.own(area))

    threads.run(count, areas, workers)
    if norm is None:
        return

    def apply_norm(rows: slice) -> None:
        normalise(counter.plan, counts[rows].astype(np.int64), norm, out[rows])

    rows_at_once = blocks.counts_bytes // (8 * out.shape[1])
    threads.run(apply_norm, threads.slices(len(out), rows_at_once), workers)


def find_extents(counter: Counter, labels: Array, images: slice, n_labels: int) -> Array | None:
    """Do `Walker.find_label_extents` on whole images."""
    whole = LabelledArea(counter.blocks.whole)
    walker, block = counter.walker(whole.area, None)
    return walker.find_label_extents(images.start, images.stop, whole.read(labels, block), n_labels)


def count_with_own_means(
    counter: Counter,
    labels: Array,
    out: Array,
    images: slice,
    workers: int,
    norm: str | None,
    extents: Array | None,
    first: int = 0,
) -> None:
    """Fill the zeroed `out[image, label - first, bin]`: the compact labels, and then the others."""
    blocks = counter.blocks
    plan = counter.plan
    is_counted = np.zeros(out.shape[:2], np.uint8)
    if extents is not None:
        is_counted[extents[..., -1] == 0] = True  # These labels do not occur.
        walker, block = counter.walker(blocks.whole, counter.means(has_many_regions=True))
        spread = LabelledArea(blocks.whole).read(labels, block)

        def count_compact(area: Area) -> None:
            walker.count_compact_labels(
                out, images.start, images.stop, spread, area, extents, is_counted, norm, first
            )

        threads.run(count_compact, blocks.areas(blocks.whole, workers, None), workers)

    remaining = np.flatnonzero(~is_counted.all(axis=0))
    areas = blocks.areas(blocks.area, workers, blocks.mask, 8 * out.size)
    n_images = len(out) if len(areas) > 1 else 1
    at_once = max(1, _BATCH_BYTES // (n_images * max(totals_bytes(plan), 8 * plan.n_bins)))
    while remaining.size:
        some, remaining = np.split(remaining, [remaining.searchsorted(remaining[0] + at_once)])
        batch = np.s_[:, some[0] : some[-1] + 1]
        skipped = None if extents is None else is_counted[batch].copy()
        parts = [LabelledArea(area, first=first + some[0], is_counted=skipped) for area in areas]
        counts = machine.allocate(out[batch].shape, np.int64, ADVICE) if norm else out[batch]
        count_labels(counter, labels, counts, images, parts, workers)
        if norm:
            found = np.empty(counts.shape, np.float32)
            normalise(plan, counts, norm, found)
            out[batch] += found  # The rows of the skipped labels are 0 in it.


def totals_bytes(plan: Plan) -> int:
    """Find the size of one label's totals."""
    return new_totals(plan).nbytes


def n_labels(labels: Array) -> int:
    """Count the labels from 0 to the highest. An axis that is broadcast is read only once."""
    distinct = labels[tuple(slice(None if stride else 1) for stride in labels.strides)]
    return max(int(distinct.max()) + 1, 0)
