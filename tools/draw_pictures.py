"""Draw the manual's pictures, by running each page's code in an empty folder."""

import contextlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parent.parent / "docs"


def run_examples(page: str) -> None:
    """Run a page's Python blocks and `lbpcore` commands, in their order."""
    variables: dict[str, object] = {}
    subprocess.run([sys.executable, "-m", "lbpcore", "demo", "--write", "photos"], check=True)
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page, re.M | re.S):
        if "import torch" in code:
            continue
        if language == "python":
            exec(code, variables)
        else:
            for line in code.splitlines():
                subprocess.run([sys.executable, "-m", *line.split()], check=True)


def draw(page: str, names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_examples(page)
        for name in names:
            with Image.open(f"{name}.png") as picture:
                path = DOCS / "pictures" / f"{name}.jpg"
                picture.convert("RGB").save(path, quality=88, subsampling=0)


def main() -> None:
    matplotlib.use("agg")
    matplotlib.rcParams["savefig.dpi"] = 72
    matplotlib.rcParams["savefig.bbox"] = "tight"
    for path in sorted(DOCS.glob("*.md")):
        page = path.read_text("utf-8")
        if names := re.findall(r"\]\(pictures/(\w+)\.jpg\)", page):
            draw(page, names)


if __name__ == "__main__":
    main()
