"""PNG and the other common raster formats, and Pillow's own images.

Pillow reads the headers. imagecodecs decodes where it can: it is quicker, and keeps every bit of a
deep picture, which Pillow would cut to 8 or stretch to 16.
"""

import io
import logging
import re
from contextlib import suppress
from typing import IO, Any

import imagecodecs
import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from lbpcore._execution import inputs
from lbpcore._io import jpeg2000
from lbpcore._io.drawn_masks import Drawing, Loss, convert_picture, recover_mask
from lbpcore._io.errors import BadSource, call_blaming_source
from lbpcore._io.files import EncodedFile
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
_CODECS = {"PNG": "png_decode", "WEBP": "webp_decode", "AVIF": "avif_decode"}
_UNSUPPORTED = {
    "HEIC": re.compile(rb"....ftyp(....)*?he[iv][cxms]", re.DOTALL),
    "JPEG XL": re.compile(rb"\xff\x0a|\0\0\0\x0cJXL "),
}
_NEXT_NETPBM_IMAGE = re.compile(rb"^\s*P[1-7]\s", re.MULTILINE)

# libpng remarks on many a good file's colour profile, which Python would otherwise print.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def open_raster(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a picture or an animation in one of Pillow's formats."""
    if file.n_bytes > len(file.head):  # A large file of another kind must not be read for nothing.
        with file.open() as stream:
            _identify(stream)
    content = file.content()
    image = open_with_pillow(content)
    stack = (image.n_frames,) if getattr(image, "is_animated", False) else ()
    options.check_size((*stack, image.height, image.width))
    # Pillow may decode a PNG to find its orientation, and then forgets how it was stored.
    is_turnable = _may_be_turned(image, content)
    asked = open_with_pillow(content) if is_turnable and image.format == "PNG" else image
    orientation = read_orientation(asked) if is_turnable else None

    def decode() -> Array:
        decoder = _decode_animation if stack else _decode_picture
        return turn_upright(decoder(image, content, options), orientation)

    return LazyImage(stack, image.size if is_sideways(orientation) else image.size[::-1], decode)


def open_with_pillow(content: bytes) -> Any:
    """Read a file's header."""
    return _identify(io.BytesIO(content))


def _identify(stream: IO[bytes]) -> Any:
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


def _may_be_turned(image: Any, content: bytes) -> bool:
    if image.format == "PNG":  # Asking Pillow would decode it, to see what follows the pixels.
        return b"eXIf" in content or any(
            "exif" in key or "xmp" in key for key in map(str, image.info)
        )
    return image.format in ("WEBP", "AVIF", "JPEG2000")


def read_orientation(image: Any) -> Any:
    """Return a Pillow image's EXIF orientation. Viewers ignore metadata that is damaged."""
    try:
        return call_blaming_source(image.getexif).get(ORIENTATION_TAG)
    except BadSource:
        return None


def _raw_mode(image: Any) -> str:
    """Return Pillow's name for the layout of the stored samples, such as "L;4" or "RGB;16B"."""
    return str(image.tile[0][3]) if image.tile else ""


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
    if image.format == "PNG" and options.role != "image" and _raw_mode(image) in ("L;2", "L;4"):
        stretch = 85 if _raw_mode(image) == "L;2" else 17  # Pillow stretches the values to 255.
        return _convert_frame(image, options) // stretch
    if image.mode not in ("P", "PA", "1", "CMYK"):
        if image.format == "JPEG2000":
            return _decode_jpeg2000(content, options, loss)
        if image.format in _CODECS:
            pixels = getattr(imagecodecs, _CODECS[image.format])(content)
            return convert_picture(np.atleast_3d(pixels), options, loss)
    _check_png_checksums(image, content)
    return _convert_frame(image, options, loss)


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
