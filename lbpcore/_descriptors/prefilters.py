"""Filters that an image can go through on its way to a descriptor."""

from functools import cached_property

import numpy as np

from lbpcore._descriptors.value import Notation, Value
from lbpcore._regions import store
from lbpcore._util import checks, inputs, threads
from lbpcore._util.types import Array, ArrayLike, DType
from lbpcore._walk import Centre, MedianFilter, Plan, PrefilterStage, RootContrast


class Prefilter(Value):
    """A filter that an image can go through. It reflects the image at its edges."""

    halo: int
    _keeps_scale: bool  # Whether the results are in the same units as the pixels.

    @cached_property
    def _stage(self) -> PrefilterStage:
        """The engine's form of the filter."""
        raise NotImplementedError

    def _result_dtype(self, dtype: DType) -> DType:
        return dtype.newbyteorder("=") if self._keeps_scale else self._stage.result_dtype(dtype)

    @cached_property
    def _plan(self) -> Plan:
        pixel = Centre(((0, 0), ("valid", "valid")))
        pixel.prefilters = (self._stage,)
        return Plan([[pixel]])

    def __call__(
        self, image: ArrayLike, *, channel_axis: int | None = None, workers: int | None = None
    ) -> Array:
        """Filter an image, or each image of a stack.

        Parameters
        ----------
        image : array_like
            Rows and columns are the last two axes, apart from any `channel_axis`.
        channel_axis : int, optional
            The axis of colour channels, which stays where it is.
        workers : int, optional
            Threads. None is one, and -1 is all.

        Returns
        -------
        ndarray
            Of the image's shape.

        Raises
        ------
        ValueError
            If the image holds no-data, or a pixel that the filter cannot take.
        """
        pixels = inputs.as_pixels(image, channel_axis)
        if inputs.is_masked(pixels):
            raise ValueError("image has masked pixels: fill them, or use the filter in Prefiltered")
        stage_dtype = self._stage.result_dtype(pixels.dtype)
        n_threads = threads.resolve(workers)
        result = store(self._plan, pixels, stage_dtype, None, n_threads, "filtered pixels")
        result = result.astype(self._result_dtype(pixels.dtype), copy=False)
        return result if channel_axis is None else np.moveaxis(result, -3, channel_axis)


class Median(Prefilter):
    """The median of each square, as `scipy.ndimage.median_filter` gives it. It removes specks.

    Use it in `Prefiltered`, or call it on an array. The result has the image's dtype.

    Parameters
    ----------
    size : int
        The square's side: odd, up to 9.

    Raises
    ------
    ValueError
        If the size is even, or out of range.

    Examples
    --------
    >>> lc.Median(3)([[1, 1, 1], [1, 99, 1], [1, 1, 1]]).max().item()
    1
    """

    _notation = Notation("median:3", ("size",), "against specks of noise")
    _keeps_scale = True

    size: int

    def __init__(self, size: int = 3) -> None:
        size = checks.odd("size", size, 1, 9)
        self._define({"size": size}, halo=size // 2)

    @cached_property
    def _stage(self) -> PrefilterStage:
        return MedianFilter(self.size)


class TanTriggs(Prefilter):
    """Evens out lighting [1]_: the fourth root, smoothed at sigma 1, less the same at sigma 2.

    The paper's last step, a contrast stretch, is left out. Use it in `Prefiltered`, or call it on
    an array. The result is float32, and negative pixels are an error.

    References
    ----------
    .. [1] X. Tan and B. Triggs, "Enhanced local texture feature sets for face recognition under
       difficult lighting conditions", IEEE Transactions on Image Processing, 2010.

    Examples
    --------
    >>> lc.TanTriggs()(np.full((9, 9), 200)).any().item()
    False
    """

    _notation = Notation("tantriggs", (), "against uneven lighting")
    _keeps_scale = False

    def __init__(self) -> None:
        self._define({}, halo=self._stage.halo)

    @cached_property
    def _stage(self) -> PrefilterStage:
        return RootContrast()
