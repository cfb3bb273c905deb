"""NIfTI files, which nibabel reads."""

import gzip
import io
import math
from typing import IO, Any

import imagecodecs
import numpy as np

from lbpcore._readers import geometry
from lbpcore._readers.errors import BadSource
from lbpcore._readers.files import EncodedFile
from lbpcore._readers.formats import compression, voxels
from lbpcore._readers.images import Geometry, LazyImage, ReadOptions
from lbpcore._util.extras import needing
from lbpcore._util.types import Array

_INTENTS_WITH_COMPONENTS = range(1004, 1008)  # These are matrices and vectors, along axis 5.
_MILLIMETRES_BY_UNIT = {1: 1000, 2: 1, 3: 0.001}  # The code is in the low three bits of xyzt_units.


def open_nifti(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a NIfTI-1 or NIfTI-2 file, which may be compressed."""
    is_compressed = bool(imagecodecs.gzip_check(file.head))
    with file.open() as stream:
        header = _read_header(gzip.GzipFile(fileobj=stream, mode="rb") if is_compressed else stream)
    lengths = tuple(map(int, header.get_data_shape()))  # The fastest axis comes first.
    n_colours = len(header.get_data_dtype().names or ())
    has_components = len(lengths) == 5 and int(header["intent_code"]) in _INTENTS_WITH_COMPONENTS
    shape = (*lengths[3::-1], lengths[4]) if has_components else (*lengths[::-1], n_colours or 1)

    def decode() -> Array:
        with file.open() as stream:
            stored = _read_stored(stream, header, is_compressed).T
        if n_colours:
            return stored.view(np.uint8)
        scaled = _apply_scale(stored, header, options)
        return np.moveaxis(scaled, 0, -1) if has_components else scaled

    return voxels.make_volume(shape, decode, _read_geometry(header, lengths), options)


def _read_header(stream: Any) -> Any:
    with needing("medical"):
        import nibabel

    start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    for kind in (nibabel.Nifti2Header, nibabel.Nifti1Header):
        if kind.may_contain_header(start):
            # nibabel's checks would print remarks on many a good file.
            header = kind(start[: kind.sizeof_hdr], check=False)
            header.set_data_offset(max(header.get_data_offset(), header.single_vox_offset))
            return header
    raise BadSource("it is cut short, or is not NIfTI")


def _read_stored(stream: IO[bytes], header: Any, is_compressed: bool) -> Array:
    """Read the voxels without their scale.

    nibabel would stop before gzip's checksum, and fill the memory before it found a file too short.
    """
    from nibabel.arrayproxy import ArrayProxy

    dtype = header.get_data_dtype()
    if not dtype.names and (dtype.kind not in "uif" or dtype.itemsize > 8):
        raise BadSource("its pixels are not real numbers of a supported type")
    n_bytes = header.get_data_offset() + math.prod(header.get_data_shape()) * dtype.itemsize
    if is_compressed:
        stream = io.BytesIO(compression.decode(stream, "gzip", n_bytes))
    else:
        compression.check_length(stream, n_bytes)
    return np.asarray(ArrayProxy(stream, header, mmap=False).get_unscaled())


def _apply_scale(stored: Array, header: Any, options: ReadOptions) -> Array:
    """Scale to float32 as ITK does, unless the file has float64."""
    slope, intercept = header.get_slope_inter()
    if slope is None or (slope, intercept) == (1, 0):
        return stored
    dtype = np.float64 if stored.dtype.type is np.float64 else np.float32
    slices = stored.reshape(-1, math.prod(stored.shape[-2:]))
    return voxels.rescale(slices, slope, intercept, dtype, options).reshape(stored.shape)


def _read_geometry(header: Any, lengths: tuple[int, ...]) -> Geometry:
    if header["sform_code"] > 0 or header["qform_code"] > 0:
        # The sign of the third axis is often left at 0, which stands for 1.
        header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
        header["pixdim"][1:4] = np.abs(header["pixdim"][1:4])
        with np.errstate(invalid="ignore"):
            affine = geometry.RAS_TO_LPS @ header.get_best_affine()
    else:
        affine = np.diag([*[abs(step) or 1 for step in header["pixdim"][1:4]], 1])
    found = geometry.make_geometry(affine[:3, : min(len(lengths), 3)].T, affine[:3, 3], lengths)
    return found._replace(unit=_MILLIMETRES_BY_UNIT.get(int(header["xyzt_units"]) & 7))
