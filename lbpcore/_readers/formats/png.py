"""PNG files. Pillow reads the header, and libpng, through imagecodecs, the pixels."""

import io
from contextlib import suppress
from typing import Any

import imagecodecs
from PIL.PngImagePlugin import PngImageFile

from lbpcore._readers.drawn_masks import convert_picture
from lbpcore._readers.errors import BadSource
from lbpcore._readers.files import EncodedFile
from lbpcore._readers.formats import pillow
from lbpcore._readers.images import LazyImage, ReadOptions
from lbpcore._util.types import Array

_STRETCHES = {"L;2": 85, "L;4": 17}  # Decoders multiply values of 2 or 4 bits by these.
_METADATA_KEYS = frozenset(["exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp"])
_DEEP_COLOURS = ("RGB;16B", "RGBA;16B", "LA;16B")  # Pillow would cut these to 8 bits.
_HEADER_BYTES = 33  # This is the signature and the first chunk, which gives the size and the depth.


def open_png(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a picture or an animation."""
    content = file.content()
    image = PngImageFile(io.BytesIO(content))
    pillow.check_size_limit(image.size, content)
    orientation = None
    # Pillow decodes the file to look for EXIF after the pixels, so it is asked only if need be.
    if not _METADATA_KEYS.isdisjoint(image.info) or b"eXIf" in content:
        orientation = pillow.read_orientation(PngImageFile(io.BytesIO(content)))
    return pillow.make_lazy_image(image, content, _decode, orientation, options)


def _decode(image: Any, content: bytes, options: ReadOptions) -> Array:
    if image.is_animated and pillow.raw_mode_of(image) in _DEEP_COLOURS:
        raise BadSource("it is an animation in 16-bit colour: save it as TIFF")
    if options.role != "image" and (stretch := _STRETCHES.get(pillow.raw_mode_of(image))):
        return _decode_with_pillow(image, content, options) // stretch
    if image.is_animated or image.mode in ("P", "1"):  # libpng gives no frames, and no indices.
        return _decode_with_pillow(image, content, options)
    # libpng logs a warning for every interlaced file, and for many a good file's colour profile.
    # So it gets neither, unless only it can give the file's transparency or depth.
    if image.tile and "transparency" not in image.info:
        if "interlace" in image.info and pillow.raw_mode_of(image) not in _DEEP_COLOURS:
            return _decode_with_pillow(image, content, options)
        first_pixel_chunk = image.tile[0].offset - 8
        content = content[:_HEADER_BYTES] + content[first_pixel_chunk:]
    pixels = imagecodecs.png_decode(content)
    return convert_picture(pixels if pixels.ndim == 3 else pixels[..., None], options)


def _decode_with_pillow(image: Any, content: bytes, options: ReadOptions) -> Array:
    """Decode the file, after verifying the checksums that Pillow skips when it decodes."""
    with suppress(OSError):  # Decoding tells whether a file that ends early lacks pixels.
        PngImageFile(io.BytesIO(content)).verify()
    return pillow.convert_frames(image, options)
