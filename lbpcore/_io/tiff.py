"""TIFF and the formats built on it: which pages are the picture, and in what order."""

import math
import re
import threading
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np
import tifffile

from lbpcore._execution import inputs
from lbpcore._io.picture import ORIENTATION_TAG, Picture, Request, is_turned, upright
from lbpcore._io.tiff_samples import pixels_of
from lbpcore._io.tiff_tiles import Tiles, samples_in
from lbpcore._util.types import Array

SUFFIXES = (
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".ptiff", ".gtif", ".gtiff", ".cog"),
    *(".svs", ".ndpi", ".qptiff", ".scn", ".bif", ".lsm", ".stk"),
)
_STACK_TAGS = 33445, 33628, 34412  # MD Gel, MetaMorph and LSM describe more than their first page
_NO_PICTURE = re.compile(r"(label|macro|thumbnail|overview|preview|map|probability)( image)?", re.I)


class _Series(NamedTuple):
    """Pages that are read as one array. `source` is tifffile's series, or a lone page."""

    source: Any
    pages: Any
    keyframe: Any
    shape: tuple[int, ...]
    axes: str

    def lengths(self, axes: str) -> tuple[int, ...]:
        return tuple(self.shape[self.axes.index(axis)] for axis in axes)

    @property
    def stack(self) -> tuple[int, ...]:
        return tuple(
            n for n, a in zip(self.shape, self.axes, strict=True) if a not in "CYXS" and n > 1
        )


def open_picture(file: IO[bytes], request: Request) -> Picture:
    try:
        # One file of an OME set must not lead to the others.
        return _TiffPicture(file, tifffile.TiffFile(file, _multifile=False), request)
    except BaseException:
        file.close()
        raise


def _of_page(page: Any) -> _Series:
    return _Series(page, [page], page.keyframe, page.shape, page.axes)


def _of_series(series: Any) -> _Series:
    axes, shape, own = series.axes, series.shape, series.keyframe.axes
    if "Y" not in axes or "X" not in axes:
        axes = "Q" * (len(shape) - len(own)) + own
    if axes.endswith("QYX") and inputs.ends_with_bands(shape):  # (H, W, bands), saved as H pages
        axes = axes[:-3] + "YXS"
    return _Series(series, series, series.keyframe, shape, axes)


def _promises_more(tiff: Any) -> bool:
    """Whether the last page that can be read points at another."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _is_lone_page(tiff: Any) -> bool:
    """Whether there is nothing to ask about its series, which takes longer than a small image."""
    page = tiff.pages.first
    return (
        len(tiff.pages) == 1
        and not _promises_more(tiff)
        and not page.subifds
        and page.description in ("", f'{{"shape": {list(page.shape)}}}')
        and not any(tag in page.tags for tag in _STACK_TAGS)
    )


def _check_whole(tiff: Any, pictures: list[Any]) -> None:
    """tifffile makes do with the pages that it can reach, and puts zeros for the rest."""
    is_broken = pictures[0].kind != "scanimage" and _promises_more(tiff)
    if tiff.is_imagej and not tiff.is_ome and pictures[0].kind != "imagej":
        is_broken |= tiff.imagej_metadata.get("images", 1) > len(tiff.pages)
    if is_broken or any(s.kind == "ome" and any(page is None for page in s) for s in pictures):
        raise ValueError("it is cut short, or lacks some of its planes")


def _is_level_of(series: _Series, full: _Series) -> bool:
    size, full_size = series.lengths("YX"), full.lengths("YX")
    factor = round(max(full_size) / max(size))
    return (
        factor > 1
        and (series.keyframe.is_tiled or series.keyframe.is_reduced)
        and (series.axes, series.keyframe.dtype) == (full.axes, full.keyframe.dtype)
        and all(abs(n - whole / factor) <= 1 for n, whole in zip(size, full_size, strict=True))
    )


def _chosen(tiff: Any, request: Request) -> tuple[list[_Series], list[Any]]:
    """The series that make up the picture at the level, and the pages of the file's masks."""
    every = tiff.series
    masks = [page for s in every if s.keyframe.is_mask for level in s.levels for page in level]
    images = [s for s in every if not s.keyframe.is_mask]
    images = [s for s in images if not _NO_PICTURE.fullmatch(s.name or "")] or images
    full = [s for s in images if not s.keyframe.is_reduced]
    if not full:
        raise ValueError("it holds no full-size picture")
    _check_whole(tiff, full)
    largest = max(map(_of_series, full), key=lambda s: math.prod(s.lengths("YX")))

    by_size: dict[tuple[int, ...], list[_Series]] = {}
    for series in images:
        for depth, level in enumerate(map(_of_series, series.levels)):
            is_full = level.lengths("YX") == largest.lengths("YX") and not level.keyframe.is_reduced
            if is_full or depth or _is_level_of(level, largest):
                by_size.setdefault(level.lengths("YX"), []).append(level)
            elif level.keyframe.is_reduced or (len(largest.source.levels) > 1 and len(series) == 1):
                break  # a preview, beside a pyramid
            else:
                raise _unlike(largest, level)
    request.check_levels(len(by_size))
    chosen = by_size[sorted(by_size, reverse=True)[request.level]]
    if len(chosen) > 1 and all(s.source.kind == "generic" for s in chosen):
        # tifffile groups plain pages by how they are stored.
        pages = sorted((page for s in chosen for page in s.pages), key=lambda page: page.treeindex)
        chosen = list(map(_of_page, pages))
    for other in chosen[1:]:
        if (other.shape, other.keyframe.dtype) != (chosen[0].shape, chosen[0].keyframe.dtype):
            raise _unlike(chosen[0], other)
    return chosen, [page for page in masks if page.shape == chosen[0].lengths("YX")]


def _unlike(a: _Series, b: _Series) -> ValueError:
    first, second = (f"{'x'.join(map(str, s.shape))} {s.keyframe.dtype}" for s in (a, b))
    return ValueError(
        f"it holds series of different shapes or types, {first} and {second}: save each in a file "
        "of its own"
    )


class _TiffPicture(Picture):
    masks: list[Any]

    def __init__(self, file: IO[bytes], tiff: Any, request: Request) -> None:
        self.file, self.tiff, self.request = file, tiff, request
        if not tiff.pages:
            raise ValueError("it is cut short, or holds no picture")
        if _is_lone_page(tiff):
            request.check_levels(1)
            self.series, self.masks, self.is_data = [_of_page(tiff.pages.first)], [], False
        else:
            self.series, self.masks = _chosen(tiff, request)
            self.is_data = tiff.is_imagej or tiff.is_ome
        first = self.series[0]
        stack = ((len(self.series),) if len(self.series) > 1 else ()) + first.stack
        if len(self.masks) not in (0, 1, math.prod(stack)):
            raise ValueError(f"it has {len(self.masks)} masks for {math.prod(stack)} pictures")
        self.orientation = first.keyframe.tags.valueof(ORIENTATION_TAG, 1)
        size = first.lengths("YX")
        super().__init__(stack, size[::-1] if is_turned(self.orientation) else size, self._decode)
        if first.keyframe.is_tiled and self.orientation == 1 and self._pages is not None:
            self.tile = first.keyframe.tilelength, first.keyframe.tilewidth
            request._replace(max_pixels=max(request.max_pixels, 1 << 24)).check_size(self.tile)

    def close(self) -> None:
        self.tiff.close()
        self.file.close()

    def _pixels(self, stored: Array, axes: str, keyframe: Any, valid: Array | None) -> Array:
        pixels = pixels_of(stored, axes, keyframe, valid, self.is_data, self.request)
        return pixels if self.orientation == 1 else upright(pixels, self.orientation)

    def _stored(self, source: Any, pages: Any) -> Array:
        for page in pages:
            ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
            if max(ends) > self.tiff.filehandle.size:
                raise ValueError("it is cut short")
        return source.asarray(maxworkers=1)

    def _decode(self) -> Array:
        self.request.check_size((*self.stack, *self.size))
        masks = [self._stored(page, [page]) != 0 for page in self.masks]
        each, n_each = [], math.prod(self.series[0].stack)
        for i, series in enumerate(self.series):
            stored, valid = self._stored(series.source, series.pages).reshape(series.shape), None
            if len(masks) > 1:
                valid = np.reshape(
                    masks[i * n_each : (i + 1) * n_each], (*series.stack, *masks[0].shape)
                )
            kept = [
                (n, a) for n, a in zip(series.shape, series.axes, strict=True) if a in "YX" or n > 1
            ]
            stored, axes = stored.reshape([n for n, _ in kept]), "".join(a for _, a in kept)
            each.append(
                self._pixels(stored, axes, series.keyframe, masks[0] if len(masks) == 1 else valid)
            )
        if len(each) == 1:
            return each[0]
        return np.ma.stack(each) if any(map(np.ma.isMaskedArray, each)) else np.stack(each)

    @cached_property
    def _pages(self) -> list[list[Any]] | None:
        """For each image of the stack, the page of each channel; if the file is laid out so."""
        groups = []
        for series in self.series:
            own = series.keyframe.axes
            outer = series.shape[: len(series.shape) - len(own)]
            if "Z" in own or not series.axes.endswith(own) or math.prod(outer) != len(series.pages):
                return None
            numbers = np.arange(len(series.pages)).reshape(outer)
            has_channels = "C" in series.axes
            numbers = (
                np.moveaxis(numbers, series.axes.index("C"), -1)
                if has_channels
                else numbers[..., None]
            )
            groups += [
                [series.pages[k] for k in row]
                for row in numbers.reshape(-1, numbers.shape[-1]).tolist()
            ]
        return groups

    @property
    def has_separate_pages(self) -> bool:  # type: ignore[override]
        return bool(self.stack) and self._pages is not None

    def page(self, index: int) -> Any:
        if not (self.stack or self.tile) or self._pages is None:
            return super().page(index)
        pages, lock = self._pages[index], threading.Lock()
        keyframe = pages[0].keyframe
        mask = self.masks[index % len(self.masks)] if self.masks else None

        def read(rows: slice, cols: slice) -> Array:
            each = [samples_in(page, rows, cols, lock) for page in pages]
            valid = None if mask is None else samples_in(mask, rows, cols, lock)[..., 0] != 0
            if len(each) == 1:
                return self._pixels(each[0], "YXS", keyframe, valid)
            return self._pixels(np.stack(each), "CYXS", keyframe, valid)

        if not self.tile:
            self.request.check_size(self.size)
            return read(slice(0, keyframe.imagelength), slice(0, keyframe.imagewidth))
        blank = np.zeros((len(pages), 1, 1, keyframe.samplesperpixel), keyframe.dtype)
        like = self._pixels(
            blank, "CYXS", keyframe, None if mask is None else np.ones((1, 1), bool)
        )
        return Tiles(read, like, self.size, self.tile)
