"""Opening a TIFF file, and finding the pages that each image of its stack is read from."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import IO, Any

import numpy as np

from lbpcore._readers.drawn_masks import Drawing, Loss, MaskRule, choose_rule
from lbpcore._readers.errors import BadSource
from lbpcore._readers.files import EncodedFile, from_path
from lbpcore._readers.formats.tiff import codecs, colours, segments, sidecars
from lbpcore._readers.formats.tiff.conversion import PageConverter
from lbpcore._readers.formats.tiff.header import (
    check_tiles_abut,
    is_geotiff,
    orientation_of,
    read_header,
)
from lbpcore._readers.formats.tiff.levels import find_levels
from lbpcore._readers.formats.tiff.series import Series, check_stackable, gather, read_channels
from lbpcore._readers.images import LazyImage, LazyPage, ReadOptions
from lbpcore._readers.samples import turn_upright
from lbpcore._readers.tiles import TileCache
from lbpcore._util.types import Array

_LARGEST_TILE = 1 << 24  # A tile may have this many pixels, however low the limit on images is.


def open_tiff(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open a TIFF file, which stays open until the image is closed."""
    streams = [file.open()]
    try:
        tiff = read_header(file, streams[0])
        levels, masks = find_levels(tiff)
        if not masks and file.path is not None and is_geotiff(tiff):
            masks = _open_gdal_mask(file.path, streams)
        band_no_data = {} if file.path is None else sidecars.read_no_data(file.path)
        converter = PageConverter(levels[0][0].keyframe, band_no_data, options)
        return _TiffImage(levels, masks, streams, converter, options)
    except BaseException:
        _close_all(streams)
        raise


def _open_gdal_mask(path: str, streams: list[IO[bytes]]) -> list[Any]:
    """Return a page for each level of the mask that GDAL keeps beside a GeoTIFF, if it has one."""
    mask_path = sidecars.find_mask(path)
    if mask_path is None:
        return []
    file = from_path(mask_path)
    streams.append(file.open())
    levels, _ = find_levels(read_header(file, streams[-1]))
    return [level[0].keyframe for level in levels]


def _close_all(streams: list[IO[bytes]]) -> None:
    for stream in streams:
        stream.close()


class _TiffImage(LazyImage):
    """One level of a TIFF file.

    `levels` holds the series of each level, and `masks` the pages of the file's own masks.
    """

    def __init__(
        self,
        levels: list[list[Series]],
        masks: list[Any],
        streams: list[IO[bytes]],
        converter: PageConverter,
        options: ReadOptions,
    ) -> None:
        self._levels = levels
        self._all_masks = masks
        self._streams = streams
        self._options = options
        self._converter = converter
        self.is_tiled_file = levels[0][0].keyframe.is_tiled
        options.check_level(len(levels))
        self.select_level(options.level)

    def close(self) -> None:
        _close_all(self._streams)

    def level_sizes(self) -> list[tuple[int, ...]]:
        return [level[0].size for level in self._levels]

    def select_level(self, level: int) -> None:
        self._series = self._levels[level]
        first = self._series[0]
        stack = first.stack
        if len(self._series) > 1:
            check_stackable(self._series)
            stack = (len(self._series), *stack)
        super().__init__(stack, first.size, None)
        self._masks = self._find_masks(first.keyframe) if self._all_masks else []
        self._is_paged = all(series.is_paged for series in self._series)
        self.has_separate_pages = self._is_paged and bool(stack)
        self.chunks = self._find_chunks(first.keyframe, level) if first.keyframe.is_tiled else None

    def _find_chunks(self, page: Any, level: int) -> tuple[int, int] | None:
        """Check a level's tiles, and return their size if they can be read one at a time."""
        check_tiles_abut(page, level)
        tile_size = segments.segment_size(page)
        limit = max(self._options.max_pixels, _LARGEST_TILE)
        self._options._replace(max_pixels=limit).check_size(tile_size)
        is_upright = all(orientation_of(series.keyframe) == 1 for series in self._series)
        return tile_size if self._is_paged and is_upright else None

    def _find_masks(self, page: Any) -> list[Any]:
        """Return the file's own masks for a level: one for all its images, or one for each."""
        shape = 1, page.imagelength, page.imagewidth
        masks = [mask for mask in self._all_masks if mask.shaped[1:4] == shape]
        if len(masks) not in (1, math.prod(self.stack)):
            raise BadSource(
                f"it has {len(masks)} masks of its own, or in a .msk file, for "
                f"{math.prod(self.stack)} pictures of {self.size[0]}x{self.size[1]}"
            )
        return masks

    def _pages_of(self, index: int) -> list[Any]:
        """Return the page of each channel, for one image of the flattened stack."""
        number, index_in_series = divmod(index, math.prod(self._series[0].stack))
        return self._series[number].pages_of(index_in_series)

    def _decode(self) -> Array:
        self._options.check_size(self.stack + self.size)
        if self._is_paged and not self.stack:
            return self._read(0, self._pages_of(0))
        # Small pages are several times as quick to convert together, but that needs alike tags.
        if self._is_paged and not all(each.stack and each.has_alike_pages for each in self._series):
            indices = range(math.prod(self.stack))
            return gather((self._read(i, self._pages_of(i)) for i in indices), self.stack)
        if len(self._series) == 1:
            return self._read_series(0)
        return gather(map(self._read_series, range(len(self._series))), self.stack[:1])

    def _open_page(self, index: int) -> LazyPage:
        pages = self._pages_of(index)
        keyframe = pages[0].keyframe
        blank = np.zeros((1, 1, keyframe.samplesperpixel), keyframe.dtype)
        with keyframe.parent.filehandle.lock:  # This loads late tags before threads need them.
            example = self._convert([blank] * len(pages), pages, None)
        shape = example.shape[:-2] + self.size
        if self.chunks is None:
            self._options.check_size(self.size)
            return LazyPage(shape, example.dtype, lambda *_: self._read(index, pages))
        read_tile = partial(self._read, index, pages)
        cache = TileCache(read_tile, self.size, self.chunks, example.nbytes)
        is_sparse = self._converter.is_geotiff and not all(keyframe.databytecounts)
        is_masked = np.ma.isMaskedArray(example) or is_sparse or bool(self._masks)
        return LazyPage(shape, example.dtype, cache.read_area, is_masked)

    def _read(self, index: int, pages: list[Any], *area: slice) -> Array:
        """Read one image of the stack from its channels' pages: all of it, or rows and columns."""
        rows, columns = area or segments.whole_area(pages[0].keyframe)
        channels = [segments.read_area(page, rows, columns) for page in pages]
        is_invalid = self._read_own_mask(index, rows, columns) if self._masks else None
        return self._convert(channels, pages, is_invalid)

    def _read_series(self, number: int) -> Array:
        """Read a whole series, and convert all its pages by its keyframe's tags."""
        series = self._series[number]
        channels = read_channels(series)
        is_invalid = None
        if self._masks:
            count = math.prod(series.stack)
            area = segments.whole_area(series.keyframe)
            masks = (self._read_own_mask(number * count + i, *area) for i in range(count))
            is_invalid = gather(masks, series.stack)
        return self._convert(channels, [series.keyframe] * len(channels), is_invalid)

    def _read_own_mask(self, index: int, rows: slice, columns: slice) -> Array:
        """Return where the file's own mask marks no-data, with a last axis for the samples."""
        mask = self._masks[index % len(self._masks)]
        return np.asarray(segments.read_area(mask, rows, columns)) == 0

    def _convert(self, channels: list[Array], pages: list[Any], is_invalid: Array | None) -> Array:
        """Turn the stored samples of each channel into upright pixels."""
        drawing = self._converter.merge(channels, pages, is_invalid)
        pixels = drawing.values if self._options.role == "image" else self._mask_rule.apply(drawing)
        return turn_upright(pixels, orientation_of(pages[0].keyframe))

    @cached_property
    def _mask_rule(self) -> MaskRule:
        """The rule for all the pieces of a mask or label file. Finding it may take a pass."""
        keyframe = self._series[0].keyframe
        loss = codecs.find_loss(keyframe, partial(segments.read_longest_segment, keyframe))
        if loss is Loss.NONE and not colours.has_alpha(keyframe):
            return MaskRule()
        return choose_rule(self._drawings(), loss, self._options.role)

    def _drawings(self) -> Iterator[Drawing]:
        """Decode a whole mask or label file, a piece at a time."""
        if not self._is_paged:
            for series in self._series:
                channels = read_channels(series)
                yield self._converter.merge(channels, [series.keyframe] * len(channels), None)
            return
        for pages in map(self._pages_of, range(math.prod(self.stack))):
            for area in segments.segment_areas(pages[0].keyframe):
                channels = [segments.read_area(page, *area) for page in pages]
                yield self._converter.merge(channels, pages, None)
