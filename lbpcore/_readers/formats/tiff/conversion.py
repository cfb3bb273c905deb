"""Turning the samples that TIFF pages store into the pixels of one image."""

from functools import cached_property
from typing import Any

import numpy as np
from tifffile import COMPRESSION

from lbpcore._readers.drawn_masks import Drawing
from lbpcore._readers.errors import BadSource
from lbpcore._readers.formats.tiff import colours, no_data
from lbpcore._readers.formats.tiff.header import is_geotiff
from lbpcore._readers.images import ReadOptions
from lbpcore._readers.samples import Samples, convert_samples
from lbpcore._util.types import Array


class PageConverter:
    """Applies each page's own tags, and the rules that hold for the whole file.

    `band_no_data` holds the values that a sidecar declares. As in GDAL, they come before the tag's.
    """

    def __init__(
        self, full_size_page: Any, band_no_data: dict[str, str], options: ReadOptions
    ) -> None:
        self._full_size_page = full_size_page
        self._band_no_data = band_no_data
        self._options = options
        tiff = full_size_page.parent
        first = tiff.pages.first
        self.is_geotiff = is_geotiff(tiff)
        self._first_no_data = no_data.read_tag(first)
        # In a microscope's file, a palette or an inversion is only a way of showing the values.
        is_microscopy = bool(first.description) and (first.is_imagej or first.is_ome)
        self._as_stored = is_microscopy or options.role != "image"

    def merge(self, channels: list[Array], pages: list[Any], is_invalid: Array | None) -> Drawing:
        """Make one image of each channel's stored samples, with the last channel's alpha.

        `is_invalid` is where the file's own mask marks no-data.
        """
        parts = []
        for stored, page in zip(channels, pages, strict=True):
            keyframe = page.keyframe
            opaque, alpha = colours.split_alpha(np.asarray(stored), keyframe)
            causes = self._find_no_data(stored, opaque, alpha, keyframe)
            if is_invalid is not None:
                causes.append(is_invalid)
            if alpha is not None and self._options.role == "image":
                colours.check_not_premultiplied(alpha, keyframe)
            pixels, samples = colours.interpret(opaque, keyframe, self._as_stored)
            parts.append(no_data.mark(pixels, causes) if causes else pixels)
        pixels = parts[0]
        if len(parts) > 1:
            is_masked = any(map(np.ma.isMaskedArray, parts))
            pixels = np.ma.concatenate(parts, -1) if is_masked else np.concatenate(parts, -1)
            samples = Samples.BANDS
        if pixels.shape[-1] == 1:
            pixels = pixels[..., 0]
            samples = Samples.GREY
        return Drawing(convert_samples(pixels, samples, self._options), alpha)

    def _find_no_data(
        self, stored: Array, opaque: Array, alpha: Array | None, page: Any
    ) -> list[Array]:
        """List a page's marks of no-data: its declared value, its gaps, and its alpha.

        `stored` is masked where the file has gaps. `opaque` is the same samples without alpha.
        """
        causes = []
        text = no_data.read_tag(page) or self._first_no_data
        if self._band_no_data:
            declared = no_data.find_declared_by_band(np.asarray(stored), self._band_no_data, text)
            causes.append(colours.split_alpha(declared, page)[0])
        elif text:
            causes.append(no_data.find_declared(opaque, text))
        has_gaps = isinstance(stored, np.ma.MaskedArray)
        if has_gaps and (causes or self.is_geotiff or page.compression == COMPRESSION.LERC):
            gaps, _ = colours.split_alpha(np.ma.getmaskarray(stored), page)
            causes.append(gaps)
        if alpha is not None and self._options.role == "image" and self._alpha_is_no_data:
            causes.append(alpha[..., None] == 0)
        return causes

    @cached_property
    def _alpha_is_no_data(self) -> bool:
        """Whether alpha 0 is no-data. It is in a GeoTIFF, unless the alpha is really a band."""
        if not self.is_geotiff:
            return False
        if not no_data.alpha_holds_band(self._full_size_page):
            return True
        if self._options.channel_axis is None:
            return False
        raise BadSource(
            "its alpha is mostly neither 0 nor full, so it holds a band, such as infrared: tag it "
            "as one, for example with `gdal_translate -co ALPHA=UNSPECIFIED`"
        )
