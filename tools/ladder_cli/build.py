"""Configuring and building the CMake tree of an environment."""

import os
from pathlib import Path

from . import manifest
from .environment import Environment
from .shell import ROOT, Command, must

JOBS = str(os.cpu_count() or 2)
PACKAGE = ROOT / "package"
# With no card, machine code would only lengthen the build: the emulator runs PTX.
_ONLY_PTX = "75-virtual;80-virtual;90-virtual"


def examples() -> list[Path]:
    """Return the folders that have a manifest: the rungs in order, and then the package."""
    return [*sorted(path.parent for path in ROOT.glob("examples/*/rung.json")), PACKAGE]


def is_tensorflow(example: Path) -> bool:
    return manifest.of(example).framework == "tensorflow"


def gpu_examples() -> list[Path]:
    """Return those that run on torch's GPUs."""
    return [e for e in examples() if "cuda" in manifest.of(e).devices and not is_tensorflow(e)]


def environment_of(example: Path, environment: Environment) -> Environment | None:
    """Return where an example's scripts run, or None if it is not built."""
    return environment.for_tensorflow() if is_tensorflow(example) else environment


def lacking(example: Path, environment: Environment) -> str:
    """Name the modules that an example's scripts need and this Python has not."""
    return " and ".join(name for name in manifest.of(example).needs if not environment.has(name))


def commands(environment: Environment, *options: str) -> tuple[Command, Command]:
    """Return the commands that configure and build, after claiming the tree for ``environment``."""
    tree = environment.build
    tree.mkdir(parents=True, exist_ok=True)
    (tree / "ladder-python.txt").write_text(str(environment.python))
    # CMake remembers its compilers and targets for good. It must start again if those change.
    note, driver = tree / "ladder-compilers.txt", environment.which("nvidia-smi")
    compilers = f"{environment.which('nvcc')} {os.getenv('CXX')} {driver}"
    is_fresh = not note.exists() or note.read_text() != compilers
    note.write_text(compilers)
    configure: list[str | Path] = ["cmake", "-S", ROOT, "-B", tree, *options]
    configure += [f"-DPython_EXECUTABLE={environment.python}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    if is_fresh or not (tree / "CMakeCache.txt").exists():
        configure += ["--fresh", "-G", "Ninja"]
        if not (driver or os.getenv("CUDAARCHS")):  # first, so that `options` may overrule it
            configure.insert(1, f"-DCMAKE_CUDA_ARCHITECTURES={_ONLY_PTX}")
    return configure, ["cmake", "--build", tree, "--parallel", JOBS]


def build(environment: Environment, *, for_tests: bool = False) -> None:
    on = "ON" if for_tests else "OFF"
    options = [f"-DLADDER_TESTS={on}", f"-DLADDER_FETCH_GTEST={on}"]
    options.append(f"-DLADDER_TF_PYTHON={(environment.for_tensorflow() or environment).python}")
    configure, make = commands(environment, *options)
    must("Configuring", configure, environment.variables())
    must("Building (some minutes, the first time)", make, environment.variables())


def has_cuda_kernels(environment: Environment) -> bool:
    return "CMAKE_CUDA_COMPILER:" in (environment.build / "CMakeCache.txt").read_text()
