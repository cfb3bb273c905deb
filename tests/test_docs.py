"""The examples in the manual and the docstrings run."""

import doctest
import importlib
import pkgutil
import re
import shlex
import signal
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from PIL import Image
from skimage import data

import lbpcore
from lbpcore._cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_docstrings():
    names = [
        m.name
        for m in pkgutil.walk_packages(lbpcore.__path__, "lbpcore.")
        if re.search(r"\._[dcmbl]", m.name)
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 20
    assert not any(result.failed for result in results)


@each_page
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    plt.switch_backend("agg")
    for name in ("brick", "grass"):
        Path("photos", name).mkdir(parents=True)
        for i in range(2):
            Image.fromarray(getattr(data, name)()[256 * i :][:256]).save(f"photos/{name}/{i}.png")

    names = {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "pycon":
            examples = doctest.DocTestParser().get_doctest(code, dict(names), page.name, None, 0)
            assert not doctest.DocTestRunner().run(examples).failed
        elif language == "sh":
            for line in re.findall("^lbpcore (.*)", code, re.M):
                assert main(shlex.split(line, comments=True)) == 0
    plt.close("all")


@each_page
def test_links(page):
    for target in re.findall(r"\]\((?!http)([^)# ]+)[)#]", page.read_text("utf-8")):
        assert (page.parent / target).exists()


@pytest.mark.parametrize(
    "example", sorted(ROOT.glob("docs/examples/*_example.*")), ids=lambda path: path.name
)
def test_the_manual_shows_the_native_examples_as_they_are(example):
    assert example.read_text("utf-8") in (ROOT / "docs/embedding.md").read_text("utf-8")


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in lbpcore.__all__ if f"`{name}" not in text] == []
