"""A first look: rotation-invariant classification of the bundled textures."""

import timeit
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lbpcore._cli import options
from lbpcore._descriptors.combinations import Joint
from lbpcore._descriptors.lbp import LBP
from lbpcore._descriptors.var import VAR
from lbpcore._io.reading import read_image
from lbpcore._kernels import dispatch
from lbpcore._util.types import Array

_TEXTURES = ("brick", "grass", "gravel")
_TRAINING_ANGLE = 20
_TEST_ANGLES = (45, 70, 110, 150, 200, 295)
_SIDE = 32


def demo(arguments: Namespace) -> int:
    """Train on the bundled textures at one angle, and classify them at others."""
    from sklearn.pipeline import make_pipeline

    from lbpcore._learn.classifier import HistogramClassifier
    from lbpcore._learn.features import TextureFeatures

    folder = Path(__file__).parent.parent / "data"
    textures = {name: read_image(folder / f"{name}.png") for name in _TEXTURES}
    model = make_pipeline(TextureFeatures(Joint(LBP(16, 2), VAR(16, 2))), HistogramClassifier())
    patches, names = _patches(textures, _TRAINING_ANGLE, half=0)
    model.fit(patches, names)
    print(f"Textures: {', '.join(textures)}. Descriptor: lbp:16,2/var:16,2.")
    print(
        f"Trained on {len(names)} patches of {_SIDE}x{_SIDE} from their upper halves, turned by "
        f"{_TRAINING_ANGLE} degrees."
    )
    print("Tested on their lower halves:")
    scores = [model.score(*_patches(textures, angle, half=1)) for angle in _TEST_ANGLES]
    for angle, score in zip(_TEST_ANGLES, scores, strict=True):
        print(f"  at {angle:3} degrees  {score:6.1%}")
    print(f"Accuracy: {np.mean(scores):.1%}")

    image = np.tile(np.hstack(list(textures.values())), (3, 1))
    print(f"Speed of a histogram, on one thread with {dispatch.isa}:")
    for lbp in (LBP(8, 1), LBP(16, 2), LBP(24, 3)):
        seconds = min(timeit.repeat(partial(lbp.histogram, image), number=1, repeat=5))
        print(
            f"  {f'lbp:{lbp.P},{lbp.R}':9} {image.size / seconds / 1e6:6,.0f} megapixels a second"
        )
    return 0


def _patches(textures: dict[str, Array], angle: float, half: int) -> tuple[list[Array], list[str]]:
    """Turned patches from the upper or the lower half of each texture, and their names."""
    from PIL import Image

    room, patches, names = _SIDE * 3 // 2, [], []  # room for a patch at any angle
    trim = slice((room - _SIDE) // 2, (room + _SIDE) // 2)
    for name, texture in textures.items():
        part = np.split(texture, 2)[half]
        for row, col in np.ndindex(len(part) // room, part.shape[1] // room):
            square = Image.fromarray(part[row * room :, col * room :][:room, :room])
            patches.append(np.asarray(square.rotate(angle, Image.Resampling.BICUBIC))[trim, trim])
            names.append(name)
    return patches, names


def register(commands: Any) -> None:
    """Add `demo`."""
    options.add_command(commands, "demo", demo)
