"""The native interface for numba: usable in ``@njit(nogil=True)`` functions and ``prange`` loops.

Make a plan in Python, and use it in your compiled function. The functions that do the work return a
status, since numba cannot raise from a parallel loop: 0 is success, and `check` raises on others.
"""

import weakref
from typing import Any

import numpy as np

from lbpcore._util.extras import needing

with needing("numba"):
    import numba

from lbpcore._descriptors import stored
from lbpcore._descriptors.base import Descriptor
from lbpcore._native import plans
from lbpcore._numba import pool
from lbpcore._numba.bindings import (
    WORD,
    as_counts,
    as_mask,
    as_plane,
    check_writable,
    fits,
    lbp_codes,
    lbp_histogram_grid,
    lbp_histogram_labels,
    return_slot,
    take_slot,
    word,
)
from lbpcore._numba.pool import BAD_SIZE, BAD_STRIDE, Word
from lbpcore._util import checks
from lbpcore._util.types import Array

__all__ = [
    "add_histogram",
    "add_labels",
    "check",
    "codes",
    "dropin_plan",
    "halo",
    "n_bins",
    "output_shape",
    "plan",
]


def plan(descriptor: Descriptor, threads: int | None = None) -> Array:
    """Make a plan for a descriptor.

    Parameters
    ----------
    descriptor : Descriptor
        Any of 2-D images. A `VAR` without cuts gives its values.
    threads : int, optional
        How many threads' memory to make now: by default, all of numba's. More is made as needed.

    Returns
    -------
    ndarray
        It holds the whole description, so it can be copied, pickled, or frozen into cached code.

    Raises
    ------
    ValueError
        If the descriptor needs fitting.

    Examples
    --------
    >>> lc.numba.n_bins(lc.numba.plan(lc.LBP(8, 1)))
    10
    """
    plans.of_descriptor(descriptor)  # for its errors
    return _as_words(stored.to_json(descriptor).encode(), threads)


def dropin_plan(P: int, R: float, method: str = "default", threads: int | None = None) -> Array:
    """Make a plan for `local_binary_pattern`.

    Parameters
    ----------
    P, R, method : optional
        As for `local_binary_pattern`, with R up to 512.
    threads : int, optional
        As for `plan`.

    Returns
    -------
    ndarray

    Raises
    ------
    ValueError
        If a parameter is out of range.

    Examples
    --------
    >>> lc.numba.halo(lc.numba.dropin_plan(8, 2))
    2
    """
    plans.of_dropin(P, R, method)  # for its errors
    return _as_words(stored.to_json([int(P), float(R), method]).encode(), threads)


def _as_words(description: bytes, threads: int | None) -> Array:
    """Make the array for a description. The workspaces are freed when the array is."""
    n_threads = numba.config.NUMBA_NUM_THREADS if threads is None else threads
    words = pool.prepare(description, checks.integer("threads", n_threads, 1, 4096))
    array = np.frombuffer(words, WORD)
    weakref.finalize(array, pool.release, words).atexit = False
    return array


@numba.njit(nogil=True)
def codes(plan: Array, image: Array, out: Array, first_row: int = 0, stop_row: int = -1) -> int:
    """Write the codes of an image.

    Parameters
    ----------
    plan : ndarray
        From `plan` or `dropin_plan`.
    image : ndarray
        2-D, with any strides.
    out : ndarray
        Of the shape that `output_shape` gives, and the dtype of the Python call's result.
    first_row, stop_row : int
        The image's rows to visit, so that threads can share it. -1 is the end.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> out = np.empty((1, 1), np.uint8)
    >>> lc.numba.codes(lc.numba.plan(lc.LBP()), np.zeros((3, 3)), out), out.item()
    (0, 8)
    """
    check_writable(out)
    slot = take_slot(plan)
    status = lbp_codes(slot, as_plane(image), first_row, stop_row, as_plane(out))
    return_slot(slot)
    return status


@numba.njit(nogil=True)
def add_histogram(
    plan: Array,
    image: Array,
    counts: Array,
    first_row: int = 0,
    stop_row: int = -1,
    mask: Array | None = None,
) -> int:
    """Add the codes of an image to counts, over all of it or in a grid.

    Parameters
    ----------
    plan, image : ndarray
        As for `codes`.
    counts : ndarray of int64
        Contiguous: ``(bins,)``, or ``(rows, columns, bins)`` for a grid.
    first_row, stop_row : int
        As for `codes`.
    mask : ndarray of bool, optional
        The centres to count, in the image's shape.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> counts = np.zeros((2, 2, 10), np.int64)
    >>> lc.numba.add_histogram(lc.numba.plan(lc.LBP()), np.zeros((8, 8)), counts), counts[0, :, 8]
    (0, array([9, 9]))
    """
    pixels = as_plane(image)
    chosen = as_mask(mask)
    result = as_counts(counts)
    if counts.ndim == 2 or not fits(chosen, pixels):
        return BAD_SIZE
    if not result.is_contiguous:
        return BAD_STRIDE
    slot = take_slot(plan)
    status = lbp_histogram_grid(slot, pixels, first_row, stop_row, chosen, result)
    return_slot(slot)
    return status


@numba.njit(nogil=True)
def add_labels(
    plan: Array,
    image: Array,
    labels: Array,
    counts: Array,
    first_row: int = 0,
    stop_row: int = -1,
    mask: Array | None = None,
) -> int:
    """Add the codes of an image to the counts of each label.

    Parameters
    ----------
    plan, image : ndarray
        As for `codes`.
    labels : ndarray of int
        In the image's shape. Those that have no row of `counts` are left out.
    counts : (n_labels, bins) ndarray of int64
        Contiguous.
    first_row, stop_row, mask : optional
        As for `add_histogram`.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> plan, counts = lc.numba.plan(lc.LBP()), np.zeros((2, 10), np.int64)
    >>> lc.numba.add_labels(plan, np.zeros((4, 4)), np.eye(4, dtype=int), counts), counts[:, 8]
    (0, array([2, 2]))
    """
    pixels = as_plane(image)
    regions = as_plane(labels)
    chosen = as_mask(mask)
    result = as_counts(counts)
    if counts.ndim != 2 or not fits(regions, pixels) or not fits(chosen, pixels):
        return BAD_SIZE
    if not result.is_contiguous:
        return BAD_STRIDE
    slot = take_slot(plan)
    status = lbp_histogram_labels(slot, pixels, first_row, stop_row, chosen, regions, result)
    return_slot(slot)
    return status


@numba.njit(nogil=True)
def n_bins(plan: Array) -> int:
    """Give the length of a plan's histogram.

    Parameters
    ----------
    plan : ndarray
        As for `codes`.

    Returns
    -------
    int

    Examples
    --------
    >>> lc.numba.n_bins(lc.numba.plan(lc.LETRIST()))
    413
    """
    return word(plan, Word.N_BINS.value)


@numba.njit(nogil=True)
def halo(plan: Array) -> int:
    """Give the furthest that a code reads from its centre.

    Parameters
    ----------
    plan : ndarray
        As for `codes`.

    Returns
    -------
    int

    Examples
    --------
    >>> lc.numba.halo(lc.numba.plan(lc.BSIF(7, 8)))
    3
    """
    return word(plan, Word.HALO.value)


@numba.njit(nogil=True)
def output_shape(plan: Array, height: int, width: int) -> tuple[int, int]:
    """Give the shape of an image's codes.

    Parameters
    ----------
    plan : ndarray
        As for `codes`.
    height, width : int
        The image's.

    Returns
    -------
    (int, int)
        (0, 0) if the image is too small to have any.

    Examples
    --------
    >>> lc.numba.output_shape(lc.numba.plan(lc.LBP()), 10, 20)
    (8, 18)
    """
    rows = height - 2 * word(plan, Word.MARGIN_ROWS.value)
    cols = width - 2 * word(plan, Word.MARGIN_COLS.value)
    return (rows, cols) if min(rows, cols) > 0 else (0, 0)


def check(statuses: Any) -> None:
    """In Python, raise if any call failed.

    Parameters
    ----------
    statuses : int or array_like of int
        What the calls returned.

    Raises
    ------
    ValueError
        With the message of the first status that is not 0.

    Examples
    --------
    >>> lc.numba.check([0, 0])
    """
    failures = np.asarray(statuses)[np.asarray(statuses) != 0]
    if failures.size:
        raise ValueError(pool.message(int(failures[0])))
