"""Saving and loading a fitted pipeline, without pickle."""

from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, check_non_negative

from lbpcore._descriptors import descriptor_from_json, from_json, to_json
from lbpcore._estimators.classifier import (
    HistogramClassifier,
    add_gallery,
    check_labels,
    gallery_of,
    matcher_of,
)
from lbpcore._estimators.features import TextureFeatures, describer_of, restored_features
from lbpcore._model.gallery import Gallery, TrainingWindows
from lbpcore._storage import archives, outputs
from lbpcore._util import checks, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array, FilePath

_BINS_AT_ONCE = 1 << 20


@public
def save_model(path: FilePath, pipeline: Pipeline) -> None:
    """Write a fitted pipeline as an ``.npz`` file, without pickle.

    Parameters
    ----------
    path : path
        Any older file there stays whole until the new one is.
    pipeline : sklearn.pipeline.Pipeline
        Of `TextureFeatures`, then `HistogramClassifier`.

    Raises
    ------
    TypeError
        If the pipeline has other steps.
    ValueError
        If it is not fitted.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier())
    >>> lc.save_model("model.npz", model.fit([np.eye(9), np.ones((9, 9))], ["line", "flat"]))
    """
    with outputs.replacing(path) as file:
        write_model(file, pipeline)


def steps_of(pipeline: Pipeline) -> tuple[TextureFeatures, HistogramClassifier]:
    """Give the two fitted steps of a model, or refuse any other pipeline."""
    steps = [step for _, step in getattr(pipeline, "steps", ())]
    if [type(step) for step in steps] != [TextureFeatures, HistogramClassifier]:
        raise TypeError("pipeline must be a Pipeline of TextureFeatures, then HistogramClassifier")
    features, classifier = steps
    check_is_fitted(features)
    check_is_fitted(classifier)
    return features, classifier


def write_model(file: IO[bytes], pipeline: Pipeline) -> None:
    """Write a fitted pipeline to an open file."""
    features, classifier = steps_of(pipeline)
    matcher_of(classifier)  # with bad settings, the file would not load
    gallery = gallery_of(classifier)
    parameters = classifier.get_params()
    if parameters["weights"] is not None:
        parameters["weights"] = np.asarray(parameters["weights"])
    settings = {
        "steps": list(pipeline.named_steps),
        "features": features.get_params(deep=False),
        "n_channels": features.n_channels_,
        "classifier": parameters,
        "is_pooled": gallery.is_pooled,
        "windows": gallery.windows and gallery.windows._asdict(),
    }
    rows = (block for _, block in threads.row_blocks(gallery.matrices, _BINS_AT_ONCE))
    classes = gallery.classes
    archives.write(
        file,
        "model",
        descriptor=to_json(features.descriptor_),
        settings=to_json(settings),
        histograms=archives.Streamed(gallery.dtype, gallery.shape, rows),
        model_classes=gallery.row_classes,
        classes=np.array(classes.tolist()) if classes.dtype == object else classes,
        **({} if gallery.groups is None else {"groups": gallery.groups}),
    )


@public
def load_model(path: FilePath) -> Pipeline:
    """Read the pipeline that `save_model` or ``lbpcore train`` wrote. No code in it is run.

    Parameters
    ----------
    path : path
        A model file of this or any earlier release.

    Returns
    -------
    sklearn.pipeline.Pipeline

    Raises
    ------
    ValueError
        If the file is damaged, of another kind, or from a later release.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier())
    >>> lc.save_model("model.npz", model.fit([np.eye(9), np.ones((9, 9))], ["line", "flat"]))
    >>> lc.load_model("model.npz").predict([np.eye(9)]).tolist()
    ['line']
    """
    with archives.reading(path, "a model") as file:
        return read_model(file)


def read_model(file: IO[bytes]) -> Pipeline:
    """Read a pipeline from an open file. Damage can raise any exception."""
    arrays = archives.read(file, "model")
    settings = from_json(arrays["settings"])
    parameters: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value  # JSON has no tuples
        for name, value in settings["features"].items()
    }
    descriptor = descriptor_from_json(arrays["descriptor"])
    n_channels = checks.integer("n_channels", settings["n_channels"], 1)
    features = restored_features(parameters, descriptor, n_channels)

    classifier = HistogramClassifier(**settings["classifier"])
    add_gallery(classifier, _read_gallery(arrays, settings))
    expected = describer_of(features).width * features.n_channels_
    if classifier.n_features_in_ != expected:
        raise ValueError(f"its histograms do not have its descriptor's {expected} features")
    return Pipeline(list(zip(settings["steps"], (features, classifier), strict=True)))


def _read_gallery(arrays: Mapping[str, Array], settings: dict[str, Any]) -> Gallery:
    histograms = arrays["histograms"]
    labels = arrays["classes"][arrays["model_classes"]]
    groups = arrays["groups"].astype(np.intp, casting="same_kind") if "groups" in arrays else None
    check_labels(labels)
    check_non_negative(histograms, "HistogramClassifier")
    if histograms.ndim != 2 or not histograms.size or labels.shape != histograms.shape[:1]:
        raise ValueError("it does not have one class for each histogram")
    if groups is not None and groups.shape != labels.shape:
        raise ValueError("it does not have one group for each histogram")
    windows = settings.get("windows")
    if windows is not None:
        windows = TrainingWindows(
            checks.sizes("window", windows["size"]),
            checks.sizes("step", windows["step"]),
            checks.real("min_coverage", windows["min_coverage"], 0, 1),
        )
    is_pooled = bool(settings.get("is_pooled", settings["classifier"]["models"] == "class"))
    gallery = Gallery.of(histograms, labels)
    return replace(gallery, is_pooled=is_pooled, groups=groups, windows=windows)
