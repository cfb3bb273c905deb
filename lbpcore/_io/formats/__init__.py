"""Choosing the reader for a file. Importing this module loads the decoders."""

from lbpcore._io import suffixes
from lbpcore._io.errors import BadSource
from lbpcore._io.files import EncodedFile
from lbpcore._io.formats import dicom, jpeg, nifti, npy, pillow, raster, text_headers
from lbpcore._io.formats.pillow import convert_pillow_image
from lbpcore._io.formats.text_headers import find_data_files
from lbpcore._io.formats.tiff import image as tiff
from lbpcore._io.images import LazyImage, ReadOptions

__all__ = ["convert_pillow_image", "find_data_files", "open_any_format"]


def open_any_format(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a file by its signature or, for the medical formats that may lack one, its suffix."""
    head = file.head
    if not head:
        raise BadSource("it is empty")
    is_dicom = head[128:132] == b"DICM"  # The bytes before this may be a TIFF header.
    if head[:2] in (b"II", b"MM") and not is_dicom:
        return tiff.open_tiff(file, options)
    if options.level:
        options.check_level(1)
    if is_dicom:
        return dicom.open_dicom(file, options)
    if head[:2] == b"\xff\xd8":
        return jpeg.open_jpeg(file.content(), options)
    if head[:4] == b"\x89PNG" and len(head) > 32:
        return raster.open_png(file.content(), options)
    if head[:6] == b"\x93NUMPY":
        return npy.open_npy(file, options)
    name = file.name.lower()
    if name.endswith(suffixes.NIFTI):
        return nifti.open_nifti(file, options)
    if head[:4] == b"NRRD" or name.endswith(suffixes.METAIMAGE):
        return text_headers.open_nrrd_or_metaimage(file, options)
    if name.endswith(suffixes.DICOM):
        return dicom.open_dicom(file, options)
    if not file.is_small:  # A large file of another kind must not be read for nothing.
        with file.open() as stream:
            pillow.identify(stream)
    return raster.open_raster(file.content(), options)
