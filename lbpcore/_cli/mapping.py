"""`lbpcore map`."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from lbpcore._cli import options, runs
from lbpcore._cli.folders import Search
from lbpcore._cli.map_files import MapFiles, plan_files, writes_folders
from lbpcore._cli.messages import printable
from lbpcore._maps import (
    CLASS_SUFFIXES,
    TIFF_SUFFIXES,
    Legend,
    MapMaker,
    MapSettings,
    TextureMap,
    place_of_map,
    read_backdrop,
    write_classes,
    write_distances,
)
from lbpcore._model import Model, Reading, load
from lbpcore._readers import SOURCE_ERRORS, ReadOptions
from lbpcore._scheduling import map_pages
from lbpcore._sources import Source, source_of
from lbpcore._util import threads


def register(commands: Any) -> None:
    """Add `map` and its arguments."""
    parser = options.add_command(commands, "map", map_images)
    options.add_model(parser)
    options.add_paths(parser)
    options.add_windows(parser, 0.5, "their size, or the step of an inspector or of labels")
    options.add_masks(parser)
    options.add_level(parser)
    options.add_max_distance(parser, "a window that is further is unknown")
    options.add_reading(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="CLASSES", help="a PNG or TIFF, with a palette")
    add("--distances", metavar="FILE", help="a float TIFF of the distances to the nearest class")
    add("--figure", metavar="FILE", help="draw the map over the image")
    parser.epilog = "For several images, the outputs are folders, laid out as the inputs are."


def map_images(arguments: Namespace) -> int:
    """Classify the windows of images, and write where each class lies."""
    mapper = _Mapper(load(arguments.model, Reading.TO_CLASSIFY), arguments)
    outputs = filter(None, (arguments.output, arguments.distances, arguments.figure))
    search = Search(arguments.paths, arguments, apart=outputs)
    run = runs.FileRun(search, arguments)
    planned = plan_files(arguments, search, mapper.legend.fits_png)
    sources = list(map(source_of, search.each_source()))
    if writes_folders(arguments):
        _map_each(mapper, run, sources, planned)
        if run.n_failed == run.n_sources:
            run.check_most_are_good()
    else:
        inputs = arguments.model, *search.files()
        mapper.write(sources[0], planned[0], inputs, run.n_threads, run.schedule.progress)
    mapper.print_shares()
    return run.status()


def _map_each(
    mapper: "_Mapper", run: runs.FileRun, sources: list[Source], planned: list[MapFiles]
) -> None:
    """Map many images, on a thread each if that is worth it. A bad one is named and left out."""
    from tqdm.auto import tqdm

    def work(index: int, workers: int) -> Iterator[TextureMap | Exception]:
        try:
            yield mapper.maker.map(sources[index], workers)
        except SOURCE_ERRORS as error:
            yield error

    results = map_pages(work, len(sources), run.n_threads)
    bar = tqdm(results, total=len(sources), unit="image", disable=not run.schedule.progress)
    for result, source, files in zip(bar, sources, planned, strict=True):
        if isinstance(result, Exception):
            run.leave_out(result)
            continue
        for path in filter(None, files):
            os.makedirs(os.path.dirname(path), exist_ok=True)
        mapper.write(source, files, (), run.n_threads, result=result)


class _Mapper:
    """Makes and writes the maps of one command, and counts what they hold."""

    def __init__(self, model: Model, arguments: Namespace) -> None:
        classifier = model.with_threshold(arguments.max_distance).classifier
        self.classes = classifier.classes
        is_positive = self.classes.dtype.kind in "iu" and self.classes[0] > 0
        is_numbered = classifier.is_from_strokes and is_positive
        numbers = self.classes if is_numbered else np.arange(1, len(self.classes) + 1)
        self.legend = Legend(numbers, has_unknown=classifier.parameters.max_distance is not None)
        self.counts = np.zeros(np.iinfo(self.legend.dtype).max + 1, np.int64)
        # With one class and no threshold, a map's classes would all be the same.
        self.draws_distances = len(numbers) == 1 and not self.legend.has_unknown
        self.reading = ReadOptions(level=arguments.level, max_pixels=arguments.max_pixels)
        settings = MapSettings(
            arguments.window,
            arguments.step,
            arguments.min_coverage,
            arguments.level,
            arguments.max_pixels,
        )
        needs_distances = bool(arguments.distances) or self.draws_distances
        self.maker = MapMaker.of_model(model, settings, arguments.max_distance, needs_distances)

    def write(
        self,
        source: Source,
        files: MapFiles,
        inputs: tuple[str, ...],
        workers: int,
        progress: bool = False,
        result: TextureMap | None = None,
    ) -> None:
        """Write an image's files. Without a `result`, it is made once the outputs are open."""
        with ExitStack() as stack:  # No older output is replaced until all the new ones are whole.
            class_file = stack.enter_context(
                runs.output(files.classes, CLASS_SUFFIXES, None, *inputs)
            )
            if files.distances:
                distance_file = stack.enter_context(
                    runs.output(files.distances, TIFF_SUFFIXES, None, *inputs)
                )
            draw = stack.enter_context(runs.drawing(files.figure, *inputs))
            result = result or self.maker.map(source, workers, progress)
            place = place_of_map(source.image, result)
            numbers = self.legend.numbered(result.classes)
            write_classes(class_file, files.classes, numbers, self.legend, place)
            if files.distances:
                write_distances(distance_file, result.distances, place)
            if files.figure:
                backdrop = read_backdrop(source.image, self.reading, workers).pixels
                if self.draws_distances:
                    draw("distance_map", backdrop, result)
                else:
                    draw("class_map", backdrop, result, self.classes)
        for _, rows in threads.row_blocks([numbers], 1 << 20):
            self.counts += np.bincount(rows.ravel(), minlength=len(self.counts))

    def print_shares(self) -> None:
        """Print each number that a file can hold, what it means, and its share of the windows."""
        meanings = {0: "masked"} | dict(
            zip(self.legend.numbers.tolist(), self.classes, strict=True)
        )
        if self.legend.has_unknown:
            meanings[self.legend.unknown] = "unknown"
        for number, meaning in meanings.items():
            share = self.counts[number] / self.counts.sum()
            print(number, printable(meaning), f"{share:.2%}", sep="\t")
