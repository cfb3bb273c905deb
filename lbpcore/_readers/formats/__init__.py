"""The file formats, with a module for each family. Importing this package loads the decoders."""

from collections.abc import Callable

import imagecodecs

from lbpcore._readers import suffixes
from lbpcore._readers.errors import BadSource
from lbpcore._readers.files import EncodedFile
from lbpcore._readers.formats import jpeg, metaimage, nifti, npy, nrrd, png, raster
from lbpcore._readers.formats.dicom import image as dicom
from lbpcore._readers.formats.pillow import convert_pillow_image
from lbpcore._readers.formats.tiff.image import open_tiff
from lbpcore._readers.images import LazyImage, ReadOptions

__all__ = ["convert_pillow_image", "metaimage", "nrrd", "open_any_format"]


_READERS_BY_SIGNATURE = (
    (dicom.has_signature, dicom.open_dicom),  # It comes first, since it may start like TIFF.
    (jpeg.has_signature, jpeg.open_jpeg),
    (imagecodecs.png_check, png.open_png),
    (imagecodecs.tiff_check, open_tiff),
    (imagecodecs.numpy_check, npy.open_npy),
    (nrrd.has_signature, nrrd.open_nrrd),
)
_READERS_BY_SUFFIX = (
    (suffixes.NIFTI, nifti.open_nifti),
    (suffixes.METAIMAGE, metaimage.open_metaimage),
    (suffixes.DICOM, dicom.open_dicom),
)


def open_any_format(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a file by its signature or, for the medical formats that may lack one, its suffix."""
    reader = _choose_reader(file)
    if options.level and reader is not open_tiff:
        options.check_level(1)
    return reader(file, options)


def _choose_reader(file: EncodedFile) -> Callable[[EncodedFile, ReadOptions], LazyImage]:
    if not file.head:
        raise BadSource("it is empty")
    for has_signature, reader in _READERS_BY_SIGNATURE:
        if has_signature(file.head):
            return reader
    for own_suffixes, reader in _READERS_BY_SUFFIX:
        if file.name.lower().endswith(own_suffixes):
            return reader
    return raster.open_raster
