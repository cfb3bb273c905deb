"""What each command does. Its docstring is its line in the help."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from lbpcore import BSIF
from lbpcore._batch import tables
from lbpcore._batch.extract import Extractor
from lbpcore._cli.folders import find_classes, find_images
from lbpcore._cli.messages import printable, say
from lbpcore._descriptors import notation
from lbpcore._descriptors import stored as _stored
from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.ica import check_training_image
from lbpcore._descriptors.var import Learning
from lbpcore._execution.regions import divide
from lbpcore._io import archives as _archive
from lbpcore._io.reading import read_image
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array

Result = TypeVar("Result")


class _Batch:
    """Image files, of which the bad ones are named and left out."""

    def __init__(self, paths: list[str], arguments: Namespace) -> None:
        self.paths, self.workers = paths, _workers.resolve(arguments.workers)
        self.progress, self.n_failed = sys.stderr.isatty(), 0

    def good(self, results: Iterable[Result | Exception]) -> Iterator[tuple[str, Result]]:
        for path, result in zip(self.paths, results, strict=True):
            if isinstance(result, Exception):
                say(f"error: {result}")
                self.n_failed += 1
            else:
                yield path, result
        if self.n_failed == len(self.paths):
            raise ValueError("no image could be used")

    def histograms(self, extractor: Extractor) -> Iterator[tuple[str, Array]]:
        with closing(extractor.histograms(self.paths, self.workers, self.progress)) as results:
            yield from self.good(results)

    def fitted(self, extractor: Extractor) -> Extractor:
        # A file that fails here fails again, and is named, when its features are taken.
        return extractor.fitted(self.paths, self.workers, self.progress, skip_bad=True)

    def status(self) -> int:
        if self.n_failed:
            say(f"{self.n_failed} of {len(self.paths)} files failed and were left out")
        return int(self.n_failed > 0)


def _extractor(arguments: Namespace, descriptor: Descriptor, **regions: Any) -> Extractor:
    return Extractor(
        descriptor,
        grid=arguments.grid,
        norm=None if arguments.norm == "none" else arguments.norm,
        channel_axis=-1 if arguments.channels else None,
        max_pixels=arguments.max_pixels,
        **regions,
    )


def _output(path: str, suffixes: tuple[str, ...], *inputs: str) -> Any:
    """Opened before the work, so that a path that cannot be written costs nothing."""
    if not path.lower().endswith(suffixes):
        raise ValueError(f"the output's name must end in {' or '.join(suffixes)}: {path}")
    if os.path.exists(path) and any(
        os.path.exists(p) and os.path.samefile(p, path) for p in inputs
    ):
        raise ValueError(f"{path} is both an input and the output")
    return _archive.replacing(path)


def extract(arguments: Namespace) -> int:
    """Write the features of images to a file."""
    window, step = arguments.window, arguments.step
    divide((sys.maxsize,) * 2, arguments.grid, window, step, None)  # checks that they go together
    extractor = _extractor(
        arguments, notation.descriptor(arguments.descriptor), window=window, step=step
    )
    if Learning(extractor.descriptor).is_needed and not arguments.fit:
        raise ValueError(
            "VAR needs cut points: add --fit to learn them from these images or, for features that "
            "compare with an earlier run's, give -d that run's feature or model file"
        )
    batch = _Batch(find_images(arguments.paths), arguments)
    is_csv = arguments.output.lower().endswith(".csv")

    with ExitStack() as files:
        output = files.enter_context(
            _output(arguments.output, (".npz", ".csv"), arguments.descriptor)
        )
        archive = (
            files.enter_context(_output(tables.sidecar(arguments.output), (".npz",)))
            if is_csv
            else output
        )
        extractor = batch.fitted(extractor)
        table = _table(batch, extractor, window, step or window)
        if is_csv:
            tables.write_csv(output, **table)
        descriptor = _stored.to_json(extractor.descriptor)
        _archive.write(archive, "features", descriptor=descriptor, **({} if is_csv else table))
    say("wrote {:,} rows of {:,} features to {}".format(*table["features"].shape, arguments.output))
    return batch.status()


def _table(
    batch: _Batch, extractor: Extractor, window: Any = None, step: Any = None
) -> dict[str, Array]:
    """Features, paths and names: a row for each image, or for each window with its position."""
    features, positions, paths = bytearray(), bytearray(), []  # these grow in place
    for path, histograms in batch.histograms(extractor):
        by_channel = histograms if extractor.channel_axis else histograms[None]
        if window:
            places = np.indices(by_channel.shape[1:3], np.int64).reshape(2, -1).T * step
            positions += places.tobytes()
        features += (np.moveaxis(by_channel, 0, 2) if window else by_channel).tobytes()
        paths += [path] * (len(places) if window else 1)
    table = {
        "features": np.frombuffer(features, by_channel.dtype).reshape(len(paths), -1),
        "paths": np.array(paths),
        "names": extractor.names(len(by_channel)),
    }
    if window:
        table["positions"] = np.frombuffer(positions, np.int64).reshape(-1, 2)
    return table


def train(arguments: Namespace) -> int:
    """Train a classifier on a folder with a subfolder for each class."""
    from sklearn.pipeline import make_pipeline

    from lbpcore import HistogramClassifier, TextureFeatures
    from lbpcore._learn.models import write_model

    extractor = _extractor(arguments, notation.descriptor(arguments.descriptor))
    classes = find_classes(arguments.folder)
    batch = _Batch(list(classes), arguments)
    with (
        _drawing(arguments.confusion, *classes) if arguments.confusion else nullcontext() as drawing
    ):
        with _output(arguments.output, (".npz",), arguments.descriptor) as output:
            extractor = batch.fitted(extractor)
            table = _table(batch, extractor)
            X, y = table["features"], np.array([classes[path] for path in table["paths"]])
            classifier = HistogramClassifier(arguments.metric, models=arguments.models).fit(X, y)
            settings = {
                name: extractor.arguments[name] for name in ("grid", "norm", "channel_axis")
            }
            features = TextureFeatures(extractor.descriptor, **settings).fit(table["paths"][:1])
            write_model(output, make_pipeline(features, classifier))

        print(f"{len(y)} images in {len(classifier.classes_)} classes")
        tested, predicted = _cross_validate(classifier.set_params(workers=batch.workers), X, y)
        if tested.size:
            accuracy = np.mean(predicted == y[tested])
            print(f"cross-validated accuracy: {accuracy:.1%} of {tested.size} images")
        else:
            say("cross-validation needs a class of at least two images")
        if drawing:
            plot, save = drawing
            save(plot.confusion(y[tested], predicted))
    return batch.status()


def _cross_validate(classifier: Any, X: Array, y: Array) -> tuple[Array, Array]:
    """The rows that were tested, and their predictions.

    A class of one image always trains: held out, it would leave nothing to be recognised by.
    """
    from sklearn.model_selection import StratifiedKFold

    names, sizes = np.unique(y, return_counts=True)
    tested = np.flatnonzero(np.isin(y, names[sizes > 1]))
    predicted = np.empty_like(y[tested])
    if tested.size:
        folds = StratifiedKFold(min(5, sizes[sizes > 1].min()), shuffle=True, random_state=0)
        for _, fold in folds.split(tested, y[tested]):
            rest = np.delete(np.arange(len(y)), tested[fold])
            predicted[fold] = classifier.fit(X[rest], y[rest]).predict(X[tested[fold]])
    return tested, predicted


def classify(arguments: Namespace) -> int:
    """Print each image's path, a tab and its class."""
    from lbpcore import load_model

    features, classifier = load_model(arguments.model)
    extractor = features._extractor(features.descriptor_)
    extractor.max_pixels = arguments.max_pixels
    batch = _Batch(find_images(arguments.paths), arguments)
    classifier.set_params(workers=batch.workers)
    results = batch.histograms(extractor)
    while block := list(islice(results, 256)):
        labels = classifier.predict([histograms.ravel() for _, histograms in block])
        for (path, _), label in zip(block, labels, strict=True):
            print(printable(path), printable(label), sep="\t")
    return batch.status()


def learn_filters(arguments: Namespace) -> int:
    """Learn a BSIF filter bank from images."""
    batch, size = _Batch(find_images(arguments.paths), arguments), arguments.size
    reader = Extractor(BSIF(), max_pixels=arguments.max_pixels)

    def usable(image: Array) -> Array:
        check_training_image(image, size)
        return image

    with (
        _output(arguments.output, (".npz",)) as output,
        closing(reader.each(usable, batch.paths, batch.workers, batch.progress)) as results,
    ):
        images = (image for _, image in batch.good(result for _, _, result in results))
        bank = BSIF.learn(
            images, size, arguments.bits, n_patches=arguments.patches, seed=arguments.seed
        )
        _archive.write(output, "bank", filters=bank.filters)
    say(f"wrote {bank.bits} filters of {size}x{size} to {arguments.output}")
    return batch.status()


def show(arguments: Namespace) -> int:
    """Draw an image, its codes and its histogram."""
    descriptor = notation.descriptor(arguments.descriptor)
    with _drawing(arguments.output, arguments.image) as (plot, save):
        image = read_image(arguments.image, None, arguments.max_pixels)
        save(plot.overview(descriptor.fitted([image], workers=arguments.workers), image))
    return 0


@contextmanager
def _drawing(path: str, *inputs: str) -> Iterator[tuple[Any, Callable[[Any], None]]]:
    """The plot module, and a function that saves a figure at the path."""
    try:
        from lbpcore import plot
    except ModuleNotFoundError as error:
        raise OSError(f"figures need {error.name}: run `pip install matplotlib`") from None

    suffixes = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".eps")
    with _output(path, suffixes, *inputs) as file:
        yield plot, lambda figure: figure.savefig(file, format=path.rpartition(".")[2].lower())
