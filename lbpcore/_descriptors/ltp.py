"""Local ternary patterns."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.circular import Mapped
from lbpcore._descriptors.combinations import Concat
from lbpcore._engine.operators import Operator
from lbpcore._execution import inputs as _images
from lbpcore._execution import mappings as _mappings
from lbpcore._util import checks as _checks
from lbpcore._util.types import ArrayLike, Border

DEFAULT_THRESHOLD = 5


class LTPHalf(Mapped):
    """The upper or the lower pattern of an `LTP`."""

    threshold: float | None
    side: str

    def __init__(
        self, P: int, R: float, mapping: Any, threshold: float | None, side: str, border: Border
    ) -> None:
        threshold = None if threshold is None else _checks.real("threshold", threshold, 0)
        side = _checks.choice("side", side, ("upper", "lower"))
        self._define_patterns(P, R, mapping, border, threshold=threshold, side=side)

    def _outputs(self) -> list[list[Operator]]:
        threshold = DEFAULT_THRESHOLD if self.threshold is None else self.threshold
        return [[self._pattern(threshold, "above" if self.side == "upper" else "below")]]

    def _names(self) -> list[str]:
        return self._named(f"ltp_{self.side}", _mappings.names(self.P, self.mapping))

    def _check_pixels(self, dtype: np.dtype[Any]) -> None:
        if self.threshold is None and _images.pixel_kind(dtype) != "8-bit":
            raise ValueError(
                f"LTP's default threshold, {DEFAULT_THRESHOLD}, is for 8-bit images, but image is "
                f"{dtype}: pass a threshold in the image's units"
            )


class LTP(Concat):
    """Local ternary patterns [1]_, which ignore differences smaller than a threshold.

    The histogram is that of the upper pattern (``sample >= centre + threshold``), then that of
    the lower (``sample <= centre - threshold``). Code images come from `parts`.

    Parameters
    ----------
    P, R, mapping, border
        As for `LBP`.
    threshold : float, optional
        In the image's units. The default, 5, is for 8-bit images only.

    References
    ----------
    .. [1] X. Tan and B. Triggs, "Enhanced local texture feature sets for face recognition under
       difficult lighting conditions", IEEE Transactions on Image Processing, 2010.

    Examples
    --------
    >>> upper, lower = LTP(4, 1, "raw", threshold=2).parts
    >>> image = [[0, 9, 0], [1, 5, 6], [0, 3, 0]]
    >>> upper.codes(image).item(), lower.codes(image).item()
    (2, 12)
    """

    def __init__(
        self,
        P: int = 8,
        R: float = 1,
        mapping: str | ArrayLike = "riu2",
        *,
        threshold: float | None = None,
        border: Border = "valid",
    ) -> None:
        upper, lower = (LTPHalf(P, R, mapping, threshold, s, border) for s in ("upper", "lower"))
        settings = {name: value for name, value in upper._settings.items() if name != "side"}
        self._define(n_bins=2 * upper.n_bins, halo=upper.halo, **settings)
        vars(self)["parts"] = upper, lower

    @classmethod
    def _rebuild(cls, settings: dict[str, Any]) -> Self:
        return cls(**settings)

    def _arguments(self) -> Iterable[str]:
        return Descriptor._arguments(self)

    def _replacing(self, leaves: Mapping[Any, Descriptor]) -> Descriptor:
        return self

    def _names(self) -> Iterable[str]:
        return (name for part in self.parts for name in part._names())
