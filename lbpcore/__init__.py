"""Exact, fast texture descriptors: local binary patterns, VAR, BSIF and their family."""

from importlib import import_module
from typing import TYPE_CHECKING

try:
    from lbpcore._kernels import dispatch as _dispatch  # noqa: F401
except ImportError as error:
    if error.name != "lbpcore._kernels":
        raise
    raise ImportError(
        f"lbpcore was imported from {__path__[0]}, where its kernels are not built: run "
        "`pip install -e .` in the clone, or start Python in another folder"
    ) from None

from lbpcore._compat.dropin import local_binary_pattern
from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.combinations import Concat, Joint
from lbpcore._descriptors.lbp import LBP
from lbpcore._descriptors.var import VAR
from lbpcore._engine.config import get_include, show_config
from lbpcore._util.version import __version__

if TYPE_CHECKING:
    from lbpcore._batch.extract import extract
    from lbpcore._compat.multiblock import draw_multiblock_lbp, multiblock_lbp
    from lbpcore._descriptors.bsif import BSIF
    from lbpcore._descriptors.clbp import CLBP
    from lbpcore._descriptors.lbptop import lbp_top
    from lbpcore._descriptors.lpq import LPQ
    from lbpcore._descriptors.ltp import LTP
    from lbpcore._learn.classifier import HistogramClassifier
    from lbpcore._learn.features import TextureFeatures
    from lbpcore._learn.models import load_model, save_model
    from lbpcore._matching.distances import pairwise_distances
    from lbpcore._matching.hamming import hamming_distances

# Imported on first use, to keep `import lbpcore` quick: scikit-learn alone takes a second.
_LAZY = {
    "BSIF": "_descriptors.bsif",
    "CLBP": "_descriptors.clbp",
    "HistogramClassifier": "_learn.classifier",
    "LPQ": "_descriptors.lpq",
    "LTP": "_descriptors.ltp",
    "TextureFeatures": "_learn.features",
    "draw_multiblock_lbp": "_compat.multiblock",
    "extract": "_batch.extract",
    "hamming_distances": "_matching.hamming",
    "lbp_top": "_descriptors.lbptop",
    "load_model": "_learn.models",
    "multiblock_lbp": "_compat.multiblock",
    "pairwise_distances": "_matching.distances",
    "save_model": "_learn.models",
}

__all__ = [
    "BSIF",
    "CLBP",
    "LBP",
    "LPQ",
    "LTP",
    "VAR",
    "Concat",
    "Descriptor",
    "HistogramClassifier",
    "Joint",
    "TextureFeatures",
    "__version__",
    "draw_multiblock_lbp",
    "extract",
    "get_include",
    "hamming_distances",
    "lbp_top",
    "load_model",
    "local_binary_pattern",
    "multiblock_lbp",
    "pairwise_distances",
    "save_model",
    "show_config",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("capi", "dask", "numba", "plot"):
            return import_module(f".{name}", __name__)
        if name not in _LAZY:
            raise AttributeError(f"module 'lbpcore' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_LAZY[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
