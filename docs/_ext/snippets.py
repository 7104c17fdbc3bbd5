"""`{snippet} PATH NAME` shows the lines of a real file between the comments [NAME] and [/NAME]."""

import re
import textwrap
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from ladder_cli.shell import ROOT

LANGUAGES = {".py": "python", ".txt": "cmake", ".sh": "sh", ".cu": "cuda"}


class Snippet(SphinxDirective):
    required_arguments = 2

    def run(self) -> list[nodes.Node]:
        path, name = self.arguments
        text = (ROOT / path).read_text(encoding="utf-8")
        found = re.search(rf"(?://|#) \[{name}\]\n(.*?)\n *(?://|#) \[/{name}\]", text, re.DOTALL)
        if found is None:
            raise self.error(f"{path} has no markers [{name}] and [/{name}]")
        code = textwrap.dedent(found[1]).strip("\n")
        block = nodes.literal_block(code, code, language=LANGUAGES.get(Path(path).suffix, "cpp"))
        caption = nodes.container("", nodes.inline(text=path), classes=["code-block-caption"])
        return [nodes.container("", caption, block, classes=["literal-block-wrapper"])]


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("snippet", Snippet)
    return {"parallel_read_safe": True}
