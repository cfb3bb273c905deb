"""How often, in %, an altered copy is nearest to its own original, by LETRIST and chi-squared."""

import io
from functools import partial

import numpy as np
from PIL import Image

import lbpcore as lc
from common import Rows, data_folder, run_tables

SETS = {"outex-24": "png", "eurosat": "jpg", "orl-faces": "pgm"}


def corner(image: Image.Image, share: float) -> Image.Image:
    return image.crop((0, 0, share * image.width, share * image.height))


def turned(image: Image.Image) -> Image.Image:
    """Turn by 30 degrees, and keep the middle, which has no blank corners."""
    width, height = image.size
    box = 0.15 * width, 0.15 * height, 0.85 * width, 0.85 * height
    return image.rotate(30, Image.Resampling.BICUBIC).crop(box)


def as_jpeg(image: Image.Image) -> bytes:
    image.save(buffer := io.BytesIO(), "JPEG", quality=75)
    return buffer.getvalue()


CHANGES = {
    "turned by 90 degrees": np.rot90,
    "mirrored": np.fliplr,
    "JPEG of quality 75": as_jpeg,
    "cropped to 3/4 of each side": partial(corner, share=0.75),
    "cropped to 1/2 of each side": partial(corner, share=0.5),
    "turned by 30 degrees, and cropped": turned,
    "resized to 1/2": lambda image: image.resize((image.width // 2, image.height // 2)),
}


def shares_found(name: str) -> list[str]:
    paths = sorted(data_folder(name).glob(f"*/*.{SETS[name]}"))
    images = [Image.fromarray(lc.read_image(path)) for path in paths]
    originals = lc.extract(lc.LETRIST(), images)
    shares = []
    for change in CHANGES.values():
        copies = lc.extract(lc.LETRIST(), map(change, images))
        nearest = lc.pairwise_distances(copies, originals).argmin(axis=1)
        shares.append(f"{100 * np.mean(nearest == np.arange(len(images))):.1f}")
    return shares


def duplicates() -> Rows:
    yield "Copy", list(SETS)
    yield from zip(CHANGES, zip(*map(shares_found, SETS), strict=True), strict=True)


if __name__ == "__main__":
    run_tables(duplicates)
