"""scikit-image's functions."""

from lbpcore._compat.dropin import dropin_plan, local_binary_pattern
from lbpcore._compat.multiblock import draw_multiblock_lbp, multiblock_lbp
