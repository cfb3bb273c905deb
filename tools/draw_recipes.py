"""Draw the pictures of docs/recipes.md, by running that page's code in an empty folder."""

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
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page, re.M | re.S):
        if "import torch" in code:
            continue
        if language == "python":
            exec(code, variables)
        else:
            for line in code.splitlines():
                subprocess.run([sys.executable, "-m", *line.split()], check=True)


def main() -> None:
    matplotlib.use("agg")
    matplotlib.rcParams["savefig.dpi"] = 72
    matplotlib.rcParams["savefig.bbox"] = "tight"
    page = (DOCS / "recipes.md").read_text("utf-8")
    (DOCS / "pictures").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_examples(page)
        for name in re.findall(r"\]\(pictures/(\w+)\.jpg\)", page):
            with Image.open(f"{name}.png") as picture:
                picture.convert("RGB").save(
                    DOCS / "pictures" / f"{name}.jpg", quality=88, subsampling=0
                )


if __name__ == "__main__":
    main()
