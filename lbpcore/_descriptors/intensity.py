"""The grey values themselves, in bins."""

from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.binned import Binned, check_bins_and_cuts
from lbpcore._descriptors.scale import check_scale
from lbpcore._descriptors.value import Notation
from lbpcore._util.types import ArrayLike, DType
from lbpcore._walk import Centre, Logarithmic, Operator


class Intensity(Binned, Descriptor):
    """A pixel's own value, in bins. With channels it gives colour [1]_, which patterns leave out.

    A pixel's code is the number of cuts at or below it. `fitted` learns one set of cuts for all
    channels, which gives each bin an equal share of the training pixels. Unlike a pattern, the code
    changes with the lighting.

    Parameters
    ----------
    bins : int
        How many bins to learn.
    cuts : array_like, optional
        Ascending cut points, in the pixels' unit. They set `bins`.
    pixel_kind, pixel_limit, allows_fractions : optional
        As for `VAR`. `fitted` sets them.

    Raises
    ------
    ValueError
        If a setting is out of range.

    References
    ----------
    .. [1] M. Swain and D. Ballard, "Color indexing", International Journal of Computer Vision,
       1991.

    Examples
    --------
    >>> lc.Intensity(cuts=[10, 100]).codes([[0, 10, 99, 255]])
    array([[0, 1, 1, 2]], dtype=uint8)
    """

    _notation = Notation("intensity:32", ("bins",), "grey or colour; it must be fitted")

    def __init__(
        self,
        bins: int = 32,
        *,
        cuts: ArrayLike | None = None,
        pixel_kind: str | None = None,
        pixel_limit: float | None = None,
        allows_fractions: bool | None = None,
    ) -> None:
        settings = check_bins_and_cuts(bins, cuts)
        settings |= check_scale(pixel_kind, pixel_limit, allows_fractions)
        self._define(settings, n_bins=settings["bins"], halo=0)

    def _value_operator(self) -> Operator:
        return Centre(((0, 0), ("valid", "valid")))

    def _sketch_operator(self, dtype: DType) -> Logarithmic:
        pixel = self._value_operator()
        if dtype.kind == "f":
            return Logarithmic(pixel, 13, -128, 128, is_signed=True)
        # Every whole number of up to 16 bits gets a bin of its own.
        if dtype.itemsize == 1:
            return Logarithmic(pixel, 7, -1, 8, is_signed=True)
        return Logarithmic(pixel, 15, -1, 54, is_signed=True)

    def _names(self) -> list[str]:
        return [f"intensity_bin{code}" for code in range(self.bins)]
