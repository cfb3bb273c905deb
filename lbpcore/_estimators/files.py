"""Saving and loading a fitted pipeline, without pickle."""

from sklearn.pipeline import Pipeline

from lbpcore import _storage
from lbpcore._estimators.pipeline import TextureModel, model_of, pipeline_of
from lbpcore._model import load, write_model
from lbpcore._util.public import public
from lbpcore._util.types import FilePath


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
    with _storage.replacing(path) as file:
        write_model(file, model_of(pipeline))


@public
def load_model(path: FilePath) -> TextureModel:
    """Read the model that `save_model` or ``lbpcore train`` wrote. No code in it is run.

    Parameters
    ----------
    path : path
        A model file of this or any earlier release.

    Returns
    -------
    TextureModel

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
    return pipeline_of(load(path))
