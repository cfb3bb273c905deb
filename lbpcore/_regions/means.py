"""Taking the means that codes depend on, with several threads or a part of an image at a time."""

import numpy as np

from lbpcore._regions import sharing
from lbpcore._util import threads
from lbpcore._util.types import Array
from lbpcore._walk.plan import ALL_REDUCTIONS, CHEAP_REDUCTIONS, IMAGE_REDUCTIONS, Plan
from lbpcore._walk.walker import TOTAL_LENGTH, ProvisionalCounts, Walker, means_of


def new_totals(plan: Plan, *shape: int) -> Array:
    """Make zeroed totals for each of a plan's reductions, in an array with these leading axes."""
    return np.zeros((*shape, plan.n_reductions, TOTAL_LENGTH), np.int64)


def totals_bytes(plan: Plan) -> int:
    """Find the size of one region's totals."""
    return 8 * plan.n_reductions * TOTAL_LENGTH


def kinds_to_take(plan: Plan, has_many_regions: bool) -> int:
    """Choose the reductions to take over a whole image before it is counted. 0 means none.

    Windows and labels are many regions, each of which then takes its own means. A grid is one.
    """
    if not has_many_regions or not plan.has_region_means:
        return ALL_REDUCTIONS if plan.n_reductions else 0
    return IMAGE_REDUCTIONS if plan.has_image_means or plan.has_scale_checks else 0


def take_means(walker: Walker, kinds: int, workers: int) -> Array:
    """Take some kinds of mean over each image of a stack. The result is `(image, reduction)`."""
    plan = walker.plan
    workers = threads.worthwhile(workers, plan.cost * walker.count * walker.height * walker.width)
    means = np.empty((walker.count, plan.n_reductions))
    if not sharing.has_images_for_each(walker.count, workers):
        for index in range(walker.count):
            means[index] = means_of(plan, _totals_in_bands(walker, index, kinds, workers))
        return means

    def take(piece: sharing.StackPiece) -> None:
        totals = new_totals(plan, piece.stop - piece.first)
        walker.add_totals(totals, piece.first, piece.stop, piece.area, kinds)
        means[piece.first : piece.stop] = means_of(plan, totals)

    # Totals are larger than a small image, so only a few hundred are held at a time.
    size = walker.height, walker.width
    threads.run(take, sharing.pieces(walker.count, size, workers, most_images=256), workers)
    return means


def _totals_in_bands(walker: Walker, index: int, kinds: int, workers: int) -> Array:
    """Take some kinds of total over one image, with a band of rows for each thread."""

    def add(band: tuple[int, int], own: Array) -> None:
        walker.add_totals(own, index, index + 1, (*band, 0, walker.width), kinds)

    totals = new_totals(walker.plan, 1)
    sharing.add_up(totals, lambda _: ..., add, sharing.bands(0, walker.height, workers), workers)
    return totals[0]


def count_with_guessed_means(
    walker: Walker, index: int, rows: Array, cols: Array, counts: Array, workers: int
) -> Array | None:
    """Count one whole image in one pass on several threads, as `_walk/guessing.pyx` describes.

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
    bands = threads.split(0, walker.height, workers)
    totals = _totals_in_bands(walker, index, CHEAP_REDUCTIONS, workers)
    sampled = totals.copy()
    sharing.add_up(
        sampled,
        lambda _: ...,
        lambda band, own: walker.add_samples(own, index, (*band, 0, walker.width)),
        bands,
        workers,
    )
    guesses = means_of(plan, sampled)
    tolerance = walker.guess_tolerance(counts.shape[0] * counts.shape[1])
    shares: list[tuple[slice, ProvisionalCounts]] = []

    def count(band: tuple[int, int]) -> None:
        cells, edges = sharing.cells_within(rows, *band)
        shares.append((cells, walker.count_provisionally(index, edges, cols, guesses, tolerance)))

    threads.run(count, bands, workers)
    means = means_of(plan, totals + sum(share.totals() for _, share in shares))
    if not all(share.can_finish(means) for _, share in shares):
        return means
    sharing.add_up(
        counts, lambda task: task[0], lambda task, own: task[1].finish(means, own), shares, workers
    )
    return None
