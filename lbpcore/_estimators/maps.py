"""Maps from a pipeline."""

from typing import Any

import numpy as np

from lbpcore._estimators.classifier import HistogramClassifier
from lbpcore._estimators.features import TextureFeatures, features_of
from lbpcore._estimators.pipeline import model_of
from lbpcore._maps import Classify, MapMaker, MapSettings, TextureMap
from lbpcore._model import Matches
from lbpcore._sources import source_of
from lbpcore._util import checks, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array


@public
def predict_map(
    model: Any,
    image: Any,
    *,
    window: int | tuple[int, int] | None = None,
    step: int | tuple[int, int] | None = None,
    mask: Any = None,
    min_coverage: float | None = None,
    max_distance: float | None = None,
    level: int = 0,
    progress: bool = False,
    workers: int | None = -1,
) -> TextureMap:
    """Classify the windows that cover an image, in bounded memory.

    They are the windows of ``histogram(..., centred=True)``, so the map has an entry for each
    `step` by `step` pixels, and at step 1 it has the image's shape.

    Parameters
    ----------
    model : sklearn.pipeline.Pipeline
        A fitted `TextureFeatures` without a grid, then a `HistogramClassifier`. Any other steps
        that end in a classifier with ``predict_proba`` will do too.
    image : array_like, path or other source
        One image, as `extract` takes it. It may be a slide of any size.
    window : int or (int, int), optional
        Defaults to the one that the model was trained on.
    step : int or (int, int), optional
        It may not exceed the window, which is its default. An inspector, and a model that was
        trained on labels, default to their own step.
    mask : array_like, path or other source, optional
        Only the pixels at which it is not 0 are counted.
    min_coverage : float, optional
        The share of a window that must be under the mask and have data. It defaults to 0.5, or to
        their own for those two kinds of model.
    max_distance : float, optional
        A window that is further from every class is unknown. It defaults to the classifier's.
    level : int
        The level of a pyramid. The window and the step are in its pixels.
    progress : bool
        Whether to show a progress bar.
    workers : int, optional
        Threads. None is one, and -1 is all.

    Returns
    -------
    classes : numpy.ma.MaskedArray of int32
        Indices into ``model.classes_``, and -1 for unknown. `TextureMap.names` names them.
    distances : numpy.ma.MaskedArray of float32
        To the nearest class, or else 1 minus the highest probability. Both arrays are masked where
        the coverage is too low, or nothing was counted.

    Raises
    ------
    ValueError, TypeError, OSError
        If the model has a grid, there is no window, the window or the step does not fit, or the
        image is bad or unlike the training images; or if the model's ``max_distance`` is for
        windows of another size.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> flat, striped = np.zeros((16, 16)), np.tile([0, 1], (16, 8))
    >>> model = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier("chi2"))
    >>> model = model.fit([flat, striped], ["flat", "striped"])
    >>> lc.predict_map(model, np.hstack([flat, striped, flat]), window=16).classes.tolist()
    [[0, 1, 0]]
    """
    settings = MapSettings(window, step, min_coverage, level)
    steps = [each for _, each in getattr(model, "steps", ())]
    if len(steps) == 2 and isinstance(steps[1], HistogramClassifier):
        maker = MapMaker.of_model(model_of(model), settings, max_distance)
    elif steps and isinstance(steps[0], TextureFeatures) and hasattr(model, "predict_proba"):
        maker = MapMaker(features_of(steps[0]), settings, _by_probability(model[1:], max_distance))
    else:
        raise TypeError(
            "model must be a Pipeline of TextureFeatures, then HistogramClassifier or any steps "
            "that end in a classifier with predict_proba"
        )
    return maker.map(source_of(image, mask), threads.resolve(workers), progress)


def _by_probability(later_steps: Any, max_distance: float | None) -> Classify:
    if max_distance is not None and max_distance != np.inf:
        checks.real("max_distance", max_distance, 0)

    def classify(rows: Array, workers: int) -> Matches:
        found = Matches(np.full(len(rows), -1), np.full(len(rows), np.inf))
        is_counted = rows.any(axis=1)
        if is_counted.any():
            probabilities = later_steps.predict_proba(rows[is_counted])
            found.indices[is_counted] = probabilities.argmax(axis=1)
            found.distances[is_counted] = 1 - probabilities.max(axis=1)
        if max_distance is not None:
            found.indices[found.distances > max_distance] = -1
        return found

    return classify
