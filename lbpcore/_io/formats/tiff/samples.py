"""What a TIFF page's stored samples mean, which tifffile leaves to us."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from lbpcore._io.drawn_masks import Loss
from lbpcore._io.errors import BadSource, call_blaming_source
from lbpcore._io.formats.tiff.segments import JPEG, JPEG2000, ycbcr_to_rgb
from lbpcore._io.samples import Samples
from lbpcore._util.types import Array

_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_SOMETIMES_LOSSY = (*JPEG2000, 22610, 34927, 34934, 50001, 50002, 52546)  # JPEG XR and XL, WebP
# These are the tags of YCbCr's coefficients and ranges, with the values that JPEG uses.
_USUAL_YCBCR: dict[int, list[float]] = {
    529: [0.299, 0.587, 0.114],
    532: [0, 255, 128, 255, 128, 255],
}


class Interpreted(NamedTuple):
    """Pixels whose last axis holds colours or bands."""

    pixels: Array
    samples: Samples


def find_loss(page: Any) -> Loss:
    """Tell whether a page's compression has changed its values."""
    if page.compression in JPEG:
        return Loss.CERTAIN
    return Loss.POSSIBLE if page.compression in _SOMETIMES_LOSSY else Loss.NONE


def has_alpha(page: Any) -> bool:
    """Tell whether a page tags one of its samples as alpha."""
    return any(kind in _ALPHAS for kind in page.extrasamples)


def split_alpha(stored: Array, page: Any) -> tuple[Array, Array | None]:
    """Return the samples that are not alpha, and the alpha if there is one."""
    extras = page.extrasamples
    if not has_alpha(page) or stored.shape[-1] != page.samplesperpixel:
        return stored, None
    if len(extras) >= stored.shape[-1]:
        raise BadSource("it is damaged: all its samples are tagged as extra")
    kinds = [EXTRASAMPLE.UNSPECIFIED] * (stored.shape[-1] - len(extras)) + list(extras)
    kept = [i for i, kind in enumerate(kinds) if kind not in _ALPHAS]
    alpha = stored[..., next(i for i, kind in enumerate(kinds) if kind in _ALPHAS)]
    is_contiguous = kept[-1] == len(kept) - 1
    return stored[..., : len(kept)] if is_contiguous else stored[..., kept], alpha


def check_not_premultiplied(alpha: Array, page: Any) -> None:
    """Refuse colours that a partial alpha has darkened."""
    if EXTRASAMPLE.ASSOCALPHA in page.extrasamples and alpha[alpha != _white(page)].any():
        raise BadSource(
            "its colours are premultiplied by a partial alpha, which has changed them: save it "
            "without alpha, or with unassociated alpha"
        )


def is_band(alphas: Iterable[Array], page: Any) -> bool:
    """Tell whether alpha is mostly partial where it is not 0, as a band such as infrared is."""
    n_partial = 0
    n_full = 0
    for alpha in alphas:
        # GDAL has written 255 for opaque in every dtype.
        is_full = (alpha == _white(page)) | (alpha == 255)
        n_full += int(is_full.sum())
        n_partial += int(((alpha != 0) & ~is_full).sum())
    return n_partial > n_full


def _white(page: Any) -> Any:
    bits = np.max(page.bitspersample).item()
    return {"i": 2 ** (bits - 1) - 1, "f": 1}.get(page.dtype.kind, 2**bits - 1)


def find_no_data(stored: Array, text: Any) -> Array | None:
    """Return where the samples have the value that GDAL's no-data tag gives as text."""
    text = str(text or "").strip()
    if not text:
        return None
    value = call_blaming_source(float, text.replace(",", "."))
    if np.isnan(value):
        return np.isnan(stored)
    if stored.dtype.kind != "f":
        return stored == (int(text) if text.removeprefix("-").isdecimal() else value)
    largest = float(np.finfo(stored.dtype).max)
    if largest * 0.99999 < abs(value) < np.inf:  # It is the end of the range, in too few digits.
        return stored * np.sign(value) > largest * 0.99999
    return stored == stored.dtype.type(value)


def interpret(stored: Array, page: Any, as_stored: bool) -> Interpreted:
    """Apply a page's colour space to samples without alpha.

    With `as_stored`, a palette or an inversion counts only as a way of showing the values.
    """
    space = page.photometric
    if as_stored and space in (*_GREYS, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK):
        return Interpreted(stored.view(np.uint8) if stored.dtype == bool else stored, Samples.BANDS)
    if space in _GREYS:
        return Interpreted(_to_black_is_zero(stored, page), Samples.BANDS)
    if space == PHOTOMETRIC.PALETTE:
        return Interpreted(_look_up_colours(stored[..., 0], page.colormap), Samples.COLOURS)
    if stored.shape[-1] < 3 and space in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        return Interpreted(stored, Samples.BANDS)
    is_converted = page.compression in (*JPEG, *JPEG2000) and page.planarconfig == 1
    if space == PHOTOMETRIC.RGB or (space == PHOTOMETRIC.YCBCR and is_converted):
        return Interpreted(stored, Samples.COLOURS)
    if space == PHOTOMETRIC.YCBCR and all(_is_usual(page, tag) for tag in _USUAL_YCBCR):
        return Interpreted(ycbcr_to_rgb(stored), Samples.COLOURS)
    if space == PHOTOMETRIC.SEPARATED and stored.dtype.kind == "u" and stored.shape[-1] == 4:
        light = _white(page) - stored
        colours = light[..., :3] * (light[..., 3:] / _white(page))
        return Interpreted(colours.round().astype(stored.dtype), Samples.COLOURS)
    name = getattr(space, "name", space)
    raise BadSource(f"its colour space, {name}, is not supported: convert it to RGB")


def _to_black_is_zero(stored: Array, page: Any) -> Array:
    """Stretch fewer than 8 bits to 8, and invert a page in which white is zero."""
    is_shallow = isinstance(page.bitspersample, int) and page.bitspersample < 8
    if is_shallow:
        stored = (stored * (255 / (2**page.bitspersample - 1))).round().astype(np.uint8)
    if page.photometric == PHOTOMETRIC.MINISBLACK:
        return stored
    if is_shallow or stored.dtype.kind == "i":
        return ~stored
    return stored.dtype.type(_white(page)) - stored


def _look_up_colours(indices: Array, colormap: Any) -> Array:
    is_table = isinstance(colormap, np.ndarray) and colormap.shape[:-1] == (3,)
    if not is_table or indices.dtype.kind not in "bu" or indices.max() >= colormap.shape[1]:
        raise BadSource("its palette is missing, or does not suit its pixels")
    palette = colormap.T
    if palette.max() < 256:
        palette = palette.astype(np.uint8)
    elif not (palette % 257).any() or not (palette % 256).any():  # 8 bits were stretched to 16.
        palette = (palette >> 8).astype(np.uint8)
    return palette.take(indices, axis=0)


def _is_usual(page: Any, tag: int) -> bool:
    """Tell whether one of YCbCr's tags is absent, or has its usual fractions."""
    fractions = page.tags.valueof(tag)
    if fractions is None:
        return True
    usual = _USUAL_YCBCR[tag]
    if np.shape(fractions) != (2 * len(usual),) or not all(fractions[1::2]):
        return False
    return np.allclose(np.divide(fractions[::2], fractions[1::2]), usual, atol=1e-3)


def mark_no_data(interpreted: Interpreted, causes: list[Array]) -> Interpreted:
    """Mask the pixels that any cause marks. A cause has a last axis for the stored samples."""
    if not causes:
        return interpreted
    pixels = interpreted.pixels
    missing = np.zeros(pixels.shape, bool)
    for cause in causes:
        is_per_sample = cause.shape[-1] in (1, pixels.shape[-1])
        missing |= cause if is_per_sample else cause.all(axis=-1, keepdims=True)
    return interpreted._replace(pixels=np.ma.masked_array(pixels, missing))
