"""Opening a DICOM file."""

import io
from typing import IO, Any

import numpy as np

from lbpcore._readers.drawn_masks import Drawing, recover_mask
from lbpcore._readers.errors import BadSource
from lbpcore._readers.files import EncodedFile
from lbpcore._readers.formats import voxels
from lbpcore._readers.formats.dicom import values
from lbpcore._readers.formats.dicom.attributes import read_number
from lbpcore._readers.formats.dicom.frames import FULL_YBRS, decode_frames, find_loss
from lbpcore._readers.formats.dicom.geometry import read_geometry
from lbpcore._readers.images import LazyImage, ReadOptions
from lbpcore._util.extras import needing
from lbpcore._util.types import Array

_GREYS = ("MONOCHROME1", "MONOCHROME2", "")
_COLOURS = ("RGB", "PALETTE COLOR", "YBR_ICT", "YBR_RCT", *FULL_YBRS)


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
            return values.look_up_colours(stored[..., 0], dataset)
        if n_samples > 1 or space == "PALETTE COLOR":
            return stored
        if options.role != "image":
            stored = recover_mask(Drawing(stored[..., 0]), find_loss(dataset), options.role)
        elif read_number(dataset, "BitsAllocated", 0) == 1:
            return stored * np.uint8(255)
        elif space == "MONOCHROME1":
            stored = values.invert(stored, dataset)
        return values.to_real_units(stored, dataset, options)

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
