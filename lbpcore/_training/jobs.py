"""The kinds of training, from a run's images to a model."""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lbpcore._descriptors import check_descriptor
from lbpcore._extraction import Describer
from lbpcore._model import (
    GOOD,
    Classifier,
    Features,
    Model,
    Parameters,
    Windowing,
    fit_features,
)
from lbpcore._training.classes import Teaching, add_classes, learn_classes
from lbpcore._training.entries import PartDescriber, StrokeDescriber
from lbpcore._training.inspecting import learn_inspector
from lbpcore._training.progress import shown
from lbpcore._training.report import Report
from lbpcore._training.samples import Run, Samples
from lbpcore._util import checks
from lbpcore._util.types import Array

DEFAULT_DESCRIPTOR = "letrist+clbp:8,1+clbp:8,2"
# With each window's own means, its contrast would be levelled away, and a crack's with it.
INSPECTION_DESCRIPTOR = "letrist:means=mask+lbp:8,1,u2"
FALSE_REJECTS = 0.05
_DEFAULT_WINDOW = 32
_STEPS_IN_A_WINDOW = {"tiles": 1, "parts": 2, "labels": 4}  # by default
_DESCRIBERS = {"tiles": Describer, "parts": PartDescriber, "labels": StrokeDescriber}


class Recipe(NamedTuple):
    """What the user chose. None leaves a choice to the kind of training."""

    descriptor: Any = None
    grid: Any = None
    norm: str | None = "l1"
    channel_axis: int | None = None
    metric: str | None = None
    models: str = "auto"
    copies: bool = True
    window: Any = None
    step: Any = None
    min_coverage: float = 0.5
    false_rejects: float = FALSE_REJECTS

    def checked(self) -> "Recipe":
        """Refuse what is wrong whatever the images are."""
        Parameters(self.metric or "chi2", self.models).checked()
        checks.boolean("copies", self.copies)
        if not 0 <= checks.real("false_rejects", self.false_rejects) < 1:
            raise ValueError(f"false_rejects must be from 0 to below 1, not {self.false_rejects}")
        return self

    def windowing(self, samples: str) -> Windowing:
        if self.grid is not None:
            raise ValueError("a model with a window can have no grid")
        size = checks.sizes("window", _DEFAULT_WINDOW if self.window is None else self.window)
        step = self.step
        if step is None:
            step = tuple(max(side // _STEPS_IN_A_WINDOW[samples], 1) for side in size)
        windowing = Windowing(size, step, self.min_coverage, samples).checked()
        if samples != "tiles" and windowing.step != windowing.map_step:
            raise ValueError(
                f"step {step} is larger than the window {size}, so it would leave gaps"
            )
        return windowing


class Trained(NamedTuple):
    model: Model
    report: Report


def train_classes(
    run: Run, recipe: Recipe, classes: Array, groups: Iterable[Any] | None
) -> Trained:
    """Learn from images that each have a class. With a window, one class makes an inspector."""
    names = np.unique(classes)
    if len(names) == 1 and recipe.window is not None:
        return train_parts(run, recipe, names)
    if len(names) < 2:
        raise ValueError("training needs two classes or more. With a window, one is enough")
    if recipe.step is not None and recipe.window is None:
        raise ValueError("step needs a window")
    windowing = None if recipe.window is None else recipe.windowing("tiles")
    features = _fit(run, recipe.checked(), DEFAULT_DESCRIPTOR)
    samples = _samples(run, features, windowing)
    if len(_usable_classes(samples, classes)) < 2:
        raise ValueError("fewer than two classes have a usable image")
    teaching = Teaching(classes, _specimens(groups, len(classes)))
    may_copy = recipe.copies and recipe.grid is None and windowing is None
    learnt = learn_classes(samples, teaching, windowing, recipe.metric, recipe.models, may_copy)
    return _finished(run, features, *learnt)


def train_strokes(run: Run, recipe: Recipe, groups: Iterable[Any] | None) -> Trained:
    """Learn from images whose sources have label images."""
    windowing = recipe.windowing("labels")
    features = _fit(run, recipe.checked(), DEFAULT_DESCRIPTOR)
    samples = _samples(run, features, windowing)
    run.check_most_are_good()
    _warn_of_lost_labels(samples)
    if len(samples.labels) < 2:
        raise ValueError(
            f"training needs two labels or more above 0, but it found {samples.labels or 'none'}. "
            "Paint the background too, with a label of its own"
        )
    teaching = Teaching(None, _specimens(groups, len(samples.n_rows)))
    learnt = learn_classes(samples, teaching, windowing, recipe.metric, recipe.models, False)
    return _finished(run, features, *learnt, samples.n_blank)


def train_parts(run: Run, recipe: Recipe, name: Array | None = None) -> Trained:
    """Learn an inspector from parts. A source's labels are the outlines of its defects."""
    metric = recipe.metric or ("chi2" if recipe.models == "sample" else "mahalanobis")
    if metric == "kernel":
        raise ValueError("metric 'kernel' needs two classes or more, so it cannot inspect")
    windowing = recipe.windowing("parts")
    features = _fit(run, recipe.checked(), INSPECTION_DESCRIPTOR)
    samples = _samples(run, features, windowing)
    run.check_most_are_good()
    if metric != "mahalanobis" and len(samples.sources_with(1)):
        raise ValueError("outlined defects need the metric 'mahalanobis'")
    name = np.array([GOOD]) if name is None else name
    parameters = Parameters(metric, recipe.models)
    learnt = learn_inspector(samples, name, windowing, parameters, recipe.false_rejects)
    return _finished(run, features, *learnt)


def add_to_model(
    run: Run, model: Model, classes: Array | None, groups: Iterable[Any] | None, may_copy: bool
) -> Trained:
    """Teach a model further images, with their classes or else with their label images."""
    classifier = model.classifier
    classifier.check_can_change()
    samples = _samples(run, model.features, classifier.windowing)
    if classes is None:
        run.check_most_are_good()
        _warn_of_lost_labels(samples)
    else:
        _usable_classes(samples, classes)
    if not len(samples.used):
        raise ValueError("no image could be used")
    teaching = Teaching(classes, _specimens(groups, len(samples.n_rows)))
    learnt = add_classes(classifier, samples, teaching, may_copy)
    trained = _finished(run, model.features, *learnt, samples.n_blank * (classes is None))
    return trained._replace(model=trained.model._replace(step_names=model.step_names))


def _fit(run: Run, recipe: Recipe, default: str) -> Features:
    given = default if recipe.descriptor is None else recipe.descriptor
    descriptor = check_descriptor("descriptor", given)
    parameters = {
        "channel_axis": recipe.channel_axis,
        "descriptor": descriptor,
        "grid": recipe.grid,
        "norm": recipe.norm,
        "workers": None,
    }
    return fit_features(
        descriptor, parameters, run.sources, run.schedule, run.max_pixels, run.skips_bad
    )


def _samples(run: Run, features: Features, windowing: Windowing | None) -> Samples:
    kind: type[Describer] = Describer
    settings = features.settings()
    if windowing is not None:
        kind = _DESCRIBERS[windowing.samples]
        settings = features.settings(**windowing.map_settings())
        if kind is Describer:
            settings = settings._replace(step=windowing.step)
    describer = kind(features.descriptor, settings, run.max_pixels)
    return Samples(run, describer, features.n_channels, may_be_blank=kind is StrokeDescriber)


def _usable_classes(samples: Samples, classes: Array) -> Array:
    """Give the classes that have rows, once the run has dealt with any that have none."""
    usable = np.unique(classes[samples.used])
    if lost := np.setdiff1d(classes, usable).tolist():
        samples.run.lose_classes(list(map(str, lost)))
    samples.run.check_most_are_good()
    return usable


def _warn_of_lost_labels(samples: Samples) -> None:
    if lost := sorted(samples.all_labels - set(samples.labels)):
        listed = np.array2string(np.array(lost), separator=", ", threshold=10)
        warnings.warn(
            f"the labels {listed} are not learnt, since they lie outside the mask, or always share "
            "an entry with another label. A soft brush makes such labels",
            stacklevel=4,
        )


def _specimens(groups: Iterable[Any] | None, n_sources: int) -> Array:
    """Number each source's group. Without one, an image is alone."""
    if groups is None:
        return np.arange(n_sources)
    numbers: dict[Any, int] = {}
    keys = (object() if group is None else group for group in groups)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _finished(
    run: Run, features: Features, classifier: Classifier, report: Report, n_passed_over: int = 0
) -> Trained:
    """Prepare the scorer now, so that any error comes from the training."""
    for _ in shown([classifier], "fitting", "model", run.schedule):
        classifier.measure().scorer(classifier.learnt.dtype)
    report.n_passed_over = n_passed_over
    return Trained(Model(features, classifier), report)
