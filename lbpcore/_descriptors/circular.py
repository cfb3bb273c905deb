"""Where a pixel's neighbours lie."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from lbpcore._descriptors.base import Descriptor, per_axis
from lbpcore._engine.circle import Pattern
from lbpcore._execution import mappings as _mappings
from lbpcore._util import checks as _checks
from lbpcore._util.types import Array, Border

MAX_RADIUS = 512


def offsets(P: int, row_radius: float, col_radius: float, *, skimage: bool = False) -> Array:
    """(row, column) offsets, east first and anticlockwise, to five decimals."""
    angles = 2 * np.pi * np.arange(P, dtype=np.float64) / P
    sines, cosines = np.sin(angles), np.cos(angles)
    if P % 4 == 0 and not skimage:
        # Turn the first quarter. Where an offset ends in a 5 at its sixth decimal, the last bit of
        # a sine decides the rounding, and scikit-image's quarters can differ.
        s, c = sines[: P // 4], cosines[: P // 4]
        sines, cosines = np.concatenate([s, c, -s, -c]), np.concatenate([c, -s, -c, s])
    return np.round(np.column_stack([-row_radius * sines, col_radius * cosines]), 5)


def check_radius(name: str, value: Any) -> float:
    radius = _checks.real(name, value)
    if not 0 < radius <= MAX_RADIUS:
        raise ValueError(f"{name} must be above 0 and at most {MAX_RADIUS}, not {value}")
    return int(radius) if radius.is_integer() else radius


class Circular(Descriptor):
    """A descriptor of P neighbours at radius R."""

    P: int
    R: float
    border: Border

    def _define_circle(self, P: int, R: float, border: Border, n_bins: int, **more: Any) -> None:
        R, border = check_radius("R", R), _checks.border(border)
        self._define(n_bins=n_bins, halo=math.ceil(R), P=P, R=R, **more, border=border)

    def _offsets(self) -> Array:
        return offsets(self.P, self.R, self.R)

    def _window(self) -> tuple[tuple[int, int], tuple[str, str]]:
        """The halo and the border, as operators take them."""
        return (self.halo, self.halo), per_axis(self.border)

    def _named(self, family: str, names: Iterable[object]) -> list[str]:
        return [f"{family}_{self.P}_{self.R}_{name}" for name in names]


class Mapped(Circular):
    """A circular descriptor whose bit patterns get labels from a mapping."""

    mapping: _mappings.Mapping

    def _define_patterns(self, P: int, R: float, mapping: Any, border: Border, **more: Any) -> None:
        P, mapping = _mappings.check(P, mapping)
        n_bins = self._bins_for(_mappings.n_labels(P, mapping))
        self._define_circle(P, R, border, n_bins, mapping=mapping, **more)

    def _bins_for(self, n_labels: int) -> int:
        return n_labels

    def _pattern(self, threshold: float | None = 0, side: str = "above") -> Pattern:
        (halo, border), labelling = self._window(), _mappings.labelling(self.P, self.mapping)
        return Pattern(self._offsets(), halo, border, *labelling, threshold=threshold, side=side)
