"""Local ternary patterns."""

from typing import Any, Self

from lbpcore._descriptors import mappings
from lbpcore._descriptors.bundles import Bundle, Part
from lbpcore._descriptors.circular import Mapped
from lbpcore._descriptors.scale import NO_SCALE, Scaled, check_scale
from lbpcore._descriptors.value import Notation
from lbpcore._util import checks, inputs
from lbpcore._util.types import ArrayLike, Border, DType, Radius
from lbpcore._walk import Operator

DEFAULT_THRESHOLD = 5
_SIDES = "upper", "lower"


class Thresholded(Scaled):
    """A mixin for `LTP` and its two parts, whose threshold is in the pixels' units."""

    threshold: float | None

    def _depends_on_scale(self) -> bool:
        return bool(self.threshold)

    def _refusal(self, dtype: DType) -> str | None:
        if self.threshold is None and inputs.pixel_kind(dtype) != "8-bit":
            return (
                f"LTP's default threshold, {DEFAULT_THRESHOLD}, is for 8-bit images, but image is "
                f"{dtype}: pass a threshold in the image's units"
            )
        return super()._refusal(dtype)

    def _replaced(self, changes: dict[str, Any]) -> Self:
        """Forget the scale if the threshold changes."""
        is_kept = changes.get("threshold", self.threshold) == self.threshold
        return super()._replaced(changes if is_kept else NO_SCALE | changes)


class LTPHalf(Thresholded, Mapped, Part):
    """The upper or the lower pattern of an `LTP`."""

    side: str

    def __init__(
        self,
        P: int,
        R: Radius,
        mapping: Any,
        threshold: float | None,
        side: str,
        border: Border,
        sampling: str = "bilinear",
        pixel_kind: str | None = None,
        pixel_limit: float | None = None,
        allows_fractions: bool | None = None,
    ) -> None:
        threshold = None if threshold is None else checks.real("threshold", threshold, 0)
        own = {"threshold": threshold, "side": checks.choice("side", side, _SIDES)}
        own |= check_scale(pixel_kind, pixel_limit, allows_fractions)
        self._define_patterns(P, R, mapping, border, sampling, **own)

    def _shared_settings(self) -> dict[str, Any]:
        return {name: value for name, value in self._settings.items() if name != "side"}

    def _place(self) -> tuple[Bundle, int]:
        return LTP(**self._shared_settings()), _SIDES.index(self.side)

    def _outputs(self) -> list[list[Operator]]:
        threshold = DEFAULT_THRESHOLD if self.threshold is None else self.threshold
        return [[self._pattern(threshold, "above" if self.side == "upper" else "below")]]

    def _names(self) -> list[str]:
        return self._named(f"ltp_{self.side}", mappings.names(self.P, self.mapping))


class LTP(Thresholded, Bundle):
    """Local ternary patterns [1]_, which ignore differences smaller than a threshold.

    The histogram is that of the upper pattern (``sample >= centre + threshold``), then that of
    the lower (``sample <= centre - threshold``). Code images come from `parts`.

    Parameters
    ----------
    P, R, mapping : optional
        As for `LBP`.
    threshold : float, optional
        In the image's units. The default, 5, is for 8-bit images only.
    border, sampling : optional
        As for `LBP`.
    pixel_kind, pixel_limit, allows_fractions : optional
        As for `VAR`. `fitted` sets them, though an LTP needs no fitting.

    Raises
    ------
    ValueError
        If a setting is out of range.

    References
    ----------
    .. [1] X. Tan and B. Triggs, "Enhanced local texture feature sets for face recognition under
       difficult lighting conditions", IEEE Transactions on Image Processing, 2010.

    Examples
    --------
    >>> upper, lower = lc.LTP(4, 1, "raw", threshold=2).parts
    >>> image = [[0, 9, 0], [1, 5, 6], [0, 3, 0]]
    >>> upper.codes(image).item(), lower.codes(image).item()
    (2, 12)
    """

    _notation = Notation("ltp:8,1,u2,3", ("P", "R", "mapping", "threshold"), "ternary patterns")

    def __init__(
        self,
        P: int = 8,
        R: Radius = 1,
        mapping: str | ArrayLike = "riu2",
        *,
        threshold: float | None = None,
        border: Border = "valid",
        sampling: str = "bilinear",
        pixel_kind: str | None = None,
        pixel_limit: float | None = None,
        allows_fractions: bool | None = None,
    ) -> None:
        scale = check_scale(pixel_kind, pixel_limit, allows_fractions)
        halves = [
            LTPHalf(P, R, mapping, threshold, side, border, sampling, **scale) for side in _SIDES
        ]
        self._define_parts(halves[0]._shared_settings(), halves)
