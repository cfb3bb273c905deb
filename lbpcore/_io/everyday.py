"""PNG, JPEG and the other everyday formats.

Pillow reads the headers. imagecodecs decodes where it can: it is quicker, and keeps every bit of a
deep picture, which Pillow would cut to 8 or stretch to 16.
"""

import io
import logging
import re
from contextlib import suppress
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from lbpcore._io.picture import (
    ORIENTATION_TAG,
    Picture,
    Request,
    Samples,
    arranged,
    is_turned,
    of_array,
    without_alpha,
)
from lbpcore._util.types import Array

SUFFIXES = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".j2k", ".j2c", ".jpx"),
    *(".avif", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".pbm", ".pnm", ".ras", ".sun"),
)
_FORMATS = "PNG", "JPEG", "BMP", "PPM", "GIF", "WEBP", "SUN", "JPEG2000", "AVIF"
_SIGNS = re.compile(
    rb"\x89PNG|\xff\xd8|BM|P[1-6f]|GIF8|RIFF....WEBP|\x59\xa6|\xff\x4f|....jP  |....ftyp(avi|m.f1)",
    re.DOTALL,
)
_JPEG_START, _JPEG_END, _JPEG_METADATA = b"\xff\xd8", b"\xff\xd9", b"\xff\xe1"

# libpng remarks on many a good file's colour profile, which Python would otherwise print.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def identify(start: bytes) -> None:
    if not _SIGNS.match(start):
        raise _unknown()


def _unknown() -> ValueError:
    return ValueError(
        "it is damaged, or not PNG, JPEG, JPEG 2000, TIFF, AVIF, BMP, PGM, GIF, WebP, Sun raster, "
        "DICOM or .npy"
    )


def open_picture(content: bytes, request: Request) -> Picture:
    is_whole_jpeg = content[:2] == _JPEG_START and content[-2:] == _JPEG_END
    # Reading a small JPEG's header takes longer than decoding it, and only metadata can turn it.
    if is_whole_jpeg and len(content) < 1 << 15 and _JPEG_METADATA not in content:
        with suppress(ValueError):
            return _jpeg_within(64 * len(content), content, request)
    try:
        image: Any = Image.open(io.BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError:
        if not is_whole_jpeg:
            raise _unknown() from None
        return _deep_jpeg(content, request)
    except Image.DecompressionBombError:
        raise ValueError(
            "it is over Pillow's size limit: raise PIL.Image.MAX_IMAGE_PIXELS"
        ) from None

    # A phone's MPO file is one JPEG picture with previews or depth maps after it.
    is_animated = image.format != "MPO" and getattr(image, "is_animated", False)
    stack = (image.n_frames,) if is_animated else ()
    request.check_size((*stack, image.height, image.width))
    orientation = _orientation(image, content)

    def decode() -> Array:
        if not stack:
            return arranged(*_still(image, content, request), request, orientation)
        if image.format == "AVIF":
            return arranged(*_by_codec("avif", content, request, 3), request, orientation)
        if ";16" in _layout(image) and image.mode.startswith("RGB"):
            raise ValueError("it is an animation in 16-bit colour: save it as TIFF")
        frames = (_by_pillow(frame, request) for frame in ImageSequence.Iterator(image))
        return np.stack([arranged(*frame, request, orientation) for frame in frames])

    return Picture(stack, image.size if is_turned(orientation) else image.size[::-1], decode)


def _orientation(image: Any, content: bytes) -> Any:
    if image.format == "PNG":  # asking decodes it, to see what lies after the pixels
        may_have = b"eXIf" in content or (
            image.info and re.search("exif|xmp", " ".join(image.info))
        )
        if not may_have:
            return None
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
    elif image.format in ("BMP", "PPM", "GIF", "SUN"):
        return None
    return image.getexif().get(ORIENTATION_TAG)


def _layout(image: Any) -> str:
    return str(image.tile[0][3]) if image.tile else ""


def _still(image: Any, content: bytes, request: Request) -> tuple[Array, Samples]:
    kind, is_image = image.format, request.role == "image"
    if kind == "PPM":
        return _netpbm(image, content, request)
    if kind in ("JPEG", "MPO"):
        # Only Pillow knows CMYK's conventions, and notices that a file is cut short.
        is_simple = image.mode in ("L", "RGB") and content[-2:] == _JPEG_END
        found = _by_codec("jpeg8", content, request) if is_simple else _by_pillow(image, request)
        return found if is_image else _from_lossy(*found, request)
    if kind == "PNG" and not is_image and _layout(image) in ("L;2", "L;4"):  # undo the stretch
        return np.asarray(image) // (85 if _layout(image) == "L;2" else 17), Samples.GREY
    if kind in ("PNG", "WEBP", "JPEG2000", "AVIF") and image.mode not in ("P", "PA", "1", "CMYK"):
        return _by_codec(kind.lower().replace("2000", "2k"), content, request)
    return _by_pillow(image, request)


def _by_codec(
    codec: str, content: bytes, request: Request, n_axes: int = 2
) -> tuple[Array, Samples]:
    pixels = getattr(imagecodecs, f"{codec}_decode")(content)
    return (pixels, Samples.GREY) if pixels.ndim == n_axes else without_alpha(pixels, request)


def _by_pillow(image: Any, request: Request) -> tuple[Array, Samples]:
    if image.mode.startswith("I"):
        return np.asarray(image).astype(np.uint16, copy=False), Samples.GREY
    if image.mode in ("L", "F") or (image.mode == "P" and request.role != "image"):
        return np.asarray(image), Samples.GREY
    image.info.pop("transparency", None)
    if image.mode == "1" or (request.channel_axis is None and request.role == "image"):
        colour = image.convert("RGB") if image.mode == "CMYK" else image
        return np.asarray(colour.convert("L")), Samples.GREY
    return np.asarray(image.convert("RGB")), Samples.COLOURS


def _jpeg_within(room: int, content: bytes, request: Request, orientation: Any = None) -> Picture:
    """The decoder refuses a picture that needs more than so many bytes, before it starts."""
    room = int(min(room, request.max_pixels, Image.MAX_IMAGE_PIXELS or room))
    pixels = imagecodecs.jpeg8_decode(content, out=np.empty(room, np.uint8).data)
    if pixels.shape[2:] not in ((), (3,)):
        raise ValueError("it is neither grey nor RGB")
    found = pixels, Samples.GREY if pixels.ndim == 2 else Samples.COLOURS
    if request.role != "image":
        found = _from_lossy(*found, request)
    return of_array(arranged(*found, request, orientation), request.channel_axis is not None)


def _deep_jpeg(content: bytes, request: Request) -> Picture:
    """Pillow does not open 12 or 16 bits. No JPEG shrinks its pixels a thousandfold."""
    exif = Image.Exif()
    if (start := content.find(b"Exif\0\0")) >= 0:
        exif.load(content[start:])
    return _jpeg_within(1024 * len(content), content, request, exif.get(ORIENTATION_TAG))


def _from_lossy(pixels: Array, samples: Samples, request: Request) -> tuple[Array, Samples]:
    """JPEG leaves faint ripples beside every edge, which must not count as nonzero."""
    brightest = pixels.max(axis=-1) if samples is Samples.COLOURS else pixels
    if request.role == "labels" or 0 < brightest.max() < 128:
        raise ValueError("JPEG changes values, so it can hold only a white mask: save it as PNG")
    return brightest > brightest.max() // 2, Samples.GREY


def _netpbm(image: Any, content: bytes, request: Request) -> tuple[Array, Samples]:
    decoder, _, start, layout = image.tile[0]
    highest = layout[-1] if decoder != "raw" and isinstance(layout, tuple) else 255
    depth = {"1": 1 / 8, "F": 4, "I": 2}.get(image.mode, 1 + (highest > 255))
    row_bytes = -int(-image.width * len(image.getbands()) * depth // 1)
    end = start if decoder == "ppm_plain" else start + image.height * row_bytes
    if re.compile(rb"^\s*P[1-7]\s", re.MULTILINE).search(content[end:]):
        raise ValueError("it holds several images: save them one to a file, or as a TIFF stack")
    if image.mode in ("1", "F") or highest == 255 or (highest < 255 and request.role == "image"):
        return _by_pillow(image, request)
    import netpbmfile

    pixels = netpbmfile.imread(io.BytesIO(content))
    pixels = pixels.reshape(-1, image.height, image.width, len(image.getbands()))[0]
    return without_alpha(pixels.astype(pixels.dtype.newbyteorder("=")), request)
