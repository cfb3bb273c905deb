"""DICOM files, which pydicom reads. imagecodecs decodes the frames of the JPEG families."""

import io
from typing import IO, Any

import imagecodecs
import numpy as np

from lbpcore._io import geometry
from lbpcore._io.drawn_masks import Drawing, Loss, recover_mask
from lbpcore._io.errors import BadSource, call_blaming_source
from lbpcore._io.files import EncodedFile
from lbpcore._io.formats import jpeg, jpeg2000, voxels
from lbpcore._io.images import Geometry, LazyImage, ReadOptions
from lbpcore._util.extras import needing
from lbpcore._util.types import Array, DType

_GREYS = ("MONOCHROME1", "MONOCHROME2", "")
_FULL_YBRS = ("YBR_FULL", "YBR_FULL_422")
_COLOURS = ("RGB", "PALETTE COLOR", "YBR_ICT", "YBR_RCT", *_FULL_YBRS)


def open_dicom(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a file of one or more frames."""
    with file.open() as stream:
        header = _read_dataset(stream, stop_before_pixels=True)
    if "Rows" not in header or "Columns" not in header:
        raise BadSource("it is cut short, or holds no picture")
    n_frames = int(_number(header, "NumberOfFrames", 1)) or 1
    n_rows = int(_number(header, "Rows", 0))
    n_columns = int(_number(header, "Columns", 0))
    n_samples = int(_number(header, "SamplesPerPixel", 1))
    space = str(header.get("PhotometricInterpretation") or "")
    if space not in _GREYS + _COLOURS:
        raise BadSource(f"its colour space, {space}, is not supported: convert it to RGB")
    stored_shape = n_frames, n_rows, n_columns, n_samples
    options.check_size(stored_shape[:3])
    has_palette = space == "PALETTE COLOR" and options.role == "image"

    def decode() -> Array:
        dataset = _read_dataset(io.BytesIO(file.content()))
        stored = _decode_frames(dataset, stored_shape)
        if has_palette:
            return _look_up_colours(stored[..., 0], dataset)
        if n_samples > 1 or space == "PALETTE COLOR":
            return stored
        if options.role != "image":
            stored = recover_mask(Drawing(stored[..., 0]), _find_loss(dataset), options.role)
        elif _number(dataset, "BitsAllocated", 0) == 1:
            return stored * np.uint8(255)
        elif space == "MONOCHROME1":
            stored = _invert(stored, dataset)
        return _to_real_units(stored, dataset, options)

    shape = (*stored_shape[:3], 3 if has_palette else n_samples)
    grid = _read_geometry(header, (n_columns, n_rows, n_frames))
    return voxels.make_volume(shape, decode, grid, options, is_colour=True)


def _read_dataset(stream: IO[bytes], stop_before_pixels: bool = False) -> Any:
    with needing("medical"):
        import pydicom

    dataset = pydicom.dcmread(stream, force=True, stop_before_pixels=stop_before_pixels)
    if not dataset.file_meta.get("TransferSyntaxUID"):  # Old files have no meta information.
        is_implicit, is_little_endian = dataset.original_encoding
        syntax = pydicom.uid.ExplicitVRLittleEndian
        if is_implicit:
            syntax = pydicom.uid.ImplicitVRLittleEndian
        elif not is_little_endian:
            syntax = pydicom.uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def _number(dataset: Any, keyword: str, default: float) -> float:
    value = dataset.get(keyword)
    if value is None or value == "":
        return default
    number = call_blaming_source(lambda: float(np.ravel(value)[0]))
    if not np.isfinite(number):
        raise BadSource(f"its {keyword} is {number}")
    return number


def _of_frame(dataset: Any, frame: int, macro: str) -> Any:
    """Return the item of a functional group that holds for a frame, or else the dataset itself."""

    def find() -> Any:
        own = dataset.get("PerFrameFunctionalGroupsSequence")
        shared = dataset.get("SharedFunctionalGroupsSequence")
        for group in (own[frame] if own else {}, shared[0] if shared else {}):
            if group.get(macro):
                return group[macro][0]
        return dataset

    return call_blaming_source(find)


def _find_loss(dataset: Any) -> Loss:
    from pydicom import uid

    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
        return Loss.CERTAIN
    is_maybe_lossy = syntax in (uid.JPEG2000, uid.HTJ2K, uid.JPEGLSNearLossless)
    return Loss.POSSIBLE if is_maybe_lossy else Loss.NONE


def _decode_frames(dataset: Any, shape: tuple[int, ...]) -> Array:
    """Return the stored values by frame, row, column and sample, with any YBR as RGB."""
    from pydicom import encaps, pixels, uid

    syntax = dataset.file_meta.TransferSyntaxUID
    families = uid.JPEGTransferSyntaxes + uid.JPEGLSTransferSyntaxes + uid.JPEG2000TransferSyntaxes
    if syntax not in families:
        stored = pixels.pixel_array(dataset, allow_excess_frames=False)
        return stored.reshape(shape).astype(stored.dtype.newbyteorder("="), copy=False)

    dtype = pixels.utils.pixel_dtype(dataset)
    frames = []
    for content in encaps.generate_frames(dataset.PixelData, number_of_frames=shape[0]):
        frame = _decode_frame(content, dataset)
        if frame.shape != shape[1:]:
            raise BadSource(f"it is damaged: a frame has shape {frame.shape}, not {shape[1:]}")
        frames.append(_to_dtype(frame, dtype, dataset))
    if len(frames) < shape[0]:
        raise BadSource("it is cut short")
    if syntax in uid.JPEG2000TransferSyntaxes:  # Where they differ, the stream's depth is right.
        dataset.BitsStored = jpeg2000.read_components(content).bits
    return np.stack(frames[: shape[0]])


def _decode_frame(content: bytes, dataset: Any) -> Array:
    from pydicom import pixels, uid

    syntax = dataset.file_meta.TransferSyntaxUID
    is_ybr = dataset.get("PhotometricInterpretation") in _FULL_YBRS
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
        return jpeg.decode_jpeg(content, is_rgb=dataset.get("PhotometricInterpretation") == "RGB")
    if syntax in uid.JPEGTransferSyntaxes:
        frame = jpeg.decode_jpeg(content, is_rgb=True)  # Lossless JPEG converts no colours.
    elif syntax in uid.JPEGLSTransferSyntaxes:
        if jpeg.END not in content:  # The codec would take many seconds to find that out.
            raise BadSource("it is cut short")
        frame = np.atleast_3d(imagecodecs.jpegls_decode(content))
    else:
        frame = np.atleast_3d(imagecodecs.jpeg2k_decode(content))
        is_ybr = is_ybr and not jpeg2000.read_components(content).is_converted_to_rgb
    return pixels.convert_color_space(frame, "YBR_FULL", "RGB") if is_ybr else frame


def _bits_stored(stored: Array, dataset: Any) -> int:
    return int(np.clip(_number(dataset, "BitsStored", 64), 1, 8 * stored.itemsize))


def _to_dtype(frame: Array, dtype: DType, dataset: Any) -> Array:
    """Convert a decoded frame, and extend the sign of signed values that were coded as unsigned."""
    if frame.itemsize > dtype.itemsize:
        raise BadSource("it is damaged: a frame has more bits than the header says")
    converted = frame.astype(dtype, copy=False)
    if dtype.kind != "i" or frame.dtype.kind == "i":
        return converted
    n_unused = 8 * dtype.itemsize - _bits_stored(converted, dataset)
    return (converted << n_unused) >> n_unused


def _look_up_colours(indices: Array, dataset: Any) -> Array:
    """Apply the palette. Its colours are as deep as the indices, as in GDCM."""
    from pydicom.pixels import apply_color_lut

    colours = apply_color_lut(indices, dataset)[..., :3]
    if colours.itemsize > indices.itemsize:
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
    return colours


def _invert(stored: Array, dataset: Any) -> Array:
    """Make black the lowest value, in a file where white is."""
    if stored.dtype.kind == "u":
        return stored.dtype.type(2 ** _bits_stored(stored, dataset) - 1) - stored
    return -stored if stored.dtype.kind == "f" else ~stored


def _to_real_units(stored: Array, dataset: Any, options: ReadOptions) -> Array:
    """Apply the modality's table, or else each frame's scale."""
    from pydicom.pixels import apply_modality_lut

    if dataset.get("ModalityLUTSequence"):
        # pydicom finds the table's entries in the pixels' own dtype, which may overflow.
        return apply_modality_lut(stored.astype(np.int64), dataset)
    items = [_of_frame(dataset, i, "PixelValueTransformationSequence") for i in range(len(stored))]
    slopes = np.array([_number(item, "RescaleSlope", 1.0) or 1.0 for item in items])
    intercepts = np.array([_number(item, "RescaleIntercept", 0) for item in items])
    if "DoseGridScaling" in dataset:
        slopes[:] = _number(dataset, "DoseGridScaling", 1)
    if (slopes == 1).all() and not intercepts.any():
        return stored
    dtype = _narrowest_dtype(stored, dataset, slopes, intercepts)
    if dtype.kind == "f":
        return voxels.rescale(stored, slopes, intercepts, dtype, options)
    frames = stored.reshape(len(stored), -1).astype(dtype)
    # The result fits the dtype, so any overflow on the way cancels out.
    frames *= slopes.astype(np.int64).astype(dtype)[:, None]
    frames += intercepts.astype(np.int64).astype(dtype)[:, None]
    return frames


def _narrowest_dtype(stored: Array, dataset: Any, slopes: Array, intercepts: Array) -> DType:
    """Return the dtype that holds every value that the scale can give, as GDCM chooses it."""
    if stored.dtype.kind != "f" and not (slopes % 1).any() and not (intercepts % 1).any():
        n_values = 2 ** _bits_stored(stored, dataset)
        lowest = -(n_values // 2) if stored.dtype.kind == "i" else 0
        ends = np.outer([float(lowest), float(lowest + n_values - 1)], slopes) + intercepts
        for name in ("uint8", "int8", "uint16", "int16", "uint32", "int32"):
            if np.iinfo(name).min <= ends.min() and ends.max() <= np.iinfo(name).max:
                return np.dtype(name)
    return np.dtype(np.float64)


def _read_geometry(dataset: Any, lengths: tuple[int, int, int]) -> Geometry | None:
    """Return where the frames lie, or None if the file does not say or they are points in time."""
    axes = _vector(_of_frame(dataset, 0, "PlaneOrientationSequence"), "ImageOrientationPatient", 6)
    spacing = _vector(_of_frame(dataset, 0, "PixelMeasuresSequence"), "PixelSpacing", 2)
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
    offsets = _vector(dataset, "GridFrameOffsetVector", n_frames)
    if offsets is not None:
        return np.outer(np.diff(offsets), normal)
    if not dataset.get("PerFrameFunctionalGroupsSequence"):
        measures = _of_frame(dataset, 0, "PixelMeasuresSequence")
        return normal[None] * _number(measures, "SpacingBetweenSlices", 0)
    positions: Any = [_position(dataset, frame) for frame in range(n_frames)]
    return None if any(place is None for place in positions) else np.diff(positions, axis=0)


def _position(dataset: Any, frame: int) -> Array | None:
    return _vector(_of_frame(dataset, frame, "PlanePositionSequence"), "ImagePositionPatient", 3)


def _vector(dataset: Any, keyword: str, length: int) -> Array | None:
    """Return an attribute of so many numbers, or None if it is absent or garbled."""
    try:
        values = call_blaming_source(lambda: np.array(dataset.get(keyword), float))
    except BadSource:
        return None
    return values if values.shape == (length,) and np.isfinite(values).all() else None
