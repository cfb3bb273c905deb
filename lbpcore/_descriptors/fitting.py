"""Fitting a descriptor's cuts and scale, from one pass over the training images."""

import threading
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lbpcore._descriptors.binned import Binned
from lbpcore._descriptors.nesting import Nested, all_within
from lbpcore._descriptors.scale import NO_SCALE, Scaled, ScaleStatistics
from lbpcore._descriptors.sketches import QuantileSketch
from lbpcore._regions import Blocks, Counter
from lbpcore._util import inputs
from lbpcore._util.types import Array, DType

if TYPE_CHECKING:
    from lbpcore._descriptors.base import BaseDescriptor


def _lacks_cuts(nested: Nested) -> bool:
    return isinstance(nested.descriptor, Binned) and nested.descriptor.cuts is None


def _lacks_scale(nested: Nested, in_a_model: bool) -> bool:
    """Tell whether fitting gives a descriptor the scale of the pixels that reach it."""
    descriptor = nested.descriptor
    if _lacks_cuts(nested):
        return True
    if not isinstance(descriptor, Scaled) or descriptor.pixel_kind is not None:
        return False
    if isinstance(descriptor, Binned):
        return in_a_model
    # One that holds others has only to remember the scale if one of those does.
    inner = [each for member in nested.members() for each in member.and_all_within()]
    is_of_use = not inner or any(_lacks_scale(each, in_a_model) for each in inner)
    return descriptor._depends_on_scale() and is_of_use


def needs_fitting(descriptor: "BaseDescriptor") -> bool:
    """Tell whether a descriptor gives no codes until it is fitted."""
    return any(map(_lacks_cuts, all_within(descriptor)))


class _Statistics:
    """All that is gathered from the training images, for pixels of one dtype."""

    def __init__(self, learners: list[Nested], dtype: DType) -> None:
        self.scales: dict[Nested, ScaleStatistics] = {}
        self.sketches: dict[Nested, QuantileSketch] = {}
        for nested in learners:
            seen = nested.dtype_seen(dtype)
            if seen.itemsize > 1:
                self.scales[nested] = ScaleStatistics(nested, seen)
            if _lacks_cuts(nested):
                operator = nested.behind_prefilters(nested.descriptor._sketch_operator(seen))
                self.sketches[nested] = QuantileSketch(operator)
        self.each: list[ScaleStatistics | QuantileSketch] = [*self.scales.values()]
        self.each += self.sketches.values()

    def add(self, blocks: Blocks, workers: int) -> None:
        # An image that is too small for one statistic must not count in any.
        counters = [Counter(statistic.plan, blocks) for statistic in self.each]
        for statistic, counter in zip(self.each, counters, strict=True):
            statistic.add(counter, workers)


class Fitter:
    """Gathers training images for a descriptor, and then gives the fitted one.

    Threads may add images at once. The first good image sets the kind of pixel.

    Parameters
    ----------
    descriptor : Descriptor
    in_a_model : bool
        In a model, even cuts that the user gave remember the scale of the training images.
    """

    def __init__(self, descriptor: "BaseDescriptor", in_a_model: bool = False) -> None:
        self.descriptor = descriptor
        self.in_a_model = in_a_model
        learners = (each for each in all_within(descriptor) if _lacks_scale(each, in_a_model))
        self.learners = list(dict.fromkeys(learners))
        self.is_needed = bool(self.learners)
        self.dtype: DType | None = None
        self.statistics = _Statistics([], np.dtype(bool))
        self.lock = threading.Lock()

    @property
    def is_complete(self) -> bool:
        """Whether more images would change nothing, since all that it needed was their kind."""
        return self.dtype is not None and not self.statistics.each

    def add(self, blocks: Blocks, workers: int) -> None:
        """Add a stack of images."""
        dtype = blocks.pixels.dtype
        with self.lock:
            if self.dtype is None:
                statistics = _Statistics(self.learners, dtype)
                statistics.add(blocks, workers)
                self.statistics = statistics
                self.dtype = dtype
                return
        inputs.same_kind(inputs.pixel_kind(self.dtype), dtype)
        self.statistics.add(blocks, workers)

    def empty_copy(self) -> Self:
        """Make a fitter for the same descriptor and kind of pixel, which has no images yet."""
        copy = type(self)(self.descriptor, self.in_a_model)
        copy.__setstate__((self.dtype, None))
        return copy

    def merge(self, other: "Fitter") -> None:
        """Add the images of a fitter that began as this one's `empty_copy`."""
        self._add_counts(other._nonzero_counts())

    def _nonzero_counts(self) -> list[tuple[Array, Array]]:
        """Give the indices and the values of each statistic's counts that are not 0."""
        flattened = [statistic.counts().ravel() for statistic in self.statistics.each]
        indices = [np.flatnonzero(counts != 0) for counts in flattened]
        return [(own, counts[own]) for own, counts in zip(indices, flattened, strict=True)]

    def _add_counts(self, nonzero_counts: list[tuple[Array, Array]]) -> None:
        for statistic, (indices, counts) in zip(self.statistics.each, nonzero_counts, strict=True):
            statistic.add_counts(indices, counts)

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.dtype, self._nonzero_counts()
        return type(self), (self.descriptor, self.in_a_model), state

    def __setstate__(self, state: tuple[DType | None, list[tuple[Array, Array]] | None]) -> None:
        self.dtype, nonzero_counts = state
        if self.dtype is not None:
            self.statistics = _Statistics(self.learners, self.dtype)
        if nonzero_counts:
            self._add_counts(nonzero_counts)

    def result(self) -> Any:
        """Give the fitted descriptor."""
        if self.dtype is None or not all(each.counts().any() for each in self.statistics.each):
            raise ValueError("images hold no pixels to fit the descriptor on")
        learnt: dict[Nested, dict[str, Any]] = {}
        for nested in self.learners:
            kind = inputs.pixel_kind(nested.dtype_seen(self.dtype))
            learnt[nested] = NO_SCALE | {"pixel_kind": kind}
        for nested, scale in self.statistics.scales.items():
            learnt[nested] |= scale.settings()
        for nested, sketch in self.statistics.sketches.items():
            learnt[nested]["cuts"] = sketch.quantiles(nested.descriptor.bins)
        return Nested(self.descriptor).with_settings(learnt)
