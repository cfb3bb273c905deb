"""What every descriptor can do."""

import operator
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from lbpcore._descriptors.learning import Learning
from lbpcore._descriptors.value import Value
from lbpcore._engine.operators import Logarithmic, Operator
from lbpcore._engine.plan import Plan
from lbpcore._engine.planes import BORDERS, DTYPES
from lbpcore._execution import histograms, inputs, volumes, walks
from lbpcore._execution.sketches import Sketch
from lbpcore._util import checks, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike, Border, DType, Pair


@public
class Descriptor(Value):
    """A way to give each pixel a code. Immutable, comparable, picklable and thread-safe.

    Attributes
    ----------
    n_bins : int
        The number of possible codes, and the length of a histogram.
    halo : int
        The furthest that a code reads from its centre, in pixels.

    Examples
    --------
    >>> isinstance(lc.LBP(), lc.Descriptor), lc.LBP(16, 2).n_bins, lc.LBP(16, 2).halo
    (True, 18, 2)
    """

    n_bins: int
    halo: int
    _n_axes = 2  # of one image

    # A subclass gives these two.

    def _outputs(self) -> list[list[Operator]]:
        """New operators. For each histogram side by side, those whose joint code it counts."""
        raise NotImplementedError

    def _names(self) -> Iterable[str]:
        raise NotImplementedError

    # One that depends on the pixels' scale, or learns, gives these. Here they ask the members.

    def _members(self) -> tuple["Descriptor", ...]:
        """The descriptors that it is made of."""
        return ()

    def _with_members(self, members: list["Descriptor"]) -> "Descriptor":
        return self

    def _refusal(self, dtype: DType) -> str | None:
        """Why pixels of this dtype are on another scale than its numbers, if they are."""
        return next(filter(None, (member._refusal(dtype) for member in self._members())), None)

    def _scale_checks(self) -> list[Operator]:
        """New reductions that refuse an image whose values are on another scale."""
        return [check for member in self._members() for check in member._scale_checks()]

    def _is_ready(self) -> bool:
        """Whether it gives codes without being fitted."""
        return all(member._is_ready() for member in self._members())

    def _can_learn(self, in_a_model: bool) -> bool:
        """In a model, even cuts that were given remember the training images' scale."""
        return any(member._can_learn(in_a_model) for member in self._members())

    def _lessons(self, dtype: DType, in_a_model: bool) -> list[Logarithmic]:
        """New operators, whose sketches it learns from."""
        return [each for member in self._members() for each in member._lessons(dtype, in_a_model)]

    def _taught(self, sketches: Iterator[Sketch], dtype: DType, in_a_model: bool) -> "Descriptor":
        """It takes a sketch for each of its lessons."""
        return self._with_members([m._taught(sketches, dtype, in_a_model) for m in self._members()])

    def _changeable(self) -> set[str]:
        return set(self._settings).union(*(member._changeable() for member in self._members()))

    def _changed(self, changes: dict[str, Any]) -> "Descriptor":
        """With those of the changes that concern it."""
        own = {name: value for name, value in changes.items() if name in self._settings}
        return self._rebuild(self._settings | own)

    def _side_by_side(self) -> list["Descriptor"]:
        """The descriptors with one code image each, whose histograms make up this one's."""
        return [self]

    def _volume_plans(self) -> list[volumes.VolumePlan]:
        return [plan for member in self._members() for plan in member._volume_plans()]

    def bin_names(self) -> list[str]:
        """Name the bins of the histogram.

        Returns
        -------
        list of str
            A distinct name for each.

        Raises
        ------
        ValueError
            If there are over 2^24 bins.

        Examples
        --------
        >>> lc.LBP(2, 1).bin_names()
        ['lbp_2_1_ones0', 'lbp_2_1_ones1', 'lbp_2_1_ones2', 'lbp_2_1_nonuniform']
        """
        histograms.check_bins(self.n_bins)
        return list(self._names())

    def codes(
        self,
        image: ArrayLike,
        *,
        channel_axis: int | None = None,
        out: Array | None = None,
        workers: int | None = None,
    ) -> Array:
        """Give every pixel its code.

        Parameters
        ----------
        image : array_like
            Rows and columns are the last two axes; axes before them are a stack.
        channel_axis : int, optional
            The axis of colour channels. It becomes the last stack axis.
        out : ndarray, optional
            Where to write. It must have the result's shape and dtype, and not overlap `image`.
        workers : int, optional
            Threads. None is one, and -1 is all.

        Returns
        -------
        ndarray
            In the smallest unsigned dtype that holds ``n_bins - 1``. A ``"valid"`` border cuts from
            each side the pixels that have no code.

        Raises
        ------
        ValueError
            If the image is too small, holds no-data, or is not on the scale that was fitted.
        TypeError
            If the descriptor has several histograms side by side. Its `parts` have codes.

        Examples
        --------
        >>> lc.LBP(4, 1, "raw").codes([[0, 9, 0], [1, 5, 5], [0, 2, 0]])
        array([[3]], dtype=uint8)
        """
        dtype, pixels = self._code_dtype, inputs.as_pixels(image, channel_axis)
        return walks.store(self._plan, pixels, dtype, out, threads.resolve(workers))

    def histogram(
        self,
        image: ArrayLike,
        *,
        grid: Pair | tuple[int, int, int] | None = None,
        window: Pair | None = None,
        step: Pair | None = None,
        labels: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        norm: str | None = None,
        channel_axis: int | None = None,
        workers: int | None = None,
    ) -> Array:
        """Count the codes, over the whole image or in regions. No code image is made.

        A code counts in the region that holds its centre, and reads its real surroundings.

        Parameters
        ----------
        image : array_like
            As for `codes`. Codes that would read a masked pixel of a ``numpy.ma`` array, or a NaN
            that `mask` excludes, are not counted.
        grid : int or tuple of int, optional
            The number of even cells along each axis.
        window, step : int or (int, int), optional
            The size and spacing of windows. `step` defaults to `window`.
        labels : array_like of whole numbers, optional
            A region for each label from 0 to the highest. Negative labels are left out.
        mask : array_like of bool, optional
            The centres to count.
        norm : {None, "l1", "l2", "hellinger"}
            None gives int64 counts, the others float32.
        channel_axis, workers : int, optional
            As for `codes`.

        Returns
        -------
        ndarray
            The stack's axes, then the regions' axes, then `n_bins`.

        Raises
        ------
        ValueError
            If the image is too small, holds a NaN that is not no-data, or is not on the scale that
            was fitted; or if the regions or the mask do not fit it.
        MemoryError
            Before any work, if the result could never fit in memory.

        Examples
        --------
        >>> lc.LBP(8, 1).histogram(np.zeros((5, 64, 64)), grid=(2, 3)).shape
        (5, 2, 3, 10)
        """
        masked_stack = inputs.as_masked_stack(image, channel_axis, mask, self._n_axes)
        if labels is not None:
            shape, has_channels = masked_stack.pixels.shape, channel_axis is not None
            labels = inputs.spread(
                "labels", inputs.as_labels(labels), shape, has_channels, self._n_axes
            )
        settings = grid, window, step, labels, norm, threads.resolve(workers)
        if self._n_axes == 2:
            return histograms.histogram(self._counting_plan, masked_stack, *settings)
        each = (volumes.histogram(plan, masked_stack, *settings) for plan in self._volume_plans())
        return np.concatenate([h.reshape(*h.shape[:-2], 3 * h.shape[-1]) for h in each], axis=-1)

    def fitted(
        self,
        images: ArrayLike | Iterable[ArrayLike],
        *,
        channel_axis: int | None = None,
        workers: int | None = None,
    ) -> Self:
        """Learn from training images.

        Every `VAR` without cuts learns them. It remembers the pixels' scale, as does an `LTP` with
        a threshold of its own, and both then refuse images on another.

        Parameters
        ----------
        images : array_like or iterable of array_like
            A stack, or images of any sizes. They are read once, and only if there is a need.
        channel_axis : {None, -1, -3}
            The axis of colour channels, whose values are pooled.
        workers : int, optional
            Threads. None is one, and -1 is all.

        Returns
        -------
        Descriptor
            One that is ready to use: this one, if it had nothing to learn.

        Raises
        ------
        ValueError
            If the images mix kinds of pixel, or hold none.

        Examples
        --------
        >>> image = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
        >>> lc.VAR(bins=4).fitted(image).histogram(image, norm="l1").round(2)
        array([0.25, 0.25, 0.25, 0.25], dtype=float32)
        """
        inputs.check_batch_axis(channel_axis)
        learning, n_threads = Learning(self), threads.resolve(workers)
        if not learning.is_needed:
            return self
        for image in inputs.training_set(images):
            learning.add(inputs.as_masked_stack(image, channel_axis), n_threads)
        return learning.result()

    def replace(self, **changes: Any) -> Self:
        """Make a changed copy.

        Parameters
        ----------
        **changes
            New values of settings. Each goes to every part that has it. What was learnt under the
            old value is dropped: a `VAR` whose circle changes loses its cuts.

        Returns
        -------
        Descriptor

        Raises
        ------
        ValueError
            If no part has one of the settings, or a value is out of range.

        Examples
        --------
        >>> [part.R for part in lc.Joint(lc.LBP(), lc.VAR()).replace(R=2).parts]
        [2, 2]
        """
        if unknown := changes.keys() - self._changeable():
            raise ValueError(
                f"{type(self).__name__} has no setting {min(unknown)}: it has "
                f"{', '.join(sorted(self._changeable()))}"
            )
        return self._changed(changes)  # type: ignore[return-value]

    @cached_property
    def _plan(self) -> Plan:
        return _shared_plan(self)

    @cached_property
    def _counting_plan(self) -> Plan:
        for part in self._side_by_side():
            histograms.check_bins(part.n_bins)
        return self._plan

    @cached_property
    def _code_dtype(self) -> DType:
        if self._side_by_side() != [self]:
            raise TypeError(
                f"{type(self).__name__} has no single code image: call codes on each of its .parts"
            )
        return np.min_scalar_type(self.n_bins - 1)


class Bundle(Descriptor):
    """Several histograms side by side, each of which is normalised alone."""

    parts: tuple[Descriptor, ...]

    def _define_parts(self, settings: dict[str, Any], parts: Iterable[Descriptor]) -> None:
        parts = tuple(parts)
        n_bins, halo = sum(part.n_bins for part in parts), max(part.halo for part in parts)
        self._define(settings, parts=parts, n_bins=n_bins, halo=halo)

    def _side_by_side(self) -> list[Descriptor]:
        return [single for part in self.parts for single in part._side_by_side()]

    def _outputs(self) -> list[list[Operator]]:
        return [output for part in self.parts for output in part._outputs()]

    def _names(self) -> Iterable[str]:
        return (name for part in self.parts for name in part._names())


class Part(Descriptor):
    """One of a bundle's `parts`, which has no public name of its own."""

    def _place(self) -> tuple[Bundle, int]:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        bundle, index = self._place()
        return operator.getitem, (_PartsOf(bundle), index)


class _PartsOf:
    """Pickles as `bundle.parts`."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.bundle, "parts")

    def __getitem__(self, index: int) -> Descriptor:  # for copy.copy, which pickles nothing
        return self.bundle.parts[index]


@lru_cache(maxsize=32)
def _shared_plan(descriptor: Descriptor) -> Plan:
    """Equal descriptors share a plan, so making one anew for each image costs little."""
    refusals = {dtype: reason for dtype in DTYPES if (reason := descriptor._refusal(dtype))}
    return Plan(descriptor._outputs(), checks=descriptor._scale_checks(), refusals=refusals)


def check_border(value: Any) -> Border:
    """One name if rows and columns agree, otherwise a pair."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        return checks.choice("border", value, BORDERS)
    rows, cols = (checks.choice("border", name, BORDERS) for name in value)
    return rows if rows == cols else (rows, cols)


def per_axis(value: Any) -> tuple[Any, Any]:
    return value if isinstance(value, tuple) else (value, value)


def check_descriptor(name: str, value: object) -> Descriptor:
    if not isinstance(value, Descriptor):
        raise TypeError(f"{name} must be a descriptor such as LBP(8, 1), not {value!r}")
    return value
