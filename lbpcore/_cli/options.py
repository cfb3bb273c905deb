"""The options that several commands share. Each command's module declares its own."""

import argparse
import math
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from lbpcore._descriptors import list_notations
from lbpcore._readers import MAX_PIXELS
from lbpcore._walk import NORMS

DEFAULT_DESCRIPTOR = "lbp:8,1"


def add_command(commands: Any, name: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    """Add a command to argparse's subparsers. The docstring of `run` is its help."""
    parser: ArgumentParser = commands.add_parser(
        name,
        help=run.__doc__,
        description=run.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=run)
    return parser


def sizes(text: str, max_axes: int = 3) -> tuple[int, ...]:
    """Parse a size for each axis, such as 4 or 4x6."""
    if not re.fullmatch(rf"[1-9]\d*([xX][1-9]\d*){{0,{max_axes - 1}}}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 4 or 4x6")
    return tuple(map(int, text.lower().split("x")))


def pair(text: str) -> tuple[int, int]:
    """Parse a height and a width. One number stands for both."""
    given = sizes(text, 2)
    return given[0], given[-1]


def number(text: str) -> int:
    """Parse a positive integer."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def count(text: str) -> float:
    """Parse a large number, such as 1000000 or 1e6."""
    if not 1 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def share(text: str) -> float:
    """Parse a number from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise ValueError(text)
    return float(text)


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `lbpcore train`")


def add_paths(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="image files, or folders to search"
    )
    add_include(parser)


def add_include(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--include",
        action="append",
        metavar="PATTERN",
        help="search for just the names that match, such as '*.jpg', whatever their extension",
    )


def add_masks(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--masks",
        "--mask",
        metavar="PATH",
        help="one mask for all, or a folder with each image's under the same folders and name",
    )
    parser.add_argument(
        "--mask-suffix",
        metavar="TEXT",
        help="what follows the image's name in its mask's; masks may then lie beside the images",
    )


def add_max_distance(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--max-distance", type=float, metavar="D", help=meaning)


def add_windows(
    parser: ArgumentParser, default_coverage: float = 0, default_step: str = "their size"
) -> None:
    """Add --window, --step and --min-coverage. Each is None unless the user gives it."""
    add = parser.add_argument
    add("--window", type=pair, metavar="HxW", help="describe each window of this size")
    add("--step", type=pair, metavar="HxW", help=f"the windows' spacing (default: {default_step})")
    add(
        "--min-coverage",
        type=share,
        metavar="SHARE",
        help="leave out a window with less under the mask, or with data "
        f"(default: {default_coverage})",
    )


def add_level(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--level",
        type=int,
        default=0,
        metavar="N",
        help="a pyramid's level (default: 0, full size)",
    )


def add_descriptor(parser: ArgumentParser, default: str = DEFAULT_DESCRIPTOR) -> None:
    """Add -d, and its notation to the help. The value is None unless the user gives one."""
    parser.add_argument("-d", "--descriptor", help=f"see below (default: {default})")
    forms = [*list_notations(), ("FILE", "the one in a bank, model or feature file")]
    lines = (f"  {example:19}{meaning}" for example, meaning in forms)
    ending = "Values can be left out from the end, and others go by name: lbp:8,1,border=reflect"
    parser.epilog = "\n".join(["descriptors:", *lines, ending])


def add_features(parser: ArgumentParser) -> None:
    """Add the options that shape a row: --grid, --norm and --channels."""
    add = parser.add_argument
    add("--grid", type=sizes, metavar="HxW", help="give a histogram for each cell, as in 4x4")
    add("--norm", choices=(*NORMS, "none"), help="none gives counts (default: l1)")
    add("--channels", action=argparse.BooleanOptionalAction, help="describe each channel, not grey")


def add_reading(parser: ArgumentParser) -> None:
    """Add the options of every command that reads images: --workers and --max-pixels."""
    add = parser.add_argument
    add("--workers", type=int, default=-1, metavar="N", help="cores to use (default: all)")
    add(
        "--max-pixels",
        type=count,
        default=MAX_PIXELS,
        metavar="N",
        help="refuse larger images before decoding them (default: 1e9)",
    )
