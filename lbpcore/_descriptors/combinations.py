"""Descriptors made of others."""

import math
from collections.abc import Iterable
from itertools import product
from typing import Any, Self

import numpy as np

from lbpcore._descriptors.base import Descriptor, check_descriptor
from lbpcore._descriptors.bundles import Bundle
from lbpcore._util.inputs import MaskedStack
from lbpcore._util.types import Array
from lbpcore._walk import Operator


class Combination(Descriptor):
    """A descriptor whose only setting is its `parts`."""

    parts: tuple[Descriptor, ...]

    def _checked_parts(self, parts: Iterable[Descriptor | str]) -> tuple[Descriptor, ...]:
        name = type(self).__name__
        checked = tuple(check_descriptor(f"each part of {name}", part) for part in parts)
        if not checked:
            raise ValueError(f"{name} needs at least one part")
        return checked

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(*settings["parts"])

    def _arguments(self) -> Iterable[str]:
        return map(repr, self.parts)

    def _with_members(self, members: list[Descriptor]) -> Self:
        return self._with_settings({"parts": members})

    def _replaced(self, changes: dict[str, Any]) -> Self:
        shared = {name: value for name, value in changes.items() if name != "parts"}
        parts = self._checked_parts(changes.get("parts", self.parts))
        return self._with_members([part._replaced(shared) for part in parts])


class Joint(Combination):
    """The joint histogram of several descriptors [1]_: the code is ``a * b.n_bins + b``, and so on.

    A pixel has a code where every part, under its own border, has one.

    Parameters
    ----------
    *parts : Descriptor or str
        Each has a single code image.

    Raises
    ------
    TypeError
        If a part has several histograms side by side.
    ValueError
        If there would be over 2^32 codes.

    References
    ----------
    .. [1] T. Ojala, M. Pietikainen and T. Maenpaa, "Gray scale and rotation invariant texture
       classification with local binary patterns", ECCV 2000.

    Examples
    --------
    >>> lc.Joint(lc.LBP(16, 2), lc.VAR(16, 2, bins=16)).n_bins
    288
    """

    def __init__(self, *parts: Descriptor | str) -> None:
        members = self._checked_parts(parts)
        for part in members:
            if part._side_by_side() != [part] or part._n_axes != 2:
                raise TypeError(f"each part of Joint needs a single code image, unlike {part!r}")
        n_bins = math.prod(part.n_bins for part in members)
        if n_bins > 1 << 32:
            raise ValueError(f"the parts of Joint make {n_bins:,} codes, and the limit is 2^32")
        halo = max(part.halo for part in members)
        self._define({"parts": members}, n_bins=n_bins, halo=halo, _members=members)

    def _outputs(self) -> list[list[Operator]]:
        return [[operator for part in self.parts for operator in part._outputs()[0]]]

    def _names(self) -> Iterable[str]:
        return map("/".join, product(*(part._names() for part in self.parts)))


class Concat(Combination, Bundle):
    """Several descriptors' histograms side by side, as for several radii [1]_.

    Each part counts its own pixels and is normalised alone. Code images come from `parts`.

    Parameters
    ----------
    *parts : Descriptor or str
        Either all describe volumes, or none does.

    Raises
    ------
    TypeError
        If a part is no descriptor, or only some describe volumes.

    References
    ----------
    .. [1] T. Ojala, M. Pietikainen and T. Maenpaa, "Multiresolution gray-scale and rotation
       invariant texture classification with local binary patterns", IEEE TPAMI, 2002.

    Examples
    --------
    >>> lc.Concat(lc.LBP(8, 1), lc.LBP(16, 2), lc.LBP(24, 3)).n_bins
    54
    """

    def __init__(self, *parts: Descriptor | str) -> None:
        members = self._checked_parts(parts)
        if len({part._n_axes for part in members}) > 1:
            raise TypeError("the parts of Concat must all describe volumes, or all 2-D images")
        self._define_parts({"parts": members}, members)
        vars(self).update(_members=members, _n_axes=members[0]._n_axes)

    def _histogram(self, masked_stack: MaskedStack, *arguments: Any) -> Array:
        if self._n_axes == 2:
            return super()._histogram(masked_stack, *arguments)
        found = [part._histogram(masked_stack, *arguments) for part in self.parts]
        return np.concatenate(found, axis=-1)

    def _names(self) -> Iterable[str]:
        return (f"part{i}_{name}" for i, part in enumerate(self.parts) for name in part._names())
