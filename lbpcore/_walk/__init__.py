"""The one traversal of an image, and the operators that it runs on each tile."""

from lbpcore._walk.bank import MAX_SIZE, FilterBank
from lbpcore._walk.circle import Pattern, SignAndMagnitude, Variance
from lbpcore._walk.config import get_include, show_config
from lbpcore._walk.counts import NORMS, SharedCounts, Slider, normalise
from lbpcore._walk.gaussians import SIGMAS, Ratios, RootContrast, Structure
from lbpcore._walk.mapping import Mapper, code_table
from lbpcore._walk.medians import CentreMedian, MedianFilter, Rings
from lbpcore._walk.operators import AboveMean, Centre, Logarithmic, Operator, Quantised, ScaleCheck
from lbpcore._walk.plan import (
    ALL_REDUCTIONS,
    CHEAP_REDUCTIONS,
    REGION_REDUCTIONS,
    SHARED_REDUCTIONS,
    Plan,
)
from lbpcore._walk.planes import BORDERS, DTYPES, contiguous, luma
from lbpcore._walk.prefilter import PrefilterStage
from lbpcore._walk.taps import MAX_RADIUS, circle_offsets
from lbpcore._walk.templates import match_templates
from lbpcore._walk.walker import ProvisionalCounts, Walker, count_listed, means_of, new_totals
