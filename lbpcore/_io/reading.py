"""Reading image files, so that a picture gives the same pixels however it was saved."""

import os
from typing import IO, Any

import numpy as np

from lbpcore._io.archives import reading
from lbpcore._util.threads import blocks
from lbpcore._util.types import Array, FilePath

MAX_PIXELS = 10**9

_PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "GIF", "WEBP", "SUN")
_ORIENTATION_TAG = 274


def read_image(path: FilePath, channel_axis: int | None, max_pixels: float = MAX_PIXELS) -> Array:
    """A file's one picture, upright and at its own depth: grey, or with a channel axis."""
    with reading(path, "an image") as file:
        signature = file.read(6)
        file.seek(0)
        if signature == b"\x93NUMPY":
            return _read_npy(path, channel_axis, max_pixels)
        if signature[:2] in (b"II", b"MM"):
            pixels, orientation = _read_tiff(file, channel_axis is None, max_pixels)
        else:
            pixels, orientation = _read_with_pillow(file, channel_axis is None, max_pixels)
        pixels = _upright(pixels, orientation)
        if channel_axis is None:
            return _grey(pixels)
        if pixels.ndim == 2:
            pixels = np.broadcast_to(pixels[..., None], (*pixels.shape, 3))
        return np.moveaxis(pixels, -1, channel_axis)


def _check_size(height: int, width: int, max_pixels: float) -> None:
    if height * width > max_pixels:
        raise ValueError(f"its {height}x{width} pixels are over the limit of {max_pixels:,.0f}")


def _several(count: int, what: str) -> ValueError:
    return ValueError(f"it holds {count} {what}: save them one to a file, or pass them as arrays")


def _read_npy(path: FilePath, channel_axis: int | None, max_pixels: float) -> Array:
    array = np.asarray(np.load(os.fspath(path), mmap_mode="r", allow_pickle=False))
    is_colour = channel_axis is None and array.ndim == 3 and array.shape[-1] in (1, 3, 4)
    if array.ndim != (2 if channel_axis is None else 3) and not is_colour:
        raise ValueError(
            f"its shape is {array.shape}: one image is 2-D, or 3-D if it is RGB or if channels are "
            "asked for"
        )
    _check_size(*(array.shape[1:] if channel_axis == -3 else array.shape[:2]), max_pixels)  # type: ignore[call-arg]
    return _grey(_without_alpha(array)) if is_colour else array


def _read_with_pillow(file: IO[bytes], grey: bool, max_pixels: float) -> tuple[Array, Any]:
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(file, formats=_PILLOW_FORMATS)
    except UnidentifiedImageError:
        raise ValueError(
            "it is damaged, or not PNG, JPEG, TIFF, BMP, PGM, GIF, WebP, Sun raster or .npy"
        ) from None
    except Image.DecompressionBombError:
        raise ValueError(
            "it is over Pillow's size limit: raise PIL.Image.MAX_IMAGE_PIXELS"
        ) from None
    _check_size(image.height, image.width, max_pixels)
    # A phone's MPO file is one JPEG picture with previews or depth maps after it.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise _several(getattr(image, "n_frames", 2), "frames")

    # Pillow would cut 16-bit colour to 8 bits, and stretch a deep PGM to 16.
    decoder, _, start, layout = image.tile[0] if image.tile else ("", None, 0, "")
    pixels: Any
    if image.format == "PNG" and layout in ("RGB;16B", "RGBA;16B", "LA;16B"):
        from imagecodecs import png_decode

        file.seek(0)
        pixels = _without_alpha(png_decode(file.read()))
    elif decoder in ("ppm", "ppm_plain") and isinstance(layout, tuple) and layout[-1] > 255:
        file.seek(start)
        values = np.frombuffer(file.read(), ">u2") if decoder == "ppm" else file.read().split()
        pixels = np.array(values, np.uint16).reshape(image.height, image.width, -1)
        pixels = _without_alpha(pixels)
    elif image.mode.startswith("I"):
        pixels = np.asarray(image).astype(np.uint16, copy=False)
    elif image.mode in ("L", "F"):
        pixels = np.asarray(image)
    else:
        image.info.pop("transparency", None)
        colour = image if image.mode == "RGB" else image.convert("RGB")
        pixels = np.asarray(colour.convert("L") if grey else colour)
    return pixels, image.getexif().get(_ORIENTATION_TAG)


def _read_tiff(file: IO[bytes], grey: bool, max_pixels: float) -> tuple[Array, Any]:
    import tifffile

    tiff: Any
    with tifffile.TiffFile(file) as tiff:
        pages = [page for page in tiff.pages if not (page.is_reduced or page.is_mask)]
        if not pages:
            raise ValueError("it holds no full-size picture")
        page = pages[0]
        # A stack may list only its first page. An Aperio slide's other pages are previews.
        count = page.imagedepth * max(len(pages), tiff.series[0].size // page.size)
        if count > 1 and not tiff.is_svs:
            raise _several(count, "pages")
        _check_size(page.imagelength, page.imagewidth, max_pixels)
        if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
            raise ValueError("it is cut short")
        pixels = page.asarray(maxworkers=1)
        if "S" in page.axes:
            pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
        return _tiff_colours(page, pixels, grey), page.tags.valueof(_ORIENTATION_TAG)


def _tiff_colours(page: Any, pixels: Array, grey: bool) -> Array:
    """What the stored samples mean, which tifffile leaves to us."""
    meaning, bits = getattr(page.photometric, "name", page.photometric), page.bitspersample
    if page.extrasamples and page.extrasamples[-1] in (1, 2):  # alpha
        pixels = pixels[..., 0] if pixels.shape[-1] == 2 else pixels[..., :-1]
    if meaning == "PALETTE":
        palette = page.colormap.T
        if palette.max() < 256:
            palette = palette.astype(np.uint8)
        elif not (palette % 257).any() or not (palette % 256).any():  # 8 bits, stretched to 16
            palette = (palette >> 8).astype(np.uint8)
        return palette.take(pixels, axis=0)
    if meaning in ("MINISBLACK", "MINISWHITE"):
        if grey and pixels.ndim == 3:
            raise ValueError(f"its {pixels.shape[-1]} channels are not RGB: ask for channels")
        if bits < 8:
            pixels, bits = (pixels * (255 / (2**bits - 1))).round().astype(np.uint8), 8
        if meaning == "MINISBLACK":
            return pixels
        white = {"u": 2**bits - 1, "i": -1, "f": 1}[pixels.dtype.kind]
        return pixels.dtype.type(white) - pixels
    if meaning == "RGB" or (meaning == "YCBCR" and page.compression in (6, 7)):  # JPEG gives RGB
        return pixels[..., :3]
    if meaning == "SEPARATED" and pixels.dtype.kind == "u" and pixels.shape[2:] == (4,):
        light = ~pixels
        return (light[..., :3] * (light[..., 3:] / (2**bits - 1))).round().astype(pixels.dtype)
    raise ValueError(f"its colour space, {meaning}, is not supported: convert it to RGB")


def _without_alpha(pixels: Array) -> Array:
    return pixels[..., 0] if pixels.shape[-1] < 3 else pixels[..., :3]


def _upright(pixels: Array, orientation: Any) -> Array:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    down, across = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return pixels[::down, ::across]


def _grey(pixels: Array) -> Array:
    """ITU-R 601 luma with Pillow's weights, at the pixels' own depth. Grey stays exactly itself."""
    if pixels.ndim == 2:
        return pixels
    if pixels.dtype == np.uint8:
        from PIL import Image

        return np.asarray(Image.fromarray(pixels).convert("L"))
    luma = np.empty(pixels.shape[:2], pixels.dtype)
    for first, stop in blocks(len(pixels), (1 << 15) // pixels.shape[1]):
        red, green, blue = (pixels[first:stop, :, c].astype(np.float64) for c in range(3))
        exact = green + (19595 * (red - green) + 7471 * (blue - green)) / 65536
        luma[first:stop] = exact if pixels.dtype.kind == "f" else np.floor(exact + 0.5)
    return luma
