"""Counting codes by grid, window and label, over arrays, streamed files and chunks."""

from lbpcore._regions.blocks import ArrayBlocks, Blocks, area_of_windows, span
from lbpcore._regions.codes import store, store_area
from lbpcore._regions.counter import ADVICE, Counter, check_takes, kinds_to_take
from lbpcore._regions.covering import coverage
from lbpcore._regions.divisions import Cells, Division, check_regions, divide, sum_ranges
from lbpcore._regions.histograms import (
    by_region,
    check_bins,
    histogram,
    normalised,
    region_histograms,
    result_dtype,
)
from lbpcore._regions.labels import LabelledArea, count_labels, label_totals
from lbpcore._regions.present_labels import count_present
from lbpcore._regions.renumbering import renumbered
from lbpcore._regions.streamed import StreamedBlocks
from lbpcore._regions.volumes import DIRECTIONS, VolumePlan, volume_histogram
from lbpcore._regions.windows import Windows
