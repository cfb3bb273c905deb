"""Kernel ridge regression from histograms to their classes.

A row's z is its whitened roots, scaled to length 1, and K(z, z') = exp(z . z' - 1). With k classes,
the regression aims at 1 - 1/k in a row's own class, and at -1/k in the others. The distance to a
class is how far the prediction falls short of the first.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lbpcore._matching.moments import root_blocks, roots_of
from lbpcore._matching.triangles import add_column_products, row_products, solve_positive
from lbpcore._matching.whitening import Whitening, fit_whitening
from lbpcore._util import threads
from lbpcore._util.interrupts import checkpoint
from lbpcore._util.types import Array

MOST_KERNEL_CLASSES = 1000
_MOST_CENTRES = 3000
_PENALTY = 0.03
_JITTER = 1e-6  # keeps the equations solvable where centres nearly repeat
# Where the kernel's values vary less, the centres are near enough to orthogonal that K' K can be
# summed in float32, for errors of under 1e-4 in the distances.
_FLOAT32_VARIANCE = 1.5e-3
_VALUES_AT_ONCE = 1 << 23


class KernelRidge(NamedTuple):
    """What the kernel's distances follow from."""

    whitening: Whitening
    centres: Array  # the whitening's targets, for a length of 1
    coefficients: Array  # (classes, centres)
    has_rows: Array  # False for a class with only all-zero rows, or none


def fit_kernel_ridge(
    matrices: list[Array], totals: Array, row_classes: Array, shrinkage: float
) -> KernelRidge:
    """Fit the rows of some matrices, given each row's sum and class. All-zero rows are ignored."""
    used = np.flatnonzero(totals)
    has_rows = np.bincount(row_classes[used], minlength=row_classes.max(initial=0) + 1) > 0
    if not 2 <= has_rows.sum() <= len(has_rows) <= MOST_KERNEL_CLASSES:
        n_classes = has_rows.sum() if has_rows.sum() < 2 else len(has_rows)
        raise ValueError(
            f"metric 'kernel' needs from 2 to {MOST_KERNEL_CLASSES} classes, not {n_classes}: "
            "use 'mahalanobis' or 'chi2'"
        )
    whitening = fit_whitening(matrices, totals, row_classes, shrinkage)[0]
    is_single = np.result_type(*matrices) == np.float32 and whitening.suits_float32()
    dtype = np.float32 if is_single else np.float64
    is_exact = len(used) <= _MOST_CENTRES
    chosen = used if is_exact else _deal_centres(matrices, used, row_classes)
    vectors = _centred(roots_of(_take(matrices, chosen), totals[chosen]), whitening, dtype)
    centres = _unit(*whitening.targets(vectors))
    gram = _kernel(
        centres if whitening.is_triangular else _unit(*whitening.probes(vectors)), centres
    )
    aims = (np.eye(len(has_rows)) - 1 / has_rows.sum()) * has_rows  # a row for each class

    def blocks() -> Iterator[tuple[Array, Array]]:
        """Yield the kernel's values and the aims of a few rows at a time."""
        n_bins = len(whitening.centre)
        at_once = _VALUES_AT_ONCE // max(len(centres), 4 * n_bins) * n_bins
        for classes, roots in root_blocks(matrices, totals, row_classes, at_once):
            probes = _unit(*whitening.probes(_centred(roots, whitening, dtype)))
            yield _kernel(probes, centres), aims[classes]

    if is_exact:
        coefficients = _solve(gram, _PENALTY, aims[row_classes[chosen]])
    else:
        system, right_side = _normal_equations(blocks(), gram, len(aims))
        coefficients = _solve(system, _JITTER, right_side)
    return KernelRidge(whitening, centres, coefficients.T.astype(np.float64, order="C"), has_rows)


def _solve(system: Array, ridge: float, right_side: Array) -> Array:
    """Solve with a ridge added to the system, or with a larger one if rounding outweighs that."""
    for extra in ridge * 10.0 ** np.arange(7):
        system.flat[:: len(system) + 1] += extra
        with suppress(np.linalg.LinAlgError):
            return solve_positive(system, right_side)
    raise ValueError("the shrinkage is too small for these rows")


def _normal_equations(
    blocks: Iterator[tuple[Array, Array]], gram: Array, n_classes: int
) -> tuple[Array, Array]:
    """Give the lower triangle of K' K + penalty * gram, and K' Y, from blocks of their rows.

    They are summed over V = K - level, since what all rows share would swamp the rest in rounding.
    """
    level = gram.mean(axis=0, dtype=np.float64).astype(gram.dtype)
    dtype = gram.dtype if gram.var() < _FLOAT32_VARIANCE else np.float64
    system = np.multiply(gram, _PENALTY, dtype=np.float64)
    right_side = np.zeros((len(gram), n_classes))
    sums = np.zeros(len(gram))  # of V + level / 2
    for values, aims in blocks:
        values = values.astype(dtype, copy=False)
        values -= level
        add_column_products(system, values)
        right_side += values.T @ aims.astype(dtype) + np.outer(level, aims.sum(axis=0))
        sums += values.sum(axis=0, dtype=np.float64) + len(values) / 2 * level.astype(np.float64)
    system += np.c_[sums, level] @ np.c_[level, sums].T
    return system, right_side


def _deal_centres(matrices: list[Array], candidates: Array, row_classes: Array) -> Array:
    """Choose distinct rows at random, one from each class in turn."""
    # Unlike a Generator's, this stream is the same in every release of NumPy.
    shuffled = np.random.RandomState(0).permutation(candidates)
    grouped = shuffled[np.argsort(row_classes[shuffled], kind="stable")]
    classes = row_classes[grouped]
    turns = np.arange(len(grouped)) - np.searchsorted(classes, classes)
    dealt = grouped[np.argsort(turns, kind="stable")]
    chosen: dict[bytes, int] = {}
    for some in threads.slices(len(dealt), _MOST_CENTRES):
        checkpoint()
        for number, row in zip(dealt[some], _take(matrices, dealt[some]), strict=True):
            chosen.setdefault(row.tobytes(), number)
            if len(chosen) == _MOST_CENTRES:
                return np.array(list(chosen.values()))
    return np.array(list(chosen.values()))


def _take(matrices: list[Array], numbers: Array) -> Array:
    """Copy some rows, by their numbers among the rows of all the matrices."""
    rows = np.empty((len(numbers), matrices[0].shape[1]), np.result_type(*matrices))
    start = 0
    for matrix in matrices:
        is_here = (start <= numbers) & (numbers < start + len(matrix))
        rows[is_here] = matrix[numbers[is_here] - start]
        start += len(matrix)
    return rows


def _centred(roots: Array, whitening: Whitening, dtype: Any) -> Array:
    roots -= whitening.centre
    return roots.astype(dtype, copy=False)


def _unit(vectors: Array, squared_lengths: Array) -> Array:
    """Scale vectors to length 1. One without any length becomes 0."""
    return vectors / np.sqrt(np.where(squared_lengths > 0, squared_lengths, np.inf))[:, None]


def _kernel(probes: Array, centres: Array) -> Array:
    values = row_products(probes, centres)
    values -= 1
    return np.exp(values, out=values)
