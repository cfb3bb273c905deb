"""Choosing a metric by cross-validation."""

import math
from collections.abc import Callable

import numpy as np

from lbpcore._matching import MOST_KERNEL_CLASSES
from lbpcore._training.validation import HeldOut
from lbpcore._util.types import Array

_WINDOWS_MARGIN = 0.02  # by which the kernel must win, since it makes maps far more slowly


def candidates(metric: str | None, models: str, class_sizes: Array, has_windows: bool) -> list[str]:
    """List the metrics to try. The first is kept unless the second proves better."""
    if metric is not None:
        return [metric]
    if models == "sample":
        return ["chi2"]
    may_use_kernel = 2 <= len(class_sizes) <= MOST_KERNEL_CLASSES
    if has_windows or len(class_sizes) == 1:
        return ["mahalanobis", "kernel"] if may_use_kernel else ["mahalanobis"]
    if may_use_kernel:
        return ["kernel", "mahalanobis"]
    return ["chi2"] if class_sizes.min() == 1 else ["mahalanobis", "chi2"]


def choose_metric(
    metrics: list[str], cross_validate: Callable[[str], HeldOut]
) -> tuple[str, dict[str, HeldOut]]:
    """Keep one of the `candidates`, and give the results of those that were tried."""
    first, *others = metrics
    trials = {first: cross_validate(first)}
    for second in others:
        if second == "kernel" and trials[first].accuracy > 1 - _WINDOWS_MARGIN:
            continue  # It could not win, and it is the slow one to try.
        trials[second] = cross_validate(second)
        if _is_better(second, trials[second].is_right, trials[first].is_right):
            return second, trials
    return first, trials


def _is_better(metric: str, is_right: Array, is_first_right: Array) -> bool:
    wins = int(np.sum(is_right & ~is_first_right))
    losses = int(np.sum(is_first_right & ~is_right))
    if metric == "kernel":
        return wins - losses >= _WINDOWS_MARGIN * len(is_right) - 1e-9
    if metric == "mahalanobis":
        # Folds cannot show what copies gain at other scales, so a win by chance is not enough.
        # A clear one says that the classes differ in the scale or blur that copies discount.
        return wins - losses > math.sqrt(wins + losses)
    return wins > losses
