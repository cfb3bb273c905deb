"""What a TIFF's stored samples mean, which tifffile leaves to us."""

from typing import Any

import numpy as np
from PIL import Image

from lbpcore._io.picture import Request, Samples, arranged
from lbpcore._util.types import Array

_PREMULTIPLIED, _ALPHA = 1, 2
_JPEG = 6, 7, 33007, 34892
_NO_DATA_TAG = 42113
_USUAL_YCBCR: dict[int, list[float]] = {
    529: [0.299, 0.587, 0.114],
    532: [0, 255, 128, 255, 128, 255],
}


def pixels_of(
    stored: Array, axes: str, page: Any, valid: Array | None, is_data: bool, request: Request
) -> Array:
    """As a `Picture` gives them, but not yet upright.

    `page` describes the samples, and `valid` is the file's own mask. In a file that `is_data`, a
    palette or an inversion is only a way of showing it.
    """
    if "S" not in axes:
        stored, axes = stored[..., None], axes + "S"
    if axes != "YXS":
        own = [axes.index(axis) for axis in "CYXS" if axis in axes]
        stored = np.moveaxis(stored, own, range(-len(own), 0))
    stored = _without_alpha(stored, page)
    missing: Any = _no_data(stored, page)
    if valid is not None:
        invalid = ~valid[..., None, :, :, None] if "C" in axes else ~valid[..., None]
        missing = invalid if missing is None else missing | invalid

    pixels, samples = _meaning(stored, page, is_data or request.role != "image")
    if missing is not None:
        if missing.shape[-1] not in (1, pixels.shape[-1]):
            missing = missing.all(axis=-1, keepdims=True)
        pixels = np.ma.masked_array(pixels, np.broadcast_to(missing, pixels.shape).copy())
    if "C" in axes:
        pixels = np.moveaxis(pixels, -4, -2)
        samples = samples if pixels.shape[-2] == 1 else Samples.BANDS
        pixels = pixels.reshape(*pixels.shape[:-2], -1)
    if pixels.shape[-1] == 1:
        pixels, samples = pixels[..., 0], Samples.GREY
    return arranged(pixels, samples, request)


def _without_alpha(stored: Array, page: Any) -> Array:
    extras = page.extrasamples
    if not extras or stored.shape[-1] != page.samplesperpixel:
        return stored
    kinds = [0] * (stored.shape[-1] - len(extras)) + list(extras)
    if _PREMULTIPLIED in kinds:
        alpha = stored[..., kinds.index(_PREMULTIPLIED)]
        if ((alpha != 0) & (alpha != _white(stored, page))).any():
            raise ValueError(
                "its colours are premultiplied by a partial alpha, which has changed them: save it "
                "without alpha, or with unassociated alpha"
            )
    kept = [i for i, kind in enumerate(kinds) if kind not in (_PREMULTIPLIED, _ALPHA)]
    return stored[..., : len(kept)] if kept[-1] == len(kept) - 1 else stored[..., kept]


def _white(stored: Array, page: Any) -> Any:
    bits = np.max(page.bitspersample).item()
    return {"i": 2 ** (bits - 1) - 1, "f": 1}.get(stored.dtype.kind, 2**bits - 1)


def _no_data(stored: Array, page: Any) -> Array | None:
    text = page.tags.valueof(_NO_DATA_TAG)
    if text is None or not text.strip():
        return None
    value = float(text.replace(",", "."))
    if value != value:
        return np.isnan(stored)
    if stored.dtype.kind != "f":
        return stored == (int(text) if text.strip().lstrip("-").isdecimal() else value)
    largest = float(np.finfo(stored.dtype).max)
    if largest * 0.99999 < abs(value) < np.inf:  # the end of the range, written with few digits
        return stored * np.sign(value) > largest * 0.99999
    return stored == stored.dtype.type(value)


def _meaning(stored: Array, page: Any, as_stored: bool) -> tuple[Array, Samples]:
    meaning, bits = getattr(page.photometric, "name", page.photometric), page.bitspersample
    if meaning in ("MINISBLACK", "MINISWHITE", "PALETTE", "MASK") and as_stored:
        return stored.view(np.uint8) if stored.dtype == bool else stored, Samples.BANDS
    if meaning == "PALETTE":
        palette = page.colormap.T
        if palette.max() < 256:
            palette = palette.astype(np.uint8)
        elif not (palette % 257).any() or not (palette % 256).any():  # 8 bits, stretched to 16
            palette = (palette >> 8).astype(np.uint8)
        return palette.take(stored[..., 0], axis=0), Samples.COLOURS
    if meaning in ("MINISBLACK", "MINISWHITE"):
        if bits < 8:
            stored, bits = (stored * (255 / (2**bits - 1))).round().astype(np.uint8), 8
        if meaning == "MINISWHITE":
            stored = (
                stored.dtype.type({"u": 2**bits - 1, "i": -1, "f": 1}[stored.dtype.kind]) - stored
            )
        return stored, Samples.BANDS
    is_decoded = page.compression in _JPEG and page.planarconfig == 1  # the codec gives RGB
    if meaning == "RGB" or (meaning == "YCBCR" and is_decoded):
        return stored, Samples.COLOURS
    if meaning == "YCBCR" and stored.dtype == np.uint8 and _is_usual_ycbcr(stored, page):
        size = stored.shape[-2], stored.size // (3 * stored.shape[-2])
        colours = Image.frombytes("YCbCr", size, stored.tobytes()).convert("RGB")
        return np.asarray(colours).reshape(stored.shape), Samples.COLOURS
    if meaning == "SEPARATED" and stored.dtype.kind == "u" and stored.shape[-1] == 4:
        light = ~stored
        colours = light[..., :3] * (light[..., 3:] / (2**bits - 1))
        return colours.round().astype(stored.dtype), Samples.COLOURS
    raise ValueError(f"its colour space, {meaning}, is not supported: convert it to RGB")


def _is_usual_ycbcr(stored: Array, page: Any) -> bool:
    def is_usual(tag: int) -> bool:
        fractions = page.tags.valueof(tag)
        return fractions is None or np.allclose(
            np.divide(fractions[::2], fractions[1::2]), _USUAL_YCBCR[tag], atol=1e-3
        )

    return stored.shape[-1] == 3 and all(map(is_usual, _USUAL_YCBCR))
