"""`lbpcore classify` and `lbpcore evaluate`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lbpcore._cli import options, runs
from lbpcore._cli.folders import Search, find_classes
from lbpcore._cli.messages import printable, say
from lbpcore._cli.training import leave_out_empty
from lbpcore._util import threads
from lbpcore._util.types import Array

_ROWS_AT_ONCE = 256  # at least, since each query goes over the whole gallery


class _DescribedFiles(NamedTuple):
    """Some good sources' numbers in the search, their names, and their rows."""

    numbers: list[int]
    names: list[str]
    rows: list[Array]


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
    parser.add_argument("--confusion", metavar="FILE", help="draw the confusion matrix")


def open_model(arguments: Namespace, max_distance: float | None = None) -> Any:
    """Load the command's model, and give it the command's threads and any limit on distances."""
    from lbpcore._estimators.classifier import matcher_of
    from lbpcore._estimators.models import load_model

    model = load_model(arguments.model)
    classifier = model[1].set_params(workers=threads.resolve(arguments.workers))
    if max_distance is not None:
        unknown = "unknown" if classifier.unknown is None else classifier.unknown
        classifier.set_params(max_distance=max_distance, unknown=unknown)
    matcher_of(classifier)  # a bad limit is refused before any work
    return model


def classify(arguments: Namespace) -> int:
    """Print each image's path, a tab and its class."""
    model = open_model(arguments, arguments.max_distance)
    if model[1].max_distance is not None and model[1].window_:
        say(
            "warning: the model was trained on windows, and larger images lie nearer than those, "
            "so train's guide lets strangers pass here: use it with `lbpcore map`"
        )
    run = runs.FileRun(Search(arguments.paths, arguments, archives=True), arguments)
    for samples in _described(run, model, arguments):
        paths = [printable(name) for name in samples.names]
        rows = np.concatenate(samples.rows)
        if arguments.top is not None:
            _print_best(paths, model[1], rows, arguments.top)
            continue
        for path, label in zip(paths, model[1].predict(rows), strict=True):
            print(path, printable(label), sep="\t")
    if run.n_failed == run.n_sources:
        run.check_most_are_good()
    return run.status()


def evaluate(arguments: Namespace) -> int:
    """Measure a model's accuracy on a folder with a subfolder for each class."""
    model = open_model(arguments)
    classifier = model[1]
    search, classes, folders = find_classes(arguments.folder, arguments)
    if not classes:
        raise ValueError(f"{arguments.folder} needs a subfolder of images for each class")
    if classifier.classes_.dtype.kind in "iu":
        classes = list(map(_without_leading_zeros, classes))
        folders = list(map(_without_leading_zeros, folders))
    run = runs.FileRun(search, arguments)

    with run.drawing(arguments.confusion) as draw:
        true: list[str] = []
        predicted: list[str] = []
        for samples in _described(run, model, arguments):
            true += (classes[number] for number in samples.numbers)
            predicted += map(str, classifier.predict(np.concatenate(samples.rows)))
        run.check_most_are_good()
        n_files = Counter(dict.fromkeys(folders, 0))
        n_files.update(classes)
        _print_accuracies(classifier, true, predicted, n_files)
        draw("confusion", true, predicted)
    return run.status()


def _described(run: runs.FileRun, model: Any, arguments: Namespace) -> Iterator[_DescribedFiles]:
    """Describe a run's sources as the model does. One with nothing to count is left out."""
    from lbpcore._estimators.features import describer_of

    samples = _DescribedFiles([], [], [])
    for rows in run.rows(describer_of(model[0], arguments.max_pixels), model[0].n_channels_):
        is_used = leave_out_empty(run, rows)
        samples.numbers.extend(rows.sources[is_used].tolist())
        samples.names.extend(rows.names[index] for index in np.flatnonzero(is_used))
        samples.rows.append(rows.features[is_used])
        if len(samples.numbers) >= _ROWS_AT_ONCE:
            yield samples
            samples = _DescribedFiles([], [], [])
    if samples.numbers:
        yield samples


def _print_best(paths: list[str], classifier: Any, rows: Array, count: int) -> None:
    """Print a line for each of each row's best classes, with its distance."""
    from lbpcore._estimators.classifier import matcher_of

    best = matcher_of(classifier).ranked(rows, count)
    furthest = np.inf if classifier.max_distance is None else classifier.max_distance
    for (row, rank), distance in np.ndenumerate(best.distances):
        label = classifier.classes_[best.indices[row, rank]]
        shown = classifier.unknown if distance > furthest else label
        print(paths[row], printable(shown), f"{distance:.7g}", sep="\t")


def _without_leading_zeros(name: str) -> str:
    return str(int(name)) if name.isdecimal() else name


def _print_accuracies(
    classifier: Any, true: list[str], predicted: list[str], n_files: Counter[str]
) -> None:
    """Print the accuracy, and each class's. `n_files` counts each subfolder's files, bad or not."""
    known = set(map(str, classifier.classes_))
    # For a class that an open-set model lacks, "unknown" is the right answer.
    unknown = None if classifier.max_distance is None else str(classifier.unknown)
    n_seen = Counter(true)
    n_right = Counter(
        name
        for name, answer in zip(true, predicted, strict=True)
        if answer == (name if name in known else unknown)
    )
    print(f"accuracy: {n_right.total() / len(true):.1%} of {len(true)} images")
    for name in sorted(n_files):
        facts = ["no images"]
        if n_seen[name]:
            facts = [f"{n_right[name] / n_seen[name]:.1%} of {n_seen[name]} images"]
        if n_files[name] > n_seen[name]:
            facts.append(f"{n_files[name] - n_seen[name]} unreadable")
        if name not in known:
            facts.append("not in the model")
        print(f"{printable(name)}: {', '.join(facts)}")
    if lacking := sorted(n_seen.keys() - known):
        say(f"warning: the model lacks the classes {', '.join(lacking)}")
