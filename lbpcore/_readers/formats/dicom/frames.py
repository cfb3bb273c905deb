"""Decoding a DICOM file's frames.

pydicom decodes the JPEG families only through further packages. Here their frames go to the same
decoders as JPEG files do, with the same checks for damage.
"""

from typing import Any

import imagecodecs
import numpy as np

from lbpcore._readers.drawn_masks import Loss
from lbpcore._readers.errors import BadSource
from lbpcore._readers.formats import jpeg, jpeg2000, jpeg_header
from lbpcore._readers.formats.dicom.attributes import count_bits_stored
from lbpcore._util.types import Array, DType

FULL_YBRS = ("YBR_FULL", "YBR_FULL_422")


def find_loss(dataset: Any) -> Loss:
    """Tell whether a file's compression has changed its values."""
    from pydicom import uid

    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
        return Loss.CERTAIN
    if syntax in (uid.JPEG2000, uid.HTJ2K):
        return jpeg2000.read_components(dataset.PixelData).loss  # It finds the first frame.
    return Loss.POSSIBLE if syntax == uid.JPEGLSNearLossless else Loss.NONE


def decode_frames(dataset: Any, shape: tuple[int, ...]) -> Array:
    """Return the stored values by frame, row, column and sample, with any YBR as RGB."""
    from pydicom import encaps, pixels, uid

    syntax = dataset.file_meta.TransferSyntaxUID
    families = uid.JPEGTransferSyntaxes + uid.JPEGLSTransferSyntaxes + uid.JPEG2000TransferSyntaxes
    if syntax not in families:
        return pixels.pixel_array(dataset, allow_excess_frames=False).reshape(shape)

    dtype = pixels.utils.pixel_dtype(dataset)
    frames = []
    for content in encaps.generate_frames(dataset.PixelData, number_of_frames=shape[0]):
        frame = _decode_frame(content, dataset)
        if frame.shape != shape[1:]:
            raise BadSource(f"it is damaged: a frame has shape {frame.shape}, not {shape[1:]}")
        frames.append(_to_dtype(frame, dtype, dataset))
    if len(frames) < shape[0]:
        raise BadSource("it is cut short")
    if syntax in uid.JPEG2000TransferSyntaxes:  # Where they differ, the stream's depth is right.
        parameters = pixels.utils.get_j2k_parameters(content)
        dataset.BitsStored = parameters.get("precision", dataset.get("BitsStored"))
    return np.stack(frames[: shape[0]])


def _decode_frame(content: bytes, dataset: Any) -> Array:
    from pydicom import pixels, uid

    syntax = dataset.file_meta.TransferSyntaxUID
    is_ybr = dataset.get("PhotometricInterpretation") in FULL_YBRS
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
        return jpeg.decode_jpeg(content, is_rgb=dataset.get("PhotometricInterpretation") == "RGB")
    if syntax in uid.JPEGTransferSyntaxes:
        frame = jpeg.decode_jpeg(content, is_rgb=True)  # Lossless JPEG converts no colours.
    elif syntax in uid.JPEGLSTransferSyntaxes:
        if jpeg_header.END not in content:  # The codec would take many seconds to find that out.
            raise BadSource("it is cut short")
        frame = np.atleast_3d(imagecodecs.jpegls_decode(content))
    else:
        frame = np.atleast_3d(imagecodecs.jpeg2k_decode(content))
        is_ybr = is_ybr and not jpeg2000.read_components(content).is_converted_to_rgb
    return pixels.convert_color_space(frame, "YBR_FULL", "RGB") if is_ybr else frame


def _to_dtype(frame: Array, dtype: DType, dataset: Any) -> Array:
    """Convert a decoded frame, and extend the sign of signed values that were coded as unsigned."""
    if frame.itemsize > dtype.itemsize:
        raise BadSource("it is damaged: a frame has more bits than the header says")
    converted = frame.astype(dtype, copy=False)
    if dtype.kind != "i" or frame.dtype.kind == "i":
        return converted
    n_unused = 8 * dtype.itemsize - count_bits_stored(converted, dataset)
    return (converted << n_unused) >> n_unused
