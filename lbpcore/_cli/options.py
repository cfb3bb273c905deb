"""The command line's grammar and help."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path

from lbpcore._cli import classifying, extracting, pictures, training
from lbpcore._cli.demo import demo
from lbpcore._cli.settings import DEFAULT_DESCRIPTOR
from lbpcore._descriptors import notation
from lbpcore._engine.counts import NORMS
from lbpcore._io.picture import MAX_PIXELS
from lbpcore._matching.distances import METRICS
from lbpcore._util.version import __version__


def _descriptor_help() -> str:
    forms = [*notation.describe(), ("FILE", "the one in a bank, model or feature file")]
    lines = (f"  {example:19}{meaning}" for example, meaning in forms)
    ending = "Values can be left out from the end, and others go by name: lbp:8,1,border=reflect"
    return "\n".join(["descriptors:", *lines, ending])


def _sizes(text: str, most: int = 3) -> tuple[int, ...]:
    if not re.fullmatch(rf"[1-9]\d*([xX][1-9]\d*){{0,{most - 1}}}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 4 or 4x6")
    return tuple(map(int, text.lower().split("x")))


def _pair(text: str) -> tuple[int, int]:
    sizes = _sizes(text, 2)
    return sizes[0], sizes[-1]


def number(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


class _PrintCMakeFolder(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        print(Path(__file__).resolve().parent.parent / "cmake")
        parser.exit()


def count(text: str) -> float:
    """Like 1000000 or 1e6."""
    if not 1 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="lbpcore", description="Texture features from image files.")
    top.add_argument("--version", action="version", version=f"lbpcore {__version__}")
    top.add_argument(
        "--cmake-dir", action=_PrintCMakeFolder, nargs=0, help="print the folder for find_package"
    )
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        name: str, run: Callable[..., int], *groups: Callable[..., None]
    ) -> Callable[..., object]:
        sub = subparsers.add_parser(
            name,
            help=run.__doc__,
            description=run.__doc__,
            epilog=_descriptor_help() if _descriptor in groups else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        sub.set_defaults(run=run)
        for group in groups:
            group(sub.add_argument)
        return sub.add_argument

    command("demo", demo)

    add = command("extract", extracting.extract, _descriptor, _features, _masks, _level, _reading)
    add("paths", nargs="*", metavar="PATH", help="image files, or folders to search")
    add("--list", metavar="FILE", help="a text file with more paths, one to a line")
    add("--labels", metavar="FOLDER", help="give a row for each object; laid out as --masks is")
    add("--scheduler", metavar="ADDRESS", help="have this Dask scheduler's workers read the files")
    add("-o", "--output", required=True, metavar="FILE", help="an .npz or .csv file")
    add("--window", type=_pair, metavar="HxW", help="give a row for each window of this size")
    add("--step", type=_pair, metavar="HxW", help="the windows' spacing (default: their size)")
    add(
        "--fit",
        action="store_true",
        help="fit a VAR on these images; to reuse it, give -d the output",
    )

    add = command("train", training.train, _folder, _descriptor, _features, _masks, _reading)
    add("-o", "--output", required=True, metavar="FILE", help="the model, as .npz")
    add("--add-to", metavar="MODEL", help="start from this model, and keep its settings")
    add("--confusion", metavar="FILE", help="draw the cross-validation's confusion matrix")
    add("--metric", choices=METRICS, help="default: log_likelihood")
    add(
        "--models",
        choices=("sample", "class"),
        help="keep each image's histogram (the default), or pool each class's",
    )

    add = command("classify", classifying.classify, _model, _paths, _masks, _reading)
    add("--top", type=number, metavar="K", help="print the K best classes, with their distances")
    add("--max-distance", type=float, metavar="D", help='print "unknown" for anything further')

    add = command("evaluate", classifying.evaluate, _model, _folder, _masks, _reading)
    add("--confusion", metavar="FILE", help="draw the confusion matrix")

    add = command("learn-filters", pictures.learn_filters, _paths, _reading)
    add("-o", "--output", required=True, metavar="FILE", help="the bank, as .npz")
    add("--size", type=int, default=7, help="the filters' side, odd (default: %(default)s)")
    add("--bits", type=int, default=8, help="the number of filters (default: %(default)s)")
    add("--patches", type=int, default=50_000, help="how many to draw (default: %(default)s)")
    add("--seed", type=int, default=0, help="fixes the random draws (default: %(default)s)")

    add = command("show", pictures.show, _descriptor, _level, _reading)
    add("image", metavar="IMAGE", help="an image file")
    add("-o", "--output", required=True, metavar="FILE", help="the figure: .png, .pdf, .svg, ...")
    return top


def _model(add: Callable[..., object]) -> None:
    add("model", metavar="MODEL", help="a file from `lbpcore train`")


def _folder(add: Callable[..., object]) -> None:
    add("folder", metavar="FOLDER", help="holds a subfolder of images for each class")


def _masks(add: Callable[..., object]) -> None:
    add("--masks", metavar="FOLDER", help="a mask for each image, under the same folders and name")


def _level(add: Callable[..., object]) -> None:
    add(
        "--level",
        type=int,
        default=0,
        metavar="N",
        help="a pyramid's level (default: 0, full size)",
    )


def _paths(add: Callable[..., object]) -> None:
    add("paths", nargs="+", metavar="PATH", help="image files, or folders to search")


def _descriptor(add: Callable[..., object]) -> None:
    add("-d", "--descriptor", help=f"see below (default: {DEFAULT_DESCRIPTOR})")


def _features(add: Callable[..., object]) -> None:
    add("--grid", type=_sizes, metavar="HxW", help="give a histogram for each cell, as in 4x4")
    add("--norm", choices=(*NORMS, "none"), help="none gives counts (default: l1)")
    add("--channels", action=argparse.BooleanOptionalAction, help="describe each channel, not grey")


def _reading(add: Callable[..., object]) -> None:
    add("--workers", type=int, default=-1, metavar="N", help="threads (default: all)")
    add(
        "--max-pixels",
        type=count,
        default=MAX_PIXELS,
        metavar="N",
        help="refuse larger images before decoding them (default: 1e9)",
    )
