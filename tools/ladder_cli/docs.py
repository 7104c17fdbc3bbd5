"""./ladder docs: the guide, in build/docs. A warning is an error."""

import argparse
import os
from pathlib import Path

from .environment import Environment, prepare
from .shell import ROOT, Stop, run

SITE = ROOT / "build/docs"
NO_DOXYGEN = "Doxygen is missing; install it (Debian: apt install doxygen)."


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def cog(environment: Environment, *, refresh: bool) -> bool:
    """Bring the pages' code and figures up to date, or only check that they are."""
    command = ["-m", "cogapp", "-n", "utf-8", "--verbosity=1", "-p", "from blocks import *"]
    command += ["-r"] if refresh else ["--check", "--check-fail-msg=run ./ladder docs"]
    path = os.pathsep.join([str(ROOT / "docs/_cog"), str(ROOT / "tools")])
    variables = environment.variables(LADDER_DRAW="1" * refresh) | {"PYTHONPATH": path}
    return run("The pages' code", [environment.python, *command, *pages()], variables, echo=True).ok


def make(environment: Environment, *, refresh: bool = False) -> bool:
    (ROOT / "build").mkdir(exist_ok=True)
    sphinx = ["-m", "sphinx", "-WnEq", "--keep-going", "-d", "build/doctrees", "docs"]
    variables = environment.variables()
    return (
        cog(environment, refresh=refresh)
        and run("Doxygen", ["doxygen", "docs/Doxyfile"], variables, echo=True).ok
        and run("Sphinx", [environment.python, *sphinx, SITE], variables, echo=True).ok
    )


def main(args: argparse.Namespace) -> None:
    environment = prepare(args.python, "docs")
    if not environment.which("doxygen"):
        raise Stop(NO_DOXYGEN)
    if not make(environment, refresh=True):
        raise Stop("the guide has the faults shown above.")
    print(f"Open {SITE / 'index.html'}")
