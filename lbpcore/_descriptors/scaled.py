"""Remembering the scale of the training pixels, and refusing images on another."""

from collections.abc import Iterator
from typing import Any

from lbpcore._descriptors.base import Descriptor
from lbpcore._engine.operators import Centre, Logarithmic, Operator, ScaleCheck
from lbpcore._execution import inputs
from lbpcore._execution.sketches import Sketch
from lbpcore._util import checks
from lbpcore._util.types import DType

NO_SCALE = {"pixel_kind": None, "pixel_limit": None}


class Scaled(Descriptor):
    """A descriptor with numbers in the pixels' units.

    `pixel_limit` is the size of the largest training pixel. 8-bit pixels have only one scale, so
    they need none.
    """

    pixel_kind: str | None
    pixel_limit: float | None

    def _learns_scale(self, in_a_model: bool) -> bool:
        raise NotImplementedError

    def _refusal(self, dtype: DType) -> str | None:
        if self.pixel_kind in (None, inputs.pixel_kind(dtype)):
            return None
        return self._complaint(f"{self.pixel_kind} pixels, but image is {dtype}")

    def _scale_checks(self) -> list[Operator]:
        if self.pixel_limit is None:
            return []
        signs = f"over 1% of image's are beyond {4 * self.pixel_limit:g}", "image's lie within 1"
        refusals = (f"pixels of up to {self.pixel_limit:g}, but {sign}" for sign in signs)
        return [ScaleCheck(self.pixel_limit, tuple(map(self._complaint, refusals)))]

    def _complaint(self, mismatch: str) -> str:
        return (
            f"the descriptor was fitted on {mismatch}: convert it to the training images' dtype "
            "and scale, or make a new descriptor, with cuts or a threshold, if those do fit"
        )

    def _can_learn(self, in_a_model: bool) -> bool:
        return self._learns_scale(in_a_model)

    def _lessons(self, dtype: DType, in_a_model: bool) -> list[Logarithmic]:
        if not self._learns_scale(in_a_model) or dtype.itemsize == 1:
            return []
        exponents = () if dtype.kind == "f" else (-1, 65)
        return [Logarithmic(Centre(((0, 0), ("valid", "valid"))), 7, *exponents)]

    def _scale(self, sketches: Iterator[Sketch], dtype: DType, in_a_model: bool) -> dict[str, Any]:
        """The settings that it has learnt."""
        if not self._learns_scale(in_a_model):
            return {}
        limit = None if dtype.itemsize == 1 else next(sketches).largest()
        return {"pixel_kind": inputs.pixel_kind(dtype), "pixel_limit": limit}

    def _taught(self, sketches: Iterator[Sketch], dtype: DType, in_a_model: bool) -> Descriptor:
        return self._rebuild(self._settings | self._scale(sketches, dtype, in_a_model))


def check_scale(pixel_kind: str | None, pixel_limit: float | None) -> dict[str, Any]:
    if pixel_kind is not None:
        pixel_kind = checks.choice("pixel_kind", pixel_kind, inputs.PIXEL_KINDS)
    if pixel_limit is not None:
        pixel_limit = checks.real("pixel_limit", pixel_limit, 0, 1e300)
    return {"pixel_kind": pixel_kind, "pixel_limit": pixel_limit}
