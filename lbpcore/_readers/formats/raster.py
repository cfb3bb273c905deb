"""WebP, AVIF, JPEG 2000, Netpbm, BMP, GIF and Sun raster files.

Pillow tells these formats apart, and reads their headers. It decodes GIF and Sun raster too. The
others have decoders that are quicker, or keep every bit of a deep picture.
"""

from contextlib import suppress
from typing import Any

import imagecodecs

from lbpcore._readers.drawn_masks import Loss, convert_picture
from lbpcore._readers.files import EncodedFile
from lbpcore._readers.formats import pillow
from lbpcore._readers.formats.jpeg2000 import decode_jpeg2000
from lbpcore._readers.formats.netpbm import decode_netpbm
from lbpcore._readers.images import LazyImage, ReadOptions
from lbpcore._util.types import Array

_FIRST_WEBP_CHUNK = 12
_WEBP_FRAME_FIELDS = 16  # An animation's frame has this many bytes, and then chunks of its own.


def open_raster(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a picture or an animation, or say why its format is not supported."""
    if not file.is_small:  # A large file of another kind must not be read for nothing.
        with file.open() as stream:
            pillow.identify(stream)
    content = file.content()
    image = pillow.open_content(content)
    has_metadata = "exif" in image.info or "xmp" in image.info
    orientation = pillow.read_orientation(image) if has_metadata else None
    decoder = _DECODERS.get(image.format, _decode_with_pillow)
    return pillow.make_lazy_image(image, content, decoder, orientation, options)


def _decode_with_pillow(image: Any, content: bytes, options: ReadOptions) -> Array:
    return pillow.convert_frames(image, options)


def _decode_bmp(image: Any, content: bytes, options: ReadOptions) -> Array:
    if pillow.raw_mode_of(image) == "BGR":
        with suppress(imagecodecs.BmpError):  # It knows fewer kinds of header than Pillow.
            return convert_picture(imagecodecs.bmp_decode(content), options)
    return pillow.convert_frames(image, options)


def _decode_webp(image: Any, content: bytes, options: ReadOptions) -> Array:
    loss = Loss.NONE if options.role == "image" else find_webp_loss(content)
    if image.is_animated:
        return pillow.convert_frames(image, options, loss)
    return convert_picture(imagecodecs.webp_decode(content), options, loss)


def find_webp_loss(content: bytes) -> Loss:
    """Look for a chunk of lossy pixels, which no library does. Each has a name and a length."""
    start = _FIRST_WEBP_CHUNK
    while name := content[start : start + 4]:
        if name == b"VP8 ":
            return Loss.CERTAIN
        length = int.from_bytes(content[start + 4 : start + 8], "little")
        start += 8 + (_WEBP_FRAME_FIELDS if name == b"ANMF" else length + length % 2)
    return Loss.NONE


def _decode_avif(image: Any, content: bytes, options: ReadOptions) -> Array:
    pixels = imagecodecs.avif_decode(content)
    n_axes = 3 if image.is_animated else 2
    return convert_picture(pixels.reshape(*pixels.shape[:n_axes], -1), options, Loss.POSSIBLE)


_DECODERS: dict[str, pillow.Decoder] = {
    "BMP": _decode_bmp,
    "WEBP": _decode_webp,
    "AVIF": _decode_avif,
    "JPEG2000": decode_jpeg2000,
    "PPM": decode_netpbm,
}
