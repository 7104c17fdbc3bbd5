"""The Python environment that a command works in: .venv, or the one given with --python."""

import functools
import hashlib
import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from .shell import ROOT, Stop, answer, must

VENV_PYTHON = ROOT / ".venv/bin/python"
_TF_PYTHON = ROOT / ".venv-tf/bin/python"
NO_HEADERS = "Python's C headers are missing; install them (Debian: apt install python3-dev)."
EMULATORS_CUDA = "13"
_TOOLKIT_LINK = "cuda"
_REQUIREMENTS = ROOT / "tools/requirements"

# What each file of requirements must provide: (modules, programs).
_NEEDS = {
    "build": ("torch rich setuptools", "cmake ninja"),
    "emulate": ("", "cmake ninja"),
    "test": ("pytest hypothesis", ""),
    "clients": ("", ""),  # these two are optional
    "peers": ("", ""),
    "lint": ("mypy", "clang-format clang-tidy ruff"),
    "docs": ("sphinx breathe cogapp furo matplotlib myst_parser sphinx_copybutton", ""),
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
        toolkit = self._pip_toolkit()
        if toolkit and cuda_release(joined["PATH"]) != EMULATORS_CUDA:
            joined["PATH"] = f"{toolkit / 'bin'}{os.pathsep}{joined['PATH']}"
            joined |= {"CUDA_HOME": str(toolkit), "CUDACXX": str(toolkit / "bin/nvcc")}
        return {**os.environ, **joined, **extra}

    def _pip_toolkit(self) -> Path | None:
        """Return the CUDA toolkit that ./ladder has installed into this environment, if it has."""
        link = self.python.parent.parent / _TOOLKIT_LINK
        return link.resolve() if (link / "bin/nvcc").exists() else None

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.variables()["PATH"])

    def ask(self, code: str) -> str | None:
        """Return what a line of Python prints here, or None if it fails."""
        return answer([self.python, "-c", code], self.variables())

    def has(self, module: str) -> bool:
        return (
            self.ask(f"import importlib.util as u; print(bool(u.find_spec({module!r})))") == "True"
        )

    def for_tensorflow(self) -> "Environment | None":
        """Return the environment of rung 08, which shares this one's build tree."""
        if self.has("tensorflow"):
            return self
        is_ready = (
            self.python.parent == VENV_PYTHON.parent and _stamp(_TF_PYTHON, "tensorflow").exists()
        )
        return Environment(_TF_PYTHON, self.build) if is_ready else None

    def has_gpu(self) -> bool:
        return self.ask("import torch; print(torch.cuda.is_available())") == "True"


@functools.cache
def cuda_release(path: str) -> str | None:
    """Return the major version of the nvcc on that PATH, if there is one."""
    says = answer(["nvcc", "--version"], {**os.environ, "PATH": path})
    found = re.search(r"release (\d+)", says or "")
    return found and found[1]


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


def prepare(python: str | None, *groups: str, tensorflow: bool = False) -> Environment:
    """Return an environment with these groups of requirements. Only .venv is installed into.

    With ``tensorflow``, .venv-tf is made beside it.
    """
    compiles = bool({"build", "emulate"} & set(groups))
    if compiles:
        require_compiler()
    if not python:
        _install(VENV_PYTHON, groups)
    environment = existing(python or VENV_PYTHON)
    if not python:
        _add_modules(environment)
        release = cuda_release(os.getenv("PATH", "")) if compiles else EMULATORS_CUDA
        if release is None or ("emulate" in groups and release != EMULATORS_CUDA):
            _install_toolkit(environment)
        if tensorflow:
            _install(_TF_PYTHON, ("tensorflow",))
            _add_modules(Environment(_TF_PYTHON, environment.build))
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


def _install(python: Path, groups: tuple[str, ...]) -> None:
    """Make the virtual environment of ``python`` if need be, and install these requirements."""
    venv = python.parent.parent
    if answer([python, "-m", "pip", "--version"]) is None:
        if answer([sys.executable, "-c", "import ensurepip"]) is None:
            raise Stop(
                "Python's venv module is missing; install it (Debian: apt install python3-venv)."
            )
        must(f"Making {venv.name}", [sys.executable, "-m", "venv", venv])
        if not python.exists():
            raise Stop(f"{venv.name} is damaged; delete it and run this again.")
    constraints = _REQUIREMENTS / "constraints.txt"
    for group in groups:
        wanted, stamp = _REQUIREMENTS / f"{group}.txt", _stamp(python, group)
        digest = _digest(wanted.read_text() + constraints.read_text())
        if not stamp.exists() or stamp.read_text() != digest:
            size = " (torch is a download of some gigabytes)" if group == "build" else ""
            # Most of torch's and transformers' modules are never imported, so none is compiled now.
            install = [
                python,
                "-m",
                "pip",
                "install",
                "--no-compile",
                "-r",
                wanted,
                "-c",
                constraints,
            ]
            must(f"Installing the {group} requirements{size}", [str(part) for part in install])
            stamp.write_text(digest)
            if group == "build":  # this torch may have another CUDA than the nvcc that is there
                _stamp(python, "nvcc").unlink(missing_ok=True)


def _install_toolkit(environment: Environment) -> None:
    """Install nvcc from PyPI. Without it the build is for the CPU alone, so this may fail."""
    try:
        _install(environment.python, ("nvcc",))
    except Stop:
        print("nvcc could not be installed, as shown above. Going on without CUDA.")
        return
    home = _site_packages(environment) / "nvidia/cu13"
    # The names under which nvcc, CMake and torch look for the libraries.
    links = {
        home / "lib64": Path("lib"),
        home / "lib/libcudart.so": Path("libcudart.so.13"),
        environment.python.parent.parent / _TOOLKIT_LINK: home,
    }
    for link, target in links.items():
        if not link.exists():
            link.symlink_to(target)


def _site_packages(environment: Environment) -> Path:
    return Path(environment.ask("import sysconfig; print(sysconfig.get_path('purelib'))") or "")


def _stamp(python: Path, group: str) -> Path:
    return python.parent.parent / f"ladder-{group}.stamp"


def _add_modules(environment: Environment) -> None:
    listing = _site_packages(environment) / "kernel-ladder-build.pth"
    listing.write_text(f"{environment.build / 'python'}\n")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
