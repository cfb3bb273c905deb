"""Where a medical file's voxels lie in the patient, and placing a mask by that."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from lbpcore._readers.errors import BadSource
from lbpcore._readers.images import Geometry, LazyImage
from lbpcore._util.inputs import as_mask
from lbpcore._util.types import Array

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_TOLERANCE = 0.1  # Two grids are the same if their corners are within this share of a voxel.


class _AxisMatch(NamedTuple):
    """Where one of a mask's axes lies along one of the image's."""

    mask_axis: int
    direction: int
    start: int


def make_geometry(steps: Array, origin: Array, lengths: tuple[int, ...]) -> Geometry:
    """Describe a grid of two or more axes, the fastest first. Only three of them count.

    Row i of `steps` is the move from one voxel to the next along axis i.
    """
    affine = np.eye(4)
    steps = steps[:3, :3]
    affine[: steps.shape[1], : len(steps)] = steps.T
    affine[: len(origin[:3]), 3] = origin[:3]
    if len(steps) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return Geometry(affine, (*lengths, 1)[:3])


def place_mask(mask: LazyImage, image: LazyImage, subject: str) -> LazyImage:
    """Put a medical mask on its image's grid, by flipping, transposing and padding it.

    A mask with other points in time than the image's comes back as it is. An error's message starts
    with `subject`.
    """
    own = mask.geometry
    grid = image.geometry
    assert own is not None and grid is not None
    if _time_axes(mask) not in ((), _time_axes(image)):
        return mask
    if own.lengths == grid.lengths and (_is_default(own) or _is_same(own, grid)):
        matches = [_AxisMatch(axis, 1, 0) for axis in range(3)]
    else:
        matches = _match_axes(own, grid, subject)

    # The arrays are transposed here, so that their first three axes are the geometry's.
    voxels = mask.read().reshape(-1, *own.lengths[::-1]).T
    placed = np.zeros((voxels.shape[3], *grid.lengths[::-1]), voxels.dtype).T
    voxels = voxels.transpose(*[match.mask_axis for match in matches], 3)
    voxels = voxels[tuple(slice(None, None, match.direction) for match in matches)]
    source = []
    target = []
    for match, length, room in zip(matches, voxels.shape, grid.lengths, strict=False):
        start = min(max(match.start, 0), room)
        stop = min(max(match.start + length, start), room)
        target.append(slice(start, stop))
        source.append(slice(start - match.start, stop - match.start))
    placed[tuple(target)] = voxels[tuple(source)]
    if np.count_nonzero(as_mask("mask", placed)) != np.count_nonzero(as_mask("mask", voxels)):
        raise BadSource(f"{subject} selects voxels that lie outside the image")

    n_volumes = math.prod(_time_axes(image))
    pixels = np.broadcast_to(placed.T, (n_volumes, *grid.lengths[::-1]))
    return LazyImage(image.stack, image.size, lambda: pixels.reshape(image.stack + image.size))


def is_same_grid(first: LazyImage, second: LazyImage) -> bool:
    """Tell whether two images of one shape may be taken voxel for voxel."""
    if first.geometry is None or second.geometry is None:
        return True
    return _is_default(second.geometry) or _is_same(second.geometry, first.geometry)


def _time_axes(image: LazyImage) -> tuple[int, ...]:
    """Return the lengths of the stack's axes, other than that of the slices."""
    assert image.geometry is not None
    return image.stack[:-1] if image.geometry.lengths[2] > 1 else image.stack


def _is_default(geometry: Geometry) -> bool:
    """Tell whether a geometry is what ITK or nibabel writes for a bare array."""
    return any(np.allclose(geometry.affine, axes, atol=1e-6) for axes in (np.eye(4), RAS_TO_LPS))


def _is_same(own: Geometry, grid: Geometry) -> bool:
    if _may_share_unit(own, grid) and np.array_equal(own.affine, grid.affine, equal_nan=True):
        return True
    return _deviation(_index_transform(own, grid) - np.eye(4)[:3], own) <= _TOLERANCE


def _may_share_unit(own: Geometry, grid: Geometry) -> bool:
    return own.unit == grid.unit or None in (own.unit, grid.unit)


def _index_transform(own: Geometry, grid: Geometry) -> Array:
    """Return the matrix from the mask's indices to the image's, or NaN if there is none."""
    affine = own.affine.copy()
    if own.lengths[2] == grid.lengths[2] == 1 and 0 in (affine[2, 3], grid.affine[2, 3]):
        affine[2, 3] = grid.affine[2, 3]  # A 2-D file cannot say at what height its slice lies.
    if not np.isfinite([affine, grid.affine]).all() or not np.linalg.det(grid.affine):
        return np.full((3, 4), np.nan)
    as_stored = np.linalg.solve(grid.affine, affine)[:3]
    # nibabel drops the unit when it copies an affine, and ITK converts it to millimetres. Units
    # differ a thousandfold, so a mask can lie on the grid in only one of them.
    if _may_share_unit(own, grid) and 0.1 < np.abs(as_stored[:, :2]).max() < 10:
        return as_stored
    affine[:3] *= (own.unit or 1) / (grid.unit or 1)
    return np.linalg.solve(grid.affine, affine)[:3]


def _deviation(difference: Array, own: Geometry) -> float:
    """Return how far the mask's corners move, in voxels, between two index transforms."""
    corners = np.array(list(product(*[(0, length - 1) for length in own.lengths], [1])))
    return float(np.abs(difference @ corners.T).max())


def _match_axes(own: Geometry, grid: Geometry, subject: str) -> list[_AxisMatch]:
    """Find the mask's axis for each of the image's, or refuse a mask on another grid."""
    transform = _index_transform(own, grid)
    rounded = np.rint(transform)
    long_axes = [axis for axis in range(3) if own.lengths[axis] > 1]
    moves = np.abs(rounded[:, long_axes])
    is_permutation = (moves.sum(axis=0) == 1).all() and (moves.sum(axis=1) <= 1).all()
    if not (is_permutation and _deviation(transform - rounded, own) <= _TOLERANCE):
        raise BadSource(
            f"{subject} lies on another grid than the image ({_describe(own)}, against "
            f"{_describe(grid)}): resample it to the image, or pass its voxels as an array"
        )
    single_axes = [axis for axis in range(3) if axis not in long_axes]
    matches = []
    for row in rounded:
        along = [axis for axis in long_axes if row[axis]]
        axis = along[0] if along else single_axes.pop()
        direction = int(row[axis]) if along else 1
        start = int(row[3]) - (own.lengths[axis] - 1) * (direction < 0)
        matches.append(_AxisMatch(axis, direction, start))
    return matches


def _describe(geometry: Geometry) -> str:
    affine = geometry.affine[:3] * (geometry.unit or 1)
    spacing = "x".join(f"{step:.4g}" for step in np.linalg.norm(affine[:, :3], axis=0))
    spacing = spacing.replace("nan", "uneven")
    origin = ", ".join(f"{place + 0:.5g}" for place in affine[:, 3])
    return f"{'x'.join(map(str, geometry.lengths))} voxels of {spacing} from ({origin})"
