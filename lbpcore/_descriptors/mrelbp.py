"""Median robust extended local binary patterns."""

from lbpcore._descriptors import mappings
from lbpcore._descriptors.base import check_border, per_axis
from lbpcore._descriptors.bundles import Bundle, Part
from lbpcore._descriptors.means import UsesMeans, check_means
from lbpcore._descriptors.value import Notation
from lbpcore._util import checks
from lbpcore._util.types import Border
from lbpcore._walk import AboveMean, CentreMedian, Operator, Rings


class MRELBPPart(UsesMeans, Part):
    """One of MRELBP's parts: the joint code at a radius of 2, 4, 6 or 8."""

    index: int
    border: Border

    def __init__(self, index: int, border: Border, means: str) -> None:
        index = checks.integer("index", index, 0, 3)
        settings = {"index": index, "border": check_border(border), "means": check_means(means)}
        self._define(settings, n_bins=200, halo=3 * index + 3)

    def _place(self) -> tuple[Bundle, int]:
        return MRELBP(border=self.border, means=self.means), self.index

    def _outputs(self) -> list[list[Operator]]:
        window = per_axis(self.halo), per_axis(self.border)
        return self._output_of(Rings(2 * self.index + 2, window), AboveMean(CentreMedian(window)))

    def _names(self) -> list[str]:
        family = f"mrelbp_{2 * self.index + 2}"
        patterns = mappings.names(8, "riu2")
        return [f"{family}_ni_{n}_rd_{r}_c{c}" for n in patterns for r in patterns for c in (0, 1)]


class MRELBP(UsesMeans, Bundle):
    """Patterns of medians at four radii [1]_, which hold up under noise and rotation.

    It has four `parts` of 200 bins, each normalised alone, and is exact on integers. This is our
    definition of the paper's method, which the manual's conventions spell out. It need not match
    the authors' code.

    Parameters
    ----------
    border : str or (str, str)
        As for `LBP`. Under ``"valid"``, each part counts the pixels inside its own halo.
    means : {"region", "mask", "image"}
        As for `CLBP`.

    Raises
    ------
    ValueError
        If the border is unknown.

    References
    ----------
    .. [1] L. Liu, S. Lao, P. Fieguth, Y. Guo, X. Wang and M. Pietikainen, "Median robust extended
       local binary pattern for texture classification", IEEE Transactions on Image Processing,
       2016.

    Examples
    --------
    >>> [part.halo for part in lc.MRELBP().parts]
    [3, 6, 9, 12]
    """

    _notation = Notation("mrelbp", (), "for noisy textures at any angle")

    border: Border

    def __init__(self, *, border: Border = "valid", means: str = "region") -> None:
        settings = {"border": check_border(border), "means": check_means(means)}
        self._define_parts(settings, (MRELBPPart(index, border, means) for index in range(4)))
