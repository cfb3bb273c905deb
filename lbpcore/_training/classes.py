"""Learning classes from samples, with a metric that cross-validation chooses."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lbpcore._model import (
    Classifier,
    Collector,
    Gallery,
    Origins,
    Parameters,
    Summary,
    Windowing,
)
from lbpcore._training.choosing import candidates, choose_metric
from lbpcore._training.copies import choose_copied, describe_copies
from lbpcore._training.folds import make_folds
from lbpcore._training.report import Report
from lbpcore._training.samples import Block, Samples
from lbpcore._training.validation import HeldOut, choose_sample, cross_validate
from lbpcore._util.types import Array


class Teaching(NamedTuple):
    """What is known of each source: its class, unless its rows have labels, and its specimen."""

    classes: Array | None
    specimens: Array

    def labels_of(self, block: Block) -> Array:
        return block.labels if self.classes is None else self.classes[block.sources]


@dataclass
class _Lesson:
    """Samples with their classes, and the rows of any copies."""

    samples: Samples
    teaching: Teaching
    has_windows: bool
    copies: list[Block] = field(default_factory=list)

    @property
    def n_rows(self) -> int:
        return int(self.samples.n_rows.sum())

    def class_sizes(self) -> Array:
        """Count each class's images or, for strokes, give 1 for each class that there is."""
        if self.teaching.classes is None:
            return np.ones(len(self.samples.labels), int)
        return np.unique(self.teaching.classes[self.samples.used], return_counts=True)[1]

    def make_copies(self, earlier_labels: Array | None = None) -> None:
        """Describe copies of the share of the images that they would get beside earlier ones."""
        assert self.teaching.classes is not None
        used = self.samples.used
        labels = self.teaching.classes[used]
        if earlier_labels is not None:
            labels = np.concatenate([labels, earlier_labels])
        chosen = choose_copied(labels)
        numbers = used[chosen[chosen < len(used)]]
        self.copies = describe_copies(self.samples.run, self.samples.describer, numbers)

    def sample(self, is_kept: Array, collector: Collector | None) -> Gallery:
        """Gather some rows, and give all to any collector: a second pass may describe them anew."""
        self.samples.check_fits(int(is_kept.sum()))
        blocks = []
        start = 0
        for block in self.samples.blocks():
            stop = start + len(block.features)
            blocks.append(block.subset(is_kept[start:stop]))
            start = stop
            if collector is not None:
                collector.add(block.features, self.teaching.labels_of(block))
        return self._gallery(blocks, with_copies=True)

    def _gallery(self, blocks: Iterable[Block], with_copies: bool) -> Gallery:
        """Gather some rows, and then the copies of those."""
        blocks = [block for block in blocks if len(block.features)]
        originals = np.concatenate([block.sources for block in blocks])
        if with_copies and self.copies:
            copies = Block(*map(np.concatenate, zip(*self.copies, strict=True)))
            copies = copies.subset(np.isin(copies.sources, originals))
            blocks += [copies] if len(copies.features) else []
        sources = np.concatenate([block.sources for block in blocks])
        is_copy = np.arange(len(sources)) >= len(originals)
        origins = Origins(sources, self.teaching.specimens[sources], is_copy)
        labels = np.concatenate(list(map(self.teaching.labels_of, blocks)))
        return Gallery.of_blocks([block.features for block in blocks], labels, origins)

    def may_summarise(self, metric: str) -> bool:
        return self.has_windows and metric == "mahalanobis"

    def learnt(self, metric: str, collector: Collector | None = None) -> Gallery | Summary:
        """Gather what a model with this metric keeps. A `collector` has had every row already."""
        if self.may_summarise(metric):
            if collector is None:
                collector = Collector(may_summarise=True)
                for block in self.samples.blocks():
                    collector.add(block.features, self.teaching.labels_of(block))
            if isinstance(summary := collector.result(), Summary):
                return summary
        self.samples.check_fits(self.n_rows)
        return self._gallery(self.samples.blocks(), with_copies=metric == "kernel")

    def report(self, metric: str) -> Report:
        n_windows = self.n_rows if self.has_windows else None
        return Report(metric, len(self.samples.used), len(self.class_sizes()), n_windows)


def learn_classes(
    samples: Samples,
    teaching: Teaching,
    windowing: Windowing | None,
    metric: str | None,
    models: str,
    may_copy: bool,
) -> tuple[Classifier, Report]:
    """Fit a classifier. Without a metric, choose one."""
    lesson = _Lesson(samples, teaching, windowing is not None)
    class_sizes = lesson.class_sizes()
    metrics = candidates(metric, models, class_sizes, lesson.has_windows)
    if may_copy and "kernel" in metrics:
        lesson.make_copies()

    is_sampled = choose_sample(lesson.n_rows, len(class_sizes), lesson.has_windows)
    collector = Collector(may_summarise=True) if lesson.may_summarise(metrics[0]) else None
    sample = lesson.sample(is_sampled, collector)
    schedule = samples.run.schedule
    folds = make_folds(sample, schedule.workers)

    def trial(metric: str) -> HeldOut:
        return cross_validate(Parameters(metric, models), sample, folds, lesson.n_rows, schedule)

    report = lesson.report(metrics[0])
    if folds.is_scored.any() and len(sample.classes) > 1:
        report.metric, report.trials = choose_metric(metrics, trial)
        report.n_sampled = None if is_sampled.all() else int(is_sampled.sum())
    parameters = Parameters(report.metric, models)
    return Classifier.of(parameters, lesson.learnt(report.metric, collector), windowing), report


def add_classes(
    classifier: Classifier, samples: Samples, teaching: Teaching, may_copy: bool
) -> tuple[Classifier, Report]:
    """Add samples to a classifier, and cross-validate old and new with its own parameters."""
    lesson = _Lesson(samples, teaching, classifier.windowing is not None)
    metric = classifier.parameters.metric
    old = classifier.learnt
    if may_copy and metric == "kernel" and isinstance(old, Gallery) and old.has_copies:
        lesson.make_copies(old.classes[old.row_classes[~old.row_origins.is_copy]])
    added = lesson.learnt(metric)
    larger = classifier.plus(added)
    larger.check()
    report = lesson.report(metric)
    # An inspector does not record which part each window is from.
    if isinstance(old, Gallery) and isinstance(added, Gallery) and not classifier.is_inspector:
        _validate_together(larger, old.compacted(), added, samples, report)
    return larger, report


def _validate_together(
    classifier: Classifier, old: Gallery, added: Gallery, samples: Samples, report: Report
) -> None:
    """Fill in a report's trial. Sums cannot be held out, and may already hold the added images."""
    everything = old.unpooled().plus(added)
    origins = everything.row_origins
    originals = np.flatnonzero(~origins.is_copy)
    n_fixed = old.n_rows if old.is_pooled else 0
    has_windows = classifier.windowing is not None
    is_sampled = choose_sample(len(originals), len(everything.classes), has_windows)
    is_sampled[:n_fixed] = True
    is_kept = np.isin(origins.images, origins.images[originals[is_sampled]]) & origins.is_copy
    is_kept[originals[is_sampled]] = True
    sample = everything.subset(is_kept)
    schedule = samples.run.schedule
    folds = make_folds(sample, schedule.workers, n_fixed)
    if folds.is_scored.any() and (len(sample.classes) > 1 or report.metric != "kernel"):
        held_out = cross_validate(classifier.parameters, sample, folds, len(originals), schedule)
        report.trials = {report.metric: held_out}
        report.n_sampled = None if is_sampled.all() else int(is_sampled.sum())
        report.has_accuracy = len(sample.classes) > 1 and not old.is_pooled
