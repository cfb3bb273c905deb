"""NIfTI files, whose headers nibabel reads."""

import gzip
import io
import math
from typing import Any

import numpy as np

from lbpcore._io import geometry
from lbpcore._io.errors import BadSource
from lbpcore._io.files import EncodedFile
from lbpcore._io.formats import voxels
from lbpcore._io.images import Geometry, LazyImage, ReadOptions
from lbpcore._util.extras import needing
from lbpcore._util.types import Array

_LONGEST_HEADER = 540
_INTENTS_WITH_COMPONENTS = range(1004, 1008)  # These are matrices and vectors, along axis 5.


def open_nifti(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a NIfTI-1 or NIfTI-2 file, which may be compressed."""
    encoding = "gzip" if file.head.startswith(b"\x1f\x8b") else "raw"
    with file.open() as stream:
        decoded = gzip.GzipFile(fileobj=stream) if encoding == "gzip" else stream
        start = decoded.read(_LONGEST_HEADER)
    header = _parse_header(start)
    lengths = tuple(map(int, header.get_data_shape()))
    dtype = header.get_data_dtype()
    n_colours = len(dtype.names or ())
    has_components = len(lengths) == 5 and int(header["intent_code"]) in _INTENTS_WITH_COMPONENTS
    shape = (*lengths[3::-1], lengths[4]) if has_components else (*lengths[::-1], n_colours or 1)
    offset = max(header.get_data_offset(), header.single_vox_offset)
    slope, intercept = header.get_slope_inter()

    def decode() -> Array:
        with file.open() as stream:
            stored_dtype = np.dtype(np.uint8) if n_colours else dtype
            stored = voxels.read_voxels(stream, encoding, stored_dtype, math.prod(shape), offset)
        if not n_colours and slope is not None and (slope, intercept) != (1, 0):
            slices = stored.reshape(-1, math.prod(lengths[:2]))
            scaled_dtype = np.float64 if stored.dtype == np.float64 else np.float32
            stored = voxels.rescale(slices, slope, intercept, scaled_dtype, options)
        return stored.reshape(shape[-1], -1).T if has_components else stored

    return voxels.make_volume(shape, decode, _read_geometry(header, lengths), options)


def _parse_header(start: bytes) -> Any:
    with needing("medical"):
        import nibabel

    for kind in (nibabel.Nifti2Header, nibabel.Nifti1Header):
        if kind.may_contain_header(start):
            # nibabel's checks would print remarks on many a good file.
            return kind.from_fileobj(io.BytesIO(start[: kind.sizeof_hdr]), check=False)
    raise BadSource("it is cut short, or is not NIfTI")


def _read_geometry(header: Any, lengths: tuple[int, ...]) -> Geometry:
    if header["sform_code"] > 0 or header["qform_code"] > 0:
        # The sign of the third axis is often left at 0, which stands for 1.
        header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
        header["pixdim"][1:4] = np.abs(header["pixdim"][1:4])
        with np.errstate(invalid="ignore"):
            affine = geometry.RAS_TO_LPS @ header.get_best_affine()
    else:
        affine = np.diag([*[abs(step) or 1 for step in header["pixdim"][1:4]], 1])
    return geometry.make_geometry(affine[:3, : min(len(lengths), 3)].T, affine[:3, 3], lengths)
