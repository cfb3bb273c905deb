"""Training in one call."""

from collections.abc import Iterable, Sized
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from lbpcore._descriptors import Descriptor
from lbpcore._estimators.pipeline import TextureModel, pipeline_of
from lbpcore._model import check_labels
from lbpcore._scheduling import Schedule
from lbpcore._sources import Sources
from lbpcore._training import Recipe, Run, Trained, train_classes, train_parts, train_strokes
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike


@public
def train(
    sources: ArrayLike | Iterable[Any],
    classes: ArrayLike | None = None,
    *,
    labels: ArrayLike | Iterable[Any] | None = None,
    masks: ArrayLike | Iterable[Any] | None = None,
    groups: Iterable[Any] | None = None,
    descriptor: Descriptor | str | None = None,
    metric: str | None = None,
    copies: bool = True,
    grid: int | tuple[int, ...] | None = None,
    window: int | tuple[int, int] | None = None,
    step: int | tuple[int, int] | None = None,
    min_coverage: float = 0.5,
    channel_axis: int | None = None,
    progress: bool = False,
    workers: int | None = -1,
) -> TextureModel:
    """Train a classifier as ``lbpcore train`` does, and cross-validate it.

    Parameters
    ----------
    sources : iterable of source
        The images, as `extract` takes them. One in which nothing is counted is left out, with a
        warning.
    classes : (n,) array_like, optional
        Each image's class.
    labels : iterable of source, optional
        In place of `classes`: a label image or None for each source. Each label above 0 is a class,
        and the samples are the entries of a map whose `step` by `step` pixels hold just one.
    masks : iterable of source, optional
        As for `extract`.
    groups : iterable, optional
        Images with the same entry, such as those of one specimen, stay in one fold.
    descriptor : Descriptor or str, optional
        Defaults to ``"letrist+clbp:8,1+clbp:8,2"``.
    metric : str, optional
        One of `HistogramClassifier`'s. By default, cross-validation chooses between ``"kernel"``
        and ``"mahalanobis"``.
    copies : bool
        Whether the kernel also learns from zoomed and cropped copies of whole images.
    grid, channel_axis : optional
        As for `extract`.
    window : int or (int, int), optional
        Learn from windows of this size, and meet every image through them. It is 32 for `labels`.
        With one class, the result is that of `train_inspector`.
    step : int or (int, int), optional
        Defaults to the window or, for `labels`, to a quarter of it.
    min_coverage : float
        The share of a window that must be under the mask and have data.
    progress : bool
        Show progress bars.
    workers : int, optional
        The cores to use. -1 is all, and None is one.

    Returns
    -------
    TextureModel
        Its ``report_`` has the cross-validated accuracy.

    Raises
    ------
    ValueError, TypeError, OSError
        For a bad source, which the message names, or a class without a usable image.

    Examples
    --------
    >>> model = lc.train([np.eye(32), np.tri(32)], ["line", "edge"], descriptor="lbp")
    >>> model.predict([np.eye(40)]).tolist()
    ['line']
    """
    recipe = Recipe(
        descriptor,
        grid,
        channel_axis=channel_axis,
        metric=metric,
        copies=copies,
        window=window,
        step=step,
        min_coverage=min_coverage,
    ).checked()
    given = _repeatable(sources, masks, labels, channel_axis)
    run = Run(given, Schedule.checked(workers, progress))
    if (classes is None) != (labels is not None or given.have_labels()):
        raise ValueError("give either classes, one for each source, or labels")
    if groups is not None:
        groups = _one_each("groups", groups, given)
    if classes is None:
        return _with_report(train_strokes(run, recipe, groups))
    names: Array = check_labels(np.array(_one_each("classes", classes, given), object))
    return _with_report(train_classes(run, recipe, names, groups))


@public
def train_inspector(
    parts: ArrayLike | Iterable[Any],
    *,
    defects: ArrayLike | Iterable[Any] | None = None,
    masks: ArrayLike | Iterable[Any] | None = None,
    descriptor: Descriptor | str | None = None,
    window: int | tuple[int, int] = 32,
    step: int | tuple[int, int] | None = None,
    false_rejects: float = 0.05,
    channel_axis: int | None = None,
    progress: bool = False,
    workers: int | None = -1,
) -> TextureModel:
    """Learn what good parts look like, as ``lbpcore train --inspect`` does.

    The model's `predict` gives ``"good"``, or else a reject: ``"unknown"`` if the part's worst
    window is beyond the threshold, or ``"defect"`` if it is like an outlined one.

    Parameters
    ----------
    parts : iterable of source
        Images of good parts, as `extract` takes them. The threshold needs two, and a share of 5%
        needs 19.
    defects : iterable of source, optional
        For each part, a mask of its defects, or None if it is good.
    masks : iterable of source, optional
        As for `extract`.
    descriptor : Descriptor or str, optional
        Defaults to ``"letrist:means=mask+lbp:8,1,u2"``.
    window, step : int or (int, int)
        The step defaults to half the window.
    false_rejects : float
        The share of new good parts that the thresholds should reject.
    channel_axis, progress, workers : optional
        As for `train`.

    Returns
    -------
    TextureModel
        Its classifier's ``max_distance`` comes from parts that were held out.

    Raises
    ------
    ValueError, TypeError, OSError
        For a bad source, which the message names, or if no part is good.

    Examples
    --------
    >>> parts = np.random.default_rng(0).integers(0, 256, (21, 64, 64), np.uint8)
    >>> model = lc.train_inspector(parts[1:])
    >>> parts[0, 20:30] = 0
    >>> model.predict(parts[:2]).tolist()
    ['unknown', 'good']
    """
    recipe = Recipe(
        descriptor, channel_axis=channel_axis, window=window, step=step, false_rejects=false_rejects
    ).checked()
    given = _repeatable(parts, masks, defects, channel_axis)
    return _with_report(train_parts(Run(given, Schedule.checked(workers, progress)), recipe))


def _repeatable(images: Any, masks: Any, labels: Any, channel_axis: int | None) -> Sources:
    """Make sources that can be read again and again, as an iterator cannot."""
    sources = Sources(images, masks, labels, channel_axis)
    columns = (column for column in (images, masks, labels) if column is not None)
    if all(isinstance(column, Sized) or hasattr(column, "shape") for column in columns):
        return sources
    return Sources(sources.kept(), channel_axis=channel_axis)


def _one_each(name: str, given: Any, sources: Sources) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a list with an entry for each source, not {given!r}")
    entries = given.tolist() if hasattr(given, "tolist") else list(given)
    if len(entries) != sources.count:
        raise ValueError(f"there are {sources.count} sources, but {len(entries)} {name}")
    return entries


def _with_report(trained: Trained) -> TextureModel:
    pipeline = pipeline_of(trained.model)
    pipeline.report_ = Bunch(**trained.report.record())
    return pipeline
