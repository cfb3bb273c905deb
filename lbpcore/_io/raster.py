"""PNG and the other common raster formats, and Pillow's own images.

Pillow reads the headers. imagecodecs decodes where it can: it is quicker, and keeps every bit of a
deep picture, which Pillow would cut to 8 or stretch to 16.
"""

import io
import logging
import re
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any

import imagecodecs
import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from lbpcore._execution import inputs
from lbpcore._io import jpeg2000
from lbpcore._io.drawn_masks import Drawing, Loss, convert_picture, recover_mask
from lbpcore._io.errors import BadSource, call_blaming_source
from lbpcore._io.images import LazyImage, ReadOptions
from lbpcore._io.samples import (
    ORIENTATION_TAG,
    Samples,
    convert_samples,
    is_sideways,
    turn_upright,
)
from lbpcore._util.types import Array

_FORMATS = ("PNG", "PPM", "BMP", "JPEG", "WEBP", "GIF", "SUN", "JPEG2000", "AVIF")
_STRETCHES = {"L;2": 85, "L;4": 17}  # Decoders stretch a shallow PNG's values to 255.
_LONGEST_PLAIN_HEADER = 1 << 13
_UNSUPPORTED = {
    "HEIC": re.compile(rb"....ftyp(....)*?he[iv][cxms]", re.DOTALL),
    "JPEG XL": re.compile(rb"\xff\x0a|\0\0\0\x0cJXL "),
}
_NEXT_NETPBM_IMAGE = re.compile(rb"^\s*P[1-7]\s", re.MULTILINE)

# libpng remarks on many a good file's colour profile, which Python would otherwise print.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def open_png(content: bytes, options: ReadOptions) -> LazyImage:
    """Open a PNG file, by a short cut if it is one upright picture without a palette."""
    header = content[: max(content.find(b"IDAT", 0, _LONGEST_PLAIN_HEADER) - 4, 0)]
    size = None if b"eXIf" in content else _size_of_plain_png(header)
    if size is None:
        return open_raster(content, options)
    options.check_size(size)
    check_pillow_limit(size, content)
    return LazyImage((), size, lambda: _decode_with_codec("PNG", content, options, Loss.NONE))


@lru_cache(maxsize=64)  # The files of a data set tend to share a header, and Pillow is slow.
def _size_of_plain_png(header: bytes) -> tuple[int, int] | None:
    """Return the size that a header gives, or None if the file needs more than its codec."""
    try:
        image = call_blaming_source(open_with_pillow, header + b"\0\0\0\0IDAT")
    except BadSource:
        return None
    is_plain = image.mode not in ("P", "1") and _raw_mode(image) not in _STRETCHES
    if not is_plain or image.is_animated or _has_metadata_text(image):
        return None
    return image.height, image.width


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


def open_with_pillow(content: bytes) -> Any:
    """Read a file's header."""
    return identify(io.BytesIO(content))


def identify(stream: IO[bytes]) -> Any:
    """Read the header of an open file, or say why its format is not supported."""
    try:
        return Image.open(stream, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise BadSource(
            "it is over Pillow's size limit: raise PIL.Image.MAX_IMAGE_PIXELS"
        ) from None
    except UnidentifiedImageError:
        stream.seek(0)
        head = stream.read(64)
    for name, signature in _UNSUPPORTED.items():
        if signature.match(head):
            raise BadSource(f"it is {name}, which is not supported: convert it to PNG or TIFF")
    raise BadSource(
        "it is damaged, or not PNG, JPEG, JPEG 2000 of up to four bands, TIFF, AVIF, BMP, PGM, "
        "GIF, WebP, Sun raster, DICOM, NRRD or .npy. NIfTI and MetaImage files need their suffix"
    )


def check_pillow_limit(size: tuple[int, ...], content: bytes) -> None:
    """Have Pillow warn of, or refuse, a file that is past its limit on pixels."""
    if Image.MAX_IMAGE_PIXELS is not None and size[0] * size[1] > Image.MAX_IMAGE_PIXELS:
        open_with_pillow(content)


def _find_orientation(image: Any, content: bytes) -> Any:
    if image.format != "PNG":
        return read_orientation(image) if image.format in ("WEBP", "AVIF", "JPEG2000") else None
    # Pillow decodes a PNG to see what follows the pixels, and then forgets how they were stored.
    has_metadata = b"eXIf" in content or _has_metadata_text(image)
    return read_orientation(open_with_pillow(content)) if has_metadata else None


def _has_metadata_text(image: Any) -> bool:
    return any("exif" in str(key) or "xmp" in str(key) for key in image.info)


def read_orientation(image: Any) -> Any:
    """Return a Pillow image's EXIF orientation. Viewers ignore metadata that is damaged."""
    try:
        return call_blaming_source(image.getexif).get(ORIENTATION_TAG)
    except BadSource:
        return None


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
    raw_mode = _raw_mode(image)
    if image.format == "PPM":
        return _decode_netpbm(image, content, options)
    if image.format == "BMP" and raw_mode == "BGR":
        with suppress(imagecodecs.BmpError):  # Pillow is slower, but knows more kinds of header.
            return _decode_with_codec("BMP", content, options, loss)
    if image.format == "PNG" and raw_mode in _STRETCHES and options.role != "image":
        return _convert_frame(image, options) // _STRETCHES[raw_mode]
    if image.mode not in ("P", "PA", "1", "CMYK"):
        if image.format == "JPEG2000":
            return _decode_jpeg2000(content, options, loss)
        if image.format in ("PNG", "WEBP", "AVIF"):
            return _decode_with_codec(image.format, content, options, loss)
    _check_png_checksums(image, content)
    return _convert_frame(image, options, loss)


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
    return np.stack([_convert_frame(frame, options, loss) for frame in frames])


def _check_png_checksums(image: Any, content: bytes) -> None:
    """Pillow skips the pixels' checksums when it decodes them."""
    if image.format == "PNG":
        with suppress(OSError):  # Decoding tells whether a file that ends early lacks pixels.
            open_with_pillow(content).verify()


def _decode_jpeg2000(content: bytes, options: ReadOptions, loss: Loss) -> Array:
    """A second or fourth component is alpha only if the file says so."""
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
        return convert_picture(np.ndarray(shape, np.uint8, content, start), options)
    if bits in (1, 32) or highest == 255 or (highest < 255 and options.role == "image"):
        return _convert_frame(image, options)
    import netpbmfile

    pixels = call_blaming_source(lambda: netpbmfile.imread(io.BytesIO(content)).reshape(shape))
    return convert_picture(pixels.astype(pixels.dtype.newbyteorder("=")), options)


def _convert_frame(image: Any, options: ReadOptions, loss: Loss = Loss.NONE) -> Array:
    """Decode a file's current frame with Pillow."""
    image.load()
    if image.mode.startswith("I"):
        grey = np.asarray(image).astype(np.uint16, copy=False)
    elif image.mode == "1":
        grey = np.asarray(image.convert("L"))
    elif image.mode in ("L", "F"):
        grey = np.asarray(image)
    else:
        return _convert_colours(image, options, loss)
    return convert_picture(grey[..., None], options, loss)


def _convert_colours(image: Any, options: ReadOptions, loss: Loss = Loss.NONE) -> Array:
    """Convert a loaded Pillow image that has colours, a palette or alpha."""
    if image.mode == "LAB":
        raise BadSource("its colour space, Lab, is not supported: convert it to RGB")
    if options.role != "image" and image.mode in ("P", "PA", "LA"):
        values = np.atleast_3d(np.asarray(image))[..., 0]
        return recover_mask(
            Drawing(values, np.asarray(image.convert("RGBA"))[..., 3]), loss, options.role
        )
    if image.mode not in ("RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if options.role == "image" and options.channel_axis is None:
        return np.asarray(image.convert("L"))
    return convert_picture(np.asarray(image), options, loss)


def convert_pillow_image(image: Any, options: ReadOptions) -> Array:
    """Return the current frame of a user's Pillow image, with any channels before the rows."""
    call_blaming_source(image.load)
    if 0 in image.size:
        raise BadSource(f"it is empty: its size is {image.size}")
    if options.channel_axis is not None:
        pixels = inputs.as_image(image, -1)
        call_blaming_source(inputs.check_shape, pixels.shape, -1)
        return np.moveaxis(pixels, -1, -3)
    if image.mode != "P" and len(image.getbands()) == 1:
        return np.asarray(image)
    return _convert_colours(image, options)
