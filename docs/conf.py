"""Sphinx's settings. In the project's root, `sphinx-build -W -c docs . build/site` makes the site.

The pages are the repository's Markdown files as they stand, so their links work in both places.
"""

import re
import shutil
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

import lbpcore

for public_name in lbpcore.__all__:
    getattr(lbpcore, public_name)  # autodoc would silently leave out one that fails to import.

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
    "inherited-members": "Descriptor, BaseDescriptor, Pipeline, tuple",  # all but these bases'.
}
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"lbpcore {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["style.css"]
html_css_files = ["style.css"]

# On these pages, `extract` is a command, and `codes` is a Cython function.
WITH_NAMES_OF_THEIR_OWN = {"docs/commands", "docs/embedding"}


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """List the pages in the order of the README's table, and then any others."""
    if name == root_doc:
        listed = re.findall(r"^\| \[.*?\]\(([\w/]+)\.md\)", source[0], re.MULTILINE)
        listed.insert(listed.index("docs/reference") + 1, "docs/api")
        listed.insert(listed.index("docs/embedding") + 1, "docs/signatures")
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


def link_signatures(app: Sphinx, name: str, source: list[str]) -> None:
    """Link to the page that shows the native signatures, in place of a download of their file."""
    source[0] = source[0].replace("](../lbpcore/capi.pxd)", "](signatures.rst)")


def link_names(app: Sphinx, page: nodes.document, name: str) -> None:
    """Link inline code that starts with a public name, such as `LBP(8, 1)`, to its docstring."""
    if app.builder.format != "html" or app.env.doc2path(name).suffix != ".md":
        return
    entries = app.env.domains["py"].objects
    for code in list(page.findall(nodes.literal)):
        word = re.fullmatch(r"(?:lc\.|lbpcore\.)?([\w.]+)(\(.*)?", code.astext())
        if not word or isinstance(code.parent, nodes.reference | nodes.title):
            continue
        owners = named_in_table_head(code)
        if name not in WITH_NAMES_OF_THEIR_OWN or not word[1].islower() or "." in word[0]:
            owners += ["lbpcore", "lbpcore.Descriptor"]
        for owner in owners:
            entry = entries.get(f"{owner}.{word[1]}")
            if entry and entry.objtype != "module":
                link = make_refnode(
                    app.builder, name, entry.docname, entry.node_id, code.deepcopy()
                )
                code.replace_self(link)
                break


def named_in_table_head(node: nodes.Element) -> list[str]:
    """Give the module or class whose members a table lists, if the node is in such a table."""
    while node is not None and not isinstance(node, nodes.tgroup):
        node = node.parent
    heads = node.next_node(nodes.entry).findall(nodes.literal) if node is not None else ()
    return ["lbpcore." + head.astext().removeprefix("lbpcore.") for head in heads]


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
    app.connect("source-read", link_signatures)
    app.connect("doctree-resolved", link_names)
    app.connect("autodoc-skip-member", skip_scikit_learns)
    app.connect("autodoc-process-docstring", escape_initials)
    app.connect("build-finished", add_index)
