"""Saving and loading a fitted pipeline, without pickle."""

from typing import IO, Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from lbpcore._descriptors import stored as _stored
from lbpcore._io import archives as _archive
from lbpcore._learn.classifier import HistogramClassifier
from lbpcore._learn.features import TextureFeatures
from lbpcore._util import checks as _checks
from lbpcore._util.types import FilePath


def save_model(path: FilePath, pipeline: Pipeline) -> None:
    """Write a fitted pipeline of `TextureFeatures` and `HistogramClassifier` as an ``.npz`` file.

    Any older file at the path stays whole until the new one is.
    """
    with _archive.replacing(path) as file:
        write_model(file, pipeline)


def write_model(file: IO[bytes], pipeline: Pipeline) -> None:
    steps = dict(getattr(pipeline, "steps", ()))
    if [type(step) for step in steps.values()] != [TextureFeatures, HistogramClassifier]:
        raise TypeError("pipeline must be a Pipeline of TextureFeatures, then HistogramClassifier")
    features, classifier = steps.values()
    check_is_fitted(features)
    check_is_fitted(classifier)
    settings = {
        "steps": list(steps),
        "features": features.get_params(),
        "n_channels": features.n_channels_,
        "classifier": classifier.get_params(),
    }
    classes = classifier.classes_
    _archive.write(
        file,
        "model",
        descriptor=_stored.to_json(features.descriptor_),
        settings=_stored.to_json(settings),
        histograms=classifier.models_,
        model_classes=classifier.model_classes_,
        classes=np.array(classes.tolist()) if classes.dtype == object else classes,
    )


def load_model(path: FilePath) -> Pipeline:
    """Read the pipeline that `save_model` or ``lbpcore train`` wrote. No code in it is run."""
    with _archive.reading(path, "a model") as file:
        arrays = _archive.read(file, "model")
        settings = _stored.from_json(arrays["settings"])
        features = TextureFeatures(**{k: _as_given(v) for k, v in settings["features"].items()})
        features.descriptor_ = _stored.descriptor_from_json(arrays["descriptor"])
        features.n_channels_ = _checks.integer("n_channels", settings["n_channels"], 1)

        # Fitting only checks and keeps the models, which are already ordered and pooled.
        labels = arrays["classes"][arrays["model_classes"]]
        classifier = HistogramClassifier(settings["classifier"]["metric"])
        classifier.fit(arrays["histograms"], labels).set_params(**settings["classifier"])
        expected = features._extractor(features.descriptor_).n_features(features.n_channels_)
        if classifier.n_features_in_ != expected:
            raise ValueError(f"its histograms do not have its descriptor's {expected} features")
        return Pipeline(list(zip(settings["steps"], (features, classifier), strict=True)))


def _as_given(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
