"""Histograms of volumes, taken plane by plane in three directions."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lbpcore._regions import histograms, sharing
from lbpcore._regions.divisions import check_regions, even_edges
from lbpcore._regions.labels import n_labels
from lbpcore._util import checks, machine, threads
from lbpcore._util.errors import BadInput
from lbpcore._util.inputs import MaskedStack
from lbpcore._util.types import Array
from lbpcore._walk import Plan, Walker, contiguous

# A direction is the axis that its planes are stacked along, then those of their rows and columns.
DIRECTIONS = (0, 1, 2), (1, 0, 2), (2, 0, 1)
_SLAB_BYTES = 1 << 19
_LEAST_PLANES = 64  # Planes that interleave in memory then use up each cache line that is read.


class VolumePlan(NamedTuple):
    """A plan for each direction, all with the same bins, and the halo along each axis."""

    plans: tuple[Plan, ...]
    halo: tuple[int, ...]


class _Volume(NamedTuple):
    """The voxels of one volume or a stack, and the arrays of the same shape that go with them."""

    voxels: Array
    mask: Array | None
    nodata: Array | None
    labels: Array | None

    def map(self, change: Callable[..., Array], *arguments: Any) -> "_Volume":
        """Apply `change(array, *arguments)` to each of the arrays that there are."""
        changed: Any = (None if array is None else change(array, *arguments) for array in self)
        return _Volume(*changed)

    def walker(self, plan: Plan) -> Walker:
        return Walker(plan, self.voxels, self.mask, self.nodata)


class _Slab(NamedTuple):
    """The planes from `first` to `stop`, which all lie in one layer of cells."""

    layer: int
    first: int
    stop: int


def volume_histogram(
    plan: VolumePlan,
    masked_stack: MaskedStack,
    grid: Any = None,
    window: Any = None,
    step: Any = None,
    labels: Array | None = None,
    norm: str | None = None,
    workers: int = 1,
    centred: Any = False,
) -> Array:
    """Give histograms whose axes are the stack's, the regions', the direction and the bin."""
    shape = masked_stack.pixels.shape
    least = tuple(2 * halo + 1 for halo in plan.halo)
    check_regions(grid, window, step, labels, 3, centred)
    if len(shape) < 3 or any(n < needed for n, needed in zip(shape[-3:], least, strict=True)):
        raise BadInput(
            f"volume must be (time, row, column) and at least {least}, but its shape is {shape}"
        )
    histograms.result_dtype(norm)
    cells = (1, 1, 1) if grid is None else checks.sizes("grid", grid, 3)
    regions = cells if labels is None else (n_labels(labels),)
    n_bins = plan.plans[0].n_bins
    counts = machine.allocate((*shape[:-3], *regions, 3, n_bins), np.int64, histograms.ADVICE)
    stack = _Volume(*masked_stack, labels)
    for index in np.ndindex(shape[:-3] if counts.size else 0):
        volume = _with_final_mask(plan, stack.map(np.ndarray.__getitem__, index))
        for k, axes in enumerate(DIRECTIONS):
            edges = [even_edges(shape[axis - 3], cells[axis]) for axis in axes]
            edges[0] = edges[0].clip(plan.halo[k], shape[k - 3] - plan.halo[k])
            own = counts[index][..., k, :]
            by_layer = own.transpose(*axes, 3) if labels is None else own[None]
            _count_planes(plan.plans[k], volume.map(np.transpose, axes), edges, by_layer, workers)
    result = histograms.normalised(plan.plans[0], counts, norm)
    return result[..., 0, 0, 0, :, :] if grid is None and labels is None else result


def _with_final_mask(plan: VolumePlan, volume: _Volume) -> _Volume:
    """Take the voxels beside no-data out of the mask: what one direction loses, all three lose."""
    given_mask = volume.mask
    can_be_unusable = volume.voxels.dtype.kind == "f" or volume.voxels.itemsize == 8
    if volume.nodata is not None or (given_mask is not None and can_be_unusable):
        for own_plan, axes in zip(plan.plans, DIRECTIONS, strict=True):
            walker = volume.map(np.transpose, axes).walker(own_plan)
            is_kept = np.zeros(volume.voxels.shape, bool)
            out = is_kept.transpose(axes).view(np.uint8)
            area = 0, walker.height, 0, walker.width
            walker.store(out, 0, walker.count, area, (0, 0), "validity")
            volume = volume._replace(mask=is_kept)
    if given_mask is not None and volume.mask is not None:
        inner = tuple(slice(halo, -halo) for halo in plan.halo)
        if not volume.mask[inner].any() and given_mask.any():
            raise BadInput(
                f"mask has no voxel with a code: each lies within {plan.halo} of the volume's "
                "faces, or beside no-data. Pad the volume, or use smaller radii"
            )
    return volume


def _count_planes(
    plan: Plan, volume: _Volume, edges: list[Array], counts: Array, workers: int
) -> None:
    """Count the planes along a volume's first axis, and pool those in each layer of cells.

    `edges` are the cells' along each axis. `counts` is `(layer, cell row, cell column, bin)` or,
    with labels, `(1, label, bin)`.
    """
    layer_edges, row_edges, col_edges = edges
    workers = threads.worthwhile(workers, plan.cost * volume.voxels.size)
    planes_at_once = max(_SLAB_BYTES // volume.voxels[0].nbytes, _LEAST_PLANES)

    def count(slab: _Slab, own: Array) -> None:
        for first in range(slab.first, slab.stop, planes_at_once):
            part = volume.map(_planes, first, min(first + planes_at_once, slab.stop))
            walker = part.walker(plan)
            if part.labels is None:
                walker.count_cells(own, 0, walker.count, row_edges, col_edges)
            else:
                area = 0, walker.height, 0, walker.width
                walker.count_labels(own, 0, walker.count, part.labels, area)

    slabs = [
        _Slab(layer, *bounds)
        for layer, (first, stop) in enumerate(pairwise(layer_edges.tolist()))
        for bounds in threads.split(first, stop, workers)
        if first < stop
    ]
    sharing.add_up(counts, lambda slab: slice(slab.layer, slab.layer + 1), count, slabs, workers)


def _planes(array: Array, first: int, stop: int) -> Array:
    """Take some planes. Those that interleave in memory are separated, which is far quicker."""
    planes = array[first:stop]
    if planes.strides[0] != planes.itemsize:
        return planes
    return contiguous(planes.swapaxes(0, 1)).swapaxes(0, 1)
