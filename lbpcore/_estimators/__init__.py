"""scikit-learn's view of a model, and the functions that take or give one."""

from lbpcore._estimators.classifier import HistogramClassifier
from lbpcore._estimators.features import TextureFeatures
from lbpcore._estimators.files import load_model, save_model
from lbpcore._estimators.maps import predict_map
from lbpcore._estimators.pipeline import TextureModel
from lbpcore._estimators.training import train, train_inspector
