"""`lbpcore extract`."""

from argparse import Namespace
from typing import Any

from lbpcore._batch import extract_to
from lbpcore._cli import options, runs, settings
from lbpcore._cli.cluster import connected
from lbpcore._cli.folders import Search, read_list
from lbpcore._cli.messages import say
from lbpcore._descriptors.fitting import needs_fitting


def extract(arguments: Namespace) -> int:
    """Write the features of images to a file. After a stop, the same command goes on."""
    if not arguments.paths and arguments.list is None:
        raise ValueError("give some paths, or --list")
    regions = {name: getattr(arguments, name) for name in ("window", "step", "level")}
    describer = settings.describer(arguments, **regions)
    if needs_fitting(describer.descriptor) and not arguments.fit:
        raise ValueError(
            "VAR needs cut points: add --fit to learn them from these images or, for features that "
            "compare with an earlier run's, give -d that run's feature or model file"
        )
    runs.check_output(arguments.output, (".npz", ".csv"), arguments.descriptor, arguments.list)
    listed = read_list(arguments.list) if arguments.list else ()
    run = runs.Run(Search(arguments.paths, listed, (arguments.masks, arguments.labels)), arguments)
    with connected(arguments.scheduler) as cluster:
        shape = extract_to.write(
            arguments.output,
            describer,
            run.sources,
            run.schedule._replace(cluster=cluster),
            run.leave_out,
            lambda n_failed, n_sources: run.check_most_are_good(),
            arguments.fit,
        )
    say("wrote {:,} rows of {:,} features to {}".format(*shape, arguments.output))
    return run.status()


def register(commands: Any) -> None:
    """Add `extract` and its arguments."""
    parser = options.add_command(commands, "extract", extract)
    options.add_descriptor(parser)
    options.add_features(parser)
    options.add_masks(parser)
    options.add_level(parser)
    options.add_reading(parser)
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="image files, or folders to search")
    add("--list", metavar="FILE", help="a text file with more paths, one to a line")
    add("--labels", metavar="FOLDER", help="give a row for each object; laid out as --masks is")
    add("--scheduler", metavar="ADDRESS", help="have this Dask scheduler's workers read the files")
    add("-o", "--output", required=True, metavar="FILE", help="an .npz or .csv file")
    add(
        "--window", type=options.pair, metavar="HxW", help="give a row for each window of this size"
    )
    add(
        "--step",
        type=options.pair,
        metavar="HxW",
        help="the windows' spacing (default: their size)",
    )
    add(
        "--fit",
        action="store_true",
        help="fit a VAR on these images; to reuse it, give -d the output",
    )
