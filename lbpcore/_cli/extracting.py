"""`lbpcore extract`."""

from argparse import Namespace

from lbpcore._batch import extract_to
from lbpcore._cli import runs, settings
from lbpcore._cli.cluster import connected
from lbpcore._cli.folders import Search, read_list
from lbpcore._cli.messages import say


def extract(arguments: Namespace) -> int:
    """Write the features of images to a file. After a stop, the same command goes on."""
    if not arguments.paths and arguments.list is None:
        raise ValueError("give some paths, or --list")
    regions = {name: getattr(arguments, name) for name in ("window", "step", "level")}
    describer = settings.describer(arguments, **regions)
    if not describer.descriptor._is_ready() and not arguments.fit:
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
