"""Sphinx's settings. In the project's root, `sphinx-build -W -c docs . build/site` makes the site.

The pages are the repository's Markdown files as they stand, so their links work in both places.
"""

import re
import shutil
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

import lbpcore

project = "lbpcore"
release = lbpcore.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/*.rst", "lbpcore/data/CREDITS.md"]
myst_heading_anchors = 4
smartquotes = False  # they would make a dash of --option

default_role = "py:obj"
autodoc_typehints = "none"  # the docstrings give the types in words
autodoc_default_options = {
    "members": True,
    "special-members": "__call__",
    "inherited-members": "Descriptor, tuple",
}
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"lbpcore {release}"
html_show_copyright = False
html_copy_source = False


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """List the pages in the order of the README's table, and then any others."""
    if name == root_doc:
        listed = re.findall(r"^\| \[.*?\]\(([\w/]+)\.md\)", source[0], re.MULTILINE)
        listed.insert(listed.index("docs/reference") + 1, "docs/api")
        others = sorted(app.env.found_docs - {root_doc, *listed}, key=str.lower)
        entries = "\n".join([*listed, *others])
        source[0] += f"\n```{{toctree}}\n:hidden:\n\n{entries}\n```\n"


def show_examples(app: Sphinx, name: str, source: list[str]) -> None:
    """Show an example's code in place of a line that is only a link to it."""

    def shown(link: re.Match[str]) -> str:
        path = Path(link[1])
        language = {".txt": "cmake", ".pyx": "cython"}.get(path.suffix, path.suffix[1:])
        return f"```{{literalinclude}} {link[1]}\n:caption: {path.name}\n:language: {language}\n```"

    source[0] = re.sub(r"^\[.*\]\((examples/.*)\)$", shown, source[0], flags=re.MULTILINE)


def skip_scikit_learns(
    app: Sphinx, kind: str, name: str, member: object, *_: object
) -> bool | None:
    """Leave out the methods that scikit-learn gives each estimator."""
    return True if str(getattr(member, "__module__", "")).startswith("sklearn") else None


def escape_initials(app: Sphinx, *details: Any) -> None:
    """Keep a reference that starts with "J. Kannala" from being read as item J of a list."""
    lines = details[-1]
    lines[:] = [re.sub(r"^( *\.\. \[\S+\] )(?=\w\.)", r"\1\\", line) for line in lines]


def add_index(app: Sphinx, error: Exception | None) -> None:
    """Make the README the page that a web server gives for the site's folder."""
    if error is None and app.builder.name == "html":
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("source-read", show_examples)
    app.connect("autodoc-skip-member", skip_scikit_learns)
    app.connect("autodoc-process-docstring", escape_initials)
    app.connect("build-finished", add_index)
