"""`lbpcore evaluate`."""

from argparse import Namespace
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from lbpcore._cli import options
from lbpcore._cli.classifying import open_model
from lbpcore._cli.layouts import ClassFolders
from lbpcore._cli.messages import printable, say
from lbpcore._cli.runs import FileRun
from lbpcore._model import GOOD, Classifier
from lbpcore._util.types import Array


class _Answer(NamedTuple):
    """An image's subfolder, what the model called it, and its least distance."""

    true: str
    predicted: str
    distance: float


def register(commands: Any) -> None:
    """Add `evaluate` and its arguments."""
    parser = options.add_command(commands, "evaluate", evaluate)
    options.add_model(parser)
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="holds a subfolder of images for each class")
    options.add_include(parser)
    options.add_masks(parser)
    options.add_reading(parser)
    options.add_max_distance(parser, "anything further is unknown")
    add("--confusion", metavar="FILE", help="draw the confusion matrix")


def evaluate(arguments: Namespace) -> int:
    """Measure a model's accuracy, or an inspector's rejects, in each subfolder of a folder."""
    model = open_model(arguments)
    classifier = model.classifier
    found = ClassFolders.find(arguments.folder, arguments, classifier.classes)
    if not found.classes:
        raise ValueError(f"{arguments.folder} needs a subfolder of images for each class")
    if set(map(str, classifier.classes)).isdisjoint(found.classes):
        found.check_are_not_splits("evaluate")
        found.check_is_no_wrapper("")
    run = FileRun(found.search, arguments)
    judge = model.judge(run.n_threads)

    with run.drawing(arguments.confusion) as draw:
        answers: list[_Answer] = []
        for evidence in run.evidence(model):
            best = judge.best(evidence.rows)
            true = (found.classes[number] for number in evidence.numbers)
            predicted = map(str, classifier.labels_at(best.indices))
            answers += map(_Answer, true, predicted, best.distances.tolist())
        run.check_most_are_good()
        n_files = Counter(dict.fromkeys(found.folders, 0))
        n_files.update(found.classes)
        print_results = _print_rejects if classifier.is_inspector else _print_accuracies
        print_results(classifier, answers, n_files)
        draw("confusion", [each.true for each in answers], [each.predicted for each in answers])
    return run.status()


def _print_accuracies(
    classifier: Classifier, answers: list[_Answer], n_files: Counter[str]
) -> None:
    """Print the accuracy, and each class's. `n_files` counts each subfolder's files, bad or not."""
    known = set(map(str, classifier.classes))
    # For a class that an open-set model lacks, "unknown" is the right answer.
    parameters = classifier.parameters
    unknown = None if parameters.max_distance is None else str(parameters.unknown)
    n_seen = Counter(answer.true for answer in answers)
    n_right = Counter(
        true
        for true, predicted, distance in answers
        if predicted == (true if true in known else unknown) and distance < np.inf
    )
    print(f"accuracy: {n_right.total() / len(answers):.1%} of {len(answers)} images")
    for name in sorted(n_files):
        share = f"{n_right[name] / max(n_seen[name], 1):.1%} of {n_seen[name]} images"
        facts = _facts(share, n_seen[name], n_files[name])
        print(f"{printable(name)}: {facts}{', not in the model' * (name not in known)}")
    if lacking := sorted(n_seen.keys() - known):
        say(f"warning: the model lacks the classes {', '.join(lacking)}")


def _print_rejects(classifier: Classifier, answers: list[_Answer], n_files: Counter[str]) -> None:
    """Print the share that an inspector rejects in each subfolder, and how well it ranks them."""
    good = str(classifier.classes[-1])
    n_seen = Counter(answer.true for answer in answers)
    n_rejected = Counter(answer.true for answer in answers if answer.predicted != good)
    for name in sorted(n_files):
        share = f"{n_rejected[name] / max(n_seen[name], 1):.1%} of {n_seen[name]} images rejected"
        print(f"{printable(name)}: {_facts(share, n_seen[name], n_files[name])}")
    is_good = np.array([each.true == good or each.true.lower() == GOOD for each in answers])
    if not is_good.any():
        say(f"warning: there is no subfolder named {good}, so nothing shows the false rejects")
    elif not (is_good.all() or classifier.has_outlines):
        distances = np.array([answer.distance for answer in answers])
        area = _area_under_roc(distances[is_good], distances[~is_good])
        print(f"area under the ROC curve: {area:.1%}")


def _facts(share: str, n_seen: int, n_files: int) -> str:
    facts = share if n_seen else "no images"
    return f"{facts}, {n_files - n_seen} unreadable" if n_files > n_seen else facts


def _area_under_roc(good: Array, bad: Array) -> float:
    """Give the chance that a bad part lies further than a good one. A tie counts half."""
    ordered = np.sort(good)
    n_nearer = (ordered.searchsorted(bad, "left") + ordered.searchsorted(bad, "right")) / 2
    return float(n_nearer.mean() / len(good))
