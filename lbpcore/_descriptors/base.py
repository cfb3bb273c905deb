"""What every descriptor can do."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from lbpcore._descriptors import scale
from lbpcore._descriptors.fitting import Fitter
from lbpcore._descriptors.nesting import settings_by_name
from lbpcore._descriptors.value import Value
from lbpcore._regions import check_bins, histogram, store
from lbpcore._util import checks, inputs, threads
from lbpcore._util.inputs import MaskedStack
from lbpcore._util.types import Array, ArrayLike, Border, DType, Pair
from lbpcore._walk import BORDERS, Operator, Plan


class BaseDescriptor(Value):
    """What descriptors of images and of volumes share: both give histograms."""

    n_bins: int
    halo: int
    _n_axes = 2  # One image has so many axes.
    _members: tuple["Descriptor", ...] = ()  # These are the descriptors among its settings.

    def _names(self) -> Iterable[str]:
        """Name each bin."""
        raise NotImplementedError

    def _histogram(self, masked_stack: MaskedStack, *arguments: Any) -> Array:
        """Count a checked stack. The `arguments` are the rest of `histograms.histogram`'s."""
        raise NotImplementedError

    def _side_by_side(self) -> list[Any]:
        """List the descriptors whose histograms, each normalised alone, make up this one's."""
        return [self]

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
        check_bins(self.n_bins)
        return list(self._names())

    def histogram(
        self,
        image: ArrayLike,
        *,
        grid: Pair | tuple[int, int, int] | None = None,
        window: Pair | None = None,
        step: Pair | None = None,
        centred: bool = False,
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
            Rows and columns are the last two axes; axes before them are a stack. Codes that would
            read a masked pixel of a ``numpy.ma`` array, or a NaN that `mask` excludes, are not
            counted.
        grid : int or tuple of int, optional
            The number of even cells along each axis.
        window, step : int or (int, int), optional
            The size and spacing of windows. `step` defaults to `window`.
        centred : bool
            Cover the whole image with ``ceil(H / step)`` by ``ceil(W / step)`` windows, each
            centred on its step, or moved inward at an edge. Without it, they are those that fit.
        labels : array_like of whole numbers, optional
            A region for each label from 0 to the highest. Negative labels are left out.
        mask : array_like of bool, optional
            The centres to count. NaN excludes a pixel, as 0 does.
        norm : {None, "l1", "l2", "hellinger"}
            None gives int64 counts, the others float32.
        channel_axis : int, optional
            The axis of colour channels. It becomes the last stack axis.
        workers : int, optional
            Threads. None is one, and -1 is all.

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
            labels = inputs.as_labels(labels)
            shape = masked_stack.pixels.shape
            labels = inputs.spread("labels", labels, shape, channel_axis is not None, self._n_axes)
        n_threads = threads.resolve(workers)
        return self._histogram(masked_stack, grid, window, step, labels, norm, n_threads, centred)

    def fitted(
        self,
        images: Any,
        *,
        channel_axis: int | None = None,
        workers: int | None = None,
    ) -> Self:
        """Learn from training images.

        Every `VAR` or `Intensity` without cuts learns them. It remembers the pixels' scale, as does
        an `LTP` with a threshold of its own, and then refuses images on another.

        Parameters
        ----------
        images : source or iterable of source
            A stack, or anything that `extract` takes. It is read once, and only if there is a need.
        channel_axis : {None, -1, -3}
            The axis of colour channels, whose values are pooled.
        workers : int, optional
            The cores to use. None is one, and -1 is all.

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
        n_threads = threads.resolve(workers)
        if not Fitter(self).is_needed:
            return self
        from lbpcore._extraction import fit_descriptor  # That layer knows every kind of source.

        return fit_descriptor(self, images, channel_axis, n_threads)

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
        known = settings_by_name(self)
        if unknown := changes.keys() - known.keys():
            raise ValueError(
                f"{type(self).__name__} has no setting {min(unknown)}: it has "
                f"{', '.join(sorted(known))}"
            )
        return self._replaced(changes)


class Descriptor(BaseDescriptor):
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

    # A plain descriptor defines `_outputs` and `_names`, and nothing else.

    def _outputs(self) -> list[list[Operator]]:
        """Make new operators: for each histogram side by side, those whose joint code it counts."""
        raise NotImplementedError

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
            each side the pixels that have no code. If `image` has masked pixels, this is a
            ``numpy.ma`` array that hides the codes which read them.

        Raises
        ------
        ValueError
            If the image is too small, holds a NaN, or is not on the scale that was fitted.
        TypeError
            If the descriptor has several histograms side by side. Its `parts` have codes.

        Examples
        --------
        >>> lc.LBP(4, 1, "raw").codes([[0, 9, 0], [1, 5, 5], [0, 2, 0]])
        array([[3]], dtype=uint8)
        """
        dtype = self._code_dtype
        pixels = inputs.as_pixels(image, channel_axis)
        return store(self._plan, pixels, dtype, out, threads.resolve(workers))

    def _histogram(self, masked_stack: MaskedStack, *arguments: Any) -> Array:
        return histogram(self._counting_plan, masked_stack, *arguments)

    @cached_property
    def _plan(self) -> Plan:
        return _shared_plan(self)

    @cached_property
    def _counting_plan(self) -> Plan:
        """The plan, once it is known that each histogram has few enough bins to be counted."""
        for part in self._side_by_side():
            check_bins(part.n_bins)
        return self._plan

    @cached_property
    def _code_dtype(self) -> DType:
        if self._side_by_side() != [self]:
            raise TypeError(
                f"{type(self).__name__} has no single code image: call codes on each of its .parts"
            )
        return np.min_scalar_type(self.n_bins - 1)


@lru_cache(maxsize=32)
def _shared_plan(descriptor: Descriptor) -> Plan:
    """Make a plan that equal descriptors share, so that a new one for each image costs little."""
    return Plan(
        descriptor._outputs(),
        checks=scale.scale_checks(descriptor),
        refusals=scale.refused_dtypes(descriptor),
    )


def plan_of(descriptor: Descriptor) -> Plan:
    """Give the plan of a descriptor, which must be one of 2-D images."""
    if descriptor._n_axes != 2:
        raise ValueError("LBPTOP describes whole volumes in memory, and gives only histograms")
    return descriptor._plan


def counting_plan_of(descriptor: Descriptor) -> Plan:
    """Give the plan of a descriptor of 2-D images, or raise whatever stops it from counting."""
    return descriptor._counting_plan


def n_axes_of(descriptor: Descriptor) -> int:
    """Count the axes of one image that a descriptor takes: 2, or 3 for a volume."""
    return descriptor._n_axes


def histograms_of(descriptor: Descriptor) -> list[Descriptor]:
    """List the descriptors whose histograms lie side by side in this one's."""
    return descriptor._side_by_side()


def code_dtype_of(descriptor: Descriptor) -> DType:
    """Give the dtype of a descriptor's codes, or raise the error for one that has none."""
    return descriptor._code_dtype


def check_can_count(descriptor: Descriptor) -> None:
    """Raise now whatever would stop a descriptor from counting any image, such as missing cuts."""
    for part in [descriptor] if descriptor._n_axes == 2 else descriptor._side_by_side():
        _ = part._counting_plan


def check_border(value: Any) -> Border:
    """Check a border. Return one name if rows and columns agree, and otherwise a pair."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        return checks.choice("border", value, BORDERS)
    rows, cols = (checks.choice("border", name, BORDERS) for name in value)
    return rows if rows == cols else (rows, cols)


def per_axis(value: Any) -> tuple[Any, Any]:
    """Give a setting for the rows and for the columns, whether it is one value or a pair."""
    return value if isinstance(value, tuple) else (value, value)


def check_descriptor(name: str, value: object) -> Descriptor:
    """Give the descriptor that a user's argument is, or that it names as `-d` would."""
    if isinstance(value, str):
        from lbpcore._descriptors.naming import named

        return named(value).descriptor
    if not isinstance(value, Descriptor):
        raise TypeError(f"{name} must be a descriptor such as LBP(8, 1), not {value!r}")
    return value
