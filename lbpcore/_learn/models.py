"""Saving and loading a fitted pipeline, without pickle."""

from typing import IO, Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from lbpcore._descriptors import stored
from lbpcore._io import archives
from lbpcore._learn.classifier import HistogramClassifier
from lbpcore._learn.features import TextureFeatures
from lbpcore._util import checks, threads
from lbpcore._util.public import public
from lbpcore._util.types import FilePath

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
    with archives.replacing(path) as file:
        write_model(file, pipeline)


def write_model(file: IO[bytes], pipeline: Pipeline) -> None:
    steps = dict(getattr(pipeline, "steps", ()))
    if [type(step) for step in steps.values()] != [TextureFeatures, HistogramClassifier]:
        raise TypeError("pipeline must be a Pipeline of TextureFeatures, then HistogramClassifier")
    features, classifier = steps.values()
    check_is_fitted(features)
    check_is_fitted(classifier)
    classifier._checked_weights()  # or the file would not load
    gallery, parameters = classifier._gallery.settled, classifier.get_params()
    if parameters["weights"] is not None:
        parameters["weights"] = np.asarray(parameters["weights"])
    settings = {
        "steps": list(steps),
        "features": features.get_params(),
        "n_channels": features.n_channels_,
        "classifier": parameters,
        "is_pooled": gallery.is_pooled,
    }
    rows = (block for _, block in threads.row_blocks(gallery.matrices, _BINS_AT_ONCE))
    classes = gallery.classes
    archives.write(
        file,
        "model",
        descriptor=stored.to_json(features.descriptor_),
        settings=stored.to_json(settings),
        histograms=archives.Streamed(gallery.dtype, gallery.shape, rows),
        model_classes=gallery.owners,
        classes=np.array(classes.tolist()) if classes.dtype == object else classes,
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
        arrays = archives.read(file, "model")
        settings = stored.from_json(arrays["settings"])
        features = TextureFeatures(**{k: _as_given(v) for k, v in settings["features"].items()})
        features.descriptor_ = stored.descriptor_from_json(arrays["descriptor"])
        features.n_channels_ = checks.integer("n_channels", settings["n_channels"], 1)

        # The models are already pooled, if they are to be.
        classifier = HistogramClassifier(**settings["classifier"] | {"models": "sample"})
        labels = arrays["classes"][arrays["model_classes"]]
        gallery = classifier._gallery_of(arrays["histograms"], labels, is_first=True, may_keep=True)
        classifier.set_params(models=settings["classifier"]["models"])._use(gallery)
        gallery.is_pooled = settings.get("is_pooled", classifier.models == "class")
        expected = features._describer(features.descriptor_).width * features.n_channels_
        if classifier.n_features_in_ != expected:
            raise ValueError(f"its histograms do not have its descriptor's {expected} features")
        return Pipeline(list(zip(settings["steps"], (features, classifier), strict=True)))


def _as_given(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
