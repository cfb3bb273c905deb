"""A file for each descriptor, and what they share."""

from lbpcore._descriptors.banks import BankDescriptor
from lbpcore._descriptors.base import (
    Descriptor,
    check_can_count,
    check_descriptor,
    code_dtype_of,
    counting_plan_of,
    histograms_of,
    n_axes_of,
    plan_of,
)
from lbpcore._descriptors.bsif import BSIF
from lbpcore._descriptors.clbp import CLBP
from lbpcore._descriptors.combinations import Concat, Joint
from lbpcore._descriptors.fitting import Fitter, needs_fitting
from lbpcore._descriptors.ica import check_training_image
from lbpcore._descriptors.intensity import Intensity
from lbpcore._descriptors.lbp import LBP
from lbpcore._descriptors.lbptop import LBPTOP, lbp_top
from lbpcore._descriptors.letrist import LETRIST
from lbpcore._descriptors.lpq import LPQ
from lbpcore._descriptors.ltp import LTP, LTPHalf
from lbpcore._descriptors.mappings import example_patterns, mapper_for
from lbpcore._descriptors.mrelbp import MRELBP
from lbpcore._descriptors.naming import Named, named
from lbpcore._descriptors.nesting import settings_by_name
from lbpcore._descriptors.notation import list_notations
from lbpcore._descriptors.prefiltered import Prefiltered
from lbpcore._descriptors.prefilters import Median, TanTriggs
from lbpcore._descriptors.stored import descriptor_from_json, from_json, to_json
from lbpcore._descriptors.var import VAR, values_plan_of
