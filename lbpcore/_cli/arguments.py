"""The command line's grammar and help."""

import argparse
import math
import re
from collections.abc import Callable

from lbpcore._cli import commands
from lbpcore._cli.demo import demo
from lbpcore._engine.counts import NORMS
from lbpcore._io.reading import MAX_PIXELS
from lbpcore._matching.distances import METRICS
from lbpcore._util.version import __version__

_DESCRIPTOR_HELP = """\
descriptors:
  lbp:P,R[,MAPPING]    lbp:16,2 or lbp:8,1,u2; MAPPING is riu2 (the default), u2, ri or raw
  var:P,R[,BINS]       the neighbours' variance; it must be fitted
  bsif:SIZE,BITS       bsif:7,8
  lpq:SIZE             lpq:7
  clbp:P,R[,MAPPING]   clbp:16,2
  ltp:P,R[,MAPPING]    ltp:8,1 or ltp:8,1,u2,threshold=3
  A/B                  the joint histogram: lbp:16,2/var:16,2
  A+B                  histograms side by side: lbp:8,1+lbp:16,2
  FILE                 the descriptor in a bank, model or feature file
Other arguments go by name: lbp:8,1,border=reflect"""


def _pair(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d*)(?:[xX]([1-9]\d*))?", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 4 or 4x6")
    return int(match[1]), int(match[2] or match[1])


def count(text: str) -> float:
    """Like 1000000 or 1e6."""
    if not 1 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="lbpcore", description="Texture features from image files.")
    top.add_argument("--version", action="version", version=f"lbpcore {__version__}")
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        name: str, run: Callable[..., int], *groups: Callable[..., None]
    ) -> Callable[..., object]:
        sub = subparsers.add_parser(
            name,
            help=run.__doc__,
            description=run.__doc__,
            epilog=_DESCRIPTOR_HELP if _descriptor in groups else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        sub.set_defaults(run=run)
        for group in groups:
            group(sub.add_argument)
        return sub.add_argument

    command("demo", demo)

    add = command("extract", commands.extract, _paths, _descriptor, _features, _reading)
    add("-o", "--output", required=True, metavar="FILE", help="an .npz or .csv file")
    add("--window", type=_pair, metavar="HxW", help="give a row for each window of this size")
    add("--step", type=_pair, metavar="HxW", help="the windows' spacing (default: their size)")
    add(
        "--fit",
        action="store_true",
        help="fit a VAR on these images; to reuse it, give -d the output",
    )

    add = command("train", commands.train, _descriptor, _features, _reading)
    add("folder", metavar="FOLDER", help="holds a subfolder of images for each class")
    add("-o", "--output", required=True, metavar="FILE", help="the model, as .npz")
    add("--confusion", metavar="FILE", help="draw the cross-validation's confusion matrix")
    add("--metric", choices=METRICS, default="log_likelihood", help="default: %(default)s")
    add(
        "--models",
        choices=("sample", "class"),
        default="sample",
        help="keep each image's histogram (the default), or pool each class's",
    )

    command("classify", commands.classify, _model, _paths, _reading)

    add = command("learn-filters", commands.learn_filters, _paths, _reading)
    add("-o", "--output", required=True, metavar="FILE", help="the bank, as .npz")
    add("--size", type=int, default=7, help="the filters' side, odd (default: %(default)s)")
    add("--bits", type=int, default=8, help="the number of filters (default: %(default)s)")
    add("--patches", type=int, default=50_000, help="how many to draw (default: %(default)s)")
    add("--seed", type=int, default=0, help="fixes the random draws (default: %(default)s)")

    add = command("show", commands.show, _descriptor, _reading)
    add("image", metavar="IMAGE", help="an image file")
    add("-o", "--output", required=True, metavar="FILE", help="the figure: .png, .pdf, .svg, ...")
    return top


def _model(add: Callable[..., object]) -> None:
    add("model", metavar="MODEL", help="a file from `lbpcore train`")


def _paths(add: Callable[..., object]) -> None:
    add("paths", nargs="+", metavar="PATH", help="image files, or folders to search")


def _descriptor(add: Callable[..., object]) -> None:
    add("-d", "--descriptor", default="lbp:8,1", help="see below (default: %(default)s)")


def _features(add: Callable[..., object]) -> None:
    add("--grid", type=_pair, metavar="HxW", help="give a histogram for each cell, as in 4x4")
    add("--norm", choices=(*NORMS, "none"), default="l1", help="none gives counts (default: l1)")
    add("--channels", action="store_true", help="describe each colour channel instead of grey")


def _reading(add: Callable[..., object]) -> None:
    add("--workers", type=int, default=-1, metavar="N", help="threads (default: all)")
    add(
        "--max-pixels",
        type=count,
        default=MAX_PIXELS,
        metavar="N",
        help="refuse larger images before decoding them (default: 1e9)",
    )
