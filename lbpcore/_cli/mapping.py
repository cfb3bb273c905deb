"""`lbpcore map`."""

import os
import sys
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

import numpy as np

from lbpcore._cli import options, runs
from lbpcore._cli.classifying import open_model
from lbpcore._cli.messages import printable
from lbpcore._maps import files
from lbpcore._maps.backdrops import read_backdrop
from lbpcore._readers.images import ReadOptions
from lbpcore._util import threads
from lbpcore._util.types import Array


def register(commands: Any) -> None:
    """Add `map` and its arguments."""
    parser = options.add_command(commands, "map", map_image)
    options.add_model(parser)
    add = parser.add_argument
    add("image", metavar="IMAGE", help="one image, which may be a slide")
    options.add_windows(parser, default_coverage=0.5)
    add("--mask", metavar="FILE", help="map only where this is not 0")
    options.add_level(parser)
    add("--max-distance", type=float, metavar="D", help="a window that is further is unknown")
    options.add_reading(parser)
    add("-o", "--output", required=True, metavar="CLASSES", help="a PNG or TIFF, with a palette")
    add("--distances", metavar="FILE", help="a float TIFF of the distances to the nearest class")
    add("--figure", metavar="FILE", help="draw the map over the image")


def map_image(arguments: Namespace) -> int:
    """Classify an image's windows, and write where each class lies."""
    from lbpcore._maps.prediction import map_source

    model = open_model(arguments, arguments.max_distance)
    names = model[1].classes_
    has_unknown = model[1].max_distance is not None
    dtype = files.numbers_dtype(arguments.output, len(names), has_unknown)
    outputs = [path for path in (arguments.output, arguments.distances, arguments.figure) if path]
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise ValueError("-o, --distances and --figure must name different files")
    inputs = arguments.model, arguments.image, arguments.mask

    with ExitStack() as stack:  # no older output is replaced until all the new ones are whole
        class_file = stack.enter_context(
            runs.output(arguments.output, files.CLASS_SUFFIXES, None, *inputs)
        )
        if arguments.distances:
            distance_file = stack.enter_context(
                runs.output(arguments.distances, files.TIFF_SUFFIXES, None, *inputs)
            )
        draw = stack.enter_context(runs.drawing(arguments.figure, *inputs))
        result = map_source(
            model,
            arguments.image,
            arguments.mask,
            window=arguments.window,
            step=arguments.step,
            min_coverage=0.5 if arguments.min_coverage is None else arguments.min_coverage,
            level=arguments.level,
            progress=sys.stderr.isatty(),
            workers=arguments.workers,
            max_pixels=arguments.max_pixels,
        )
        numbers = files.class_numbers(result.classes, len(names), dtype)
        files.write_classes(class_file, arguments.output, numbers, len(names))
        if arguments.distances:
            files.write_distances(distance_file, result.distances)
        if arguments.figure:
            reading = ReadOptions(level=arguments.level, max_pixels=arguments.max_pixels)
            backdrop = read_backdrop(arguments.image, reading, arguments.workers).pixels
            if len(names) == 1 and not has_unknown:  # its classes would all be the same
                draw("distance_map", backdrop, result)
            else:
                draw("class_map", backdrop, result, names)

    _print_shares(numbers, ["masked", *names, *["unknown"] * has_unknown])
    return 0


def _print_shares(numbers: Array, meanings: list[Any]) -> None:
    """Print each number that the file can hold, what it means, and its share of the windows."""
    counts = sum(
        np.bincount(rows.ravel(), minlength=len(meanings))
        for _, rows in threads.row_blocks([numbers], 1 << 20)
    )
    for number, share in enumerate(np.divide(counts, numbers.size)):
        print(number, printable(meanings[number]), f"{share:.2%}", sep="\t")
