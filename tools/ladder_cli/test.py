"""./ladder test: the linters, CTest, pytest and the guide. It carries on past a failure."""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path

from . import build, docs, emulate, lint
from .environment import prepare
from .shell import Command, Stop, print_table, run

STEPS = ("style", "tidy", "ctest", "docs", "emulator", "pytest")
_QUICK_STEPS = ("style", "pytest")
# The kernels' values on the CPU, and patch. None of these builds a project.
_QUICK_TESTS = (
    "package/tests/ops/test_values.py",
    "package/tests/optim/test_against_torch.py",
    "package/tests/models/test_patch.py",
    "examples/05-fused-optim",
    "examples/10-softmax-norm",
    "examples/11-attention",
)


def main(args: argparse.Namespace) -> None:
    wanted = args.only or (_QUICK_STEPS if args.quick else STEPS)
    groups = ["build", "test"] + ["lint"] * bool({"style", "tidy"} & set(wanted))
    groups += ["docs"] * bool({"style", "docs", "pytest"} & set(wanted))  # they all read the guide
    groups += ["clients"] * args.full
    environment = prepare(args.python, *groups, tensorflow=bool({"tidy", "ctest"} & set(wanted)))
    build.build(environment, for_tests=True)
    skipped: list[str] = []

    def passes(title: str, command: Command, **variables: str) -> bool:
        # Idle OpenMP threads would spin on the cores that the other tests need.
        return run(
            title, command, environment.variables(OMP_WAIT_POLICY="PASSIVE", **variables), echo=True
        ).ok

    def guide() -> bool:
        if environment.which("doxygen"):
            return docs.make(environment)
        skipped.append(f"the guide: {docs.NO_DOXYGEN}")
        return True

    if "ctest" in wanted and not environment.for_tensorflow():
        skipped.append("the TensorFlow op: this Python has no TensorFlow")
    pytest: list[str | Path] = [environment.python, "-m", "pytest", "-q"]
    if environment.has("xdist"):  # a file's tests share their builds, so each stays in one process
        pytest += ["--numprocesses", str(min(4, int(build.JOBS))), "--dist", "loadfile"]
    # CTest can run the examples' pytest suites too, but one pytest run for all is quicker.
    ctest: Command = [
        "ctest",
        "--test-dir",
        environment.build,
        "-LE",
        "python",
        "--output-on-failure",
    ]
    plain = [*pytest, "-rfE", "--durations=10", *["--full"] * args.full]
    plain += _QUICK_TESTS if args.quick else []
    if not environment.has_gpu():  # they are the emulator's step
        plain += ["-m", "not gpu"]

    def on_emulator() -> bool:
        if why := emulate.obstacle_for_torch(environment):
            skipped.append(f"the GPU tests on the emulator: {why}")
            return True
        tests = [*pytest, "-rfEs", "-m", "gpu", "--needs-gpu", *["--full"] * args.full]
        return passes(
            "The GPU tests, emulated", [*emulate.launcher(environment), "--strict", "--", *tests]
        )

    def on_cpu() -> bool:
        path = environment.variables()["PATH"]
        if not emulate.obstacle(environment):  # some tests start ladder-emulate themselves
            path += f"{os.pathsep}{Path(emulate.launcher(environment)[-1]).parent}"
        return passes("pytest", plain, PATH=path)

    steps: dict[str, Callable[[], bool]] = {
        "style": lambda: lint.style(environment),
        "tidy": lambda: lint.tidy(environment, skipped),
        "ctest": lambda: passes("CTest", ctest),
        "docs": guide,
        "emulator": on_emulator,
        "pytest": on_cpu,
    }
    rows = []
    for name in wanted:
        start = time.monotonic()
        outcome = "passed" if steps[name]() else "FAILED"
        rows.append([name, outcome, f"{time.monotonic() - start:.0f} s"])

    print_table(["Step", "Result", "Time"], rows)
    for reason in skipped:
        print(f"Skipped {reason}")
    if failed := [name for name, outcome, _ in rows if outcome != "passed"]:
        raise Stop(
            f"tests failed; repeat just those with `./ladder test --only {' '.join(failed)}`."
        )
    if skipped and os.environ.get("CI"):
        raise Stop("in CI only missing hardware excuses a skip; install what is named above.")
