"""Descriptors with several histograms side by side, and the parts that they are made of."""

import operator
from collections.abc import Iterable
from typing import Any

from lbpcore._descriptors.base import Descriptor
from lbpcore._walk import Operator


class Bundle(Descriptor):
    """Several histograms side by side, each of which is normalised alone."""

    parts: tuple[Descriptor, ...]

    def _define_parts(self, settings: dict[str, Any], parts: Iterable[Descriptor]) -> None:
        parts = tuple(parts)
        n_bins = sum(part.n_bins for part in parts)
        halo = max(part.halo for part in parts)
        self._define(settings, parts=parts, n_bins=n_bins, halo=halo)

    def _side_by_side(self) -> list[Descriptor]:
        return [single for part in self.parts for single in part._side_by_side()]

    def _outputs(self) -> list[list[Operator]]:
        return [output for part in self.parts for output in part._outputs()]

    def _names(self) -> Iterable[str]:
        return (name for part in self.parts for name in part._names())


class Part(Descriptor):
    """One of a bundle's `parts`, which has no public name of its own."""

    def _place(self) -> tuple[Bundle, int]:
        """Give a bundle that has this part, and the part's index in it. Pickles name those."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        bundle, index = self._place()
        return operator.getitem, (_PartsOf(bundle), index)


class _PartsOf:
    """A stand-in that pickles as `bundle.parts`."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.bundle, "parts")

    def __getitem__(self, index: int) -> Descriptor:  # `copy.copy` pickles nothing, and calls this.
        return self.bundle.parts[index]
