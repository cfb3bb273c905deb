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
    loss = Loss.NONE
    # Only masks and labels mind loss. No library tells it, but the names of the chunks do.
    if options.role != "image" and (b"VP8 " in content or b"VP8L" not in content):
        loss = Loss.CERTAIN
    if image.is_animated:
        return pillow.convert_frames(image, options, loss)
    return convert_picture(imagecodecs.webp_decode(content), options, loss)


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
