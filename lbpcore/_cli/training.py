"""`lbpcore train`."""

from argparse import Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lbpcore._cli import options, runs, settings
from lbpcore._cli.folders import find_classes
from lbpcore._cli.messages import say
from lbpcore._extraction import Rows
from lbpcore._matching import PAIRWISE_METRICS
from lbpcore._util.types import Array

if TYPE_CHECKING:  # they import scikit-learn, which would slow down every other command
    from lbpcore._model.gallery import Gallery, TrainingWindows
    from lbpcore._training.choosing import Trained

DEFAULT_DESCRIPTOR = "letrist+clbp:8,1+clbp:8,2"
_DEFAULT_COVERAGE = 0.5
_MODELS_OWN_OPTIONS = (
    *("descriptor", "grid", "norm", "channels", "metric", "models"),
    *("window", "step", "min_coverage"),
)


def register(commands: Any) -> None:
    """Add `train` and its arguments."""
    parser = options.add_command(commands, "train", train)
    options.add_folder(parser)
    options.add_descriptor(parser, DEFAULT_DESCRIPTOR)
    options.add_features(parser)
    options.add_windows(parser, default_coverage=_DEFAULT_COVERAGE)
    options.add_masks(parser)
    options.add_reading(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="FILE", help="the model, as .npz")
    add("--add-to", metavar="MODEL", help="start from this model, and keep its settings")
    add("--confusion", metavar="FILE", help="draw the cross-validation's confusion matrix")
    add(
        "--metric",
        choices=(*PAIRWISE_METRICS, "mahalanobis"),
        help="default: chi2 or mahalanobis, whichever cross-validates better",
    )
    add(
        "--models",
        choices=("auto", "sample", "class"),
        help="a model for each image or for each class (default: auto, which suits the metric)",
    )


def train(arguments: Namespace) -> int:
    """Train a classifier on a folder with a subfolder for each class, or add them to a model."""
    from sklearn.pipeline import make_pipeline

    from lbpcore._estimators.classifier import gallery_of
    from lbpcore._estimators.features import TextureFeatures, describer_of
    from lbpcore._estimators.models import load_model, write_model
    from lbpcore._training import choosing as training

    _check_options(arguments)
    if arguments.add_to:
        model = load_model(arguments.add_to)
        features = model[0]
        windows = gallery_of(model[1]).windows
    else:
        features = TextureFeatures(**settings.feature_parameters(arguments, DEFAULT_DESCRIPTOR))
        windows = _given_windows(arguments)
    search, names, folders = find_classes(arguments.folder, arguments)
    fewest_classes = 1 if arguments.add_to or windows else 2
    _check_classes(arguments.folder, names, folders, fewest_classes)
    labels = labels_like(model[1].classes_, names) if arguments.add_to else np.array(names)
    run = runs.FileRun(search, arguments)

    with run.drawing(arguments.confusion) as draw:
        with run.output(arguments.output, (".npz",), "model", arguments.descriptor) as output:
            if not arguments.add_to:
                run.fit(features)
            describer = describer_of(features, arguments.max_pixels, **_as_settings(windows))
            rows = run.table(describer, features.n_channels_)
            is_used = leave_out_empty(run, rows)
            sources = rows.sources[is_used]
            lost_classes = sorted(set(folders) - {names[number] for number in np.unique(sources)})
            if lost_classes:
                say(f"error: no usable image in class {', '.join(lost_classes)}")
            run.check_most_are_good()
            if len(folders) - len(lost_classes) < fewest_classes:
                raise ValueError("fewer than two classes have a usable image")

            histograms = rows.features if is_used.all() else rows.features[is_used]
            gallery = _gallery(histograms, labels[sources], sources, windows)
            if arguments.add_to:
                trained = training.extend_classifier(model[1], gallery, run.n_threads)
            else:
                models = arguments.models or "auto"
                trained = training.train_classifier(
                    gallery, arguments.metric, models, run.n_threads
                )
                model = make_pipeline(features, trained.classifier)
            write_model(output, model)

        _report(gallery, trained, is_added=bool(arguments.add_to))
        if trained.held_out:
            draw("confusion", trained.held_out.true, trained.held_out.predicted)
        elif arguments.confusion:
            raise ValueError("the model is saved, but there are no folds to draw a confusion of")
    return run.status() or int(bool(lost_classes))


def labels_like(classes: Array, names: list[str]) -> Array:
    """Turn folders' names into a model's kind of class, which from Python may be integers."""
    if classes.dtype.kind not in "iu":
        return np.array(names)
    try:
        return np.array([int(name) for name in names])
    except ValueError:
        raise ValueError(
            "the model's classes are numbers, so the subfolders' names must be"
        ) from None


def leave_out_empty(run: runs.FileRun, rows: Rows) -> Array:
    """Report each source in which nothing was counted, and tell which rows have any counts."""
    is_used = np.asarray(rows.features.any(axis=1))
    is_empty = ~np.isin(rows.numbers, rows.sources[is_used])
    for index in np.flatnonzero(is_empty):
        lack = "no pixel to count" if rows.lengths[index] else "no window with enough coverage"
        run.leave_out(ValueError(f"{rows.names[index]}: it has {lack}"))
    return is_used


def _check_options(arguments: Namespace) -> None:
    """Refuse options that contradict each other, before any work."""
    given = [name for name in _MODELS_OWN_OPTIONS if getattr(arguments, name) is not None]
    flags = {name: "--" + name.replace("_", "-") for name in given}
    if arguments.add_to and given:
        raise ValueError(
            f"--add-to keeps the model's own settings, so it takes no {flags[given[0]]}"
        )
    for name in ("step", "min_coverage"):
        if name in given and "window" not in given:
            raise ValueError(f"{flags[name]} needs --window")
    if "window" in given and "grid" in given:
        raise ValueError("give --window or --grid, not both")
    if arguments.metric == "mahalanobis" and arguments.models == "sample":
        raise ValueError("mahalanobis has one model a class, so it takes no --models sample")


def _check_classes(folder: str, names: list[str], folders: list[str], fewest: int) -> None:
    """Refuse too few classes, given each image's class and the names of all the subfolders."""
    if len(set(names)) >= fewest:
        return
    wanted = "a class" if fewest == 1 else "each of at least two classes"
    message = f"{folder} needs a subfolder of images for {wanted}"
    if empty := sorted(set(folders) - set(names)):
        message += f": there are none in {', '.join(empty)}"
    elif names:
        message += ". With --window, one class is enough"
    raise ValueError(message)


def _given_windows(arguments: Namespace) -> "TrainingWindows | None":
    from lbpcore._model.gallery import TrainingWindows

    if arguments.window is None:
        return None
    coverage = _DEFAULT_COVERAGE if arguments.min_coverage is None else arguments.min_coverage
    return TrainingWindows(arguments.window, arguments.step or arguments.window, coverage)


def _as_settings(windows: "TrainingWindows | None") -> dict[str, Any]:
    if windows is None:
        return {}
    return {"window": windows.size, "step": windows.step, "min_coverage": windows.min_coverage}


def _gallery(
    histograms: Array, labels: Array, sources: Array, windows: "TrainingWindows | None"
) -> "Gallery":
    """Make a gallery that remembers which of its rows are windows of the same source."""
    from lbpcore._model.gallery import Gallery

    gallery = Gallery.of(histograms, labels)
    return replace(gallery, groups=sources, windows=windows) if windows else gallery


def _classes(count: int) -> str:
    return "1 class" if count == 1 else f"{count} classes"


def _report(gallery: "Gallery", trained: "Trained", is_added: bool) -> None:
    """Print what was learnt from, and what the cross-validation showed."""
    from lbpcore._estimators.classifier import gallery_of

    n_images = len(np.unique(gallery.row_groups()))
    windows = f"{gallery.shape[0]} windows of " if gallery.windows else ""
    print(f"{windows}{n_images} images in {_classes(len(gallery.classes))}")
    n_classes = len(trained.classifier.classes_)
    if is_added:
        print(f"the model now has {_classes(n_classes)}")
    if len(trained.trials) > 1:
        for metric, trial in trained.trials.items():
            print(f"  with {metric}: {trial.accuracy:.1%}")
    print(f"metric: {trained.classifier.metric}")
    held_out = trained.held_out
    if held_out is None:
        say(
            "cross-validation, and a guide for --max-distance, need a class of two different images"
        )
        return
    # A pooled model's sums may already hold the added images, and would then flatter them.
    if n_classes > 1 and not (is_added and gallery_of(trained.classifier).is_pooled):
        unit = "windows" if gallery.windows else "images"
        print(f"cross-validated accuracy: {held_out.accuracy:.1%} of {len(held_out.true)} {unit}")
    guide = np.percentile(held_out.own_distances, 99)
    use = "map's --max-distance" if gallery.windows else "--max-distance"
    print(f"99th percentile of held-out distances, a guide for {use}: {guide:.4g}")
