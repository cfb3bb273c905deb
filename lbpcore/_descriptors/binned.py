"""What descriptors share whose code is the bin of a value, between cuts that can be learnt."""

from typing import Any, Self

import numpy as np

from lbpcore._descriptors.scale import NO_SCALE, Scaled
from lbpcore._util import checks, inputs
from lbpcore._util.types import Array, ArrayLike, DType
from lbpcore._walk import Logarithmic, Operator, Quantised

MAX_BINS = 1 << 16


class Binned(Scaled):
    """A mixin for descriptors whose code is the number of cuts at or below a value.

    A subclass defines the two methods below. Fitting then gives each bin an equal share.
    """

    bins: int
    cuts: Array | None

    def _value_operator(self) -> Operator:
        """Make a new operator that gives each pixel's value."""
        raise NotImplementedError

    def _sketch_operator(self, dtype: DType) -> Logarithmic:
        """Make a new operator that puts the values in fine bins, for pixels of this dtype."""
        raise NotImplementedError

    def _outputs(self) -> list[list[Operator]]:
        if self.cuts is None:
            raise ValueError(
                f"{type(self).__name__} has no cut points yet: use the descriptor that "
                ".fitted(images) returns, or pass cuts"
            )
        return [[Quantised(self._value_operator(), self.cuts)]]

    def _replaced(self, changes: dict[str, Any]) -> Self:
        """Drop what was learnt if the values, the number of bins or the cuts change."""
        unfitted = super()._replaced({"cuts": None, **NO_SCALE} | changes)
        decisive = self._settings.keys() - {"border", "cuts", *NO_SCALE}
        if "cuts" in changes or any(getattr(unfitted, n) != getattr(self, n) for n in decisive):
            return unfitted
        return super()._replaced(changes)


def check_bins_and_cuts(bins: int, cuts: ArrayLike | None) -> dict[str, Any]:
    """Check the two settings of a `Binned` descriptor, and return them by name."""
    if cuts is None:
        return {"bins": checks.integer("bins", bins, 1, MAX_BINS), "cuts": None}
    cuts = inputs.numbers("cuts", cuts).astype(np.float64)
    if cuts.ndim != 1 or not np.isfinite(cuts).all() or (cuts[1:] < cuts[:-1]).any():
        raise ValueError("cuts must be a list of finite numbers in ascending order")
    n_cuts = checks.integer("the number of cuts", len(cuts), 0, MAX_BINS - 1)
    return {"bins": n_cuts + 1, "cuts": cuts}
