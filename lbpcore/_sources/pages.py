"""An open source, and its 2-D pages with their masks and labels."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from lbpcore._readers import (
    SOURCE_ERRORS,
    BadSource,
    BadSourceType,
    LazyImage,
    ReadOptions,
    Role,
    open_image,
    open_mask,
)
from lbpcore._regions import ArrayBlocks, Blocks, StreamedBlocks
from lbpcore._sources.batch import Source, blamed
from lbpcore._sources.watching import WatchedPath
from lbpcore._util import inputs
from lbpcore._util.inputs import MaskedStack

_STREAMED_PIXELS = 1 << 22  # A tiled image with fewer is quicker to decode whole.


class Page(NamedTuple):
    """One 2-D image, with any channels first.

    With `chunks`, the pixels, the mask and the labels may be lazy, and are read a block at a time.
    Without, they are arrays.
    """

    pixels: Any
    mask: Any = None
    labels: Any = None
    chunks: tuple[int, ...] | None = None

    @property
    def size(self) -> tuple[int, ...]:
        """The numbers of rows and columns."""
        return tuple(self.pixels.shape[-2:])

    def masked_stack(self) -> MaskedStack:
        """Check a page that has no chunks, for the engine."""
        mask = self.mask
        if mask is not None:
            mask = inputs.spread("mask", inputs.as_mask("mask", mask), self.pixels.shape)
        return inputs.split_no_data(self.pixels, mask)

    def blocks(self) -> Blocks:
        """Prepare to read the pixels and the mask, for a counter."""
        if self.chunks:
            return StreamedBlocks(self.pixels, self.mask, self.chunks)
        return ArrayBlocks(self.masked_stack())


class OpenSource:
    """A source whose headers have been read. As a context manager, it names itself in errors."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.name: str = source.name
        self.source = source
        self.options = options
        self.mask: LazyImage | None = None
        self.labels: LazyImage | None = None
        self.image: LazyImage = _NOT_OPEN
        try:
            if isinstance(source.image, Exception):
                raise source.image
            if source.image is None or type(source.image) is dict:
                what = "None" if source.image is None else "a dict"
                raise BadSourceType(f"it is {what}, and not a path, an array or a file's bytes")
            self.image = open_image(source.image, options, self.name)
            if source.mask is not None:
                self.mask = self._open_beside(source.mask, "mask")
            if source.labels is not None:
                self.labels = self._open_beside(source.labels, "labels")
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        self.n_pages = math.prod(self.image.stack)

    def _open_beside(self, given: Any, role: Role) -> LazyImage:
        if isinstance(given, Exception):
            raise given
        return open_mask(given, self.image, self.options, role)

    @property
    def is_large(self) -> bool:
        """Whether the image has chunks, and is too large to decode whole."""
        if not self.image.chunks:
            return False
        return math.prod(self.image.size) > min(_STREAMED_PIXELS, self.options.max_pixels)

    def check_unchanged(self) -> None:
        """Refuse what has been read, if an iterator has since changed one of the files."""
        source = self.source
        images = source.image if type(source.image) is tuple else (source.image,)
        for given in *images, source.mask, source.labels:
            if type(given) is WatchedPath:
                given.check_unchanged()

    def refuse_stack(self) -> None:
        """Raise the error for a stack, where one image is wanted."""
        raise BadSource(
            f"it holds {self.n_pages} pages or frames, and each source must be "
            "one image here: extract_to gives a row for each, and LBPTOP describes a volume"
        )

    def only_page(self) -> Page:
        """Return the one page of a source that must not be a stack."""
        if self.image.stack:
            self.refuse_stack()
        return self.page(0)

    def pages(self) -> Iterator[Page]:
        """Yield each page of the flattened stack."""
        return map(self.page, range(self.n_pages))

    def page(self, index: int) -> Page:
        """Return a page. With a mask or labels, a tiled file decodes only the tiles under them."""
        has_regions = self.mask is not None or self.labels is not None
        is_streamed = self.is_large or (has_regions and self.image.is_tiled_file)

        def page_of(image: LazyImage | None) -> Any:
            if image is None:
                return None
            if not (image.stack or is_streamed):
                return image.read()
            page = image.page(index if image.stack else 0)
            return page if is_streamed else page[..., :, :]

        chunks = self.image.chunks if is_streamed else None
        return Page(page_of(self.image), page_of(self.mask), page_of(self.labels), chunks)

    def close(self) -> None:
        """Close any files that are still open."""
        self.image.close()
        if self.mask is not None:
            self.mask.close()
        if self.labels is not None:
            self.labels.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if isinstance(error, SOURCE_ERRORS) and (named := blamed(self.name, error)) is not error:
            raise named


_NOT_OPEN = LazyImage((), (0, 0), None)
