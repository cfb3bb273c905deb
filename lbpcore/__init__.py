"""Exact, fast texture descriptors: local binary patterns, VAR, BSIF and their family."""

import sys as _sys
from importlib import import_module as _import_module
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

from lbpcore._util.old_pickles import Finder as _Finder
from lbpcore._util.version import __version__ as __version__

_sys.meta_path.append(_Finder)

# Each name is imported on first use, which keeps `import lbpcore` quick: scikit-learn alone takes
# a second. Type checkers and editors read the imports, and a test keeps the two lists alike.
_MODULES = {
    "BSIF": "_descriptors",
    "CLBP": "_descriptors",
    "Concat": "_descriptors",
    "Descriptor": "_descriptors",
    "FeatureFile": "_feature_files",
    "HistogramClassifier": "_estimators",
    "Intensity": "_descriptors",
    "Joint": "_descriptors",
    "LBP": "_descriptors",
    "LBPTOP": "_descriptors",
    "LETRIST": "_descriptors",
    "LPQ": "_descriptors",
    "LTP": "_descriptors",
    "MRELBP": "_descriptors",
    "Median": "_descriptors",
    "Prefiltered": "_descriptors",
    "Source": "_sources",
    "TanTriggs": "_descriptors",
    "TextureFeatures": "_estimators",
    "TextureMap": "_maps",
    "TextureModel": "_estimators",
    "VAR": "_descriptors",
    "draw_multiblock_lbp": "_compat",
    "extract": "_extraction",
    "extract_to": "_feature_files",
    "get_include": "_walk",
    "hamming_distances": "_matching",
    "lbp_top": "_descriptors",
    "load_features": "_feature_files",
    "load_model": "_estimators",
    "local_binary_pattern": "_compat",
    "multiblock_lbp": "_compat",
    "pairwise_distances": "_matching",
    "predict_map": "_estimators",
    "read_image": "_readers",
    "save_model": "_estimators",
    "show_config": "_walk",
    "train": "_estimators",
    "train_inspector": "_estimators",
}

if TYPE_CHECKING:
    from lbpcore._compat import draw_multiblock_lbp as draw_multiblock_lbp
    from lbpcore._compat import local_binary_pattern as local_binary_pattern
    from lbpcore._compat import multiblock_lbp as multiblock_lbp
    from lbpcore._descriptors import BSIF as BSIF
    from lbpcore._descriptors import CLBP as CLBP
    from lbpcore._descriptors import LBP as LBP
    from lbpcore._descriptors import LBPTOP as LBPTOP
    from lbpcore._descriptors import LETRIST as LETRIST
    from lbpcore._descriptors import LPQ as LPQ
    from lbpcore._descriptors import LTP as LTP
    from lbpcore._descriptors import MRELBP as MRELBP
    from lbpcore._descriptors import VAR as VAR
    from lbpcore._descriptors import Concat as Concat
    from lbpcore._descriptors import Descriptor as Descriptor
    from lbpcore._descriptors import Intensity as Intensity
    from lbpcore._descriptors import Joint as Joint
    from lbpcore._descriptors import Median as Median
    from lbpcore._descriptors import Prefiltered as Prefiltered
    from lbpcore._descriptors import TanTriggs as TanTriggs
    from lbpcore._descriptors import lbp_top as lbp_top
    from lbpcore._estimators import HistogramClassifier as HistogramClassifier
    from lbpcore._estimators import TextureFeatures as TextureFeatures
    from lbpcore._estimators import TextureModel as TextureModel
    from lbpcore._estimators import load_model as load_model
    from lbpcore._estimators import predict_map as predict_map
    from lbpcore._estimators import save_model as save_model
    from lbpcore._estimators import train as train
    from lbpcore._estimators import train_inspector as train_inspector
    from lbpcore._extraction import extract as extract
    from lbpcore._feature_files import FeatureFile as FeatureFile
    from lbpcore._feature_files import extract_to as extract_to
    from lbpcore._feature_files import load_features as load_features
    from lbpcore._maps import TextureMap as TextureMap
    from lbpcore._matching import hamming_distances as hamming_distances
    from lbpcore._matching import pairwise_distances as pairwise_distances
    from lbpcore._readers import read_image as read_image
    from lbpcore._sources import Source as Source
    from lbpcore._walk import get_include as get_include
    from lbpcore._walk import show_config as show_config
else:
    __all__ = [*_MODULES, "__version__"]

    def __getattr__(name: str) -> object:
        if name in ("capi", "dask", "numba", "plot"):
            return _import_module(f".{name}", __name__)
        if name not in _MODULES:
            raise AttributeError(f"module 'lbpcore' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f".{_MODULES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
