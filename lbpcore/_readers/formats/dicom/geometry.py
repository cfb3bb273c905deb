"""Where the frames of a DICOM file lie in the patient."""

from typing import Any

import numpy as np

from lbpcore._readers import geometry
from lbpcore._readers.formats.dicom.attributes import find_frame_item, read_number, read_vector
from lbpcore._readers.images import Geometry
from lbpcore._util.types import Array


def read_geometry(dataset: Any, lengths: tuple[int, int, int]) -> Geometry | None:
    """Return where the frames lie, or None if the file does not say or they are points in time."""
    orientation = find_frame_item(dataset, 0, "PlaneOrientationSequence")
    axes = read_vector(orientation, "ImageOrientationPatient", 6)
    spacing = read_vector(find_frame_item(dataset, 0, "PixelMeasuresSequence"), "PixelSpacing", 2)
    origin = _position(dataset, 0)
    if axes is None or spacing is None or origin is None:
        return None
    steps = axes.reshape(2, 3) * spacing[::-1, None]
    if lengths[2] == 1:
        return geometry.make_geometry(steps, origin, lengths)
    moves = _moves_between_frames(dataset, np.cross(axes[:3], axes[3:]), lengths[2])
    if moves is None or not moves.any():
        return None
    slice_step = moves.mean(axis=0)
    if np.abs(moves - slice_step).max() > np.linalg.norm(slice_step) / 10:
        slice_step[:] = np.nan  # Frames that are unevenly spaced, or out of order, form no grid.
    return geometry.make_geometry(np.vstack([steps, slice_step]), origin, lengths)


def _moves_between_frames(dataset: Any, normal: Array, n_frames: int) -> Array | None:
    """Return the move from each frame's position to the next one's, or one move for all."""
    offsets = read_vector(dataset, "GridFrameOffsetVector", n_frames)
    if offsets is not None:
        return np.outer(np.diff(offsets), normal)
    if not dataset.get("PerFrameFunctionalGroupsSequence"):
        measures = find_frame_item(dataset, 0, "PixelMeasuresSequence")
        return normal[None] * read_number(measures, "SpacingBetweenSlices", 0)
    positions: Any = [_position(dataset, frame) for frame in range(n_frames)]
    return None if any(place is None for place in positions) else np.diff(positions, axis=0)


def _position(dataset: Any, frame: int) -> Array | None:
    plane = find_frame_item(dataset, frame, "PlanePositionSequence")
    return read_vector(plane, "ImagePositionPatient", 3)
