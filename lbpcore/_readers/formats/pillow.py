"""Reading headers with Pillow, and converting its images by the rules for files."""

import io
import re
from collections.abc import Callable
from typing import IO, Any

import imagecodecs
import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from lbpcore._readers.drawn_masks import Drawing, Loss, convert_picture, recover_mask
from lbpcore._readers.errors import BadSource, call_blaming_source
from lbpcore._readers.images import LazyImage, ReadOptions
from lbpcore._readers.samples import ORIENTATION_TAG, is_sideways, turn_upright
from lbpcore._util import inputs
from lbpcore._util.types import Array

# A decoder takes the image that Pillow has opened, the file's content and the options.
Decoder = Callable[[Any, bytes, ReadOptions], Array]

_FORMATS = ("PPM", "BMP", "JPEG", "PNG", "WEBP", "GIF", "SUN", "JPEG2000", "AVIF")
_HEIC = re.compile(rb"....ftyp(....)*?he[iv][cxms]", re.DOTALL)  # No decoder here knows it.


def open_content(content: bytes) -> Any:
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
    if _HEIC.match(head) or imagecodecs.jpegxl_check(head):
        name = "HEIC" if _HEIC.match(head) else "JPEG XL"
        raise BadSource(f"it is {name}, which is not supported: convert it to PNG or TIFF")
    raise BadSource(
        "it is damaged, or not PNG, JPEG, JPEG 2000 of up to four bands, TIFF, AVIF, BMP, PGM, "
        "GIF, WebP, Sun raster, DICOM, NRRD or .npy. NIfTI and MetaImage files need their suffix"
    )


def check_size_limit(size: tuple[int, ...], content: bytes) -> None:
    """Have Pillow warn of, or refuse, a file that is past its limit on pixels."""
    if Image.MAX_IMAGE_PIXELS is not None and size[0] * size[1] > Image.MAX_IMAGE_PIXELS:
        open_content(content)


def read_orientation(image: Any) -> Any:
    """Return a Pillow image's EXIF orientation. Viewers ignore metadata that is damaged."""
    try:
        return call_blaming_source(lambda: image.getexif().get(ORIENTATION_TAG))
    except BadSource:
        return None


def raw_mode_of(image: Any) -> str:
    """Return Pillow's name for the layout of the stored samples, such as "L;4" or "RGB;16B"."""
    arguments = image.tile[0].args if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def make_lazy_image(
    image: Any, content: bytes, decoder: Decoder, orientation: Any, options: ReadOptions
) -> LazyImage:
    """Present a file whose header Pillow has read. An animation is a stack."""
    stack = (image.n_frames,) if getattr(image, "is_animated", False) else ()
    size = image.size[::-1]
    options.check_size(stack + size)

    def decode() -> Array:
        return turn_upright(decoder(image, content, options), orientation)

    return LazyImage(stack, size[::-1] if is_sideways(orientation) else size, decode)


def convert_frames(image: Any, options: ReadOptions, loss: Loss = Loss.NONE) -> Array:
    """Decode a picture, or all the frames of an animation, with Pillow."""
    if not getattr(image, "is_animated", False):
        return _convert_frame(image, options, loss)
    size = image.size
    frames = []
    for frame in ImageSequence.Iterator(image):
        if frame.size != size:
            raise BadSource("its frames differ in size: save each in a file of its own")
        frames.append(_convert_frame(frame, options, loss))
    return np.stack(frames)


def _convert_frame(image: Any, options: ReadOptions, loss: Loss) -> Array:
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


def _convert_colours(image: Any, options: ReadOptions, loss: Loss) -> Array:
    """Convert a loaded Pillow image that has colours, a palette or alpha."""
    if image.mode == "LAB":
        raise BadSource("its colour space, Lab, is not supported: convert it to RGB")
    if options.role != "image" and image.mode in ("P", "PA", "LA"):
        values = np.atleast_3d(np.asarray(image))[..., 0]
        alpha = np.asarray(image.convert("RGBA"))[..., 3]
        return recover_mask(Drawing(values, alpha), loss, options.role)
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
    loss = Loss.NONE if options.role == "image" else _find_loss(image)
    if image.mode != "P" and len(image.getbands()) == 1:
        return recover_mask(Drawing(np.asarray(image)), loss, options.role)
    return _convert_colours(image, options, loss)


def _find_loss(image: Any) -> Loss:
    """Tell whether the file that a Pillow image came from was compressed with loss."""
    compression = str(image.info.get("compression"))
    if image.format in ("JPEG", "MPO") or "jpeg" in compression:
        return Loss.CERTAIN
    is_unknown = image.format in ("WEBP", "AVIF", "JPEG2000") or compression == "webp"
    return Loss.POSSIBLE if is_unknown else Loss.NONE
