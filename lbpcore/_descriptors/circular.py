"""What descriptors of a circle of neighbours share."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from lbpcore._descriptors import mappings
from lbpcore._descriptors.base import Descriptor, check_border, per_axis
from lbpcore._util import checks
from lbpcore._util.types import Array, Border, Radius
from lbpcore._walk import MAX_RADIUS, Pattern, circle_offsets


def check_radius(name: str, value: Any) -> float:
    radius = checks.real(name, value)
    if not 0 < radius <= MAX_RADIUS:
        raise ValueError(f"{name} must be above 0 and at most {MAX_RADIUS}, not {value}")
    return int(radius) if radius.is_integer() else radius


def _check_radii(value: Any) -> Radius:
    """Check R. Return one number for a circle, and a pair for an ellipse."""
    if not isinstance(value, tuple | list | np.ndarray) or np.shape(value) != (2,):
        return check_radius("R", value)
    rows, cols = (check_radius("R", radius) for radius in value)
    return rows if rows == cols else (rows, cols)


class Circular(Descriptor):
    """A descriptor of P neighbours at radius R."""

    P: int
    R: Radius
    border: Border
    sampling: str

    def _define_circle(
        self, P: int, R: Radius, border: Border, sampling: str, n_bins: int, **more: Any
    ) -> None:
        """Check the circle's settings, and define the descriptor with those and `more`."""
        R = _check_radii(R)
        sampling = checks.choice("sampling", sampling, ("bilinear", "nearest"))
        settings = {"P": P, "R": R, **more, "sampling": sampling, "border": check_border(border)}
        self._define(settings, n_bins=n_bins, halo=math.ceil(max(per_axis(R))))

    def _offsets(self) -> Array:
        """Give each neighbour's (row, column) offset from the centre."""
        exact = circle_offsets(self.P, per_axis(self.R))
        return np.trunc(exact + np.copysign(0.5, exact)) if self.sampling == "nearest" else exact

    def _window(self) -> tuple[tuple[int, ...], tuple[str, str]]:
        """Give the halo and the border, as operators take them."""
        return tuple(map(math.ceil, per_axis(self.R))), per_axis(self.border)

    def _named(self, family: str, names: Iterable[object]) -> list[str]:
        """Put the family, P and R before each name of a bin."""
        radius = "x".join(map(str, self.R)) if isinstance(self.R, tuple) else self.R
        return [f"{family}_{self.P}_{radius}_{name}" for name in names]


class Mapped(Circular):
    """A circular descriptor whose bit patterns get codes from a mapping."""

    mapping: mappings.Mapping

    def _define_patterns(
        self, P: int, R: Radius, mapping: Any, border: Border, sampling: str, **more: Any
    ) -> None:
        """Check the mapping too, and then do `_define_circle`."""
        P, mapping = mappings.check(P, mapping)
        n_bins = self._bins_for(mappings.n_codes(P, mapping))
        self._define_circle(P, R, border, sampling, n_bins, mapping=mapping, **more)

    def _bins_for(self, n_codes: int) -> int:
        """Count the descriptor's bins, if the mapping has so many codes."""
        return n_codes

    def _pattern(self, threshold: float = 0, side: str = "above") -> Pattern:
        """Make the operator that sets a bit for each sample this far to one side of the centre."""
        mapper = mappings.mapper_for(self.P, self.mapping)
        return Pattern(self._offsets(), self._window(), mapper, threshold=threshold, side=side)
