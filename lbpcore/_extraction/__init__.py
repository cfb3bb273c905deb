"""From sources to rows of features."""

from lbpcore._extraction.describing import Describer, Settings
from lbpcore._extraction.fitting import fit_descriptor, fit_on_sources
from lbpcore._extraction.matrix import extract, feature_matrix, matrix_dtype
from lbpcore._extraction.rows import (
    NO_PAGE,
    PLACE_COLUMNS,
    Rows,
    concatenate,
    join_as_source,
    rows_of_one_source,
)
from lbpcore._extraction.streaming import DescribeBatch, LargeSource, describe
