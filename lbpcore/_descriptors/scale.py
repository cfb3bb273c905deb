"""Remembering the scale of the training pixels, and refusing images on another."""

import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from lbpcore._descriptors import sketches
from lbpcore._descriptors.nesting import Nested, all_within
from lbpcore._descriptors.value import Value
from lbpcore._regions import Counter
from lbpcore._util import checks, inputs
from lbpcore._util.types import Array, DType
from lbpcore._walk import DTYPES, Centre, Logarithmic, Operator, Plan, ScaleCheck

if TYPE_CHECKING:
    from lbpcore._descriptors.base import BaseDescriptor

NO_SCALE = {"pixel_kind": None, "pixel_limit": None, "allows_fractions": None}


class Scaled(Value):
    """A mixin for descriptors that have numbers in the pixels' units, such as a threshold.

    Its three settings are described in `VAR`. 8-bit pixels have only one scale, so they get no
    `pixel_limit`.
    """

    pixel_kind: str | None
    pixel_limit: float | None
    allows_fractions: bool | None

    def _depends_on_scale(self) -> bool:
        return True

    def _refusal(self, dtype: DType) -> str | None:
        """Say why pixels of this dtype are on another scale than its numbers, if they are."""
        if self.pixel_kind in (None, inputs.pixel_kind(dtype)):
            return None
        return _message(f"{self.pixel_kind} pixels, but image is {dtype}")


def check_scale(
    pixel_kind: str | None, pixel_limit: float | None, allows_fractions: bool | None
) -> dict[str, Any]:
    """Check the three settings of a `Scaled` descriptor, and return them by name."""
    if pixel_kind is not None:
        pixel_kind = checks.choice("pixel_kind", pixel_kind, inputs.PIXEL_KINDS)
    if pixel_limit is not None:
        pixel_limit = checks.real("pixel_limit", pixel_limit, 0, 1e300)
    if allows_fractions is not None:
        allows_fractions = checks.boolean("allows_fractions", allows_fractions) or None
    return {
        "pixel_kind": pixel_kind,
        "pixel_limit": pixel_limit,
        "allows_fractions": allows_fractions,
    }


def _message(mismatch: str) -> str:
    return (
        f"the descriptor was fitted on {mismatch}: convert it to the training images' dtype "
        "and scale, or make a new descriptor, with cuts or a threshold, if those do fit"
    )


def _scaled_within(descriptor: "BaseDescriptor") -> list[Nested]:
    return [nested for nested in all_within(descriptor) if isinstance(nested.descriptor, Scaled)]


def refused_dtypes(descriptor: "BaseDescriptor") -> dict[DType, str]:
    """Give each dtype of image that some part of a descriptor refuses, with the reason."""
    refusals: dict[DType, str] = {}
    for nested in _scaled_within(descriptor):
        for dtype in DTYPES:
            if reason := nested.descriptor._refusal(nested.dtype_seen(dtype)):
                refusals.setdefault(dtype, reason)
    return refusals


def scale_checks(descriptor: "BaseDescriptor") -> list[Operator]:
    """Make the reductions that refuse an image whose values are on another scale."""
    operators: list[Operator] = []
    for nested in _scaled_within(descriptor):
        limit = nested.descriptor.pixel_limit
        if limit is None:
            continue
        ceiling = 4 * limit
        refuses_fractions = limit > 8 and not nested.descriptor.allows_fractions
        messages = (
            _message(f"pixels of up to {limit:g}, but over 1% of image's are beyond {ceiling:g}"),
            _message(f"pixels of up to {limit:g}, but image's lie within 1"),
        )
        operators.append(nested.behind_prefilters(ScaleCheck(ceiling, refuses_fractions, messages)))
    return operators


class ScaleStatistics:
    """How bright the brightest pixels of each training image are. Threads may add images at once.

    A magnitude is known by its logarithmic bin. `tallies[row, bin]` counts the images whose
    magnitude of the kind that the row stands for lies in that bin.
    """

    # An image's largest magnitude, that which 0.1% of its pixels exceed, and that which 1% exceed.
    LARGEST, TOP_THOUSANDTH, TOP_HUNDREDTH = range(3)
    # The largest magnitude again, but only of the images that hold a fraction between 0 and 1.
    LARGEST_WITH_FRACTIONS = 3

    def __init__(self, nested: Nested, dtype: DType) -> None:
        low, high = (-1023, 128) if dtype.kind == "f" else (-1, 65)
        # With the check's window, no-data takes the same pixels from both.
        self.operator = Logarithmic(Centre(ScaleCheck.WINDOW), 3, low, high)
        self.plan = Plan([[nested.behind_prefilters(self.operator)]])
        self.bin_of_one = -low << 3
        self.tallies = np.zeros((4, self.plan.n_bins), np.int64)
        self.lock = threading.Lock()

    def add(self, counter: Counter, workers: int) -> None:
        """Add a stack of images. `counter` counts this object's plan."""
        for counts in sketches.counts_of_each(counter, workers):
            for own in counts:
                self._add_image(own)

    def _add_image(self, counts: Array) -> None:
        descending_bins = np.flatnonzero(counts != 0)[::-1]
        if not descending_bins.size:
            return
        at_or_above = counts[descending_bins].cumsum()
        hundredth = at_or_above[-1] // 100
        thousandth = min(max(at_or_above[-1] // 1000, 8), hundredth)
        bins = descending_bins[at_or_above.searchsorted([0, thousandth, hundredth], "right")]
        with self.lock:
            self.tallies[[self.LARGEST, self.TOP_THOUSANDTH, self.TOP_HUNDREDTH], bins] += 1
            self.tallies[self.LARGEST_WITH_FRACTIONS, bins[0]] += counts[1 : self.bin_of_one].any()

    def counts(self) -> Array:
        return self.tallies

    def add_counts(self, indices: Array, counts: Array) -> None:
        """Add some entries of another object's flattened `counts()`."""
        with self.lock:
            self.tallies.reshape(-1)[indices] += counts

    def settings(self) -> dict[str, Any]:
        """Choose `pixel_limit` and `allows_fractions`, so that every training image passes."""
        # No image has over 1% beyond this bin, whatever hot pixels or specks it has.
        top = _quantile(self.tallies[self.TOP_HUNDREDTH], 1)
        # Small bright objects do count if many of the images have them.
        top = max(top, _quantile(self.tallies[self.TOP_THOUSANDTH], 0.75))
        top = top or _quantile(self.tallies[self.LARGEST], 1)
        if top in (0, self.plan.n_bins - 1):  # The pixels are all 0, or beyond float32's range.
            return {}
        limit = float(self.operator.lower_edges(np.array(top + 1)))
        has_unit_image = self.tallies[self.LARGEST_WITH_FRACTIONS, : self.bin_of_one + 1].any()
        return {"pixel_limit": limit, "allows_fractions": bool(has_unit_image and limit > 8)}


def _quantile(tally: Array, share: float) -> int:
    """Find the bin of a quantile of the images that a tally counts, rounded down to one of them."""
    at_or_below = tally.cumsum()
    return int(at_or_below.searchsorted(int(share * (at_or_below[-1] - 1)), "right"))
