"""DICOM, NIfTI, NRRD and MetaImage files, through SimpleITK."""

import gzip
import math
import os
from typing import Any

from lbpcore._io.picture import Picture, Request, Samples, arranged, without_alpha
from lbpcore._util.extras import needing
from lbpcore._util.types import Array

SUFFIXES = ".dcm", ".dicom", ".ima", ".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"


def open_picture(name: str, is_dicom: bool, request: Request) -> Picture:
    with needing("medical"):
        import SimpleITK

    itk: Any = SimpleITK
    reader = itk.ImageFileReader()
    reader.SetFileName(name)
    if is_dicom:  # whatever it is called
        reader.SetImageIO("GDCMImageIO")
    _briefly(reader.ReadImageInformation)
    *outer, height, width = reversed(reader.GetSize())
    stack, n_samples = tuple(n for n in outer if n != 1), reader.GetNumberOfComponents()
    request.check_size((*stack, height, width))

    def decode() -> Array:
        if name.lower().endswith((".nii", ".nii.gz")):
            _check_length(name, reader)
        pixels = itk.GetArrayFromImage(_briefly(reader.Execute))
        if pixels.dtype.kind == "c" or pixels.size != math.prod(reader.GetSize()) * n_samples:
            raise ValueError("its pixels are not real numbers")
        if n_samples == 1:
            return arranged(pixels.reshape(*stack, height, width), Samples.GREY, request)
        pixels = pixels.reshape(*stack, height, width, n_samples)
        if n_samples == 3 and (is_dicom or pixels.itemsize == 1):
            return arranged(*without_alpha(pixels, request), request)
        return arranged(pixels, Samples.BANDS, request)

    return Picture(stack, (height, width), decode)


def _check_length(name: str, reader: Any) -> None:
    """ITK makes up the voxels that a NIfTI file lacks, or that fail gzip's checksum."""
    start, bits = (int(float(reader.GetMetaData(key))) for key in ("vox_offset", "bitpix"))
    with gzip.open(name) if name.lower().endswith(".gz") else open(name, "rb") as file:
        if file.seek(0, os.SEEK_END) < start + math.prod(reader.GetSize()) * bits // 8:
            raise ValueError("it is cut short")


def _briefly(call: Any) -> Any:
    """ITK's messages start with a place in its own source."""
    try:
        return call()
    except RuntimeError as error:
        raise ValueError(" ".join(str(error).split("\n", 1)[-1].split())) from None
