"""`lbpcore learn-filters` and `lbpcore show`."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

from lbpcore import _storage
from lbpcore._cli import options, runs
from lbpcore._cli.folders import Search
from lbpcore._cli.messages import say
from lbpcore._descriptors import BSIF, check_training_image, named
from lbpcore._readers import ReadOptions, open_file
from lbpcore._sources import blamed
from lbpcore._util import inputs
from lbpcore._util.errors import BadInput
from lbpcore._util.types import Array


def learn_filters(arguments: Namespace) -> int:
    """Learn a BSIF filter bank from images."""
    run = runs.FileRun(Search(arguments.paths, arguments), arguments)
    size = arguments.size

    def images() -> Iterator[Array]:
        kind = None
        for name, image in run.images(partial(check_training_image, size=size)):
            try:
                kind = inputs.same_kind(kind, image.dtype)
            except BadInput as error:
                run.leave_out(blamed(name, error))
            else:
                yield image
        run.check_most_are_good()

    with run.output(arguments.output, (".npz",), "bank") as output:
        bank = BSIF.learn(
            images(), size, arguments.bits, n_patches=arguments.patches, seed=arguments.seed
        )
        _storage.write(output, "bank", filters=bank.filters)
    say(f"wrote {bank.bits} filters of {size}x{size} to {arguments.output}")
    return run.status()


def show(arguments: Namespace) -> int:
    """Draw an image, its codes and its histogram."""
    descriptor = named(arguments.descriptor or options.DEFAULT_DESCRIPTOR).descriptor
    with runs.drawing(arguments.output, arguments.image) as draw:
        read_options = ReadOptions(None, arguments.level, arguments.max_pixels)
        with open_file(arguments.image, read_options) as file:
            image = file.read()
        draw("overview", descriptor.fitted([image], workers=arguments.workers), image)
    return 0


def register(commands: Any) -> None:
    """Add `learn-filters` and `show`, with their arguments."""
    parser = options.add_command(commands, "learn-filters", learn_filters)
    options.add_paths(parser)
    options.add_reading(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="FILE", help="the bank, as .npz")
    add("--size", type=int, default=7, help="the filters' side, odd (default: %(default)s)")
    add("--bits", type=int, default=8, help="the number of filters (default: %(default)s)")
    add("--patches", type=int, default=50_000, help="how many to draw (default: %(default)s)")
    add("--seed", type=int, default=0, help="fixes the random draws (default: %(default)s)")

    parser = options.add_command(commands, "show", show)
    options.add_descriptor(parser)
    options.add_level(parser)
    options.add_reading(parser)
    add = parser.add_argument
    add("image", metavar="IMAGE", help="an image file")
    add("-o", "--output", required=True, metavar="FILE", help="the figure: .png, .pdf, .svg, ...")
