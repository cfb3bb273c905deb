"""Facts about this installation."""

import os

import numpy as np

from lbpcore._kernels import dispatch
from lbpcore._util import threads
from lbpcore._util.public import public
from lbpcore._util.version import __version__


@public
def show_config() -> None:
    """Print the version, the instruction set in use and the threads that ``workers=-1`` takes.

    Examples
    --------
    >>> lc.show_config()  # doctest: +ELLIPSIS
    lbpcore ...
    instruction set: ...
    threads for workers=-1: ...
    """
    print(f"lbpcore {__version__}, NumPy {np.__version__}")
    print(f"instruction set: {dispatch.isa}")
    print(f"threads for workers=-1: {threads.resolve(-1)}")


@public
def get_include() -> str:
    """Find the header of the native interface.

    Returns
    -------
    str
        The folder that holds ``lbpcore.h``, for a C or C++ compiler's include path.

    Examples
    --------
    >>> import os
    >>> "lbpcore.h" in os.listdir(lc.get_include())
    True
    """
    return os.path.join(os.path.dirname(os.path.dirname(__file__)), "include")
