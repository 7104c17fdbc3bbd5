"""Sphinx's settings. ./ladder docs runs Doxygen first, and makes every warning an error."""

import re
import runpy
from pathlib import Path

from sphinx.application import Sphinx

DOCS = Path(__file__).resolve().parent
COURSE = runpy.run_path(str(DOCS / "_cog/course.py"))["PARTS"]

project = "Kernel Ladder"
extensions = ["breathe", "myst_parser", "sphinx_copybutton"]
html_theme = "furo"
html_title = project
html_show_copyright = False
myst_enable_extensions = ["attrs_block"]
myst_heading_anchors = 3
html_static_path = ["_static"]
html_css_files = ["ladder.css"]
toc_object_entries = False

breathe_projects = {"common": str(DOCS.parent / "build/doxygen/xml")}
breathe_default_project = "common"
breathe_show_include = False
# The standard library's names, and namespaces and template parameters, have no page to link to.
nitpick_ignore_regex = [("cpp:identifier", r"std.*|ladder(::\w+)?|dim3|kPacketBytes")]

SIDEBAR = {name: [chapter.page for chapter in part] for name, part in COURSE.items()} | {
    "The package": ["patch", "operators", "optimizers", "lean-training", "add-an-optimizer"],
    "The emulator": ["emulator", "profiler", "other-projects"],
    "Look up": [
        *("cpp-for-python", "glossary", "debugging", "troubleshooting", "performance"),
        *("status", "commands", "api", "repository"),
    ],
}


def add_what_only_the_site_has(app: Sphinx, page: str, source: list[str]) -> None:
    """Add the sidebar, and shade changed lines. A code host would show such markup as text."""
    source[0] = re.sub(r"<!-- changed: (.*) -->", r'{emphasize-lines="\1"}', source[0])
    for caption, pages in SIDEBAR.items() if page == "index" else ():
        entries = "\n".join(pages)
        source[0] += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n{entries}\n```\n"


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_what_only_the_site_has)
