"""Local variance, and its cut points."""

from functools import cached_property, lru_cache

import numpy as np

from lbpcore._descriptors.binned import Binned, check_bins_and_cuts
from lbpcore._descriptors.circular import Circular
from lbpcore._descriptors.scale import check_scale
from lbpcore._descriptors.value import Notation
from lbpcore._regions import store
from lbpcore._util import checks, inputs, threads
from lbpcore._util.types import Array, ArrayLike, Border, DType, Radius
from lbpcore._walk import Logarithmic, Operator, Plan, Variance


class VAR(Binned, Circular):
    """The variance of a pixel's neighbours [1]_, in bins: the contrast that `LBP` leaves out.

    A value's code is the number of cuts at or below it. `fitted` learns cuts that give each bin an
    equal share of the training values.

    Parameters
    ----------
    P, R : optional
        As for `LBP`. P is at most 1024.
    bins : int
        How many bins to learn.
    cuts : array_like, optional
        Ascending cut points, in the square of the pixels' unit. They set `bins`.
    border, sampling : optional
        As for `LBP`.
    pixel_kind : {None, "8-bit", "wider integer", "float", "bool"}
        Refuse any other kind of pixel, whose scale the cuts would not fit. `fitted` sets it.
    pixel_limit : float, optional
        How high the training pixels go, apart from hot ones. `fitted` sets it too. Refuse an image
        with over 1% of its pixels beyond 4 times this.
    allows_fractions : bool, optional
        Accept a float image scaled to 0-1, which is otherwise refused if `pixel_limit` is above 8.
        `fitted` sets it if a training image was one.

    Raises
    ------
    ValueError
        If a setting is out of range.

    References
    ----------
    .. [1] T. Ojala, M. Pietikainen and T. Maenpaa, "Gray scale and rotation invariant texture
       classification with local binary patterns", ECCV 2000.

    Examples
    --------
    >>> lc.VAR(4, 1, cuts=[0.5, 2]).codes([[0, 1, 0], [3, 9, 3], [0, 1, 0]])
    array([[1]], dtype=uint8)
    """

    _notation = Notation("var:16,2,32", ("P", "R", "bins"), "the variance; it must be fitted")

    def __init__(
        self,
        P: int = 8,
        R: Radius = 1,
        *,
        bins: int = 16,
        cuts: ArrayLike | None = None,
        border: Border = "valid",
        sampling: str = "bilinear",
        pixel_kind: str | None = None,
        pixel_limit: float | None = None,
        allows_fractions: bool | None = None,
    ) -> None:
        P = checks.integer("P", P, 1, 1024)
        settings = check_bins_and_cuts(bins, cuts)
        settings |= check_scale(pixel_kind, pixel_limit, allows_fractions)
        self._define_circle(P, R, border, sampling, settings["bins"], **settings)

    def values(
        self,
        image: ArrayLike,
        *,
        channel_axis: int | None = None,
        out: Array | None = None,
        workers: int | None = None,
    ) -> Array:
        """Give the variance itself, which needs no cuts.

        Parameters
        ----------
        image, channel_axis, out, workers : optional
            As for `codes`.

        Returns
        -------
        ndarray of float64
            Exactly 0 on flat areas, and never negative or NaN. It is masked as `codes` is.

        Raises
        ------
        ValueError
            If the image is too small, or holds a NaN.

        Examples
        --------
        >>> lc.VAR(4, 1).values([[0, 1, 0], [3, 9, 3], [0, 1, 0]])
        array([[1.]])
        """
        pixels = inputs.as_pixels(image, channel_axis)
        dtype = np.dtype(np.float64)
        return store(self._values_plan, pixels, dtype, out, threads.resolve(workers))

    @cached_property
    def _values_plan(self) -> Plan:
        return _shared_values_plan(self)

    def _value_operator(self) -> Operator:
        return Variance(self._offsets(), self._window())

    def _sketch_operator(self, dtype: DType) -> Logarithmic:
        # Ten bits hold a value within 0.1%.
        if dtype.kind == "f":
            return Logarithmic(self._value_operator(), 10)
        # The variance of whole numbers is 0, or at least 1 / (1e10 P)^2.
        return Logarithmic(self._value_operator(), 10, -88, 16 if dtype.itemsize == 1 else 110)

    def _names(self) -> list[str]:
        return self._named("var", (f"bin{code}" for code in range(self.bins)))


@lru_cache(maxsize=32)
def _shared_values_plan(var: VAR) -> Plan:
    return Plan([[var._value_operator()]])


def values_plan_of(descriptor: VAR) -> Plan:
    """Give the plan of `VAR.values`, which needs no cuts."""
    return descriptor._values_plan
