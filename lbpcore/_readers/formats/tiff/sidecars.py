"""The files in which GDAL keeps a TIFF file's no-data, when that is not in the file itself."""

import os
import struct
from xml.etree import ElementTree

from lbpcore._readers.errors import BadSource

GDAL_MASK_SUFFIXES = ".msk", ".MSK"
GDAL_METADATA_SUFFIX = ".aux.xml"


def list_sidecars(path: str) -> list[str]:
    """List those that a file has."""
    return [sidecar for sidecar in (find_mask(path), _find_metadata(path)) if sidecar]


def find_mask(path: str) -> str | None:
    """Return the path of the mask beside a file, if there is one."""
    mask = path + (".MSK" if path[-1].isupper() and not os.path.isfile(path + ".msk") else ".msk")
    return mask if os.path.isfile(mask) else None


def _find_metadata(path: str) -> str | None:
    return path + GDAL_METADATA_SUFFIX if os.path.isfile(path + GDAL_METADATA_SUFFIX) else None


def declares_no_data(metadata: bytes) -> bool:
    """Tell whether the content of an .aux.xml file matters. Most hold only statistics."""
    return b"<NoDataValue" in metadata


def read_no_data(path: str) -> dict[str, str]:
    """Return the values that the .aux.xml beside a file declares, by the band's number from 1."""
    metadata_path = _find_metadata(path)
    if metadata_path is None:
        return {}
    with open(metadata_path, "rb") as file:
        metadata = file.read()
    if not declares_no_data(metadata):
        return {}
    try:
        bands = ElementTree.fromstring(metadata).iterfind("PAMRasterBand[@band][NoDataValue]")
        return {band.attrib["band"]: _exact_text(band.findall("NoDataValue")[0]) for band in bands}
    except (ElementTree.ParseError, ValueError, struct.error) as error:
        raise BadSource(f"its {GDAL_METADATA_SUFFIX} file is damaged: {error}") from None


def _exact_text(value: ElementTree.Element) -> str:
    """Return a value in full. GDAL writes 15 digits, and its bytes too if those are too few."""
    if exact := value.get("le_hex_equiv"):
        return str(struct.unpack("<d", bytes.fromhex(exact))[0])
    return (value.text or "").strip()
