"""./ladder gpu-check: everything that needs a real GPU, in ten minutes and with no network."""

import argparse
import dataclasses
import json
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

from . import build, results, rungs
from .environment import VENV_PYTHON, Environment, existing, prepare
from .shell import Command, Result, Stop, answer, print_table, run

_MINUTES = 9.5
# The most seconds of those that a part may take, so that one that hangs leaves time for the others.
PARTS = {"build": 240, "tests": 270, "bench": 150, "sanitizer": 180}
_SUITES = ["examples", "tests/test_add2_contract.py"]
# compute-sanitizer is slow, so it gets the tests that reach each kernel's edges.
_SANITIZED = (
    "launch_table or a_million or (across_blocks and 257) or resumes_bit or the_cpus_bits"
    " or any_dimensions"
)
_CARD = (
    "import json, torch; print(json.dumps({'torch': torch.__version__, 'cuda': torch.version.cuda,"
    "'gpus': [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]}))"
)


@dataclasses.dataclass
class Check:
    """One run: its settings, and its report so far."""

    environment: Environment
    out: Path
    rehearse: bool
    deadline: float = 0  # of the current part
    report: rungs.Json = dataclasses.field(default_factory=dict)

    @property
    def variables(self) -> dict[str, str]:
        return {"LADDER_BACKEND": "gpu-sim" if self.rehearse else ""}

    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def log(self, title: str, result: Result) -> bool:
        with (self.out / "gpu-check.log").open("a", encoding="utf-8") as log:
            log.write(f"==> {title}\n{result.output}\n")
        if not result.ok:
            print("".join(result.output.splitlines(keepends=True)[-15:]))
        return result.ok

    def run(self, title: str, command: Command, **extra: str) -> bool:
        variables = self.environment.variables(**self.variables, **extra)
        return self.log(title, run(title, command, variables, timeout=self.seconds_left()))

    def pytest(self, *arguments: str) -> Command:
        own = ["-m", "gpu", "-q", "-p", "no:cacheprovider", *["--rehearse"] * self.rehearse]
        return [self.environment.python, "-m", "pytest", *own, *arguments, *_SUITES]

    def build(self) -> bool:
        target = f"-DCMAKE_CUDA_ARCHITECTURES={'90' if self.rehearse else 'native'}"
        options = "-DLADDER_GPU=CUDA", "-DLADDER_TESTS=OFF", target
        configure, make = build.commands(self.environment, *options)
        return self.run("Configuring", configure) and self.run("Building", [*make, "--", "-k", "0"])

    def tests(self) -> bool:
        junit = self.out / "junit.xml"
        junit.unlink(missing_ok=True)
        passed = self.run("GPU tests", self.pytest(f"--junitxml={junit}"))
        if junit.exists():
            outcomes: dict[str, list[str]] = {
                "passed": [],
                "failure": [],
                "error": [],
                "skipped": [],
            }
            for case in ElementTree.parse(junit).iter("testcase"):
                outcome = next((child.tag for child in case if child.tag in outcomes), "passed")
                outcomes[outcome].append(f"{case.get('classname')}::{case.get('name')}")
            junit.unlink()
            self.report["tests"] = {**outcomes, "passed": len(outcomes["passed"])}
            names = (name.rpartition(".")[2].partition("[")[0] for name in outcomes["skipped"])
            self.report["not_run"] += sorted(set(names))
        if self.rehearse:
            self.report["not_run"].append(
                "real streams, graph capture and tensors past 2^31 elements"
            )
        return passed

    def bench(self) -> bool:
        passed = True
        for example in sorted(build.examples(), key=lambda e: "optim" not in e.name):  # those first
            if example == build.OWN_DEVICE:
                continue
            if example == build.TENSORFLOW and not self.environment.has("tensorflow"):
                self.report["not_run"].append(f"{example.name} (this Python has no TensorFlow)")
                continue
            result, data = rungs.script(
                self.environment,
                example / "bench.py",
                *(["--rehearse"] if self.rehearse else ["--device", "cuda"]),
                timeout=self.seconds_left(),
                variables=self.variables,
            )
            if data is not None and not self.rehearse:
                self.report["runs"].append(data)
            elif result.ok:  # a rehearsal's figures must not be mistaken for a GPU's
                result = result._replace(output="rehearsed; figures left out\n")
            passed &= self.log(f"{example.name}: bench.py", result)
        if self.rehearse:
            self.report["not_run"].append("GPU timings")
        return passed

    def sanitizer(self) -> bool:
        command = self.pytest("-k", _SANITIZED)
        if self.rehearse:
            self.report["not_run"].append("compute-sanitizer (its tests ran without it)")
            return self.run("The sanitizer's tests", command)
        options = ["--error-exitcode", "1", "--kernel-name", "kns=ladder"]
        # With torch's memory pool, an overrun would land in memory that looks allocated.
        passed = [
            self.run(
                f"compute-sanitizer {tool}",
                ["compute-sanitizer", "--tool", tool, *options, *command],
                PYTORCH_NO_CUDA_MEMORY_CACHING="1",
            )
            for tool in ("memcheck", "racecheck")
        ]
        return all(passed)


def _environment(args: argparse.Namespace) -> Environment:
    """Prefer a Python that has torch already: there may be no network."""
    python = args.python
    if (
        not python
        and not VENV_PYTHON.exists()
        and answer([sys.executable, "-c", "import torch"]) == ""
    ):
        python = sys.executable
    if not args.rehearse:
        known = python or VENV_PYTHON.exists()
        if not (
            existing(python or VENV_PYTHON).has_gpu() if known else answer(["nvidia-smi", "-L"])
        ):
            raise Stop("no GPU is visible; `./ladder gpu-check --rehearse` runs what needs none.")
    environment = prepare(python, "build", "test")
    if not environment.which("nvcc"):
        raise Stop("nvcc is not on PATH; install the CUDA toolkit, or add its bin folder to PATH.")
    return dataclasses.replace(environment, build=environment.build / "gpu-check")


def main(args: argparse.Namespace) -> None:
    start = time.monotonic()
    minutes = (45 if args.rehearse else _MINUTES) if args.minutes is None else args.minutes
    if not 0 < minutes < 1e4:
        raise Stop(f"--minutes is {minutes}, but must be a positive number of minutes.")
    environment = _environment(args)
    out = (args.out or environment.build / "report").absolute()
    out.mkdir(parents=True, exist_ok=True)
    (out / "gpu-check.log").write_text("")
    check = Check(environment, out, args.rehearse)
    report = check.report
    report.update(json.loads(environment.ask(_CARD) or "{}"), rehearsal=args.rehearse)
    report.update(parts={}, runs=[], not_run=[])

    for part, most_seconds in PARTS.items():
        if args.only and part not in args.only and part != "build":  # every part needs the build
            continue
        began = time.monotonic()
        check.deadline = min(began + most_seconds * minutes / _MINUTES, start + 60 * minutes)
        passed = getattr(check, part)()
        report["parts"][part] = {"passed": passed, "seconds": time.monotonic() - began}
        results.write(out / "gpu-check.json", **report)  # after each part: the machine may vanish

    parts = report["parts"]
    rows = [
        [k, "passed" if v["passed"] else "FAILED", f"{v['seconds']:.0f} s"]
        for k, v in parts.items()
    ]
    for row in (row for data in report["runs"] for row in data["rows"] if row["correct"]):
        share = f", {rungs.share_of_limit(row)} of the limit" if "limit" in row else ""
        rows.append([row["name"], rungs.speed_up(row) + share, rungs.verdict(row)])
    print_table(["Rehearsal" if args.rehearse else "Part", "Result", ""], rows)
    for what in report["not_run"]:
        print(f"Not run: {what}")
    print(f"The report and the log are in {out}")
    if failed := [part for part, outcome in parts.items() if not outcome["passed"]]:
        raise Stop(f"some parts failed; repeat them with `--only {' '.join(failed)}`.")
