"""What stands behind the handles of the native interface."""

from lbpcore._native.handles import LONGEST_SIDE, NativePlan
from lbpcore._native.models import of_model_content, of_model_file
from lbpcore._native.plans import of_bsif, of_descriptor, of_dropin, of_lbp, of_name, of_var
