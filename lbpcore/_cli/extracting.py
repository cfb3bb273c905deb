"""`lbpcore extract`."""

import os
from argparse import Namespace
from functools import partial
from typing import Any

from lbpcore._cli import options, runs, settings
from lbpcore._cli.cluster import connected
from lbpcore._cli.folders import Search
from lbpcore._cli.lists import read_list
from lbpcore._cli.messages import say
from lbpcore._descriptors import needs_fitting
from lbpcore._extraction import Describer, Settings
from lbpcore._feature_files import FEATURE_SUFFIXES, write_features


def register(commands: Any) -> None:
    """Add `extract` and its arguments."""
    parser = options.add_command(commands, "extract", extract)
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="image files, or folders and archives to search")
    add("--list", metavar="FILE", help="a text file with more paths, one to a line")
    add("-o", "--output", required=True, metavar="FILE", help="an .npz, .csv or .parquet file")
    options.add_include(parser)
    options.add_descriptor(parser)
    add(
        "--fit",
        action="store_true",
        help="fit the descriptor on these images; to reuse it, give -d the output",
    )
    options.add_features(parser)
    options.add_windows(parser)
    options.add_masks(parser)
    add("--labels", metavar="FOLDER", help="give a row for each object; laid out as --masks is")
    add("--label-suffix", metavar="TEXT", help="as --mask-suffix, for the labels")
    options.add_level(parser)
    options.add_reading(parser)
    add("--scheduler", metavar="ADDRESS", help="have this Dask scheduler's workers read the files")


def extract(arguments: Namespace) -> int:
    """Write the features of images to a file. After a stop, the same command goes on."""
    if not arguments.paths and arguments.list is None:
        raise ValueError("give some paths, or --list")
    describer = _describer(arguments)
    if needs_fitting(describer.descriptor) and not arguments.fit:
        raise ValueError(
            "the descriptor needs cut points: add --fit to learn them from these images or, for "
            "features that compare with an earlier run's, give -d that run's feature or model file"
        )
    inputs = arguments.descriptor, arguments.list
    runs.check_output(arguments.output, FEATURE_SUFFIXES, inputs)
    listed = read_list(arguments.list) if arguments.list else ()
    run = runs.FileRun(Search(arguments.paths, arguments, listed, archives=True), arguments)
    with connected(arguments.scheduler, run.schedule) as schedule:
        n_rows, n_features = write_features(
            arguments.output,
            describer,
            run.sources,
            schedule,
            on_failure=run.leave_out,
            check_failures=partial(_check_failures, run, arguments.output),
            fits=arguments.fit,
        )
    say(f"wrote {n_rows:,} rows of {n_features:,} features to {arguments.output}")
    return run.status()


def _check_failures(run: runs.FileRun, output: str) -> None:
    """Refuse a result of few files, and keep an older one if most may be in damaged archives."""
    run.check_most_are_good()
    n_good = run.n_sources - run.n_failed
    if os.path.exists(output) and run.search.archives.n_lost() > n_good:
        raise FileExistsError(
            f"most of the images may be lost in a damaged archive, so {output} stays as it is. "
            "To get the rest, move it away and run the same command"
        )


def _describer(arguments: Namespace) -> Describer:
    has_labels = arguments.labels is not None or arguments.label_suffix is not None
    parameters = settings.feature_parameters(arguments, has_labels=has_labels)
    descriptor = parameters.pop("descriptor")
    chosen = Settings(
        window=arguments.window,
        step=arguments.step,
        level=arguments.level,
        min_coverage=arguments.min_coverage or 0,
        **parameters,
    )
    return Describer(descriptor, chosen, arguments.max_pixels, has_labels)
