"""`lbpcore demo`: a first look, with the bundled textures."""

import io
import timeit
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lbpcore._cli import options
from lbpcore._cli.messages import printable
from lbpcore._descriptors import named
from lbpcore._extraction import extract
from lbpcore._kernels import dispatch
from lbpcore._readers import read_image
from lbpcore._scheduling import Schedule
from lbpcore._sources import Sources
from lbpcore._training import DEFAULT_DESCRIPTOR, Recipe, Run, train_classes
from lbpcore._util.types import Array

_TEXTURES = ("brick", "grass", "gravel")
_TRAINING_ANGLE = 20
_TEST_ANGLES = (45, 70, 110, 150, 200, 295)
_PATCH_SIDE = 32


def register(commands: Any) -> None:
    """Add `demo` and its arguments."""
    parser = options.add_command(commands, "demo", demo)
    parser.add_argument(
        "--write",
        metavar="FOLDER",
        help="only write the textures there, as four images in a subfolder for each",
    )


def demo(arguments: Namespace) -> int:
    """Train on the bundled textures at one angle, and classify them at others."""
    folder = Path(__file__).parent.parent / "data"
    textures = {name: read_image(folder / f"{name}.png") for name in _TEXTURES}
    if arguments.write is None:
        _print_accuracy(textures)
        _print_speed(np.tile(np.hstack(list(textures.values())), (3, 1)))
    else:
        _write_quarters(textures, Path(arguments.write))
    return 0


def _print_accuracy(textures: dict[str, Array]) -> None:
    patches, names = _turned_patches(textures, _TRAINING_ANGLE, half=0)
    run = Run(Sources(patches), Schedule())
    model, report = train_classes(run, Recipe(), np.array(names), groups=None)
    print(f"Textures: {', '.join(textures)}.")
    print(f"As `lbpcore train` chooses: {DEFAULT_DESCRIPTOR}, and the metric {report.metric}.")
    print(
        f"Trained on {len(names)} patches of {_PATCH_SIDE}x{_PATCH_SIDE} from their upper halves, "
        f"turned by {_TRAINING_ANGLE} degrees."
    )
    print("Tested on their lower halves:")
    scores = []
    for angle in _TEST_ANGLES:
        patches, names = _turned_patches(textures, angle, half=1)
        rows = extract(model.features.descriptor, patches, workers=None)
        predicted = model.classifier.labels_at(model.judge().best(rows).indices)
        scores.append(np.mean(predicted == names))
        print(f"  at {angle:3} degrees  {scores[-1]:6.1%}")
    print(f"Accuracy: {np.mean(scores):.1%}")


def _print_speed(image: Array) -> None:
    print(f"Speed of a histogram, on one thread with {dispatch.isa}:")
    for name in (DEFAULT_DESCRIPTOR, "lbp:8,1", "lbp:16,2", "lbp:24,3"):
        describe = partial(named(name).descriptor.histogram, image)
        seconds = min(timeit.repeat(describe, number=1, repeat=5))
        megapixels = image.size / seconds / 1e6
        print(f"  {name:{len(DEFAULT_DESCRIPTOR)}} {megapixels:6,.0f} megapixels a second")


def _turned_patches(
    textures: dict[str, Array], angle: float, half: int
) -> tuple[list[Array], list[str]]:
    """Cut turned patches from each texture's upper (0) or lower (1) half, and name each one."""
    from PIL import Image

    room = _PATCH_SIDE * 3 // 2  # for a patch at any angle
    middle = slice((room - _PATCH_SIDE) // 2, (room + _PATCH_SIDE) // 2)
    patches = []
    names = []
    for name, texture in textures.items():
        part = np.split(texture, 2)[half]
        for row, col in np.ndindex(len(part) // room, part.shape[1] // room):
            square = Image.fromarray(part[row * room :, col * room :][:room, :room])
            turned = np.asarray(square.rotate(angle, Image.Resampling.BICUBIC))
            patches.append(turned[middle, middle])
            names.append(name)
    return patches, names


def _write_quarters(textures: dict[str, Array], folder: Path) -> None:
    """Write each texture's quarters as PNG files. If another file is in the way, write none."""
    from PIL import Image

    contents = {}
    for name, texture in textures.items():
        quarters = [each for half in np.vsplit(texture, 2) for each in np.hsplit(half, 2)]
        for number, quarter in enumerate(quarters):
            buffer = io.BytesIO()
            Image.fromarray(quarter).save(buffer, "PNG")
            contents[folder / name / f"{number}.png"] = buffer.getvalue()
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise FileExistsError(f"{path} exists, so nothing was written: name another folder")
    for path, content in contents.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content)
    print(f"{printable(folder)} has {len(contents)} images in {len(textures)} classes")
