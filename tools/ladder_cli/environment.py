"""The Python environment that a command works in: .venv, or the one given with --python."""

import hashlib
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from .shell import ROOT, Stop, answer, must

VENV_PYTHON = ROOT / ".venv/bin/python"
NO_HEADERS = "Python's C headers are missing; install them (Debian: apt install python3-dev)."
_REQUIREMENTS = ROOT / "tools/requirements"

# What each file of requirements must provide: (modules, programs).
_NEEDS = {
    "build": ("torch rich setuptools", "cmake ninja"),
    "test": ("pytest hypothesis", ""),
    "lint": ("mypy", "clang-format clang-tidy ruff"),
    "docs": ("sphinx breathe furo matplotlib myst_parser sphinx_copybutton", ""),
}


@dataclass(frozen=True)
class Environment:
    python: Path
    build: Path  # its CMake build tree

    def variables(self, **extra: str) -> dict[str, str]:
        """Return the process's variables, with this environment's programs and modules first."""
        first = {"PATH": self.python.parent, "PYTHONPATH": self.build / "python"}
        joined = {
            k: os.pathsep.join(filter(None, [str(v), os.getenv(k)])) for k, v in first.items()
        }
        return {**os.environ, **joined, **extra}

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.variables()["PATH"])

    def ask(self, code: str) -> str | None:
        """Return what a line of Python prints here, or None if it fails."""
        return answer([self.python, "-c", code], self.variables())

    def has_gpu(self) -> bool:
        return self.ask("import torch; print(torch.cuda.is_available())") == "True"


def existing(python: str | Path) -> Environment:
    """Return the environment of an interpreter, as it is."""
    found = shutil.which(str(python))
    if (
        found is None
        or answer([found, "-c", "import sys; assert sys.version_info >= (3, 10)"]) is None
    ):
        raise Stop(f"--python: '{python}' is not a Python 3.10 or later; pass the path of one.")
    # Its own idea of its path: that sees through a shim, but not through a venv's link.
    path = Path(answer([found, "-c", "import sys; print(sys.executable)"]) or found).absolute()
    owner = ROOT / "build/ladder-python.txt"
    if not owner.exists() or Path(owner.read_text()).parent == path.parent:
        return Environment(path, ROOT / "build")
    return Environment(path, ROOT / "build" / f"env-{_digest(str(path.parent))}")


def prepare(python: str | None, *groups: str) -> Environment:
    """Return an environment with these groups of requirements. Only .venv is installed into."""
    if "build" in groups:
        require_compiler()
    environment = existing(python) if python else _venv(groups)
    modules, programs = (" ".join(_NEEDS[g][i] for g in groups).split() for i in (0, 1))
    code = f"import importlib.util as u; print(*[m for m in {modules} if not u.find_spec(m)])"
    missing = (environment.ask(code) or "").split()
    missing += [program for program in programs if not environment.which(program)]
    if missing:
        raise Stop(
            f"{environment.python} lacks {', '.join(missing)}; run "
            f"`{environment.python} -m pip install {' '.join(missing)}`."
        )
    if "build" in groups and not has_python_headers(environment):
        raise Stop(NO_HEADERS)
    return environment


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX") or "c++")


def require_compiler() -> None:
    probe = [*compiler(), "-std=c++20", "-fsyntax-only", "-include", "barrier", "-xc++", "-"]
    if answer(probe) is None:
        raise Stop(
            f"'{shlex.join(compiler())}' is missing or knows no C++20; install g++ 11 or later "
            "(Debian: apt install g++), or name another compiler in CXX."
        )


def has_python_headers(environment: Environment) -> bool:
    folder = environment.ask("import sysconfig; print(sysconfig.get_path('include'))")
    return Path(folder or "", "Python.h").exists()


def _venv(groups: tuple[str, ...]) -> Environment:
    if answer([VENV_PYTHON, "-m", "pip", "--version"]) is None:
        if answer([sys.executable, "-c", "import ensurepip"]) is None:
            raise Stop(
                "Python's venv module is missing; install it (Debian: apt install python3-venv)."
            )
        must("Making .venv", [sys.executable, "-m", "venv", ROOT / ".venv"])
        if not VENV_PYTHON.exists():
            raise Stop(".venv is damaged; delete it and run this again.")
    constraints = _REQUIREMENTS / "constraints.txt"
    for group in groups:
        wanted = _REQUIREMENTS / f"{group}.txt"
        stamp = ROOT / f".venv/ladder-{group}.stamp"
        digest = _digest(wanted.read_text() + constraints.read_text())
        if not stamp.exists() or stamp.read_text() != digest:
            size = " (torch is a download of some gigabytes)" if group == "build" else ""
            install = [VENV_PYTHON, "-m", "pip", "install", "-r", wanted, "-c", constraints]
            must(f"Installing the {group} requirements{size}", [str(part) for part in install])
            stamp.write_text(digest)
    environment = existing(VENV_PYTHON)
    packages = environment.ask("import sysconfig; print(sysconfig.get_path('purelib'))")
    Path(packages or "", "kernel-ladder-build.pth").write_text(f"{environment.build / 'python'}\n")
    return environment


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
