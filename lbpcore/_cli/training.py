"""`lbpcore train`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lbpcore._cli import layouts, options, settings
from lbpcore._cli.folders import Search
from lbpcore._cli.layouts import ClassFolders
from lbpcore._cli.messages import counted, say
from lbpcore._cli.reports import print_report
from lbpcore._cli.runs import FileRun
from lbpcore._model import METRICS, MODELS, Model, Parameters, load, write_model
from lbpcore._sources import Source, Sources
from lbpcore._training import (
    DEFAULT_DESCRIPTOR,
    FALSE_REJECTS,
    INSPECTION_DESCRIPTOR,
    Recipe,
    Trained,
    add_to_model,
    train_classes,
    train_parts,
    train_strokes,
)

_RECIPE_OPTIONS = ("metric", "models", "window", "step", "min_coverage", "false_rejects")
_MODELS_OWN_OPTIONS = ("descriptor", "grid", "norm", "channels", *_RECIPE_OPTIONS)


class _Job(NamedTuple):
    """A training that is ready to start, and what its search passed over."""

    run: FileRun
    train: Callable[[], Trained]
    n_unlabelled: int = 0
    empty_classes: tuple[str, ...] = ()


def register(commands: Any) -> None:
    """Add `train` and its arguments."""
    parser = options.add_command(commands, "train", train)
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        metavar="FOLDER",
        help="holds a subfolder for each class; with --inspect or --labels, any folders or images",
    )
    add("-o", "--output", required=True, metavar="FILE", help="the model, as .npz")
    options.add_include(parser)
    options.add_descriptor(parser, f"{DEFAULT_DESCRIPTOR}; to inspect, {INSPECTION_DESCRIPTOR}")
    options.add_features(parser)
    options.add_windows(parser, 0.5, "their size; half to inspect, and a quarter for labels")
    options.add_masks(parser)
    add("--labels", metavar="FOLDER", help="learn from label images, or from defects' outlines")
    add("--label-suffix", metavar="TEXT", help="as --mask-suffix, for the labels")
    add("--inspect", action="store_true", help="learn what good parts look like")
    add(
        "--false-rejects",
        type=options.share,
        metavar="SHARE",
        help=f"the good parts that an inspector may reject (default: {FALSE_REJECTS})",
    )
    options.add_max_distance(parser, "store a threshold, beyond which an image is unknown")
    add("--add-to", metavar="MODEL", help="start from this model, and keep its settings")
    add("--confusion", metavar="FILE", help="draw the cross-validation's confusion matrix")
    add("--metric", choices=METRICS, help="default: kernel or mahalanobis, by cross-validation")
    add("--no-copies", action="store_true", help="give the kernel no zoomed and cropped copies")
    add(
        "--models",
        choices=MODELS,
        help="a model for each image or for each class (default: auto, which suits the metric)",
    )
    options.add_reading(parser)


def train(arguments: Namespace) -> int:
    """Learn classes from subfolders or from label images, or learn to inspect parts."""
    _check_options(arguments)
    job = _adding_job(arguments) if arguments.add_to else _new_job(arguments)
    run = job.run
    with run.drawing(arguments.confusion) as draw:
        with run.output(arguments.output, (".npz",), "model", arguments.descriptor) as output:
            if job.empty_classes:
                run.lose_classes(list(job.empty_classes))
            model, report = job.train()
            model = model.with_threshold(arguments.max_distance)
            write_model(output, model)

        if n_unlabelled := job.n_unlabelled + report.n_passed_over:
            say(f"passed over {counted(n_unlabelled, 'image')} without labels")
        print_report(report, model.classifier, is_added=bool(arguments.add_to))
        if report.held_out:
            draw("confusion", report.held_out.true, report.held_out.predicted)
        elif arguments.confusion:
            raise ValueError("the model is saved, but there are no folds to draw a confusion of")
    return run.status() or int(bool(job.empty_classes))


def _has_labels(arguments: Namespace) -> bool:
    return arguments.labels is not None or arguments.label_suffix is not None


def _check_options(arguments: Namespace) -> None:
    """Refuse options that contradict each other, before any work."""
    given = [name for name in _MODELS_OWN_OPTIONS if getattr(arguments, name) is not None]
    flags = {name: "--" + name.replace("_", "-") for name in given}
    if arguments.add_to and given:
        raise ValueError(
            f"--add-to keeps the model's own settings, so it takes no {flags[given[0]]}"
        )
    has_window = "window" in given or arguments.inspect or _has_labels(arguments)
    for name in ("step", "min_coverage"):
        if name in given and not has_window:
            raise ValueError(f"{flags[name]} needs --window")
    if has_window and "grid" in given:
        raise ValueError("give --window or --grid, not both. --inspect and --labels use a window")
    if arguments.metric in ("mahalanobis", "kernel") and arguments.models == "sample":
        raise ValueError(
            f"{arguments.metric} has one model a class, so it takes no --models sample"
        )
    if arguments.inspect and arguments.confusion:
        raise ValueError("an inspector has no confusion matrix: use evaluate")
    Parameters().with_threshold(arguments.max_distance)


def _new_job(arguments: Namespace) -> _Job:
    has_own_window = arguments.inspect or _has_labels(arguments)
    chosen = {name: getattr(arguments, name) for name in _RECIPE_OPTIONS}
    recipe = Recipe(
        **settings.feature_parameters(arguments, None, has_own_window),
        **{name: value for name, value in chosen.items() if value is not None},
        copies=not arguments.no_copies,
    ).checked()
    if arguments.inspect:
        run = _run_of_parts(arguments)
        return _Job(run, partial(train_parts, run, recipe))
    if _has_labels(arguments):
        _refuse_false_rejects(arguments)
        run, n_unlabelled = _run_of_strokes(arguments)
        return _Job(run, partial(train_strokes, run, recipe, None), n_unlabelled)

    found = _class_folders(arguments, None)
    found.check_is_no_wrapper(". If they hold good parts, give --inspect")
    _check_class_count(found, 1 if arguments.window else 2)
    if len(set(found.classes)) > 1:
        _refuse_false_rejects(arguments)
    run = FileRun(found.search, arguments)
    learn = partial(train_classes, run, recipe, np.array(found.classes), found.groups())
    return _Job(run, learn, empty_classes=_empty_classes(found))


def _adding_job(arguments: Namespace) -> _Job:
    model: Model = load(arguments.add_to)
    classifier = model.classifier
    classifier.check_can_change()
    may_copy = not arguments.no_copies
    samples = classifier.windowing and classifier.windowing.samples
    if classifier.is_from_strokes != _has_labels(arguments):
        raise ValueError("--add-to takes --labels if, and only if, the model was trained on labels")
    if arguments.inspect and not classifier.is_inspector:
        raise ValueError("the model is no inspector, so --add-to takes no --inspect")
    if classifier.is_from_strokes:
        run, n_unlabelled = _run_of_strokes(arguments)
        return _Job(run, partial(add_to_model, run, model, None, None, may_copy), n_unlabelled)
    if arguments.inspect or (classifier.is_inspector and layouts.is_flat(arguments.paths)):
        run = _run_of_parts(arguments)
        classes = classifier.classes.repeat(run.n_sources)
        return _Job(run, partial(add_to_model, run, model, classes, None, may_copy))

    found = _class_folders(arguments, classifier.classes)
    _check_class_count(found, 1)
    classes = found.labels_like(classifier.classes)
    if samples == "parts" and (others := np.setdiff1d(classes, classifier.classes).tolist()):
        raise ValueError(
            f"the inspector would take {others[0]} for a new class, and reject nothing: to add "
            "good parts, give --inspect"
        )
    run = FileRun(found.search, arguments)
    learn = partial(add_to_model, run, model, classes, found.groups(), may_copy)
    return _Job(run, learn, empty_classes=_empty_classes(found))


def _refuse_false_rejects(arguments: Namespace) -> None:
    if arguments.false_rejects is not None:
        raise ValueError("--false-rejects needs --inspect")


def _run_of_parts(arguments: Namespace) -> FileRun:
    search = Search(arguments.paths, arguments)
    layouts.check_are_parts(search, _has_labels(arguments))
    layouts.check_stems(search)
    if not _has_labels(arguments):
        return FileRun(search, arguments)
    sources = layouts.labelled_sources(search)
    layouts.check_outlines_match(search, sources, arguments.paths)
    return FileRun(search, arguments, Sources(sources))


def _run_of_strokes(arguments: Namespace) -> tuple[FileRun, int]:
    """Give a run of the images that have label files, and the number of the others."""
    search = Search(arguments.paths, arguments)
    layouts.check_stems(search)
    sources = layouts.labelled_sources(search)
    labelled: list[Source] = [source for source in sources if source.labels is not None]
    return FileRun(search, arguments, Sources(labelled)), len(sources) - len(labelled)


def _class_folders(arguments: Namespace, known: Any) -> ClassFolders:
    if len(arguments.paths) > 1:
        raise ValueError("give one folder, with a subfolder for each class")
    found = ClassFolders.find(arguments.paths[0], arguments, known)
    found.check_are_not_splits("train")
    layouts.check_stems(found.search)
    return found


def _empty_classes(found: ClassFolders) -> tuple[str, ...]:
    return tuple(sorted(set(found.folders) - set(found.classes)))


def _check_class_count(found: ClassFolders, fewest: int) -> None:
    if len(set(found.classes)) >= fewest:
        return
    wanted = "a class" if fewest == 1 else "each of at least two classes"
    message = f"{found.root} needs a subfolder of images for {wanted}"
    if empty := _empty_classes(found):
        message += f": there are none in {', '.join(empty)}"
    elif found.classes:
        message += ". With --window, one class is enough"
    else:
        message += ". For a folder of good parts, give --inspect"
    raise ValueError(message)
