"""Local variance, and its cut points."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.circular import Circular
from lbpcore._descriptors.scaled import NO_SCALE, Scaled, check_scale
from lbpcore._descriptors.value import Notation
from lbpcore._engine.circle import Variance
from lbpcore._engine.operators import Logarithmic, Operator, Quantised
from lbpcore._engine.plan import Plan
from lbpcore._execution import inputs, walks
from lbpcore._execution.sketches import Sketch
from lbpcore._util import checks, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike, Border, DType, Radius

MAX_BINS = 1 << 16


@public
class VAR(Scaled, Circular):
    """The variance of a pixel's neighbours [1]_, in bins: the contrast that `LBP` leaves out.

    A value's code is the number of cuts at or below it. `fitted` learns cuts that give each bin an
    equal share of the training values.

    Parameters
    ----------
    P, R : optional
        As for `LBP`. P is at most 1024.
    bins : int
        How many bins to learn.
    cuts : array_like, optional
        Ascending cut points, in the square of the pixels' unit. They set `bins`.
    border, sampling : optional
        As for `LBP`.
    pixel_kind : {None, "8-bit", "wider integer", "float", "bool"}
        Refuse any other kind of pixel, whose scale the cuts would not fit. `fitted` sets it.
    pixel_limit : float, optional
        The size of the largest training pixel, which `fitted` sets too. Refuse an image of which
        over 1% is beyond 4 times this or, if this is above 8, that holds only fractions of 1.

    Raises
    ------
    ValueError
        If a setting is out of range.

    References
    ----------
    .. [1] T. Ojala, M. Pietikainen and T. Maenpaa, "Gray scale and rotation invariant texture
       classification with local binary patterns", ECCV 2000.

    Examples
    --------
    >>> lc.VAR(4, 1, cuts=[0.5, 2]).codes([[0, 1, 0], [3, 9, 3], [0, 1, 0]])
    array([[1]], dtype=uint8)
    """

    _notation = Notation("var:16,2,32", ("P", "R", "bins"), "the variance; it must be fitted")

    bins: int
    cuts: Array | None

    def __init__(
        self,
        P: int = 8,
        R: Radius = 1,
        *,
        bins: int = 16,
        cuts: ArrayLike | None = None,
        border: Border = "valid",
        sampling: str = "bilinear",
        pixel_kind: str | None = None,
        pixel_limit: float | None = None,
    ) -> None:
        if cuts is not None:
            cuts = inputs.numbers("cuts", cuts).astype(np.float64)
            if cuts.ndim != 1 or not np.isfinite(cuts).all() or (np.diff(cuts) < 0).any():
                raise ValueError("cuts must be a list of finite numbers in ascending order")
            bins = checks.integer("the number of cuts", len(cuts), 0, MAX_BINS - 1) + 1
        scale = check_scale(pixel_kind, pixel_limit)
        P, bins = checks.integer("P", P, 1, 1024), checks.integer("bins", bins, 1, MAX_BINS)
        self._define_circle(P, R, border, sampling, bins, bins=bins, cuts=cuts, **scale)

    def values(
        self,
        image: ArrayLike,
        *,
        channel_axis: int | None = None,
        out: Array | None = None,
        workers: int | None = None,
    ) -> Array:
        """Give the variance itself, which needs no cuts.

        Parameters
        ----------
        image, channel_axis, out, workers : optional
            As for `codes`.

        Returns
        -------
        ndarray of float64
            Exactly 0 on flat areas, and never negative or NaN.

        Raises
        ------
        ValueError
            If the image is too small, or holds no-data.

        Examples
        --------
        >>> lc.VAR(4, 1).values([[0, 1, 0], [3, 9, 3], [0, 1, 0]])
        array([[1.]])
        """
        pixels, dtype = inputs.as_pixels(image, channel_axis), np.dtype(np.float64)
        return walks.store(self._values_plan, pixels, dtype, out, threads.resolve(workers))

    @cached_property
    def _values_plan(self) -> Plan:
        return _shared_values_plan(self)

    def _variance(self) -> Variance:
        return Variance(self._offsets(), self._window())

    def _outputs(self) -> list[list[Operator]]:
        if self.cuts is None:
            raise ValueError(
                "VAR has no cut points yet: use the descriptor that .fitted(images) returns, "
                "or pass cuts"
            )
        return [[Quantised(self._variance(), self.cuts)]]

    def _names(self) -> list[str]:
        return self._named("var", (f"bin{code}" for code in range(self.bins)))

    def _is_ready(self) -> bool:
        return self.cuts is not None

    def _learns_scale(self, in_a_model: bool) -> bool:
        return self.cuts is None or (in_a_model and self.pixel_kind is None)

    def _lessons(self, dtype: DType, in_a_model: bool) -> list[Logarithmic]:
        lessons = super()._lessons(dtype, in_a_model)
        if self.cuts is None:
            # Of whole numbers, it is 0 or at least 1 / (1e10 P)^2. Ten bits hold it within 0.1%.
            exponents = () if dtype.kind == "f" else (-88, 16 if dtype.itemsize == 1 else 110)
            lessons.append(Logarithmic(self._variance(), 10, *exponents))
        return lessons

    def _taught(self, sketches: Iterator[Sketch], dtype: DType, in_a_model: bool) -> Descriptor:
        learnt = self._scale(sketches, dtype, in_a_model)
        if self.cuts is None:
            learnt["cuts"] = next(sketches).quantiles(self.bins)
        return self._rebuild(self._settings | learnt)

    def _changed(self, changes: dict[str, Any]) -> Descriptor:
        unfitted = {"cuts": None, **NO_SCALE}
        bare = super()._changed(unfitted | changes)
        is_alike = all(getattr(bare, n) == getattr(self, n) for n in ("P", "R", "sampling", "bins"))
        return super()._changed(changes) if is_alike and "cuts" not in changes else bare


@lru_cache(maxsize=32)
def _shared_values_plan(var: VAR) -> Plan:
    return Plan([[var._variance()]])
