"""Counting a large image in one pass on several threads, as `_walk/guessing.pyx` describes."""

from lbpcore._regions import sharing
from lbpcore._util import threads
from lbpcore._util.types import Area, Array
from lbpcore._walk import CHEAP_REDUCTIONS, ProvisionalCounts, Walker, means_of, new_totals


def can_pay(walker: Walker, counts: Array) -> bool:
    """Tell whether guessing suits a walker's images, and `counts[image, cell row, cell column]`."""
    return walker.guess_tolerance(counts.shape[1] * counts.shape[2]) > 0


def count(
    walker: Walker, index: int, rows: Array, cols: Array, counts: Array, workers: int
) -> Array | None:
    """Count one whole image with guessed means.

    Parameters
    ----------
    walker : Walker
    index : int
        The image's place in the stack.
    rows, cols : ndarray
        The edges of the cells.
    counts : (cell row, cell column, bin) ndarray
        The counts are added to it.

    Returns
    -------
    ndarray or None
        None if the image was counted. If the guess was too far off, nothing was counted, and these
        are the true means.
    """
    plan = walker.plan
    areas = [(*band, 0, walker.width) for band in threads.split(0, walker.height, workers)]

    def add_cheap(area: Area, own: Array) -> None:
        walker.add_totals(own[None], index, index + 1, area, CHEAP_REDUCTIONS)

    def add_samples(area: Area, own: Array) -> None:
        walker.add_samples(own, index, area)

    totals = new_totals(plan)
    sharing.add_up(totals, lambda _: ..., add_cheap, areas, workers)
    sampled = totals.copy()
    sharing.add_up(sampled, lambda _: ..., add_samples, areas, workers)
    guesses = means_of(plan, sampled)
    tolerance = walker.guess_tolerance(counts.shape[0] * counts.shape[1])
    shares: list[tuple[slice, ProvisionalCounts]] = []

    def count_share(area: Area) -> None:
        cells, edges = sharing.cells_within(rows, *area[:2])
        shares.append((cells, walker.count_provisionally(index, edges, cols, guesses, tolerance)))

    threads.run(count_share, areas, workers)
    means = means_of(plan, totals + sum(share.totals() for _, share in shares))
    if not all(share.can_finish(means) for _, share in shares):
        return means
    sharing.add_up(
        counts, lambda task: task[0], lambda task, own: task[1].finish(means, own), shares, workers
    )
    return None
