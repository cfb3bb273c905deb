"""Locally encoded transform features."""

from lbpcore._descriptors.base import check_border, per_axis
from lbpcore._descriptors.bundles import Bundle, Part
from lbpcore._descriptors.means import UsesMeans, check_means
from lbpcore._descriptors.value import Notation
from lbpcore._util import checks
from lbpcore._util.types import Border
from lbpcore._walk import SIGMAS, Operator, Ratios, Structure


class LETRISTPart(UsesMeans, Part):
    """One of LETRIST's parts: the structure at sigmas 1 and 2, at 2 and 4, or the ratios."""

    index: int
    border: Border

    def __init__(self, index: int, border: Border, means: str) -> None:
        index = checks.integer("index", index, 0, 2)
        settings = {"index": index, "border": check_border(border), "means": check_means(means)}
        self._define(settings, n_bins=125 if index == 2 else 144, halo=3 * SIGMAS[-1])

    def _place(self) -> tuple[Bundle, int]:
        return LETRIST(border=self.border, means=self.means), self.index

    def _outputs(self) -> list[list[Operator]]:
        window = per_axis(self.halo), per_axis(self.border)
        return self._output_of(Ratios(window) if self.index == 2 else Structure(window, self.index))

    def _names(self) -> list[str]:
        if self.index == 2:
            return [f"letrist_t{c // 25}{c // 5 % 5}{c % 5}" for c in range(self.n_bins)]
        family = "letrist_{}_{}".format(*SIGMAS[self.index :])
        return [f"{family}_gd{c // 9:04b}_s{c % 9 // 3}{c % 3}" for c in range(self.n_bins)]


class LETRIST(UsesMeans, Bundle):
    """Codes of Gaussian derivatives at three scales [1]_, which do not change as the image turns.

    It has 413 bins in three `parts`, each normalised alone. This is our definition of the paper's
    method, which the manual's conventions spell out. It need not match the authors' code.

    Parameters
    ----------
    border : str or (str, str)
        As for `LBP`.
    means : {"region", "mask", "image"}
        As for `CLBP`.

    Raises
    ------
    ValueError
        If the border is unknown.

    References
    ----------
    .. [1] T. Song, H. Li, F. Meng, Q. Wu and J. Cai, "LETRIST: locally encoded transform feature
       histogram for rotation-invariant texture classification", IEEE TCSVT, 2017.

    Examples
    --------
    >>> [part.n_bins for part in lc.LETRIST().parts]
    [144, 144, 125]
    """

    _notation = Notation("letrist", (), "for textures at any angle")

    border: Border

    def __init__(self, *, border: Border = "nearest", means: str = "region") -> None:
        settings = {"border": check_border(border), "means": check_means(means)}
        self._define_parts(settings, (LETRISTPart(index, border, means) for index in range(3)))
