"""A descriptor on a filtered image."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from lbpcore._descriptors.base import Descriptor, check_descriptor
from lbpcore._descriptors.prefilters import Prefilter
from lbpcore._descriptors.scaled import NO_SCALE, Scaled, check_scale
from lbpcore._engine.operators import Logarithmic, Operator
from lbpcore._execution.sketches import Sketch
from lbpcore._util.public import public
from lbpcore._util.types import DType

Filtered = TypeVar("Filtered", bound=Operator)


@public
class Prefiltered(Scaled):
    """A descriptor on ``prefilter(image)``, which is never held whole.

    The filter is stored with a model, so it cannot be forgotten at prediction time. Tan and Triggs
    [1]_ show what such preparation gains.

    Parameters
    ----------
    descriptor : Descriptor
        One of 2-D images.
    prefilter : Median or TanTriggs
        What each image goes through first.
    pixel_kind, pixel_limit : optional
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
        descriptor: Descriptor,
        prefilter: Prefilter,
        *,
        pixel_kind: str | None = None,
        pixel_limit: float | None = None,
    ) -> None:
        if check_descriptor("descriptor", descriptor)._n_axes != 2:
            raise TypeError("a prefilter is for 2-D images: filter the volume itself first")
        if not isinstance(prefilter, Prefilter):
            raise TypeError(f"prefilter must be Median(size) or TanTriggs(), not {prefilter!r}")
        settings = {"descriptor": descriptor, "prefilter": prefilter}
        self._define(
            settings | check_scale(pixel_kind, pixel_limit),
            n_bins=descriptor.n_bins,
            halo=descriptor.halo + prefilter.halo,
        )

    @property
    def parts(self) -> tuple[Descriptor, ...]:
        """Each of the descriptor's parts, if it has any, with the same prefilter."""
        return tuple(self._with_members([part]) for part in self.descriptor.parts)  # type: ignore[attr-defined]

    def _behind_the_filter(self, operators: list[Filtered]) -> list[Filtered]:
        for operator in operators:
            operator.prefilters = (self.prefilter._stage, *operator.prefilters)
        return operators

    def _outputs(self) -> list[list[Operator]]:
        return list(map(self._behind_the_filter, self.descriptor._outputs()))

    def _names(self) -> Iterable[str]:
        return self.descriptor._names()

    def _members(self) -> tuple[Descriptor, ...]:
        return (self.descriptor,)

    def _with_members(self, members: list[Descriptor]) -> Descriptor:
        return self._rebuild(self._settings | {"descriptor": members[0]})

    def _side_by_side(self) -> list[Descriptor]:
        return [self._with_members([single]) for single in self.descriptor._side_by_side()]

    def _refusal(self, dtype: DType) -> str | None:
        return super()._refusal(dtype) or self.descriptor._refusal(self._filtered(dtype))

    def _filtered(self, dtype: DType) -> DType:
        return self.prefilter._result_dtype(dtype)

    def _scale_checks(self) -> list[Operator]:
        return super()._scale_checks() + self._behind_the_filter(self.descriptor._scale_checks())

    def _learns_scale(self, in_a_model: bool) -> bool:
        """A filter that changes the scale would hide another one from the descriptor."""
        is_hidden = not self.prefilter._keeps_scale and self.pixel_kind is None
        return is_hidden and self._can_learn(in_a_model)

    def _can_learn(self, in_a_model: bool) -> bool:
        return self.descriptor._can_learn(in_a_model)

    def _lessons(self, dtype: DType, in_a_model: bool) -> list[Logarithmic]:
        inner = self.descriptor._lessons(self._filtered(dtype), in_a_model)
        return super()._lessons(dtype, in_a_model) + self._behind_the_filter(inner)

    def _taught(self, sketches: Iterator[Sketch], dtype: DType, in_a_model: bool) -> Descriptor:
        scale = self._scale(sketches, dtype, in_a_model)
        inner = self.descriptor._taught(sketches, self._filtered(dtype), in_a_model)
        return self._rebuild(self._settings | scale | {"descriptor": inner})

    def _changed(self, changes: dict[str, Any]) -> Descriptor:
        inner = {name: v for name, v in changes.items() if name not in ("descriptor", "prefilter")}
        descriptor = check_descriptor("descriptor", changes.get("descriptor", self.descriptor))
        if (
            changes.get("prefilter", self.prefilter) != self.prefilter
            and "descriptor" not in changes
        ):
            inner = {"cuts": None, **NO_SCALE} | inner
        descriptor = descriptor._changed(inner)
        scale = NO_SCALE if descriptor._can_learn(False) else {}
        return super()._changed(scale | changes | {"descriptor": descriptor})
