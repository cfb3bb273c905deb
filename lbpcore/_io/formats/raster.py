"""PNG and the other common raster formats.

Pillow reads the headers. imagecodecs decodes where it can: it is quicker, and keeps every bit of a
deep picture, which Pillow would cut to 8 or stretch to 16.
"""

import io
import logging
import re
import struct
from contextlib import suppress
from typing import Any

import imagecodecs
import numpy as np
from PIL import ImageSequence

from lbpcore._io.drawn_masks import Loss, convert_picture
from lbpcore._io.errors import BadSource, call_blaming_source
from lbpcore._io.formats import jpeg2000
from lbpcore._io.formats.pillow import (
    check_pillow_limit,
    convert_frame,
    open_with_pillow,
    read_orientation,
)
from lbpcore._io.images import LazyImage, ReadOptions
from lbpcore._io.samples import Samples, convert_samples, is_sideways, turn_upright
from lbpcore._util.types import Array

_STRETCHES = {"L;2": 85, "L;4": 17}  # Decoders stretch a shallow PNG's values to 255.
_PNG_HEADER = struct.Struct(">12x4sIIBB")
_PNG_PALETTE = 3
_PNG_EXTRAS = re.compile(rb"acTL|exif|xmp")  # These are frames, or text that may turn the picture.
_NEXT_NETPBM_IMAGE = re.compile(rb"^\s*P[1-7]\s", re.MULTILINE)

# libpng remarks on many a good file's colour profile, which Python would otherwise print.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def open_png(content: bytes, options: ReadOptions) -> LazyImage:
    """Open a PNG file, without Pillow if it is one upright picture of 8 or 16 bits.

    Pillow's reading of the header would make a small patch take half as long again to describe.
    """
    chunk, width, height, bits, kind = _PNG_HEADER.unpack_from(content)
    has_extras = b"eXIf" in content or _PNG_EXTRAS.search(content, 0, content.find(b"IDAT"))
    if chunk != b"IHDR" or bits < 8 or kind == _PNG_PALETTE or has_extras:
        return open_raster(content, options)
    size = height, width
    options.check_size(size)
    check_pillow_limit(size, content)
    return LazyImage((), size, lambda: _decode_with_codec("PNG", content, options, Loss.NONE))


def open_raster(content: bytes, options: ReadOptions) -> LazyImage:
    """Open a picture or an animation in one of Pillow's formats."""
    image = open_with_pillow(content)
    stack = (image.n_frames,) if getattr(image, "is_animated", False) else ()
    size = image.size[::-1]
    options.check_size(stack + size)
    orientation = _find_orientation(image, content)

    def decode() -> Array:
        decoder = _decode_animation if stack else _decode_picture
        return turn_upright(decoder(image, content, options), orientation)

    return LazyImage(stack, size[::-1] if is_sideways(orientation) else size, decode)


def _find_orientation(image: Any, content: bytes) -> Any:
    if image.format in ("AVIF", "JPEG2000"):
        return read_orientation(image)
    has_metadata = re.search("exif|xmp", " ".join(map(str, image.info)))
    if image.format == "PNG" and (has_metadata or b"eXIf" in content):
        # Pillow decodes a PNG to see what follows the pixels, and forgets how they were stored.
        return read_orientation(open_with_pillow(content))
    return read_orientation(image) if has_metadata else None


def _raw_mode(image: Any) -> str:
    """Return Pillow's name for the layout of the stored samples, such as "L;4" or "RGB;16B"."""
    arguments = image.tile[0][3] if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _find_loss(image: Any, content: bytes, options: ReadOptions) -> Loss:
    if options.role == "image":  # Only masks and labels need to know.
        return Loss.NONE
    if image.format == "WEBP":
        return Loss.NONE if b"VP8L" in content and b"VP8 " not in content else Loss.CERTAIN
    return Loss.POSSIBLE if image.format in ("AVIF", "JPEG2000") else Loss.NONE


def _decode_picture(image: Any, content: bytes, options: ReadOptions) -> Array:
    loss = _find_loss(image, content, options)
    if image.format == "PPM":
        return _decode_netpbm(image, content, options)
    if image.format == "BMP" and _raw_mode(image) == "BGR":
        # Pillow would make a patch take a third longer to describe, but knows more kinds of header.
        with suppress(imagecodecs.BmpError):
            return _decode_with_codec("BMP", content, options, loss)
    if image.format == "PNG" and options.role != "image" and _raw_mode(image) in _STRETCHES:
        stretch = _STRETCHES[_raw_mode(image)]
        return convert_frame(image, options) // stretch
    if image.mode not in ("P", "PA", "1", "CMYK"):
        if image.format == "JPEG2000":
            return _decode_jpeg2000(content, options, loss)
        if image.format in ("PNG", "WEBP", "AVIF"):
            return _decode_with_codec(image.format, content, options, loss)
    _check_png_checksums(image, content)
    return convert_frame(image, options, loss)


def _decode_with_codec(kind: str, content: bytes, options: ReadOptions, loss: Loss) -> Array:
    pixels = getattr(imagecodecs, f"{kind.lower()}_decode")(content)
    return convert_picture(pixels if pixels.ndim == 3 else pixels[..., None], options, loss)


def _decode_animation(image: Any, content: bytes, options: ReadOptions) -> Array:
    loss = _find_loss(image, content, options)
    if image.format == "AVIF":
        pixels = imagecodecs.avif_decode(content)
        return convert_picture(pixels.reshape(*pixels.shape[:3], -1), options, loss)
    if ";16" in _raw_mode(image) and image.mode.startswith("RGB"):
        raise BadSource("it is an animation in 16-bit colour: save it as TIFF")
    _check_png_checksums(image, content)
    frames = ImageSequence.Iterator(image)
    return np.stack([convert_frame(frame, options, loss) for frame in frames])


def _check_png_checksums(image: Any, content: bytes) -> None:
    """Check the checksums of a PNG's pixels, which Pillow skips when it decodes them."""
    if image.format == "PNG":
        with suppress(OSError):  # Decoding tells whether a file that ends early lacks pixels.
            open_with_pillow(content).verify()


def _decode_jpeg2000(content: bytes, options: ReadOptions, loss: Loss) -> Array:
    """Decode a file, whose second or fourth component is alpha only if the file says so."""
    components = jpeg2000.read_components(content)
    pixels = np.atleast_3d(imagecodecs.jpeg2k_decode(content))
    if pixels.shape[-1] in (1, 3) or components.ends_with_alpha:
        return convert_picture(pixels, options, loss)
    if pixels.shape[-1] == 2 or components.is_declared_grey:
        return convert_samples(pixels, Samples.BANDS, options)
    if options.role != "image":
        return convert_picture(pixels, options, loss)
    return convert_samples(pixels, Samples.COLOURS, options)


def _decode_netpbm(image: Any, content: bytes, options: ReadOptions) -> Array:
    decoder, _, start, arguments = image.tile[0]
    highest = arguments[-1] if decoder != "raw" and isinstance(arguments, tuple) else 255
    n_bands = len(image.getbands())
    bits = {"1": 1, "F": 32, "I": 16}.get(image.mode, 16 if highest > 255 else 8)
    n_bytes = image.height * -(-image.width * n_bands * bits // 8)
    stop = start if decoder == "ppm_plain" else start + n_bytes
    if _NEXT_NETPBM_IMAGE.search(content[stop:]):
        raise BadSource("it holds several images: save them one to a file, or as a TIFF stack")
    shape = (image.height, image.width, n_bands)
    if decoder == "raw" and bits == 8 and stop <= len(content):
        # Pillow's copies would make a patch take half as long again to describe.
        return convert_picture(np.ndarray(shape, np.uint8, content, start), options)
    if bits in (1, 32) or highest == 255 or (highest < 255 and options.role == "image"):
        return convert_frame(image, options)
    import netpbmfile

    pixels = call_blaming_source(lambda: netpbmfile.imread(io.BytesIO(content)).reshape(shape))
    return convert_picture(pixels.astype(pixels.dtype.newbyteorder("=")), options)
