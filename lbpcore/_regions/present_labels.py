"""Counting only the labels that occur, some at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lbpcore._regions.blocks import ArrayBlocks
from lbpcore._regions.counter import Counter
from lbpcore._regions.labels import (
    LabelledArea,
    count_all,
    count_labels,
    count_with_own_means,
    find_extents,
    totals_bytes,
)
from lbpcore._regions.renumbering import indices_among, present_in
from lbpcore._util import inputs, threads
from lbpcore._util.types import Area, Array

PRESENT_BYTES = 1 << 26  # This is for the counts and totals of a batch of labels.


def count_present(counter: Counter, labels: Any, workers: int) -> Iterator[tuple[Array, Array]]:
    """Yield the labels above 0 that occur, in order and some at a time, with their counts.

    The labels may be few and far between. The counts are `(image, label, bin)`.
    """
    plan = counter.plan
    blocks = counter.blocks
    found = _find_present(labels, blocks.areas(blocks.area, workers, labels), workers)
    present = np.unique(np.concatenate([np.empty(0, np.uint8), *found.values()]))
    bytes_each = 8 * plan.n_bins + (2 * totals_bytes(plan) if plan.has_region_means else 0)
    batches = threads.slices(len(present), PRESENT_BYTES // (counter.count * bytes_each))
    if isinstance(blocks, ArrayBlocks):
        yield from _count_present_in_array(counter, labels, present, batches, workers)
        return
    if blocks.mask is not None:
        found = _find_present(labels, blocks.areas(blocks.area, workers, blocks.mask), workers)
    for some in batches:
        wanted = present[some]
        counts = np.zeros((counter.count, len(wanted), plan.n_bins), np.int64)
        count_labels(counter, labels, counts, counter.images, _parts(found, wanted), workers)
        yield wanted, counts


def _count_present_in_array(
    counter: Counter, labels: Any, present: Array, batches: list[slice], workers: int
) -> Iterator[tuple[Array, Array]]:
    """Do `count_present` with the whole image at hand, which is searched once for all batches."""
    plan = counter.plan
    images = counter.images
    indices = indices_among(present, inputs.as_labels(labels))
    extents = None
    if plan.has_region_means:
        extents = find_extents(counter, indices, images, len(present))
    for some in batches:
        counts = np.zeros((counter.count, len(present[some]), plan.n_bins), np.int64)
        if plan.has_region_means:
            own = None if extents is None else extents[:, some].copy()
            count_with_own_means(counter, indices, counts, images, workers, None, own, some.start)
        else:
            count_all(counter, indices, counts, images, workers)
            indices -= counts.shape[1]  # The next batch then starts at 0.
        yield present[some], counts


def _parts(found: dict[Area, Array], wanted: Array) -> list[LabelledArea]:
    """List the areas in which some of the wanted labels were found."""
    parts = []
    for area, own in found.items():
        own = own[(own >= wanted[0]) & (own <= wanted[-1])]
        if own.size:
            parts.append(LabelledArea(area, wanted.searchsorted(own), present=own))
    return parts


def _find_present(labels: Any, areas: list[Area], workers: int) -> dict[Area, Array]:
    """Find the labels above 0 that occur in each area."""
    found: dict[Area, Any] = dict.fromkeys(areas)

    def find(area: Area) -> None:
        top, bottom, left, right = area
        found[area] = present_in(inputs.as_labels(labels[..., top:bottom, left:right]))

    threads.run(find, areas, workers)
    return found
