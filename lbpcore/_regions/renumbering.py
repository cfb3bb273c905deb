"""Turning labels that may be few and far between into indices from 0 on."""

import numpy as np

from lbpcore._util.types import Array


def _run_lengths(labels: Array) -> tuple[Array, Array]:
    """Encode labels as the value and the length of each stretch of equal ones.

    There are far fewer of those to sort than there are pixels.
    """
    flat = labels.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return flat[starts], np.diff(starts, append=flat.size)


def present_in(labels: Array) -> Array:
    """Find the labels above 0 that occur, in order."""
    values, _ = _run_lengths(labels)
    return np.unique(values[values > 0])


def indices_among(wanted: Array, labels: Array) -> Array:
    """Replace each label by its index among the sorted `wanted`, or by -1 if it is not there."""
    values, lengths = _run_lengths(labels)
    indices = wanted.searchsorted(values).astype(np.int32)
    is_wanted = wanted[indices.clip(max=len(wanted) - 1)] == values if len(wanted) else False
    return np.where(is_wanted, indices, np.int32(-1)).repeat(lengths).reshape(labels.shape)


def renumbered(labels: Array) -> tuple[Array, Array]:
    """Find the labels above 0 that occur, and make an image of their indices, with -1 elsewhere."""
    present = present_in(labels)
    return present, indices_among(present, labels)
