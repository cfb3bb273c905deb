"""Local binary patterns."""

from lbpcore._descriptors import mappings
from lbpcore._descriptors.circular import Mapped
from lbpcore._descriptors.value import Notation
from lbpcore._util import checks
from lbpcore._util.types import Array, ArrayLike, Border, Radius
from lbpcore._walk import Operator


class LBP(Mapped):
    """Local binary patterns [1]_: a bit for each neighbour that is at least its centre.

    For whole-number pixels of up to 16 bits the comparison has no rounding error, and a flat patch
    of any dtype is all ones.

    Parameters
    ----------
    P : int
        The number of neighbours.
    R : float or (float, float)
        Their distance from the centre, above 0 and at most 512. A pair, for rows and columns,
        samples an ellipse.
    mapping : {"riu2", "u2", "ri", "raw"} or array_like
        How patterns become codes: uniform and rotation invariant (P up to 1024), uniform (64),
        rotation invariant (24), unchanged (32), or a table of 2^P codes (16).
    border : str or (str, str)
        ``"valid"``, or a mode of `scipy.ndimage`. A pair is for rows and columns.
    sampling : {"bilinear", "nearest"}
        ``LBP(8, 1, sampling="nearest")`` is the classic 3x3 square.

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
    >>> lc.LBP(4, 1, "raw").codes([[0, 9, 0], [1, 5, 5], [0, 2, 0]])
    array([[3]], dtype=uint8)
    """

    _notation = Notation("lbp:16,2,u2", ("P", "R", "mapping"), "R may be 1x2, for an ellipse")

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

    @property
    def table(self) -> Array:
        """The code of each of the 2^P patterns, for P up to 16."""
        checks.integer("P, for a table,", self.P, 1, mappings.MAX_TABLE_POINTS)
        return mappings.table(self.P, self.mapping).astype(self._code_dtype)

    def _outputs(self) -> list[list[Operator]]:
        return [[self._pattern()]]

    def _names(self) -> list[str]:
        return self._named("lbp", mappings.names(self.P, self.mapping))
