"""Local binary patterns on three orthogonal planes."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from lbpcore._descriptors import mappings
from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.circular import check_radius
from lbpcore._descriptors.value import Notation
from lbpcore._regions import DIRECTIONS, VolumePlan, check_bins, volume_histogram
from lbpcore._util import inputs, threads
from lbpcore._util.inputs import MaskedStack
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike
from lbpcore._walk import Pattern, Plan, circle_offsets

# LBPTOP has no code image, so it does not inherit `Descriptor.codes`. It serves wherever a
# descriptor is asked for, so it is registered as one below. Type checkers cannot see that.
if TYPE_CHECKING:
    BaseDescriptor = Descriptor
else:
    from lbpcore._descriptors.base import BaseDescriptor


class LBPTOP(BaseDescriptor):
    """LBP-TOP [1]_: histograms of the planes ``v[t]``, ``v[:, y, :]`` and ``v[:, :, x]``.

    Its images are volumes or videos: the last three axes. The three histograms lie side by side,
    and each is normalised alone. Only voxels that have a code in all three planes count.
    `histogram` takes a grid of three numbers, labels and a mask, but no windows.

    Parameters
    ----------
    P : int
        As for `LBP`.
    radii : float or (time, row, column)
        Unequal radii sample an ellipse.
    mapping : str or array_like
        As for `LBP`.

    Raises
    ------
    ValueError
        If a setting is out of range.

    References
    ----------
    .. [1] G. Zhao and M. Pietikainen, "Dynamic texture recognition using local binary patterns
       with an application to facial expressions", IEEE TPAMI, 2007.

    Examples
    --------
    >>> lc.LBPTOP().histogram(np.zeros((10, 32, 32)), grid=(1, 2, 2)).shape
    (1, 2, 2, 177)
    """

    _notation = Notation("lbptop:8,1x2x2", ("P", "radii", "mapping"), "for volumes and videos")
    _n_axes = 3

    P: int
    radii: tuple[float, ...]
    mapping: mappings.Mapping

    def __init__(
        self,
        P: int = 8,
        radii: float | tuple[float, float, float] = (1, 1, 1),
        mapping: str | ArrayLike = "u2",
    ) -> None:
        P, checked = mappings.check(P, mapping)
        given: Any = radii if np.ndim(radii) else (radii,) * 3
        if len(given) != 3:
            raise ValueError(f"radii must be (time, row, column), not {radii!r}")
        each = tuple(check_radius("radii", radius) for radius in given)
        settings = {"P": P, "radii": each, "mapping": checked}
        self._define(settings, n_bins=3 * mappings.n_codes(P, checked), halo=math.ceil(max(each)))

    @property
    def _counting_plan(self) -> VolumePlan:  # type: ignore[override]
        return _shared_plan(self)

    def _histogram(self, masked_stack: MaskedStack, *arguments: Any) -> Array:
        by_plane = volume_histogram(self._counting_plan, masked_stack, *arguments)
        return by_plane.reshape(*by_plane.shape[:-2], self.n_bins)

    def _names(self) -> list[str]:
        family = f"lbptop_{self.P}_{'x'.join(map(str, self.radii))}"
        names = mappings.names(self.P, self.mapping)
        return [f"{family}_{plane}_{name}" for plane in ("xy", "xt", "yt") for name in names]


Descriptor.register(LBPTOP)


@lru_cache(maxsize=32)
def _shared_plan(top: LBPTOP) -> VolumePlan:
    """Make a plan for each of the three planes, which equal descriptors share."""
    check_bins(top.n_bins // 3)
    mapper = mappings.mapper_for(top.P, top.mapping)
    plans = []
    for _, rows, cols in DIRECTIONS:
        radii = top.radii[rows], top.radii[cols]
        window = tuple(map(math.ceil, radii)), ("valid", "valid")
        plans.append(Plan([[Pattern(circle_offsets(top.P, radii), window, mapper)]]))
    return VolumePlan(tuple(plans), tuple(map(math.ceil, top.radii)))


@public
def lbp_top(
    volume: ArrayLike,
    P: int = 8,
    radii: float | tuple[float, float, float] = (1, 1, 1),
    mapping: str | ArrayLike = "u2",
    *,
    grid: int | tuple[int, int, int] | None = None,
    mask: ArrayLike | None = None,
    norm: str | None = None,
    workers: int | None = None,
) -> Array:
    """Give `LBPTOP`'s histograms of one volume, with an axis for the three planes.

    Parameters
    ----------
    volume : (time, row, column) array_like
        A video or a volume. No-data is as for `Descriptor.histogram`.
    P, radii, mapping : optional
        As for `LBPTOP`.
    grid : int or (time, row, column), optional
        The number of even cells along each axis.
    mask, norm, workers : optional
        As for `Descriptor.histogram`. Each plane's histogram is normalised alone.

    Returns
    -------
    ndarray
        ``(3, bins)``, or ``(*grid, 3, bins)``.

    Raises
    ------
    ValueError
        If the volume is too small, or the mask chooses only voxels that have no code.

    Examples
    --------
    >>> lc.lbp_top(np.zeros((10, 32, 32)), grid=(1, 2, 2)).shape
    (1, 2, 2, 3, 59)
    """
    plan = _shared_plan(LBPTOP(P, radii, mapping))
    voxels = inputs.as_image(volume)
    if voxels.ndim != 3:
        raise ValueError(f"volume must be (time, row, column), but its shape is {voxels.shape}")
    if mask is not None:
        mask = inputs.spread("mask", inputs.as_mask("mask", mask), voxels.shape)
    masked_stack = inputs.split_no_data(voxels, mask)
    return volume_histogram(
        plan, masked_stack, grid=grid, norm=norm, workers=threads.resolve(workers)
    )
