"""Opening a DICOM file, and giving its values in real units."""

import io
from typing import IO, Any

import numpy as np

from lbpcore._io.drawn_masks import Drawing, recover_mask
from lbpcore._io.errors import BadSource
from lbpcore._io.files import EncodedFile
from lbpcore._io.formats import voxels
from lbpcore._io.formats.dicom.attributes import count_bits_stored, find_frame_item, read_number
from lbpcore._io.formats.dicom.frames import FULL_YBRS, decode_frames, find_loss
from lbpcore._io.formats.dicom.geometry import read_geometry
from lbpcore._io.images import LazyImage, ReadOptions
from lbpcore._util.extras import needing
from lbpcore._util.types import Array, DType

_GREYS = ("MONOCHROME1", "MONOCHROME2", "")
_COLOURS = ("RGB", "PALETTE COLOR", "YBR_ICT", "YBR_RCT", *FULL_YBRS)


def has_signature(head: bytes) -> bool:
    """Tell whether a file is DICOM, without importing pydicom."""
    return head[128:132] == b"DICM"


def open_dicom(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a file of one or more frames."""
    with file.open() as stream:
        header = _read_dataset(stream, stop_before_pixels=True)
    if "Rows" not in header or "Columns" not in header:
        raise BadSource("it is cut short, or holds no picture")
    n_frames = int(read_number(header, "NumberOfFrames", 1)) or 1
    n_rows = int(read_number(header, "Rows", 0))
    n_columns = int(read_number(header, "Columns", 0))
    n_samples = int(read_number(header, "SamplesPerPixel", 1))
    space = str(header.get("PhotometricInterpretation") or "")
    if space not in _GREYS + _COLOURS:
        raise BadSource(f"its colour space, {space}, is not supported: convert it to RGB")
    stored_shape = n_frames, n_rows, n_columns, n_samples
    options.check_size(stored_shape[:3])
    has_palette = space == "PALETTE COLOR" and options.role == "image"

    def decode() -> Array:
        dataset = _read_dataset(io.BytesIO(file.content()))
        stored = decode_frames(dataset, stored_shape)
        if has_palette:
            return _look_up_colours(stored[..., 0], dataset)
        if n_samples > 1 or space == "PALETTE COLOR":
            return stored
        if options.role != "image":
            stored = recover_mask(Drawing(stored[..., 0]), find_loss(dataset), options.role)
        elif read_number(dataset, "BitsAllocated", 0) == 1:
            return stored * np.uint8(255)
        elif space == "MONOCHROME1":
            stored = _invert(stored, dataset)
        return _to_real_units(stored, dataset, options)

    shape = (*stored_shape[:3], 3 if has_palette else n_samples)
    grid = read_geometry(header, (n_columns, n_rows, n_frames))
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
        return stored.dtype.type(2 ** count_bits_stored(stored, dataset) - 1) - stored
    return -stored if stored.dtype.kind == "f" else ~stored


def _to_real_units(stored: Array, dataset: Any, options: ReadOptions) -> Array:
    """Apply the modality's table, or else each frame's scale."""
    from pydicom.pixels import apply_modality_lut

    if dataset.get("ModalityLUTSequence"):
        # pydicom finds the table's entries in the pixels' own dtype, which may overflow.
        return apply_modality_lut(stored.astype(np.int64), dataset)
    items = [
        find_frame_item(dataset, i, "PixelValueTransformationSequence") for i in range(len(stored))
    ]
    slopes = np.array([read_number(item, "RescaleSlope", 1.0) or 1.0 for item in items])
    intercepts = np.array([read_number(item, "RescaleIntercept", 0) for item in items])
    if "DoseGridScaling" in dataset:
        slopes[:] = read_number(dataset, "DoseGridScaling", 1)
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
        n_values = 2 ** count_bits_stored(stored, dataset)
        lowest = -(n_values // 2) if stored.dtype.kind == "i" else 0
        ends = np.outer([float(lowest), float(lowest + n_values - 1)], slopes) + intercepts
        for name in ("uint8", "int8", "uint16", "int16", "uint32", "int32"):
            if np.iinfo(name).min <= ends.min() and ends.max() <= np.iinfo(name).max:
                return np.dtype(name)
    return np.dtype(np.float64)
