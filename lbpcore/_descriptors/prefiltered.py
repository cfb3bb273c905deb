"""A descriptor on a filtered image."""

from collections.abc import Iterable
from typing import Any, Self

from lbpcore._descriptors.base import Descriptor, check_descriptor
from lbpcore._descriptors.fitting import Fitter
from lbpcore._descriptors.prefilters import Prefilter
from lbpcore._descriptors.scale import NO_SCALE, Scaled, check_scale
from lbpcore._walk import Operator


class Prefiltered(Scaled, Descriptor):
    """A descriptor on ``prefilter(image)``, which is never held whole.

    The filter is stored with a model, so it cannot be forgotten at prediction time. Tan and Triggs
    [1]_ show what such preparation gains.

    Parameters
    ----------
    descriptor : Descriptor
        One of 2-D images.
    prefilter : Median or TanTriggs
        What each image goes through first.
    pixel_kind, pixel_limit, allows_fractions : optional
        As for `VAR`, of the pixels before the filter. `fitted` sets them where the scale matters.

    Raises
    ------
    TypeError
        If either is something else.

    References
    ----------
    .. [1] X. Tan and B. Triggs, "Enhanced local texture feature sets for face recognition under
       difficult lighting conditions", IEEE Transactions on Image Processing, 2010.

    Examples
    --------
    >>> specked = np.where(np.eye(9), 255, 0)
    >>> lc.Prefiltered(lc.LBP(4, 1), lc.Median(5)).histogram(specked)
    array([ 0,  0,  0,  0, 49,  0])
    """

    descriptor: Descriptor
    prefilter: Prefilter

    def __init__(
        self,
        descriptor: Descriptor | str,
        prefilter: Prefilter,
        *,
        pixel_kind: str | None = None,
        pixel_limit: float | None = None,
        allows_fractions: bool | None = None,
    ) -> None:
        descriptor = check_descriptor("descriptor", descriptor)
        if descriptor._n_axes != 2:
            raise TypeError("a prefilter is for 2-D images: filter the volume itself first")
        if not isinstance(prefilter, Prefilter):
            raise TypeError(f"prefilter must be Median(size) or TanTriggs(), not {prefilter!r}")
        settings = {"descriptor": descriptor, "prefilter": prefilter}
        self._define(
            settings | check_scale(pixel_kind, pixel_limit, allows_fractions),
            n_bins=descriptor.n_bins,
            halo=descriptor.halo + prefilter.halo,
            _members=(descriptor,),
        )

    @property
    def parts(self) -> tuple[Descriptor, ...]:
        """Each of the descriptor's parts, if it has any, with the same prefilter."""
        return tuple(self._with_members([part]) for part in self.descriptor.parts)  # type: ignore[attr-defined]

    def _outputs(self) -> list[list[Operator]]:
        outputs = self.descriptor._outputs()
        for output in outputs:
            for operator in output:
                operator.prefilters = (self.prefilter._stage, *operator.prefilters)
        return outputs

    def _names(self) -> Iterable[str]:
        return self.descriptor._names()

    def _with_members(self, members: list[Descriptor]) -> Self:
        return self._with_settings({"descriptor": members[0]})

    def _side_by_side(self) -> list[Descriptor]:
        return [self._with_members([single]) for single in self.descriptor._side_by_side()]

    def _depends_on_scale(self) -> bool:
        """A filter that changes the scale would hide a wrong one from the descriptor behind it."""
        return not self.prefilter._keeps_scale

    def _replaced(self, changes: dict[str, Any]) -> Self:
        """Drop what the descriptor has learnt if the filter changes, and then the scale too."""
        inner = {name: v for name, v in changes.items() if name not in ("descriptor", "prefilter")}
        descriptor = check_descriptor("descriptor", changes.get("descriptor", self.descriptor))
        has_new_filter = changes.get("prefilter", self.prefilter) != self.prefilter
        if has_new_filter and "descriptor" not in changes:
            inner = {"cuts": None, **NO_SCALE} | inner
        descriptor = descriptor._replaced(inner)
        scale = NO_SCALE if Fitter(descriptor).is_needed else {}
        return super()._replaced(scale | changes | {"descriptor": descriptor})
