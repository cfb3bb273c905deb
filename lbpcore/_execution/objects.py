"""Counting by labels that may be few and far between, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from lbpcore._execution import inputs, walks
from lbpcore._execution.blocks import Chunked, StreamedCounter
from lbpcore._util import threads
from lbpcore._util.types import Area, Array


def _streaks(labels: Array) -> tuple[Array, Array]:
    """Labels lie in streaks, so there are far fewer of these to sort than pixels."""
    flat = labels.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return flat[starts], np.diff(starts, append=flat.size)


def _present(values: Array) -> Array:
    return np.unique(values[values > 0])


def renumbered(labels: Array) -> tuple[Array, Array]:
    """The labels above 0 that occur, and an image of their indices, which is -1 elsewhere."""
    values, lengths = _streaks(labels)
    present = _present(values)
    return present, _indices(values, lengths, present).reshape(labels.shape)


def _indices(values: Array, lengths: Array, wanted: Array) -> Array:
    places = wanted.searchsorted(values).astype(np.int32)
    is_wanted = wanted[places.clip(max=len(wanted) - 1)] == values if len(wanted) else False
    return np.where(is_wanted, places, np.int32(-1)).repeat(lengths)


def count(
    walk: StreamedCounter, labels: Chunked, most_bytes: int, workers: int
) -> Iterator[tuple[Array, Array]]:
    """Some of the labels that occur, in order, and their `counts[image, label, bin]`."""
    found: dict[Area, Array] = {}

    def look(area: Area) -> None:
        own = inputs.as_labels(labels[..., area[0] : area[1], area[2] : area[3]])
        found[area] = _present(_streaks(own)[0])

    areas = walk.areas(walk.whole, None)
    threads.run(look, areas, workers)
    present = np.unique(np.concatenate(list(found.values())))
    blocks = [(area, found[area]) for area in areas if found[area].size]
    at_once = 4 * most_bytes // (8 * walk.count * walk.plan.n_bins)
    for first, stop in threads.blocks(len(present), at_once):
        yield present[first:stop], _count_some(walk, labels, blocks, present[first:stop], workers)


def _count_some(
    walk: StreamedCounter,
    labels: Chunked,
    blocks: list[tuple[Area, Array]],
    wanted: Array,
    workers: int,
) -> Array:
    counts = np.zeros((walk.count, len(wanted), walk.plan.n_bins), np.int64)

    def add(task: tuple[Area, Array], own: Array) -> None:
        for area in walk.areas(task[0], labels if walk.mask is None else walk.mask):
            block = walk.block_at(area)
            around = inputs.as_labels(block.read(labels))
            block.count_labels(own, _indices(*_streaks(around), task[1]).reshape(around.shape))

    tasks = [(area, own[(own >= wanted[0]) & (own <= wanted[-1])]) for area, own in blocks]
    walks.add_up(
        counts,
        lambda task: (slice(None), wanted.searchsorted(task[1])),
        add,
        [task for task in tasks if task[1].size],
        workers,
    )
    return counts
