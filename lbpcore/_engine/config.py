"""Facts about this installation."""

import os

import numpy as np

from lbpcore._kernels import dispatch
from lbpcore._util import threads as _workers
from lbpcore._util.version import __version__


def show_config() -> None:
    """Print the version, the instruction set in use and the threads that ``workers=-1`` takes."""
    print(f"lbpcore {__version__}, NumPy {np.__version__}")
    print(f"instruction set: {dispatch.isa}")
    print(f"threads for workers=-1: {_workers.resolve(-1)}")


def get_include() -> str:
    """The folder that holds ``lbpcore.h``, for a C or C++ compiler's include path."""
    return os.path.join(os.path.dirname(os.path.dirname(__file__)), "include")
