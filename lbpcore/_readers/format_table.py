"""The formats of image files. A new one needs a module in `formats`, and an entry here.

The decoders take long to import. So the table only names its functions, and `load` imports one when
a file first needs it.
"""

import pkgutil
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple


class FileFormat(NamedTuple):
    """A format, or a family of them.

    Attributes
    ----------
    reader : str
        The function that opens an `EncodedFile`, given the `ReadOptions`.
    suffixes : tuple of str
        Those by which a search of a folder finds its files.
    packages : tuple of str
        The packages that it calls. Given a damaged file, they raise errors of every type.
    signature : pattern, optional
        What its files start with.
    is_told_by_suffix : bool
        Whether a file without any signature has this format, if it has one of the suffixes.
    companions : str, optional
        The function that lists the further files that a path's pixels depend on.
    """

    reader: str
    suffixes: tuple[str, ...]
    packages: tuple[str, ...] = ()
    signature: re.Pattern[bytes] | None = None
    is_told_by_suffix: bool = False
    companions: str | None = None


TIFF = FileFormat(
    "formats.tiff.image:open_tiff",
    suffixes=(
        *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".ptiff", ".gtif", ".gtiff", ".cog"),
        *(".svs", ".ndpi", ".qptiff", ".scn", ".bif", ".lsm", ".stk"),
    ),
    packages=("tifffile", "imagecodecs", "xml"),
    signature=re.compile(rb"II[*+]\0|MM\0[*+]|EP\*\0"),
    companions="formats.tiff.sidecars:list_sidecars",
)
_RASTER = FileFormat(  # It takes any file that no other claims, since Pillow tells these apart.
    "formats.raster:open_raster",
    suffixes=(
        *(".jp2", ".j2k", ".j2c", ".jpx", ".avif", ".bmp", ".gif", ".webp"),
        *(".pgm", ".ppm", ".pbm", ".pnm", ".ras", ".sun"),
    ),
    packages=("PIL", "imagecodecs", "netpbmfile"),
)
FORMATS = (
    FileFormat(  # It comes first, since it may start like TIFF.
        "formats.dicom.image:open_dicom",
        suffixes=(".dcm", ".dicom", ".ima"),
        packages=("pydicom", "imagecodecs"),
        signature=re.compile(rb".{128}DICM", re.DOTALL),
        is_told_by_suffix=True,
    ),
    FileFormat(
        "formats.jpeg:open_jpeg",
        suffixes=(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
        packages=("simplejpeg", "imagecodecs", "PIL"),
        signature=re.compile(rb"\xff\xd8"),
    ),
    FileFormat(
        "formats.png:open_png",
        suffixes=(".png", ".apng"),
        packages=("imagecodecs", "PIL"),
        signature=re.compile(rb"\x89PNG\r\n\x1a\n"),
    ),
    TIFF,
    FileFormat("formats.npy:open_npy", suffixes=(".npy",), signature=re.compile(rb"\x93NUMPY")),
    FileFormat(
        "formats.nrrd:open_nrrd",
        suffixes=(".nrrd", ".nhdr"),
        packages=("nrrd",),
        signature=re.compile(rb"NRRD"),
        companions="formats.nrrd:list_companions",
    ),
    FileFormat(
        "formats.nifti:open_nifti",
        suffixes=(".nii", ".nii.gz"),
        packages=("nibabel", "gzip"),
        is_told_by_suffix=True,
    ),
    FileFormat(
        "formats.metaimage:open_metaimage",
        suffixes=(".mha", ".mhd"),
        packages=("nrrd",),
        is_told_by_suffix=True,
        companions="formats.metaimage:list_companions",
    ),
    _RASTER,
)

IMAGE_SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.suffixes)
PACKAGES = frozenset(package for each in FORMATS for package in each.packages)


def find_format(head: bytes, name: str) -> FileFormat:
    """Tell a file's format by its first bytes, or else by its name."""
    for each in FORMATS:
        if each.signature and each.signature.match(head):
            return each
    for each in FORMATS:
        if each.is_told_by_suffix and name.lower().endswith(each.suffixes):
            return each
    return _RASTER


@cache
def load(function: str) -> Callable[..., Any]:
    """Import a function that is named as "module:function", within this package."""
    return pkgutil.resolve_name(f"{__package__}.{function}")
