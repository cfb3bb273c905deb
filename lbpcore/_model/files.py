"""Model files: `.npz` archives without pickle."""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import IO, Any

import numpy as np

from lbpcore import _storage
from lbpcore._descriptors import descriptor_from_json, from_json, to_json
from lbpcore._matching import fitted_from_arrays, fitted_to_arrays
from lbpcore._model.classifier import DEFECT, GOOD, Classifier, Parameters
from lbpcore._model.features import Features
from lbpcore._model.gallery import Gallery
from lbpcore._model.labels import check_labels
from lbpcore._model.model import Model
from lbpcore._model.scorers import FITTED_METRICS
from lbpcore._model.stored import learnt_from_arrays, learnt_to_arrays
from lbpcore._model.summary import Summary, is_summary_smaller
from lbpcore._model.windowing import Windowing
from lbpcore._util import checks
from lbpcore._util.types import Array, FilePath

_FEW_BYTES = 1 << 20  # of rows, which are worth more than the room that a summary would save


class Reading(Enum):
    """How much of a file is wanted."""

    WHOLE = auto()
    TO_CLASSIFY = auto()  # A stored fit then spares reading the rows. Such a model cannot change.


def write_model(file: IO[bytes], model: Model) -> None:
    """Write a model to an open file, with its fit if its metric has one."""
    features, classifier, step_names = model
    parameters = classifier.parameters
    measure = classifier.measure()  # With bad parameters, the file would not load.
    learnt = classifier.learnt
    arrays = {}
    if parameters.metric in FITTED_METRICS:
        arrays = fitted_to_arrays(measure.fitted())
    if isinstance(learnt, Gallery) and parameters.metric == "mahalanobis":
        is_large = classifier.windowing or learnt.n_bytes > _FEW_BYTES
        learnt = Summary.of(learnt) if is_large and is_summary_smaller(learnt) else learnt
    if parameters.weights is not None:
        parameters = parameters._replace(weights=np.asarray(parameters.weights))
    settings = {
        "steps": step_names,
        "features": features.parameters,
        "n_channels": features.n_channels,
        "classifier": parameters._asdict(),
        "dtype": learnt.dtype.name,
        "is_pooled": learnt.is_pooled,
        "windows": classifier.windowing and classifier.windowing._asdict(),
    }
    classes = learnt.classes
    _storage.write(
        file,
        "model",
        descriptor=to_json(features.descriptor),
        settings=to_json(settings),
        classes=np.array(classes.tolist()) if classes.dtype == object else classes,
        **learnt_to_arrays(learnt, may_stream=True),
        **arrays,
    )


def load(path: FilePath, reading: Reading = Reading.WHOLE) -> Model:
    """Read a model file of any release. Whatever is wrong with it is a ValueError that names it."""
    with _storage.reading(path, "a model") as file:
        return read_model(file, reading)


def read_model(file: IO[bytes], reading: Reading = Reading.WHOLE) -> Model:
    """Read a model from an open file. Damage can raise any exception."""
    arrays = _storage.read(file, "model")
    settings = from_json(arrays["settings"])
    parameters: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value  # JSON has no tuples
        for name, value in settings["features"].items()
    }
    n_channels = checks.integer("n_channels", settings["n_channels"], 1)
    features = Features(descriptor_from_json(arrays["descriptor"]), n_channels, parameters)
    first_step, second_step = settings["steps"]
    classifier = _read_classifier(arrays, settings, features.width, reading)
    if classifier.windowing and parameters.get("grid") is not None:
        raise ValueError("it has both a window and a grid")
    return Model(features, classifier, (first_step, second_step))


def _read_classifier(
    arrays: Mapping[str, Array], settings: dict[str, Any], width: int, reading: Reading
) -> Classifier:
    parameters = Parameters(**settings["classifier"]).checked()
    classes = check_labels(arrays["classes"])
    has_fit = parameters.metric in FITTED_METRICS and int(arrays["format_version"]) >= 4
    if has_fit and not np.array_equal(classes, np.unique(classes)):
        raise ValueError("its classes are out of order")
    if has_fit and reading is Reading.TO_CLASSIFY:
        learnt: Gallery | Summary = Summary(classes, width, np.dtype(settings["dtype"]), [])
    else:
        is_pooled = bool(settings.get("is_pooled", parameters.models == "class"))
        learnt = learnt_from_arrays(arrays, classes, is_pooled)
    if learnt.n_features != width:
        raise ValueError(f"its histograms do not have its descriptor's {width} features")

    classifier = Classifier.of(parameters, learnt)
    if settings.get("windows"):
        classifier = replace(classifier, windowing=Windowing(**settings["windows"]).checked())
    if classifier.has_outlines and learnt.classes.tolist() != [DEFECT, GOOD]:
        raise ValueError(f"it has outlines, but not the classes {DEFECT} and {GOOD}")
    classifier.check()
    if has_fit:
        fitted = fitted_from_arrays(parameters.metric, arrays, len(learnt.classes), width)
        classifier.measure().keep_fitted(fitted)
    return classifier
