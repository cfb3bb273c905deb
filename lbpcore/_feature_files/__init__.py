"""Feature files: writing them so that a stopped run can go on, and reading them."""

from lbpcore._feature_files.reading import FeatureFile, load_features
from lbpcore._feature_files.writing import FEATURE_SUFFIXES, extract_to, write_features
