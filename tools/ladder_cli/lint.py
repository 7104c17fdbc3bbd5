"""The linters: clang-format, clang-tidy and ruff on all code, mypy on all but the tests."""

import hashlib
import os
import re
import shlex
import shutil
from pathlib import Path

from . import build
from .environment import Environment
from .shell import ROOT, Command, run

_ISAS = {
    "avx2": ["--target=x86_64-linux-gnu", "-mavx2", "-mfma", "-mf16c"],
    "avx512": ["--target=x86_64-linux-gnu", "-mavx512f", "-mavx512bf16"],
    "neon": ["--target=aarch64-linux-gnu"],
}
_AS_CUDA = ["-xcuda", "--cuda-gpu-arch=sm_90", "--cuda-device-only", "-nocudalib"]
_AS_CUDA += [
    "-Wno-unknown-cuda-version",
    "-Wno-sign-compare",
    "-Xclang",
    "-target-sdk-version=12.0",
]
# As textbooks write them, kernels put threadIdx into an int, and have no namespace of their own.
# clang-tidy takes a __shared__ array for a static variable.
_NOT_FOR_KERNELS = (
    "--checks=-bugprone-narrowing-conversions,-misc-use-internal-linkage,"
    "-bugprone-dynamic-static-initializers"
)


def _sources(*suffixes: str) -> list[Path]:
    found = (
        p
        for top in ("common", "emulator", "examples", "exercises", "package", "tests", "tools")
        for p in (ROOT / top).rglob("*")
    )
    return sorted(
        p for p in found if p.suffix in suffixes and "build" not in p.relative_to(ROOT).parts
    )


def style(environment: Environment) -> bool:
    """Run all but clang-tidy."""
    python, variables = environment.python, environment.variables()
    commands: list[list[str | Path]] = [
        ["clang-format", "--dry-run", "-Werror", *_sources(".h", ".cpp", ".cu")],
        ["ruff", "check"],
        ["ruff", "format", "--check"],
    ]
    passed = [run(str(c[0]), c, variables, echo=True).ok for c in commands]
    # Examples have files of the same name, so each is a run of its own.
    folders = build.examples()
    modules = [p.parent for folder in folders for p in folder.glob("*/__init__.py")]
    modules += [p.parent for folder in folders for p in folder.glob("python/*/__init__.py")]
    shared = ("tools", "docs", "emulator/python/ladder_emulator")
    solutions = environment.build / "solutions"  # all are solution.py, so they get other names
    shutil.rmtree(solutions, ignore_errors=True)
    solutions.mkdir(parents=True)
    for path in ROOT.glob("exercises/*/solution.py"):
        shutil.copy(path, solutions / f"{path.parent.name}.py")
    groups = [[*(ROOT / name for name in shared), solutions, *modules]]
    groups += [sorted(folder.glob("*.py")) for folder in folders]
    variables["MYPYPATH"] = os.pathsep.join(str(module.parent) for module in modules)
    passed += [run("mypy", [python, "-m", "mypy", *g], variables, echo=True).ok for g in groups]
    return all(passed)


def tidy(environment: Environment, skipped: list[str]) -> bool:
    """Run clang-tidy. Headers are checked where they are included."""
    folders = environment.ask(
        "import sysconfig, torch.utils.cpp_extension as e;"
        "print(e.CUDA_HOME, sysconfig.get_path('include'), *e.include_paths(), sep='\\n')"
    )
    cuda_home, *includes = (folders or "").splitlines()
    includes.append(str(environment.build / "package/dlpack"))
    includes += map(str, environment.build.glob("_deps/googletest-src/googletest/include"))
    flags = ["-xc++", "-std=c++20", "-Wall", "-Wextra", '-DANSWER="solution.h"']
    flags += [
        f"-I{ROOT / f}" for f in ("common/include", "common/src", "exercises/grading", "emulator")
    ]
    flags += ["-DTORCH_EXTENSION_NAME=linted", "-DWITH_ZLIB", "-DWITH_BLAS"]
    files, kernels = _sources(".cpp"), []
    if build.has_cuda_kernels(environment) and Path(cuda_home, "include/cuda_runtime.h").exists():
        includes.append(f"{cuda_home}/include")
        flags += ["-DWITH_CUDA", "-DLADDER_WITH_CUDA", "-DLADDER_WITH_GPU"]
        files += ROOT.glob("examples/*/csrc/*_stream.cu")  # glue, with no kernel in it
        kernels = sorted(set(ROOT.glob("examples/*/csrc/**/*.cu")) - set(files))
        kernels += sorted([*ROOT.glob("common/src/*/*.cu"), *ROOT.glob("exercises/*/solution.cu")])
    else:
        skipped.append("clang-tidy on the CUDA glue and the emulator: no CUDA toolkit")
        on_cuda = {ROOT / "emulator", ROOT / "exercises"}
        files = [file for file in files if on_cuda.isdisjoint(file.parents)]
    own_flags: dict[Path, list[str]] = {}
    for_tensorflow = set(filter(build.is_tensorflow, build.examples()))
    if tensorflow := environment.for_tensorflow():
        folder = tensorflow.ask(
            "import importlib.util as u; print(u.find_spec('tensorflow').origin)"
        )
        headers = Path(folder or "").with_name("include")
        own_flags = {example: [f"-isystem{headers}", "-std=c++17"] for example in for_tensorflow}
    else:
        skipped.append("clang-tidy on the TensorFlow op: no TensorFlow")
        files = [file for file in files if for_tensorflow.isdisjoint(file.parents)]
    if not Path("/usr/include/benchmark").exists():
        skipped.append("clang-tidy on the C++ benchmark: no Google Benchmark")
        files = [file for file in files if file.name != "bench.cpp"]
    jobs = [
        (file, [f"-I{file.parent.parent / 'csrc'}", *own_flags.get(file.parent.parent, [])])
        for file in files
    ]
    if not all(map(environment.which, ("aarch64-linux-gnu-g++", "x86_64-linux-gnu-g++"))):
        skipped.append("clang-tidy on the SIMD headers: needs g++ for both x86-64 and aarch64")
    else:  # one source is enough to reach every instruction set's header
        source = ROOT / "common/src/reduce/dot_simd.cpp"
        jobs += [(source, [f"-DLADDER_ISA_{name}", *own]) for name, own in _ISAS.items()]
    jobs += [(file, [*_AS_CUDA, f"--cuda-path={cuda_home}"]) for file in kernels]
    flags += [f"-isystem{folder}" for folder in includes]

    plain = ["clang-tidy", "--quiet"]
    with_kernels = [*plain, _NOT_FOR_KERNELS]
    commands = [
        [*(with_kernels if file in kernels else plain), str(file), "--", *own, *flags, *own]
        for file, own in jobs
    ]
    return _run_where_changed(commands, environment)


def _run_where_changed(commands: list[list[str]], environment: Environment) -> bool:
    """ninja repeats a check only if it failed, or if a file that it read has changed."""

    def escaped(path: object) -> str:
        return re.sub(r"([$ :])", r"$\1", str(path))

    folder = environment.build / "tidy"
    folder.mkdir(exist_ok=True)
    settings = [ROOT / ".clang-tidy", *ROOT.glob("*/.clang-tidy"), environment.which("clang-tidy")]
    lines = ["rule tidy", "  command = $check && touch $out", "  depfile = $out.d"]
    for command in commands:
        stamp = hashlib.sha256(repr(command).encode()).hexdigest()[:16]
        headers = ["-Xclang", "-dependency-file", "-Xclang", str(folder / f"{stamp}.d")]
        check = shlex.join([*command, *headers, f"-Wp,-MT,{stamp}", "-Wp,-sys-header-deps"])
        lines += [
            f"build {stamp}: tidy | {' '.join(map(escaped, settings))}",
            f"  check = {check.replace('$', '$$')}",
            f"  description = {escaped(Path(command[command.index('--') - 1]).relative_to(ROOT))}",
        ]
    (folder / "build.ninja").write_text("\n".join(lines) + "\n", encoding="utf-8")
    ninja: Command = ["ninja", "-C", folder, "-j", build.JOBS, "-k", "0"]
    result = run("clang-tidy", ninja, environment.variables())
    if not result.ok:
        print(result.output)
    return result.ok
