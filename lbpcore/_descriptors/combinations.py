"""Descriptors made of others."""

import math
from collections.abc import Iterable
from itertools import product
from typing import Any, Self

from lbpcore._descriptors.base import Bundle, Descriptor, check_descriptor
from lbpcore._engine.operators import Operator
from lbpcore._util.public import public


class Combination(Descriptor):
    parts: tuple[Descriptor, ...]

    def _check(self, parts: tuple[Descriptor, ...]) -> None:
        if not parts:
            raise ValueError(f"{type(self).__name__} needs at least one part")
        for part in parts:
            check_descriptor(f"each part of {type(self).__name__}", part)

    @classmethod
    def _rebuild(cls, settings: dict[str, Any]) -> Self:
        return cls(*settings["parts"])

    def _arguments(self) -> Iterable[str]:
        return map(repr, self.parts)

    def _members(self) -> tuple[Descriptor, ...]:
        return self.parts

    def _with_members(self, members: list[Descriptor]) -> Descriptor:
        return self._rebuild({"parts": members})

    def _changed(self, changes: dict[str, Any]) -> Descriptor:
        shared = {name: value for name, value in changes.items() if name != "parts"}
        return self._with_members([p._changed(shared) for p in changes.get("parts", self.parts)])


@public
class Joint(Combination):
    """The joint histogram of several descriptors [1]_: the code is ``a * b.n_bins + b``, and so on.

    A pixel has a code where every part, under its own border, has one.

    Parameters
    ----------
    *parts : Descriptor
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

    def __init__(self, *parts: Descriptor) -> None:
        self._check(parts)
        for part in parts:
            if part._side_by_side() != [part] or part._n_axes != 2:
                raise TypeError(f"each part of Joint needs a single code image, unlike {part!r}")
        n_bins = math.prod(part.n_bins for part in parts)
        if n_bins > 1 << 32:
            raise ValueError(f"the parts of Joint make {n_bins:,} codes, and the limit is 2^32")
        self._define({"parts": parts}, n_bins=n_bins, halo=max(part.halo for part in parts))

    def _outputs(self) -> list[list[Operator]]:
        return [[operator for part in self.parts for operator in part._outputs()[0]]]

    def _names(self) -> Iterable[str]:
        return map("/".join, product(*(part._names() for part in self.parts)))


@public
class Concat(Combination, Bundle):
    """Several descriptors' histograms side by side, as for several radii [1]_.

    Each part counts its own pixels and is normalised alone. Code images come from `parts`.

    Parameters
    ----------
    *parts : Descriptor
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

    def __init__(self, *parts: Descriptor) -> None:
        self._check(parts)
        if len({part._n_axes for part in parts}) > 1:
            raise TypeError("the parts of Concat must all describe volumes, or all 2-D images")
        self._define_parts({"parts": parts}, parts)
        vars(self)["_n_axes"] = parts[0]._n_axes

    def _names(self) -> Iterable[str]:
        return (f"part{i}_{name}" for i, part in enumerate(self.parts) for name in part._names())
