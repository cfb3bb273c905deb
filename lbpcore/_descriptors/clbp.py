"""Completed local binary patterns."""

from collections.abc import Iterable

from lbpcore._descriptors import mappings
from lbpcore._descriptors.circular import Mapped
from lbpcore._descriptors.means import UsesMeans, check_means
from lbpcore._descriptors.value import Notation
from lbpcore._util.types import ArrayLike, Border, Radius
from lbpcore._walk import AboveMean, Centre, Operator, SignAndMagnitude


class CLBP(UsesMeans, Mapped):
    """Completed LBP [1]_: the joint code of a sign pattern, a magnitude pattern and a centre bit.

    The sign pattern is `LBP`'s. A magnitude bit is 1 where ``|sample - centre|`` is at least its
    mean, and the centre bit is 1 where the pixel is at least the mean of the pixels. With m codes
    in the mapping, the code is ``(sign * m + magnitude) * 2 + centre``.

    Parameters
    ----------
    P, R, mapping, border, sampling : optional
        As for `LBP`.
    means : {"region", "mask", "image"}
        What the means cover in a histogram: the pixels that are counted (under the mask, and in the
        window or with the label); all the pixels under the mask; or the whole image. With the last
        two, a region keeps its contrast against the others, and overlapping windows cost no more
        than one.

    Raises
    ------
    ValueError
        If a setting is out of range, or there would be over 2^32 codes.

    References
    ----------
    .. [1] Z. Guo, L. Zhang and D. Zhang, "A completed modeling of local binary pattern operator
       for texture classification", IEEE Transactions on Image Processing, 2010.

    Examples
    --------
    >>> lc.CLBP(8, 1).n_bins
    200
    """

    _notation = Notation("clbp:16,2", ("P", "R", "mapping"), "sign, magnitude and centre")

    def __init__(
        self,
        P: int = 8,
        R: Radius = 1,
        mapping: str | ArrayLike = "riu2",
        *,
        border: Border = "valid",
        sampling: str = "bilinear",
        means: str = "region",
    ) -> None:
        self._define_patterns(P, R, mapping, border, sampling, means=check_means(means))

    def _bins_for(self, n_codes: int) -> int:
        if 2 * n_codes**2 > 1 << 32:
            raise ValueError(f"P and mapping give CLBP {2 * n_codes**2:,} codes; the limit is 2^32")
        return 2 * n_codes**2

    def _outputs(self) -> list[list[Operator]]:
        window = self._window()
        patterns = SignAndMagnitude(
            self._offsets(), window, mappings.mapper_for(self.P, self.mapping)
        )
        return self._output_of(patterns, AboveMean(Centre(window)))

    def _names(self) -> Iterable[str]:
        patterns = mappings.names(self.P, self.mapping)
        names = (f"s_{s}_m_{m}_c{c}" for s in patterns for m in patterns for c in (0, 1))
        return self._named("clbp", names)
