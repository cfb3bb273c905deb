"""Reading images and masks from files and arrays, with a module in `formats` for each format."""

from lbpcore._readers.errors import SOURCE_ERRORS, BadSource, BadSourceType, call_blaming_source
from lbpcore._readers.files import from_content, from_path
from lbpcore._readers.format_table import IMAGE_SUFFIXES, TIFF
from lbpcore._readers.formats.tiff.sidecars import (
    GDAL_MASK_SUFFIXES,
    GDAL_METADATA_SUFFIX,
    declares_no_data,
)
from lbpcore._readers.images import MAX_PIXELS, LazyImage, ReadOptions, Role
from lbpcore._readers.opening import (
    chunk_shape,
    companion_files,
    is_content,
    is_lazy_array,
    is_path,
    open_file,
    open_image,
    open_mask,
)
from lbpcore._readers.reading import check_read_options, read_image
