"""Local variance, and learning its cut points."""

from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np

from lbpcore._descriptors.base import Descriptor, whole_pixels
from lbpcore._descriptors.circular import Circular
from lbpcore._engine.circle import Variance
from lbpcore._engine.operators import Logarithmic, Operator, Quantised
from lbpcore._engine.plan import Plan
from lbpcore._execution import inputs as _images
from lbpcore._execution import walks as _passes
from lbpcore._util import checks as _checks
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array, ArrayLike, Border

MAX_BINS = 1 << 16

# Training values are counted by their exponent and 10 more bits, so a cut is within 0.1% of its
# quantile whatever the scale, the order of the images or the number of threads.
_SKETCH_BITS = 21


class VAR(Circular):
    """The variance of a pixel's neighbours, in bins: the contrast that `LBP` leaves out.

    A value's code is the number of cuts at or below it. `fitted` learns cuts that give each bin an
    equal share of the training values.

    Parameters
    ----------
    P, R, border
        As for `LBP`. P is at most 1024.
    bins : int
        How many bins to learn.
    cuts : array_like, optional
        Ascending cut points, in the square of the pixels' unit. They set `bins`.
    pixel_kind : {None, "8-bit", "wider integer", "float", "bool"}
        Refuse any other kind of pixel, whose scale the cuts would not fit. `fitted` sets it.

    Examples
    --------
    >>> VAR(4, 1).values([[0, 1, 0], [3, 9, 3], [0, 1, 0]])
    array([[1.]])
    """

    bins: int
    cuts: Array | None
    pixel_kind: str | None

    def __init__(
        self,
        P: int = 8,
        R: float = 1,
        *,
        bins: int = 16,
        cuts: ArrayLike | None = None,
        border: Border = "valid",
        pixel_kind: str | None = None,
    ) -> None:
        if cuts is not None:
            cuts = _images.numbers("cuts", cuts).astype(np.float64)
            if cuts.ndim != 1 or not np.isfinite(cuts).all() or (np.diff(cuts) < 0).any():
                raise ValueError("cuts must be a list of finite numbers in ascending order")
            bins = _checks.integer("the number of cuts", len(cuts), 0, MAX_BINS - 1) + 1
        if pixel_kind is not None:
            _checks.choice("pixel_kind", pixel_kind, ("8-bit", "wider integer", "float", "bool"))
        P, bins = _checks.integer("P", P, 1, 1024), _checks.integer("bins", bins, 1, MAX_BINS)
        self._define_circle(P, R, border, bins, bins=bins, cuts=cuts, pixel_kind=pixel_kind)

    def values(
        self,
        image: ArrayLike,
        *,
        channel_axis: int | None = None,
        out: Array | None = None,
        workers: int | None = None,
    ) -> Array:
        """The variance itself, as float64: exactly 0 on flat areas, and never negative or NaN.

        The arguments are those of `codes`. It needs no cuts.
        """
        pixels, dtype = whole_pixels(image, channel_axis), np.dtype(np.float64)
        return _passes.store(self._values_plan, pixels, dtype, out, _workers.resolve(workers))

    @cached_property
    def _values_plan(self) -> Plan:
        return _shared_values_plan(self)

    def _variance(self) -> Variance:
        return Variance(self._offsets(), *self._window())

    def _outputs(self) -> list[list[Operator]]:
        if self.cuts is None:
            raise ValueError(
                "VAR has no cut points yet: use the descriptor that .fitted(images) returns, "
                "or pass cuts"
            )
        return [[Quantised(self._variance(), self.cuts)]]

    def _names(self) -> list[str]:
        return self._named("var", (f"bin{code}" for code in range(self.bins)))

    def _check_pixels(self, dtype: np.dtype[Any]) -> None:
        if self.pixel_kind not in (None, _images.pixel_kind(dtype)):
            raise ValueError(
                f"VAR was fitted on {self.pixel_kind} pixels, but image is {dtype}: convert it to "
                "the training images' dtype and scale, or pass cuts to a new VAR if they do fit"
            )


@lru_cache(maxsize=32)
def _shared_values_plan(var: VAR) -> Plan:
    return Plan([[var._variance()]])


class Learning:
    """Fits every VAR of a descriptor that has no cuts, from one pass over the images."""

    def __init__(self, descriptor: Descriptor) -> None:
        leaves = dict.fromkeys(descriptor._leaves())
        self.learners = [var for var in leaves if isinstance(var, VAR) and var.cuts is None]
        self.descriptor, self.is_needed = descriptor, bool(self.learners)
        self.kind: str | None = None
        if self.is_needed:
            self.plan = Plan(
                [[Logarithmic(var._variance(), _SKETCH_BITS)] for var in self.learners]
            )
        self.idle_counts: list[Array] = []  # as many as there have been threads at once

    def add(self, image: Any, channel_axis: int | None, workers: int) -> None:
        """Threads may call this at once, after the first image has set the kind of pixel."""
        pixels, nodata = _images.as_stack(image, channel_axis)
        _passes.coded_shape(self.plan, pixels.shape)
        kind = _images.same_kind(self.kind, pixels.dtype)
        walk = _passes.begin(self.plan, pixels, workers, nodata=nodata)
        rows, cols = np.array([[0, walk.height], [0, walk.width]], np.intp)
        # Each further thread has its own copy of the large sketch to clear and add.
        threads = max(1, _passes.threads_for(walk, 64 * workers) // 64)
        try:
            counts = self.idle_counts.pop()
        except IndexError:
            counts = np.zeros((1, 1, 1, self.plan.n_bins), np.int64)
        try:
            _passes.count_cells(walk, counts, 0, walk.count, rows, cols, threads)
        finally:
            self.idle_counts.append(counts)
        self.kind = kind

    def result(self) -> Descriptor:
        sketches = (
            reduce(np.add, self.idle_counts).reshape(len(self.learners), -1) if self.kind else ()
        )
        if not self.kind or not all(sketch.any() for sketch in sketches):
            raise ValueError("images hold no pixels to fit VAR on")
        learnt = {}
        for var, sketch in zip(self.learners, sketches, strict=True):
            cuts = _quantiles(sketch, var.bins)
            learnt[var] = VAR(var.P, var.R, cuts=cuts, border=var.border, pixel_kind=self.kind)
        return self.descriptor._replacing(learnt)


def _quantiles(sketch: Array, bins: int) -> Array:
    used = np.flatnonzero(sketch)
    at_or_below = np.cumsum(sketch[used])
    ranks = np.arange(1, bins) * (at_or_below[-1] / bins)
    leading_bits = used[np.searchsorted(at_or_below, ranks, "right")].astype(np.int64)
    return (leading_bits << (63 - _SKETCH_BITS)).view(np.float64)
