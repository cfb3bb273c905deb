"""Learning what good parts look like, with thresholds from parts that are held out."""

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from lbpcore._model import (
    DEFECT,
    Classifier,
    Collector,
    Gallery,
    Parameters,
    Summary,
    Windowing,
    joined,
)
from lbpcore._training.folds import N_FOLDS
from lbpcore._training.progress import shown
from lbpcore._training.report import Report
from lbpcore._training.samples import Samples
from lbpcore._util.types import Array

_OUTLINED = N_FOLDS  # This stands for a fold that always trains.


def learn_inspector(
    samples: Samples,
    name: Array,
    windowing: Windowing,
    parameters: Parameters,
    false_rejects: float,
) -> tuple[Classifier, Report]:
    """Fit an inspector. `name` holds the one label of the good parts."""
    good_parts = samples.sources_with(0)
    n_outlined = len(samples.sources_with(1))
    if not len(good_parts):
        raise ValueError("there is no good part to learn from")
    part_folds = np.full(len(samples.n_rows), _OUTLINED)
    part_folds[good_parts] = np.arange(len(good_parts)) % N_FOLDS
    classes = np.array([name[0], DEFECT]) if n_outlined else name
    by_fold = _learnt_by_fold(samples, part_folds, classes, parameters.metric == "mahalanobis")

    n_windows = int(samples.n_rows.sum())
    report = Report(parameters.metric, len(samples.used), len(classes), n_windows)
    report.n_outlined = n_outlined
    offset = 0.0
    if len(good_parts) > 1:
        furthest, margins = _held_out_extremes(samples, part_folds, by_fold, parameters)
        n_thresholds = len(classes)
        rank = _rank(len(good_parts), false_rejects / n_thresholds)
        report.max_distance = float(np.sort(furthest[good_parts])[rank - 1])
        report.false_rejects = min(n_thresholds * (1 - rank / (len(good_parts) + 1)), 1)
        offset = max(float(np.sort(margins[good_parts])[rank - 1]), 0)
    windowing = windowing._replace(defect_offset=offset if n_outlined else None)
    parameters = parameters.with_threshold(report.max_distance)
    return Classifier.of(parameters, _all_of(by_fold.values()), windowing), report


def _rank(n_parts: int, false_rejects: float) -> int:
    """Find which of so many sorted values a new one passes with at most this chance."""
    # The slight allowance keeps 0.95 of 20 from rounding to more than 19.
    return max(min(math.ceil((1 - false_rejects) * (n_parts + 1) - 1e-9), n_parts), 1)


def _learnt_by_fold(
    samples: Samples, part_folds: Array, classes: Array, may_summarise: bool
) -> dict[int, Gallery | Summary]:
    if not may_summarise:
        samples.check_fits(int(samples.n_rows.sum()))
    collectors = [Collector(may_summarise) for _ in range(N_FOLDS + 1)]
    for block in samples.blocks():
        row_folds = part_folds[block.sources]
        for fold in np.unique(row_folds):
            own = block.subset(row_folds == fold)
            collectors[fold].add(own.features, classes[own.labels])
    results = (collector.result() for collector in collectors)
    return {fold: learnt for fold, learnt in enumerate(results) if learnt is not None}


def _all_of(parts: Iterable[Gallery | Summary]) -> Gallery | Summary:
    return reduce(joined, parts)


def _held_out_extremes(
    samples: Samples,
    part_folds: Array,
    by_fold: dict[int, Gallery | Summary],
    parameters: Parameters,
) -> tuple[Array, Array]:
    """Give each good part's largest distance to good, and its widest margin toward a defect."""
    schedule = samples.run.schedule
    matchers = {}
    for fold in shown(sorted(by_fold.keys() - {_OUTLINED}), "fitting", "fold", schedule):
        others = _all_of(learnt for number, learnt in by_fold.items() if number != fold)
        matcher = Classifier.of(parameters, others).matcher(schedule.workers)
        matchers[fold] = matcher.for_tiles(samples.describer.dtype)

    furthest = np.full(len(part_folds), -np.inf)
    margins = np.full(len(part_folds), -np.inf)
    for block in samples.blocks():
        row_folds = part_folds[block.sources]
        for fold in matchers.keys() & set(row_folds.tolist()):
            own = block.subset(row_folds == fold)
            distances = matchers[fold].class_distances(own.features, np.float64)
            to_good = distances[:, -1]
            np.maximum.at(furthest, own.sources, to_good)
            np.maximum.at(margins, own.sources, to_good**2 - distances[:, 0] ** 2)
    return furthest, margins
