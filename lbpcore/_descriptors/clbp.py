"""Completed local binary patterns."""

from collections.abc import Iterable

from lbpcore._descriptors.circular import Mapped
from lbpcore._descriptors.value import Notation
from lbpcore._engine.circle import SignAndSize
from lbpcore._engine.operators import AboveMean, Centre, Operator
from lbpcore._execution import mappings
from lbpcore._util.public import public
from lbpcore._util.types import ArrayLike, Border, Radius


@public
class CLBP(Mapped):
    """Completed LBP [1]_: the joint code of a sign pattern, a magnitude pattern and a centre bit.

    The sign pattern is `LBP`'s. A magnitude bit is 1 where ``|sample - centre|`` is at least its
    mean over the image, and the centre bit is 1 where the pixel is at least the image's mean. With
    m codes in the mapping, the code is ``(sign * m + magnitude) * 2 + centre``.

    Both means are over all pixels of a 2-D image that have a code, whatever the mask or regions.

    Parameters
    ----------
    P, R, mapping, border, sampling : optional
        As for `LBP`.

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
    ) -> None:
        self._define_patterns(P, R, mapping, border, sampling)

    def _bins_for(self, n_codes: int) -> int:
        if 2 * n_codes**2 > 1 << 32:
            raise ValueError(f"P and mapping give CLBP {2 * n_codes**2:,} codes; the limit is 2^32")
        return 2 * n_codes**2

    def _outputs(self) -> list[list[Operator]]:
        window, mapper = self._window(), mappings.mapper(self.P, self.mapping)
        return [[SignAndSize(self._offsets(), window, mapper), AboveMean(Centre(window))]]

    def _names(self) -> Iterable[str]:
        patterns = mappings.names(self.P, self.mapping)
        names = (f"s_{s}_m_{m}_c{c}" for s in patterns for m in patterns for c in (0, 1))
        return self._named("clbp", names)
