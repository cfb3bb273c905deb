"""Histograms of volumes, taken plane by plane in three directions."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lbpcore._engine.plan import Plan
from lbpcore._engine.planes import contiguous
from lbpcore._engine.walker import Walker
from lbpcore._execution import histograms, walks
from lbpcore._execution.inputs import MaskedStack
from lbpcore._execution.regions import check_regions, even_edges
from lbpcore._util import checks, machine, threads
from lbpcore._util.types import Array

# For each direction: the axis that its planes are cut across, then their rows' and columns'.
DIRECTIONS = (0, 1, 2), (1, 0, 2), (2, 0, 1)
_SLAB_BYTES = 1 << 19
_LEAST_PLANES = 64  # those that interleave then use up each cache line that is read


class VolumePlan(NamedTuple):
    """A plan for each direction, with the same bins, and the halo along each axis."""

    plans: tuple[Plan, ...]
    halo: tuple[int, ...]


def histogram(
    plan: VolumePlan,
    masked_stack: MaskedStack,
    grid: Any = None,
    window: Any = None,
    step: Any = None,
    labels: Array | None = None,
    norm: str | None = None,
    workers: int = 1,
) -> Array:
    """The stack's axes, the regions' axes, the three directions, then the bins."""
    shape, least = masked_stack.pixels.shape, tuple(2 * h + 1 for h in plan.halo)
    check_regions(grid, window, step, labels, 3)
    if len(shape) < 3 or any(n < needed for n, needed in zip(shape[-3:], least, strict=True)):
        raise ValueError(
            f"volume must be (time, row, column) and at least {least}, but its shape is {shape}"
        )
    histograms.result_dtype(norm)
    cells = (1, 1, 1) if grid is None else checks.sizes("grid", grid, 3)
    regions = cells if labels is None else (histograms.n_labels(labels),)
    n_bins = plan.plans[0].n_bins
    counts = machine.allocate((*shape[:-3], *regions, 3, n_bins), np.int64, histograms.ADVICE)
    for index in np.ndindex(shape[:-3] if counts.size else 0):
        volume = _counted(plan, MaskedStack(*(_picked(array, index) for array in masked_stack)))
        for k, axes in enumerate(DIRECTIONS):
            arrays = [_turned(a, axes) for a in (*volume, _picked(labels, index))]
            target = counts[index][..., k, :]
            edges = [even_edges(shape[axis - 3], cells[axis]) for axis in axes]
            edges[0] = edges[0].clip(plan.halo[k], shape[k - 3] - plan.halo[k])
            by_cell = target.transpose(*axes, 3) if labels is None else target[None]
            _count_planes(plan.plans[k], arrays, edges, by_cell, workers)
    result = histograms.normalised(plan.plans[0], counts, norm)
    return result[..., 0, 0, 0, :, :] if grid is None and labels is None else result


def _picked(array: Any, index: Any) -> Any:
    return None if array is None else array[index]


def _turned(array: Any, axes: tuple[int, ...]) -> Any:
    return None if array is None else array.transpose(axes)


def _counted(plan: VolumePlan, volume: MaskedStack) -> MaskedStack:
    """With the voxels that count as its mask: what one direction loses to no-data, all lose."""
    voxels, mask, nodata = volume
    may_exclude = mask is not None and (voxels.dtype.kind == "f" or voxels.itemsize == 8)
    for each, axes in zip(plan.plans, DIRECTIONS, strict=True):
        if nodata is not None or may_exclude:
            walker = Walker(each, *(_turned(a, axes) for a in (voxels, mask, nodata)))
            mask = np.zeros(voxels.shape, bool)
            out, area = _turned(mask, axes).view(np.uint8), (0, walker.height, 0, walker.width)
            walker.store(out, 0, walker.count, area, (0, 0), "whether kept")
    inner = tuple(slice(h, -h) for h in plan.halo)
    if volume.mask is not None and not _picked(mask, inner).any() and volume.mask.any():
        raise ValueError(
            f"mask has no voxel with a code: each lies within {plan.halo} of the volume's faces, "
            "or beside no-data. Pad the volume, or use smaller radii"
        )
    return MaskedStack(voxels, mask, nodata)


def _count_planes(
    plan: Plan, arrays: list[Any], edges: list[Array], counts: Array, workers: int
) -> None:
    """Pool the planes of each cell. `arrays` are the masked_stack and the labels, planes first."""
    workers = threads.worthwhile(workers, plan.cost * arrays[0].size)
    thickness = max(_SLAB_BYTES // arrays[0][0].nbytes, _LEAST_PLANES)

    def count_slab(slab: tuple[int, int, int], own: Array) -> None:
        _, first, stop = slab
        for low in range(first, stop, thickness):
            *masked_stack, labels = (_planes(a, low, min(low + thickness, stop)) for a in arrays)
            walker = Walker(plan, *masked_stack)
            if labels is None:
                walker.count_cells(own, 0, walker.count, edges[1], edges[2])
            else:
                area = 0, walker.height, 0, walker.width
                walker.count_labels(own, 0, walker.count, labels, area)

    slabs = [
        (cell, *slab)
        for cell, (first, stop) in enumerate(pairwise(edges[0].tolist()))
        for slab in threads.split(first, stop, workers)
        if first < stop
    ]
    walks.add_up(counts, lambda slab: slice(slab[0], slab[0] + 1), count_slab, slabs, workers)


def _planes(array: Any, first: int, stop: int) -> Any:
    """Some planes. Those that interleave in memory are separated first, which is far quicker."""
    if array is None:
        return None
    planes = array[first:stop]
    if planes.strides[0] != planes.itemsize:
        return planes
    return contiguous(planes.swapaxes(0, 1)).swapaxes(0, 1)
