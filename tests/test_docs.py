"""The examples in the manual and the docstrings run."""

import doctest
import importlib.util
import inspect
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpydoc.docscrape import NumpyDocString
from PIL import Image

import lbpcore as lc
from lbpcore._cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These return a status, or check their parameters when they are fitted.
NEVER_RAISE = {"TextureFeatures", "TextureFeatures:get_params", "HistogramClassifier", "Source"}
NEVER_RAISE |= {"TextureMap"}
NEVER_RAISE |= {f"lbpcore.numba.{name}" for name in lc.numba.__all__}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def public_callables():
    """By name. A method comes once, under the class that defines it."""
    found = {name: getattr(lc, name) for name in lc.__all__ if name != "__version__"}
    for module in (lc.dask, lc.plot, lc.numba):
        for name in module.__all__:
            found[f"{module.__name__}.{name}"] = getattr(module, name)
    classes = list(filter(inspect.isclass, found.values()))
    for owner in {base for each in classes for base in each.__mro__}:
        for name in vars(owner) if owner.__module__.startswith("lbpcore") else ():
            member = inspect.unwrap(getattr(owner, name, None))
            is_ours = inspect.isroutine(member) and member.__module__.startswith("lbpcore")
            if is_ours and re.match("[a-z]|__call__", name) and not name.endswith("_request"):
                found[f"{owner.__name__}:{name}"] = member
    return {name: getattr(each, "py_func", each) for name, each in sorted(found.items())}


PUBLIC = public_callables()


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_is_complete_and_its_example_runs(name, tmp_path, monkeypatch):
    thing, text = PUBLIC[name], inspect.cleandoc(PUBLIC[name].__doc__)
    sections, signature = NumpyDocString(text), inspect.signature(thing)
    described = [each.strip("*") for p in sections["Parameters"] for each in p.name.split(", ")]
    assert set(described) == signature.parameters.keys() - {"self"}
    if inspect.isclass(thing):
        assert (
            sections["References"] or not issubclass(thing, lc.Descriptor) or name == "Descriptor"
        )
    else:
        assert bool(sections["Returns"]) == (signature.return_annotation is not None)
    assert sections["Raises"] or not described or name in NEVER_RAISE
    assert sections["Examples"] or ":" in name

    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    examples = doctest.DocTestParser().get_doctest(text, {"lc": lc, "np": np}, name, None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed
    plt.close("all")


def blocks_of(page):
    """Give the language and the code of each fenced block."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def test_the_readme_runs_as_typed_in_an_empty_folder(tmp_path):
    """Each block has a process of its own, so only files pass from one to the next."""
    blocks = blocks_of(ROOT / "README.md")
    assert {language for language, _ in blocks} == {"sh", "python"}
    for language, code in blocks:
        commands = [["-c", code]]
        if language == "sh":
            commands = [["-m", *shlex.split(line, comments=True)] for line in code.splitlines()]
        for arguments in commands:
            subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES[1:], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    """A page starts with the README's photos, and must make anything else itself."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    plt.switch_backend("agg")
    assert main(["demo", "--write", "photos"]) == 0

    names = {}
    for language, code in blocks_of(page):
        if "import torch" in code and not importlib.util.find_spec("torch"):
            continue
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


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in lc.__all__ if not re.search(rf"`{name}[`(]", text)] == []
