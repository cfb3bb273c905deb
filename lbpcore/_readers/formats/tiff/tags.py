"""The numbers of the TIFF tags that matter here."""

import tifffile


def _numbers(*names: str) -> frozenset[int]:
    return frozenset(tifffile.TIFF.TAGS[name] for name in names)


NO_DATA = tifffile.TIFF.TAGS["GDAL_NODATA"]
RENUMBERED_NO_DATA = NO_DATA + 1  # No tag has this number. `quiet_stream` gives the reason for it.
XMP = tifffile.TIFF.TAGS["XMP"]

GEOREFERENCING = _numbers(
    "ModelPixelScaleTag", "ModelTiepointTag", "ModelTransformationTag", "GeoKeyDirectoryTag"
)

# With these, MD Gel, MetaMorph and Zeiss describe a whole stack on its first page.
WHOLE_STACK = _numbers("MDFileTag", "UIC1tag", "CZ_LSMINFO")

# A page that lost one of these would be read, but wrongly.
MEANINGFUL = GEOREFERENCING | _numbers(
    "BitsPerSample",
    "ImageDescription",
    "ColorMap",
    "SubIFDs",
    "ExtraSamples",
    "SampleFormat",
    "GDAL_NODATA",
)
MEANINGFUL |= {RENUMBERED_NO_DATA}

# These may differ between pages that are read in the same way.
INCIDENTAL = _numbers(
    "StripOffsets",
    "StripByteCounts",
    "TileOffsets",
    "TileByteCounts",
    "ImageDescription",
    "XResolution",
    "YResolution",
    "PageName",
    "PageNumber",
    "Software",
    "DateTime",
    "IJMetadataByteCounts",
    "IJMetadata",
)
