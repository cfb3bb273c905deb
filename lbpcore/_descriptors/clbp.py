"""Completed local binary patterns."""

from collections.abc import Iterable

from lbpcore._descriptors.circular import Mapped
from lbpcore._engine.operators import Centre, Operator, Quantised
from lbpcore._execution import mappings as _mappings
from lbpcore._util.types import ArrayLike, Border


class CLBP(Mapped):
    """Completed LBP [1]_: the joint code of a sign pattern, a magnitude pattern and a centre bit.

    The sign pattern is `LBP`'s. A magnitude bit is 1 where ``|sample - centre|`` is at least its
    mean over the image, and the centre bit is 1 where the pixel is at least the image's mean. With
    m labels in the mapping, the code is ``(sign * m + magnitude) * 2 + centre``.

    Both means are over all pixels of a 2-D image that have a code, whatever the mask or regions.

    Parameters
    ----------
    P, R, mapping, border
        As for `LBP`.

    References
    ----------
    .. [1] Z. Guo, L. Zhang and D. Zhang, "A completed modeling of local binary pattern operator
       for texture classification", IEEE Transactions on Image Processing, 2010.

    Examples
    --------
    >>> CLBP(8, 1).n_bins
    200
    """

    def __init__(
        self,
        P: int = 8,
        R: float = 1,
        mapping: str | ArrayLike = "riu2",
        *,
        border: Border = "valid",
    ) -> None:
        self._define_patterns(P, R, mapping, border)

    def _bins_for(self, n_labels: int) -> int:
        if 2 * n_labels**2 > 1 << 32:
            raise ValueError(
                f"P and mapping give CLBP {2 * n_labels**2:,} codes; the limit is 2^32"
            )
        return 2 * n_labels**2

    def _outputs(self) -> list[list[Operator]]:
        return [
            [self._pattern(), self._pattern(None, "either"), Quantised(Centre(*self._window()))]
        ]

    def _names(self) -> Iterable[str]:
        labels = _mappings.names(self.P, self.mapping)
        names = (f"s_{s}_m_{m}_c{c}" for s in labels for m in labels for c in (0, 1))
        return self._named("clbp", names)
