"""`lbpcore train`."""

from argparse import Namespace
from typing import Any

import numpy as np

from lbpcore._batch import fitting
from lbpcore._batch.describing import Channels, Describer
from lbpcore._cli import options, runs, settings
from lbpcore._cli.folders import find_classes
from lbpcore._cli.messages import say
from lbpcore._matching.distances import METRICS
from lbpcore._util import machine
from lbpcore._util.types import Array


def train(arguments: Namespace) -> int:
    """Train a classifier on a folder with a subfolder for each class, or add them to a model."""
    from sklearn.pipeline import make_pipeline

    from lbpcore._learn.classifier import HistogramClassifier
    from lbpcore._learn.features import TextureFeatures
    from lbpcore._learn.models import write_model

    model = _model_to_add_to(arguments) if arguments.add_to else None
    describer = describer_of(model, arguments) if model else settings.describer(arguments)
    search, classes, folders = find_classes(arguments.folder, arguments.masks)
    fewest = 1 if model else 2
    if len(set(classes)) < fewest:
        wanted = "a class" if model else "each of at least two classes"
        raise ValueError(
            f"{arguments.folder} needs a subfolder of images for {wanted}"
            + _unused(folders, classes, ": there are none in {}")
        )
    run = runs.Run(search, arguments)
    channels = Channels(describer, model[0].n_channels_ if model else None)
    _check_fits(len(classes), describer, channels.count or 1)

    with runs.drawing(arguments.confusion, *run.paths) as draw:
        with runs.output(arguments.output, (".npz",), arguments.descriptor) as output:
            if not model:
                describer = fitting.fitted(describer, run.sources, run.schedule, skips_bad=True)
            X, numbers = _matrix(run, describer, channels)
            y = np.array(classes)[numbers]
            if unused := _unused(folders, y.tolist(), "no usable image in class {}"):
                say(f"error: {unused}")
            run.check_most_are_good()
            if len(set(y)) < fewest:
                raise ValueError("fewer than two classes have a usable image")
            if model:
                model[1].partial_fit(X, _like(model[1].classes_, y))
            else:
                own = {
                    name: getattr(describer.settings, name)
                    for name in ("grid", "norm", "channel_axis")
                }
                features = TextureFeatures(describer.descriptor, **own)
                features.descriptor_ = describer.descriptor
                features.n_channels_ = X.shape[1] // describer.width
                classifier = HistogramClassifier(
                    arguments.metric or "log_likelihood", models=arguments.models or "sample"
                )
                classifier.fit(X, y)
                model = make_pipeline(features, classifier)
            write_model(output, model)

        print(f"{len(y)} images in {len(set(y))} classes")
        if arguments.add_to:
            print(f"the model now has {len(model[1].classes_)} classes")
        else:
            classifier = model[1].set_params(workers=run.schedule.workers)
            draw("confusion", *_cross_validate(classifier, X, y))
    return run.status() or int(bool(unused))


def describer_of(model: Any, arguments: Namespace) -> Describer:
    features = model[0]._describer(model[0].descriptor_)
    return Describer(features.descriptor, features.settings, arguments.max_pixels)


def _model_to_add_to(arguments: Namespace) -> Any:
    from lbpcore._learn.models import load_model

    for name in ("descriptor", "grid", "norm", "channels", "metric", "models", "confusion"):
        if getattr(arguments, name) is not None:
            raise ValueError(f"--add-to keeps the model's own settings, so it takes no --{name}")
    return load_model(arguments.add_to)


def _unused(folders: list[str], classes: list[str], message: str) -> str:
    unused = sorted(set(folders) - set(classes))
    return message.format(", ".join(unused)) if unused else ""


def _like(classes: Array, names: Array) -> Array:
    """Folders' names as a model's kind of class, which from Python may be numbers."""
    try:
        return names.astype(np.int64) if classes.dtype.kind in "iu" else names
    except ValueError:
        raise ValueError(
            "the model's classes are numbers, so the subfolders' names must be"
        ) from None


def _check_fits(n_rows: int, describer: Describer, n_channels: int) -> None:
    """Cross-validation holds the rows three times."""
    shape = 3 * n_rows, n_channels * describer.width
    machine.check_fits(shape, describer.dtype, "use fewer cells or bins")


def _matrix(run: runs.Run, describer: Describer, channels: Channels) -> tuple[Array, list[int]]:
    X, numbers = np.empty((0, 0)), list[int]()
    for some, rows in run.rows(describer, channels):
        if not numbers:
            _check_fits(len(run.paths), describer, channels.count or 1)
            X = np.empty((len(run.paths), rows.shape[1]), rows.dtype)
        X[len(numbers) : len(numbers) + len(some)] = rows
        numbers += some
    return X[: len(numbers)], numbers


def _cross_validate(classifier: Any, X: Array, y: Array) -> tuple[Array, Array]:
    """Prints the accuracy, and returns the true and the predicted classes.

    A class of one image always trains: held out, it would leave nothing to be recognised by.
    """
    from sklearn.model_selection import StratifiedKFold

    names, sizes = np.unique(y, return_counts=True)
    tested = np.flatnonzero(np.isin(y, names[sizes > 1]))
    predicted = np.empty_like(y[tested])
    if not tested.size:
        say("cross-validation needs a class of at least two images")
        return y[tested], predicted
    folds = StratifiedKFold(min(5, sizes[sizes > 1].min()), shuffle=True, random_state=0)
    for _, fold in folds.split(tested, y[tested]):
        rest = np.delete(np.arange(len(y)), tested[fold])
        classifier.fit(X[rest], y[rest])
        predicted[fold] = classifier.predict(X[tested[fold]])
    print(
        f"cross-validated accuracy: {np.mean(predicted == y[tested]):.1%} of {tested.size} images"
    )
    return y[tested], predicted


DEFAULT_DESCRIPTOR = "letrist+clbp:8,1+clbp:8,2"


def register(commands: Any) -> None:
    """Add `train` and its arguments."""
    parser = options.add_command(commands, "train", train)
    options.add_folder(parser)
    options.add_descriptor(parser)
    options.add_features(parser)
    options.add_masks(parser)
    options.add_reading(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="FILE", help="the model, as .npz")
    add("--add-to", metavar="MODEL", help="start from this model, and keep its settings")
    add("--confusion", metavar="FILE", help="draw the cross-validation's confusion matrix")
    add("--metric", choices=METRICS, help="default: log_likelihood")
    add(
        "--models",
        choices=("sample", "class"),
        help="keep each image's histogram (the default), or pool each class's",
    )
