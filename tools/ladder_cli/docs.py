"""./ladder docs: the guide, in build/docs. A warning is an error."""

import argparse

from .environment import Environment, prepare
from .shell import ROOT, Stop, run

SITE = ROOT / "build/docs"
NO_DOXYGEN = "Doxygen is missing; install it (Debian: apt install doxygen)."


def make(environment: Environment) -> bool:
    (ROOT / "build").mkdir(exist_ok=True)
    sphinx = [
        "-m",
        "sphinx",
        "-W",
        "-n",
        "-E",
        "-q",
        "--keep-going",
        "-d",
        "build/doctrees",
        "docs",
    ]
    variables = environment.variables()
    return (
        run("Doxygen", ["doxygen", "docs/Doxyfile"], variables, echo=True).ok
        and run("Sphinx", [environment.python, *sphinx, SITE], variables, echo=True).ok
    )


def main(args: argparse.Namespace) -> None:
    environment = prepare(args.python, "docs")
    if not environment.which("doxygen"):
        raise Stop(NO_DOXYGEN)
    if not make(environment):
        raise Stop("the guide has the faults shown above.")
    print(f"Open {SITE / 'index.html'}")
