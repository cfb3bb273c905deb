"""`lbpcore classify` and `lbpcore evaluate`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from lbpcore._batch.describing import Channels
from lbpcore._cli import options, runs
from lbpcore._cli.folders import Search, find_classes
from lbpcore._cli.messages import printable, say
from lbpcore._cli.training import describer_of
from lbpcore._util.types import Array

_ROWS_AT_ONCE = 256  # each query goes over the whole gallery


def _load(arguments: Namespace) -> Any:
    from lbpcore._learn.models import load_model

    return load_model(arguments.model)


def _blocks(run: runs.Run, model: Any, arguments: Namespace) -> Iterator[tuple[list[int], Array]]:
    """Good sources' numbers and rows. One with nothing to count has no class."""
    describer, numbers, pieces = describer_of(model, arguments), list[int](), []
    model[1].set_params(workers=run.schedule.workers)
    for some, rows in run.rows(describer, Channels(describer, model[0].n_channels_)):
        is_used = rows.any(axis=1)
        for number in np.array(some)[~is_used]:
            run.leave_out(ValueError(f"{run.paths[number]}: it has no pixel to count"))
        numbers += np.array(some)[is_used].tolist()
        pieces.append(rows[is_used])
        if len(numbers) >= _ROWS_AT_ONCE:
            yield numbers, np.concatenate(pieces)
            numbers, pieces = [], []
    if numbers:
        yield numbers, np.concatenate(pieces)


def classify(arguments: Namespace) -> int:
    """Print each image's path, a tab and its class."""
    from lbpcore._learn.classifier import matcher_of

    model = _load(arguments)
    classifier = model[1]
    run = runs.Run(Search(arguments.paths, apart=[arguments.masks]), arguments)
    if arguments.max_distance is not None:
        unknown = "unknown" if classifier.unknown is None else classifier.unknown
        classifier.set_params(max_distance=arguments.max_distance, unknown=unknown)
        matcher_of(classifier)
    for numbers, rows in _blocks(run, model, arguments):
        paths = [printable(run.paths[number]) for number in numbers]
        if arguments.top is None:
            for path, label in zip(paths, classifier.predict(rows), strict=True):
                print(path, printable(label), sep="\t")
        else:
            _print_best(paths, classifier, *matcher_of(classifier).ranked(rows, arguments.top))
    if run.n_failed == len(run.paths):
        run.check_most_are_good()
    return run.status()


def _print_best(paths: list[str], classifier: Any, best: Array, distances: Array) -> None:
    furthest = np.inf if classifier.max_distance is None else classifier.max_distance
    for (row, rank), distance in np.ndenumerate(distances):
        label = classifier.unknown if distance > furthest else classifier.classes_[best[row, rank]]
        print(paths[row], printable(label), f"{distance:.7g}", sep="\t")


def evaluate(arguments: Namespace) -> int:
    """Measure a model's accuracy on a folder with a subfolder for each class."""
    model = _load(arguments)
    search, classes, folders = find_classes(arguments.folder, arguments.masks)
    if not classes:
        raise ValueError(f"{arguments.folder} needs a subfolder of images for each class")
    classifier, run = model[1], runs.Run(search, arguments)
    known = set(map(str, classifier.classes_))
    if classifier.classes_.dtype.kind in "iu":  # "007" is class 7
        classes, folders = (
            [str(int(c)) if c.isdecimal() else c for c in each] for each in (classes, folders)
        )
    # For a class that an open-set model lacks, "unknown" is the right answer.
    stranger = None if classifier.max_distance is None else str(classifier.unknown)

    with runs.drawing(arguments.confusion, *run.paths) as draw:
        true, predicted = list[str](), list[str]()
        for numbers, rows in _blocks(run, model, arguments):
            true += (classes[number] for number in numbers)
            predicted += map(str, classifier.predict(rows))
        run.check_most_are_good()
        seen, tried = Counter(true), Counter(classes)
        right = Counter(
            t for t, p in zip(true, predicted, strict=True) if p == (t if t in known else stranger)
        )
        print(f"accuracy: {right.total() / len(true):.1%} of {len(true)} images")
        for name in sorted(set(folders)):
            facts = {
                f"{right[name] / max(seen[name], 1):.1%} of {seen[name]} images": seen[name],
                "no images": not seen[name],
                f"{tried[name] - seen[name]} unreadable": tried[name] > seen[name],
                "not in the model": name not in known,
            }
            print(f"{printable(name)}: {', '.join(filter(facts.get, facts))}")
        if lacking := sorted(seen.keys() - known):
            say(f"warning: the model lacks the classes {', '.join(lacking)}")
        draw("confusion", true, predicted)
    return run.status()


def register(commands: Any) -> None:
    """Add `classify` and `evaluate`, with their arguments."""
    parser = options.add_command(commands, "classify", classify)
    options.add_model(parser)
    options.add_paths(parser)
    options.add_masks(parser)
    options.add_reading(parser)
    add = parser.add_argument
    add(
        "--top",
        type=options.number,
        metavar="K",
        help="print the K best classes, with their distances",
    )
    add("--max-distance", type=float, metavar="D", help='print "unknown" for anything further')

    parser = options.add_command(commands, "evaluate", evaluate)
    options.add_model(parser)
    options.add_folder(parser)
    options.add_masks(parser)
    options.add_reading(parser)
    add = parser.add_argument
    add("--confusion", metavar="FILE", help="draw the confusion matrix")
