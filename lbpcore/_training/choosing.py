"""Training a classifier whose metric is chosen by cross-validation."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lbpcore._estimators.classifier import HistogramClassifier, add_gallery, gallery_of
from lbpcore._model.gallery import Gallery
from lbpcore._training.validation import HeldOut, cross_validate, make_folds


class Trained(NamedTuple):
    """A fitted classifier, and the results of the metrics that were cross-validated for it."""

    classifier: HistogramClassifier
    trials: dict[str, HeldOut]  # empty if no folds could be made

    @property
    def held_out(self) -> HeldOut | None:
        """The results of the metric that was kept."""
        return self.trials.get(self.classifier.metric)


def train_classifier(gallery: Gallery, metric: str | None, models: str, workers: int) -> Trained:
    """Fit a classifier to a gallery. Without a metric, keep the one that cross-validates best."""
    metrics = _candidate_metrics(gallery, models) if metric is None else [metric]
    classifiers = {name: HistogramClassifier(name, models=models) for name in metrics}
    folds = make_folds(gallery)
    trials = {}
    if folds.is_scored.any():
        for name, classifier in classifiers.items():
            trials[name] = cross_validate(classifier, gallery, folds, workers)
    best = max(metrics[::-1], key=lambda name: trials[name].accuracy if trials else 0)
    add_gallery(classifiers[best], gallery)
    return Trained(classifiers[best], trials)


def extend_classifier(classifier: HistogramClassifier, gallery: Gallery, workers: int) -> Trained:
    """Add a gallery's rows to a fitted classifier, and cross-validate it with its own settings."""
    old = gallery_of(classifier)
    everything = replace(old, is_pooled=False).plus(gallery)
    folds = make_folds(everything, n_fixed=old.shape[0] if old.is_pooled else 0)  # sums cannot test
    trials = {}
    if folds.is_scored.any():
        trials[classifier.metric] = cross_validate(classifier, everything, folds, workers)
    add_gallery(classifier, gallery)
    return Trained(classifier, trials)


def _candidate_metrics(gallery: Gallery, models: str) -> list[str]:
    """List the metrics that suit a gallery. The last wins a tie."""
    if models == "sample":
        return ["chi2"]
    if len(gallery.classes) == 1:
        return ["mahalanobis"]
    if np.bincount(gallery.row_classes).min() == 1:
        return ["chi2"]
    return ["chi2", "mahalanobis"]
