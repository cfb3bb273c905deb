"""Local binary patterns on three orthogonal planes."""

import math
import threading
from itertools import pairwise
from typing import Any

import numpy as np

from lbpcore._descriptors import circular as _circle
from lbpcore._engine.circle import Pattern
from lbpcore._engine.plan import Plan
from lbpcore._engine.planes import contiguous
from lbpcore._engine.walker import Pass
from lbpcore._execution import histograms as _histograms
from lbpcore._execution import inputs as _images
from lbpcore._execution import mappings as _mappings
from lbpcore._execution.regions import even_edges
from lbpcore._util import checks as _checks
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array, ArrayLike

# For each plane: the axis that it is cut across, then its rows' and its columns'.
_PLANES = (0, 1, 2), (1, 0, 2), (2, 0, 1)
_SLAB_BYTES = 1 << 19
_LEAST_PLANES = 64  # those that interleave then use up each cache line that is read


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
    """LBP-TOP [1]_: histograms of the planes ``v[t]``, ``v[:, y, :]`` and ``v[:, :, x]``.

    Only voxels that have a code in all three planes count.

    Parameters
    ----------
    volume : (time, row, column) array_like
        A video or a volume. No-data is as for `LBP.histogram`.
    P, mapping
        As for `LBP`.
    radii : (time, row, column)
        Unequal radii sample an ellipse.
    grid : (time, row, column) of int, optional
        The number of even cells along each axis.
    mask, norm, workers
        As for `LBP.histogram`. Each plane's histogram is normalised alone.

    Returns
    -------
    ndarray
        ``(3, bins)``, or ``(*grid, 3, bins)``.

    References
    ----------
    .. [1] G. Zhao and M. Pietikainen, "Dynamic texture recognition using local binary patterns
       with an application to facial expressions", IEEE TPAMI, 2007.

    Examples
    --------
    >>> lbp_top(np.zeros((10, 32, 32)), grid=(1, 2, 2)).shape
    (1, 2, 2, 3, 59)
    """
    P, mapping = _mappings.check(P, mapping)
    each_radius: Any = radii if np.ndim(radii) else (radii,) * 3
    if len(each_radius) != 3:
        raise ValueError(f"radii must be (time, row, column), not {radii!r}")
    reach = [_circle.check_radius("radii", radius) for radius in each_radius]
    halo = [math.ceil(radius) for radius in reach]
    voxels = _images.numbers("volume", volume)
    if voxels.ndim != 3 or any(n <= 2 * h for n, h in zip(voxels.shape, halo, strict=True)):
        raise ValueError(
            "volume must be (time, row, column) and at least "
            f"{tuple(2 * h + 1 for h in halo)}, but its shape is {voxels.shape}"
        )
    cells = (1, 1, 1) if grid is None else _checks.sizes("grid", grid, 3)
    threads, n_bins = _workers.resolve(workers), _mappings.n_labels(P, mapping)
    _histograms.check_bins(n_bins)
    _histograms.result_dtype(norm)
    counts = _checks.allocate((*cells, 3, n_bins), np.int64, "use fewer cells or bins")
    edges = list(map(even_edges, voxels.shape, cells))
    keep, nodata = _counted_voxels(volume, voxels, mask, halo)

    for index, axes in enumerate(_PLANES):
        _, rows, cols = axes
        offsets, window = _circle.offsets(P, reach[rows], reach[cols]), (halo[rows], halo[cols])
        plan = Plan([[Pattern(offsets, window, ("valid",) * 2, *_mappings.labelling(P, mapping))]])
        arrays = [None if a is None else a.transpose(axes) for a in (voxels, keep, nodata)]
        plane_counts = counts[..., index, :].transpose(*axes, 3)
        _count_planes(plan, arrays, [edges[a] for a in axes], halo[axes[0]], plane_counts, threads)
    result = _histograms.normalised(plan, counts, norm)
    return result[0, 0, 0] if grid is None else result


def _counted_voxels(
    volume: Any, voxels: Array, mask: Any, halo: list[int]
) -> tuple[Array | None, Array | None]:
    """The centres to count, and the no-data. What one plane loses to no-data, they all lose."""
    keep = (
        None
        if mask is None
        else _images.spread("mask", _images.as_mask("mask", mask), voxels.shape)
    )
    nodata = np.ma.getmaskarray(volume) if _images.is_masked(volume) else None
    if voxels.dtype.kind == "f" and not np.isfinite([voxels.min(), voxels.max()]).all():
        unknown = ~np.isfinite(voxels) if nodata is None else ~(np.isfinite(voxels) | nodata)
        if (unknown if keep is None else unknown & keep).any():
            raise ValueError(
                "volume holds NaN or infinity: exclude it with `mask` or a masked array"
            )
        nodata = unknown if nodata is None else unknown | nodata
    if nodata is not None:
        from scipy.ndimage import maximum_filter

        for across in range(3):
            clear = ~maximum_filter(
                nodata, [1 if a == across else 2 * halo[a] + 1 for a in range(3)]
            )
            keep = clear if keep is None else keep & clear
    return keep, nodata


def _count_planes(
    plan: Plan, arrays: list[Any], edges: list[Array], margin: int, counts: Array, workers: int
) -> None:
    """Pool the planes of each cell. `arrays` are the voxels, mask and no-data, planes first."""
    depth, plane = len(arrays[0]), arrays[0][0]
    workers = _workers.worthwhile(workers, plan.cost * arrays[0].size)
    slabs = [
        (cell, *slab)
        for cell, (first, stop) in enumerate(pairwise(edges[0].clip(margin, depth - margin)))
        for slab in _workers.split(first, stop, workers)
        if first < stop
    ]
    lock = threading.Lock()

    def count_slab(slab: tuple[int, int, int]) -> None:
        cell, first, stop = slab
        own = np.zeros((1, *counts.shape[1:]), np.int64)
        for low, high in _workers.blocks(
            stop - first, max(_SLAB_BYTES // plane.nbytes, _LEAST_PLANES)
        ):
            voxels, keep, nodata = (_planes(a, first + low, first + high) for a in arrays)
            walk = Pass(plan, voxels, keep, nodata)
            walk.count_cells(own, 0, walk.count, edges[1], edges[2])
        with lock:
            counts[cell] += own[0]

    _workers.run(count_slab, slabs, workers)


def _planes(array: Any, first: int, stop: int) -> Any:
    """Some planes. Those that interleave in memory are separated first, which is far quicker."""
    if array is None:
        return None
    planes = array[first:stop]
    if planes.strides[0] != planes.itemsize:
        return planes
    return contiguous(planes.swapaxes(0, 1)).swapaxes(0, 1)
