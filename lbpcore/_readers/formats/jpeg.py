"""JPEG files, and the JPEG streams inside other formats.

libjpeg makes up the pixels of a damaged stream, and only warns. simplejpeg turns its first warning
into an error. It decodes the usual 8-bit streams, and imagecodecs the rest. imagecodecs decodes
them all on a Python for which simplejpeg has no build.
"""

import re
from contextlib import suppress
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image

from lbpcore._readers.drawn_masks import Loss, convert_picture
from lbpcore._readers.errors import BadSource, call_blaming_source
from lbpcore._readers.files import EncodedFile
from lbpcore._readers.formats import jpeg_header, jpeg_padding, pillow
from lbpcore._readers.images import LazyImage, ReadOptions
from lbpcore._readers.samples import ORIENTATION_TAG, is_sideways, turn_upright
from lbpcore._util.types import Array

try:
    import simplejpeg
except ModuleNotFoundError:
    simplejpeg = None

_OUTPUT_SPACES = {"Gray": "GRAY", "CMYK": "CMYK", "YCCK": "CMYK"}
_METADATA_MARKER = re.compile(jpeg_header.EXIF_OR_XMP)  # A pattern finds it quicker than `in`.
_SEGMENT_THAT_DECLARES_RGB = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"


def open_jpeg(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a JPEG file. Of a phone's MPO file, only the first picture is read."""
    content = file.content()
    size, space = _read_size_and_space(content)
    options.check_size(size)
    pillow.check_size_limit(size, content)
    # Pillow takes twice as long over a header as decoding a small picture takes.
    orientation = _read_orientation(content) if _METADATA_MARKER.search(content) else None

    def decode() -> Array:
        pixels = _decode(content, space)
        if pixels.shape[-1] == 4:  # Adobe's programs store CMYK inverted, and others follow them.
            inks = Image.frombytes("CMYK", size[::-1], pixels.tobytes(), "raw", "CMYK;I")
            pixels = np.asarray(inks.convert("RGB"))
        loss = Loss.NONE if options.role == "image" else find_loss(content)
        return turn_upright(convert_picture(pixels, options, loss), orientation)

    return LazyImage((), size[::-1] if is_sideways(orientation) else size, decode)


def find_loss(content: bytes) -> Loss:
    """Tell whether a stream's compression has changed its values."""
    return Loss.CERTAIN if jpeg_header.read_header(content).is_lossy else Loss.NONE


def decode_jpeg(content: bytes, is_rgb: bool = False) -> Array:
    """Decode a stream to rows, columns and samples, and refuse it if it shows damage.

    With `is_rgb`, three components are not taken for YCbCr unless the stream itself says so.
    """
    if is_rgb:
        content = jpeg_header.START + _SEGMENT_THAT_DECLARES_RGB + content[2:]
    _, space = _read_size_and_space(content)
    return _decode(content, space)


def _read_size_and_space(content: bytes) -> tuple[tuple[int, int], str | None]:
    """Return the size, and the colour space to ask of simplejpeg, or None if it cannot decode."""
    if simplejpeg is not None:
        try:
            height, width, space, _ = simplejpeg.decode_jpeg_header(content, strict=False)
            return (height, width), _OUTPUT_SPACES.get(space, "RGB")
        except (ValueError, KeyError):
            pass
    return jpeg_header.read_header(content).size, None


def _decode(content: bytes, space: str | None) -> Array:
    if space is not None:
        try:
            return simplejpeg.decode_jpeg(content, space)
        except ValueError:
            pass
    header = jpeg_header.read_header(content)
    if space is not None and header.is_usual:
        return _decode_despite_harmless_flaws(jpeg_header.tidy(content, header), space)
    if content.find(jpeg_header.END, header.stop) < 0:
        raise BadSource("it is cut short")
    return np.atleast_3d(imagecodecs.jpeg8_decode(content))


def _decode_despite_harmless_flaws(tidied: list[bytes], space: str) -> Array:
    """Decode the first of the streams that is sound, or else the stream without its padding."""
    for stream in tidied:
        try:
            return simplejpeg.decode_jpeg(stream, space)
        except ValueError as error:
            flaw = str(error)
    if "extraneous bytes" not in flaw:
        raise BadSource(flaw)
    decode_small = partial(simplejpeg.decode_jpeg, colorspace=space, min_height=1, min_width=1)
    for stream in jpeg_padding.without_padding(tidied[0], decode_small):
        with suppress(ValueError):
            return simplejpeg.decode_jpeg(stream, space)
    raise BadSource(
        f"it has stray bytes, which may be damage ({flaw}): if the picture looks right, save it "
        "again with another program"
    )


def _read_orientation(content: bytes) -> Any:
    with suppress(BadSource):
        return pillow.read_orientation(pillow.open_content(content))
    exif = Image.Exif()  # Pillow opens only 8-bit files, but it can read the others' EXIF.
    for segment in jpeg_header.read_header(content).segments:
        if segment.startswith(jpeg_header.EXIF_OR_XMP) and segment[4:8] == b"Exif":
            with suppress(BadSource):
                call_blaming_source(exif.load, segment[4:])
    return exif.get(ORIENTATION_TAG)
