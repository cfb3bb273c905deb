"""`lbpcore classify`."""

from argparse import Namespace
from typing import Any

import numpy as np

from lbpcore._cli import options
from lbpcore._cli.folders import Search
from lbpcore._cli.messages import printable
from lbpcore._cli.runs import FileRun
from lbpcore._model import Classifier, Matches, Model, Reading, load


def register(commands: Any) -> None:
    """Add `classify` and its arguments."""
    parser = options.add_command(commands, "classify", classify)
    options.add_model(parser)
    options.add_paths(parser)
    options.add_masks(parser)
    options.add_reading(parser)
    parser.add_argument(
        "--top",
        type=options.number,
        metavar="K",
        help="print the K best classes, with their distances",
    )
    options.add_max_distance(parser, 'print "unknown" for anything further')


def open_model(arguments: Namespace) -> Model:
    """Load the command's model, with any threshold that the command gives."""
    model = load(arguments.model, Reading.TO_CLASSIFY).with_threshold(arguments.max_distance)
    model.classifier.check_can_classify("--max-distance")
    return model


def classify(arguments: Namespace) -> int:
    """Print each image's path, a tab and its class."""
    model = open_model(arguments)
    run = FileRun(Search(arguments.paths, arguments, archives=True), arguments)
    judge = model.judge(run.n_threads)
    for evidence in run.evidence(model):
        paths = list(map(printable, evidence.names))
        if arguments.top is not None:
            _print_best(paths, model.classifier, judge.ranked(evidence.rows, arguments.top))
            continue
        labels = model.classifier.labels_at(judge.best(evidence.rows).indices)
        for path, label in zip(paths, labels, strict=True):
            print(path, printable(label), sep="\t")
    if run.n_failed == run.n_sources:
        run.check_most_are_good()
    return run.status()


def _print_best(paths: list[str], classifier: Classifier, best: Matches) -> None:
    """Print a line for each of each image's best classes, with its distance."""
    max_distance = classifier.parameters.max_distance
    is_unknown = np.isinf(best.distances[:, :1])  # Nothing was counted.
    if max_distance is not None:
        is_unknown = is_unknown | (best.distances > max_distance)
    labels = classifier.labels_at(np.where(is_unknown, -1, best.indices))
    for (row, rank), distance in np.ndenumerate(best.distances):
        print(paths[row], printable(labels[row, rank]), f"{distance:.7g}", sep="\t")
