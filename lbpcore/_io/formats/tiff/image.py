"""TIFF, and the slide, microscope and satellite formats that are built on it."""

import math
import os
from collections.abc import Iterator
from functools import cached_property, partial
from typing import IO, Any

import numpy as np
import tifffile

from lbpcore._io import files
from lbpcore._io.drawn_masks import Drawing, Loss, MaskRule, choose_rule, convert_picture
from lbpcore._io.errors import BadSource
from lbpcore._io.files import EncodedFile
from lbpcore._io.formats.tiff import layout as tiff_layout
from lbpcore._io.formats.tiff import samples as tiff_samples
from lbpcore._io.formats.tiff import segments as tiff_segments
from lbpcore._io.formats.tiff.samples import Interpreted, mark_no_data
from lbpcore._io.formats.tiff.segments import segment_areas, spread_areas, whole_area
from lbpcore._io.formats.tiff.series import gather, read_channels
from lbpcore._io.formats.tiff.tags import (
    GEO_TAGS,
    NO_DATA_TAG,
    check_first_page,
    check_tiles_abut,
    orientation_of,
)
from lbpcore._io.images import LazyImage, LazyPage, ReadOptions
from lbpcore._io.samples import Samples, convert_samples, turn_upright
from lbpcore._io.tiles import TileCache
from lbpcore._util.types import Array

_LARGEST_TILE = 1 << 24  # A tile may have this many pixels, however low the limit on images is.
_PLAIN_SAMPLES = {tifffile.PHOTOMETRIC.MINISBLACK: 1, tifffile.PHOTOMETRIC.RGB: 3}
_N_JUDGED_SEGMENTS = 32  # Alpha is told from a band by this many, spread over the image.


def open_tiff(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a TIFF file, which stays open until the image is closed."""
    streams = [file.open()]
    try:
        tiff = _read_header(streams[0], file)
        if file.is_small and _is_plain(tiff):
            return _open_plain(tiff.pages.first, file.head, options)
        return _TiffImage(tiff, file.path, streams, options)
    except BaseException:
        for stream in streams:
            stream.close()
        raise


def _read_header(stream: IO[bytes], file: EncodedFile) -> Any:
    # tifffile must not go on to other files, as it does for NDTiff and names with "_MMStack".
    name = os.path.basename(file.name).lower()
    if file.is_small:  # The suffix makes tifffile read 64-bit offsets, which only a slide has.
        name = name.removesuffix(".ndpi")
    tiff = tifffile.TiffFile(stream, name=name, is_ndtiff=False)
    tiff.filehandle.set_lock(True)  # Threads share the file.
    check_first_page(tiff)
    return tiff


def _is_plain(tiff: Any) -> bool:
    """Tell whether a file is one upright, uncompressed grey or RGB picture, and nothing more."""
    page = tiff.pages.first
    return (
        page.is_final
        and 0 < page.dataoffsets[0] <= tiff.filehandle.size - page.nbytes
        and not (page.is_tiled or page.extrasamples)
        and page.shaped[:2] == (1, 1)
        and page.samplesperpixel == _PLAIN_SAMPLES.get(page.photometric)
        and NO_DATA_TAG not in page.tags
        and GEO_TAGS.isdisjoint(page.tags.keys())
        and orientation_of(page) == 1
        and tiff_layout.is_lone_page(tiff)
    )


def _open_plain(page: Any, content: bytes, options: ReadOptions) -> LazyImage:
    """Open a plain file's page. As a `_TiffImage`, a small patch would be slower to describe."""
    shape = page.shaped[2:]
    options.check_level(1)
    options.check_size(shape[:2])
    dtype = page.dtype.newbyteorder(page.parent.byteorder)
    pixels = np.ndarray(shape, dtype, content, page.dataoffsets[0])
    if pixels.itemsize > 1:  # The copy is aligned, and in the machine's byte order.
        pixels = pixels.astype(page.dtype)
    return LazyImage((), shape[:2], partial(convert_picture, pixels, options))


class _TiffImage(LazyImage):
    """One level of a TIFF file. It owns the open `streams`, and may add a mask file to them."""

    def __init__(
        self, tiff: Any, path: str | None, streams: list[IO[bytes]], options: ReadOptions
    ) -> None:
        self._streams = streams
        self._options = options
        self._tiff = tiff
        self._levels, self._all_masks = tiff_layout.find_levels(tiff)
        first = tiff.pages.first
        self._is_geotiff = not GEO_TAGS.isdisjoint(first.tags.keys())
        self._no_data = first.tags.valueof(NO_DATA_TAG)
        # In a microscope's file, a palette or an inversion is only a way of showing the values.
        is_microscopy = bool(first.description) and (first.is_imagej or first.is_ome)
        self._as_stored = is_microscopy or options.role != "image"
        if self._is_geotiff and not self._all_masks and path is not None:
            self._add_gdal_mask(path)
        self.is_tiled_file = self._levels[0][0].keyframe.is_tiled
        options.check_level(len(self._levels))
        self.select_level(options.level)

    def _add_gdal_mask(self, path: str) -> None:
        if mask_path := files.find_gdal_mask(path):
            file = files.from_path(mask_path)
            self._streams.append(file.open())
            levels, _ = tiff_layout.find_levels(_read_header(self._streams[-1], file))
            self._all_masks = [level[0].keyframe for level in levels]

    def close(self) -> None:
        self._tiff.close()
        for stream in self._streams:
            stream.close()

    def level_sizes(self) -> list[tuple[int, ...]]:
        return [level[0].size for level in self._levels]

    def select_level(self, level: int) -> None:
        self._series = self._levels[level]
        first = self._series[0]
        page = first.keyframe
        check_tiles_abut(self._tiff, page, level)
        stack = first.stack
        if len(self._series) > 1:
            tiff_layout.check_alike(self._series)
            stack = (len(self._series), *stack)
        super().__init__(stack, first.size, None)
        self._masks = self._find_masks(page)

        is_lone_page = first.kind == "generic" and page.imagedepth == 1 and not stack
        self._is_paged = is_lone_page or all(s.page_numbers is not None for s in self._series)
        self.has_separate_pages = self._is_paged and bool(stack)
        self.chunks = None
        if page.is_tiled:
            tile_size = tiff_segments.segment_size(page)
            limit = max(self._options.max_pixels, _LARGEST_TILE)
            self._options._replace(max_pixels=limit).check_size(tile_size)
            if self._is_paged and all(orientation_of(s.keyframe) == 1 for s in self._series):
                self.chunks = tile_size

    def _find_masks(self, page: Any) -> list[Any]:
        """Return the file's own masks for a level: none, one for all its images, or one each."""
        if not self._all_masks:
            return []
        masks = [mask for mask in self._all_masks if mask.shaped[1:4] == (1, *page.shaped[2:4])]
        if len(masks) not in (1, math.prod(self.stack)):
            raise BadSource(
                f"it has {len(masks)} masks of its own, or in a .msk file, for "
                f"{math.prod(self.stack)} pictures of {self.size[0]}x{self.size[1]}"
            )
        return masks

    def _pages_of(self, index: int) -> list[Any]:
        """Return the page of each channel, for one image of the flattened stack."""
        series = self._series[index * len(self._series) // math.prod(self.stack)]
        if series.kind == "generic":
            return list(series.pages)
        assert series.page_numbers is not None
        numbers = series.page_numbers[index % len(series.page_numbers)]
        return [series.page(number) for number in numbers.tolist()]

    def _decode(self) -> Array:
        self._options.check_size(self.stack + self.size)
        if self._is_paged and not self.stack:
            return self._read(0, self._pages_of(0))
        are_alike_stacks = all(each.stack and each.has_alike_pages for each in self._series)
        if self._is_paged and not are_alike_stacks:
            images = (self._read(i, self._pages_of(i)) for i in range(math.prod(self.stack)))
            return gather(images, self.stack)
        pieces = map(self._read_series, range(len(self._series)))
        return gather(pieces, self.stack[:1]) if len(self._series) > 1 else next(pieces)

    def _open_page(self, index: int) -> LazyPage:
        pages = self._pages_of(index)
        layout = pages[0].keyframe
        blank = np.zeros((1, 1, layout.samplesperpixel), layout.dtype)
        with self._tiff.filehandle.lock:  # This loads late tags before threads need them.
            example = self._convert([blank] * len(pages), pages, None)
        shape = example.shape[:-2] + self.size
        if self.chunks is None:
            self._options.check_size(self.size)
            return LazyPage(shape, example.dtype, lambda *_: self._read(index, pages))
        read_tile = partial(self._read, index, pages)
        cache = TileCache(read_tile, self.size, self.chunks, example.nbytes)
        is_sparse = self._is_geotiff and not all(layout.databytecounts)
        is_masked = np.ma.isMaskedArray(example) or is_sparse or bool(self._masks)
        return LazyPage(shape, example.dtype, cache.read_area, is_masked)

    def _read(self, index: int, pages: list[Any], *area: slice) -> Array:
        """Read one image of the stack from its channels' pages: all of it, or rows and columns."""
        rows, columns = area or whole_area(pages[0].keyframe)
        stored = [tiff_segments.read_area(page, rows, columns) for page in pages]
        return self._convert(stored, pages, self._read_own_mask(index, rows, columns))

    def _read_own_mask(self, index: int, rows: slice, columns: slice) -> Array | None:
        """Return where the file's own mask marks no-data, with a last axis for the samples."""
        if not self._masks:
            return None
        mask = self._masks[index % len(self._masks)]
        return np.asarray(tiff_segments.read_area(mask, rows, columns)) == 0

    def _read_series(self, number: int) -> Array:
        """Read a whole series, and convert all its pages by its keyframe's tags."""
        series = self._series[number]
        channels = read_channels(series)
        is_invalid: Array | None = None
        if self._masks:
            count = math.prod(series.stack)
            area = whole_area(series.keyframe)
            masks: Any = [self._read_own_mask(number * count + i, *area) for i in range(count)]
            is_invalid = np.reshape(masks, (*series.stack, *np.shape(masks)[1:]))
        return self._convert(channels, [series.keyframe] * len(channels), is_invalid)

    def _convert(self, channels: list[Array], pages: list[Any], is_invalid: Array | None) -> Array:
        """Turn the stored samples of each channel into upright pixels."""
        drawing = self._merge(channels, pages, is_invalid)
        pixels = drawing.values
        if self._options.role != "image":
            pixels = self._mask_rule.apply(drawing)
        return turn_upright(pixels, orientation_of(pages[0].keyframe))

    def _merge(self, channels: list[Array], pages: list[Any], is_invalid: Array | None) -> Drawing:
        """Interpret each channel's samples, and make them one image. It keeps the last alpha."""
        parts = []
        for stored, page in zip(channels, pages, strict=True):
            part, alpha = self._interpret(stored, page.keyframe, is_invalid)
            parts.append(part)
        pixels = parts[0].pixels
        samples = parts[0].samples
        if len(parts) > 1:
            is_masked = any(np.ma.isMaskedArray(part.pixels) for part in parts)
            concatenate: Any = np.ma.concatenate if is_masked else np.concatenate
            pixels = concatenate([part.pixels for part in parts], axis=-1)
            samples = Samples.BANDS
        if pixels.shape[-1] == 1:
            return Drawing(convert_samples(pixels[..., 0], Samples.GREY, self._options), alpha)
        return Drawing(convert_samples(pixels, samples, self._options), alpha)

    def _interpret(
        self, stored: Array, page: Any, is_invalid: Array | None
    ) -> tuple[Interpreted, Array | None]:
        """Apply one page's colour space and no-data. Return the result, and the page's alpha."""
        samples, alpha = tiff_samples.split_alpha(np.asarray(stored), page)
        no_data = page.tags.valueof(NO_DATA_TAG, self._no_data)
        causes = [tiff_samples.find_no_data(samples, no_data), is_invalid]
        is_lerc = page.compression == tifffile.COMPRESSION.LERC
        has_gaps = type(stored) is not np.ndarray
        if has_gaps and (self._is_geotiff or is_lerc or causes[0] is not None):
            causes.append(tiff_samples.split_alpha(np.ma.getmaskarray(stored), page)[0])
        if alpha is not None and self._options.role == "image":
            if self._alpha_is_no_data:
                causes.append(alpha[..., None] == 0)
            tiff_samples.check_not_premultiplied(alpha, page)
        interpreted = tiff_samples.interpret(samples, page, self._as_stored)
        return mark_no_data(interpreted, [cause for cause in causes if cause is not None]), alpha

    @cached_property
    def _alpha_is_no_data(self) -> bool:
        """Whether alpha 0 is no-data. It is in a GeoTIFF, unless the alpha is really a band."""
        if not self._is_geotiff:
            return False
        page = self._levels[0][0].keyframe
        areas = spread_areas(page, _N_JUDGED_SEGMENTS)
        pieces = (np.asarray(tiff_segments.read_area(page, *area)) for area in areas)
        alphas = (tiff_samples.split_alpha(piece, page)[1] for piece in pieces)
        if not tiff_samples.is_band((alpha for alpha in alphas if alpha is not None), page):
            return True
        if self._options.channel_axis is None:
            return False
        raise BadSource(
            "its alpha is mostly neither 0 nor full, so it holds a band, such as infrared: tag it "
            "as one, for example with `gdal_translate -co ALPHA=UNSPECIFIED`"
        )

    @cached_property
    def _mask_rule(self) -> MaskRule:
        """The rule for all the pieces of a mask or label file. Finding it may take a pass."""
        layout = self._series[0].keyframe
        loss = tiff_samples.find_loss(layout)
        if loss is Loss.NONE and not tiff_samples.has_alpha(layout):
            return MaskRule()
        return choose_rule(self._drawings(), loss, self._options.role)

    def _drawings(self) -> Iterator[Drawing]:
        """Decode a whole mask or label file, a piece at a time."""
        if not self._is_paged:
            for series in self._series:
                channels = read_channels(series)
                yield self._merge(channels, [series.keyframe] * len(channels), None)
            return
        for pages in map(self._pages_of, range(math.prod(self.stack))):
            for area in segment_areas(pages[0].keyframe):
                stored = [tiff_segments.read_area(page, *area) for page in pages]
                yield self._merge(stored, pages, None)
