"""Descriptors made of others."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, Self

import numpy as np

from lbpcore._descriptors.base import Descriptor, check_descriptor
from lbpcore._engine.operators import Operator


class Combination(Descriptor):
    parts: tuple[Descriptor, ...]

    def __init__(self, *parts: Descriptor) -> None:
        if not parts:
            raise ValueError(f"{type(self).__name__} needs at least one part")
        for part in parts:
            check_descriptor(f"each part of {type(self).__name__}", part)
        self._define(n_bins=self._bins(parts), halo=max(part.halo for part in parts), parts=parts)

    def _bins(self, parts: tuple[Descriptor, ...]) -> int:
        return sum(part.n_bins for part in parts)

    @classmethod
    def _rebuild(cls, settings: dict[str, Any]) -> Self:
        return cls(*settings["parts"])

    def _arguments(self) -> Iterable[str]:
        return map(repr, self.parts)

    def _leaves(self) -> list[Descriptor]:
        return [leaf for part in self.parts for leaf in part._leaves()]

    def _replacing(self, leaves: Mapping[Any, Descriptor]) -> Descriptor:
        return type(self)(*(part._replacing(leaves) for part in self.parts))

    def _check_pixels(self, dtype: np.dtype[Any]) -> None:
        for part in self.parts:
            part._check_pixels(dtype)


class Joint(Combination):
    """The joint histogram of several descriptors: the code is ``a * b.n_bins + b``, and so on.

    A pixel has a code where every part, under its own border, has one.

    Examples
    --------
    >>> from lbpcore import LBP, VAR
    >>> Joint(LBP(16, 2), VAR(16, 2, bins=16)).n_bins
    288
    """

    def _bins(self, parts: tuple[Descriptor, ...]) -> int:
        for part in parts:
            if part._side_by_side() != [part]:
                raise TypeError(f"each part of Joint needs a single code image, unlike {part!r}")
        n_bins = math.prod(part.n_bins for part in parts)
        if n_bins > 1 << 32:
            raise ValueError(f"the parts of Joint make {n_bins:,} codes, and the limit is 2^32")
        return n_bins

    def _outputs(self) -> list[list[Operator]]:
        return [[operator for part in self.parts for operator in part._outputs()[0]]]

    def _names(self) -> Iterable[str]:
        return map("/".join, product(*(part._names() for part in self.parts)))


class Concat(Combination):
    """Several descriptors' histograms side by side, as for several radii.

    Each part counts its own pixels and is normalised alone. Code images come from `parts`.

    Examples
    --------
    >>> from lbpcore import LBP
    >>> Concat(LBP(8, 1), LBP(16, 2), LBP(24, 3)).n_bins
    54
    """

    def _side_by_side(self) -> list[Descriptor]:
        return [single for part in self.parts for single in part._side_by_side()]

    def _outputs(self) -> list[list[Operator]]:
        return [output for part in self.parts for output in part._outputs()]

    def _names(self) -> Iterable[str]:
        return (f"part{i}_{name}" for i, part in enumerate(self.parts) for name in part._names())
