"""A model as one thing that needs only NumPy.

A `Model` is `Features`, which make rows of an image, and a `Classifier`, which knows the classes,
the thresholds and any windows. The estimators, the commands, maps and native code all use it.
"""

from lbpcore._model.classifier import (
    DEFECT,
    GOOD,
    METRICS,
    MODELS,
    UNKNOWN,
    Classifier,
    Parameters,
)
from lbpcore._model.features import Features, fit_features
from lbpcore._model.files import Reading, load, read_model, write_model
from lbpcore._model.gallery import Gallery, Origins
from lbpcore._model.labels import check_labels, with_unknown
from lbpcore._model.matcher import Matcher, Matches
from lbpcore._model.model import Evidence, Model, empty_error
from lbpcore._model.scorers import FITTED_METRICS
from lbpcore._model.stored import learnt_from_arrays, learnt_to_arrays
from lbpcore._model.summary import Collector, Summary, joined
from lbpcore._model.windowing import MapDescriber, Place, Windowing, tiles_of
