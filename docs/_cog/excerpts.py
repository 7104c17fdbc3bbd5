"""Pieces of the real source files, for the pages."""

import difflib
import re
import textwrap

from ladder_cli.shell import ROOT


def _text(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def marked(path: str, name: str | None) -> str:
    """Return a file, or its lines between the comments [name] and [/name]."""
    if name is None:
        return _text(path).strip("\n")
    found = re.search(rf"(?s)(?://|#) \[{name}\]\n(.*?)\n *(?://|#) \[/{name}\]", _text(path))
    if found is None:
        raise ValueError(f"{path} has no markers [{name}] and [/{name}]")
    return textwrap.dedent(found[1]).strip("\n")


def definition(path: str, name: str) -> str:
    """Return a C++ struct or a function's overloads, if not indented, with their comments."""
    above = r"(?:(?://(?! \[)|template ).*\n)*"
    first_line = rf"(?:struct {name}\b|\w[^(\n]* {name}\()"
    found = re.findall(rf"(?m)^{above}{first_line}(?:.*}}$|(?s:.*?)^}};?$)", _text(path))
    if not found:
        raise ValueError(f"{path} does not define {name}")
    return "\n\n".join(found)


def launch(path: str) -> str:
    """Return the statement that launches a file's kernel."""
    (statement,) = re.findall(r"(?m)^ +[^\n]*(?:<<<|gpu::launch\()[^;]*;", _text(path))
    return textwrap.dedent(statement)


def changed_lines(old: str, new: str) -> list[int]:
    """Return the numbers of the lines whose code is not in the old version, counted from 1."""

    def code(text: str) -> list[str]:
        return [line.partition("//")[0].strip() for line in text.splitlines()]

    steps = difflib.SequenceMatcher(a=code(old), b=code(new), autojunk=False).get_opcodes()
    differing = (
        n for kind, _, _, first, end in steps if kind != "equal" for n in range(first, end)
    )
    return [n + 1 for n in differing if code(new)[n]]


def diff(old: str, new: str) -> str:
    """Return the lines that go and come, with one on each side of them."""
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm="")
    return "\n".join("   ..." if line.startswith("@@") else line for line in list(lines)[3:])
