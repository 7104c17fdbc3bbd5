"""./ladder gpu-check: everything that needs a real GPU, in ten minutes and with no network."""

import argparse
import dataclasses
import json
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from ladder_kit.rows import duration

from . import build, emulate, estimates, manifest, results, rungs
from .environment import VENV_PYTHON, Environment, existing, prepare
from .shell import ROOT, Command, Result, Stop, answer, print_table, run

T = TypeVar("T")

_MINUTES = 9.5
# Each part's seconds, of those 570. What one leaves goes to the next, and one that hangs takes
# nothing from those after it.
PARTS = {"build": 200, "tests": 180, "bench": 120, "sanitizer": 70}
_CONTRACT = "tests/test_add2_contract.py"
_MOST_PROCESSES = 6  # for one rung's tests: each fault or crash costs one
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
    emulator: Command  # in a rehearsal, what every command runs under
    deadline: float = 0  # of the current part, or of its current rung
    report: rungs.Json = dataclasses.field(default_factory=dict)

    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def in_turn(self, items: Sequence[T]) -> Iterator[T]:
        """Yield each item with a deadline that leaves half their even share to those after it."""
        end = self.deadline
        for done, item in enumerate(items):
            left = len(items) - done
            self.deadline = end - max(0.0, end - time.monotonic()) * (left - 1) / left / 2
            yield item
            self.save()
        self.deadline = end

    def save(self) -> None:
        """Write the report. That is done often, because the machine may vanish."""
        results.write(self.out / "gpu-check.json", **self.report)

    def log(self, title: str, result: Result) -> bool:
        with (self.out / "gpu-check.log").open("a", encoding="utf-8") as log:
            log.write(f"==> {title}\n{result.output}\n")
        if not result.ok:
            print("".join(result.output.splitlines(keepends=True)[-15:]))
        return result.ok

    def run(self, title: str, command: Command, **extra: str) -> bool:
        # Under CI a skip would be a failure. Here the report lists it as not run.
        extra |= {"CI": "", "LADDER_BACKEND": "", "PYTHONUNBUFFERED": "1"}
        variables = self.environment.variables(**extra)
        return self.log(title, run(title, command, variables, timeout=self.seconds_left()))

    def pytest(self, name: str, arguments: Command, under: Command, **variables: str) -> bool:
        """Run GPU tests, in a new process after each fault, and report them under ``name``."""
        record = self.out / "outcomes.jsonl"
        record.write_text("")
        command = [*under, self.environment.python, "-m", "pytest", "-v", "--tb=short", *arguments]
        command += ["-m", "gpu", "--needs-gpu", f"--outcomes={record}", "-p", "no:cacheprovider"]
        command.append("--continue-on-collection-errors")
        passed = True
        for _ in range(_MOST_PROCESSES):
            passed &= self.run(f"{name}: GPU tests", command, **variables)
            states = dict(map(json.loads, record.read_text(encoding="utf-8").splitlines()))
            if "not reached" not in states.values() or self.seconds_left() < 10:
                break
        record.unlink()
        tests: rungs.Json = {"passed": list(states.values()).count("passed")}
        for state in ("failed", "unfinished", "not reached", "skipped"):
            tests[state] = [test for test in states if states[test] == state]
        self.report["tests by rung"][name] = tests
        skipped = {test.rpartition("::")[2].partition("[")[0] for test in tests["skipped"]}
        self.report["not_run"] += [f"{name}: {test}" for test in sorted(skipped)]
        return passed

    def build(self) -> bool:
        target = f"-DCMAKE_CUDA_ARCHITECTURES={'80' if self.emulator else 'native'}"
        options = "-DLADDER_GPU=CUDA", "-DLADDER_TESTS=OFF", target
        configure, make = build.commands(self.environment, *options)
        make = [*self.emulator, *make, "--", "-k", "0"]  # rungs 01 and 02 ask torch for the card
        return self.run("Configuring", configure) and self.run("Building", make)

    def tests(self) -> bool:
        passed = True
        for example in self.in_turn(_package_first(build.gpu_examples())):
            passed &= self.pytest(example.name, _tests_of(example), self.emulator)
            self.report["tests"] = _totals(self.report["tests by rung"])
        return passed

    def bench(self) -> bool:
        examples = _package_first(build.gpu_examples())
        for example in filter(build.is_tensorflow, build.examples()):
            if self.environment.has("tensorflow") and not self.emulator:
                examples.append(example)
            else:
                why = "it cannot be emulated" if self.emulator else "this Python has no TensorFlow"
                self.report["not_run"].append(f"{example.name} ({why})")
        for example in list(examples):
            if missing := build.lacking(example, self.environment):
                examples.remove(example)
                self.report["not_run"].append(f"{example.name} (this Python lacks {missing})")
        passed = True
        for script in self.in_turn([e / name for e in examples for name in manifest.of(e).tour]):
            result, data = rungs.script(
                self.environment,
                script,
                *["--device", "cuda", *["--rehearse"] * bool(self.emulator)],
                timeout=self.seconds_left(),
                variables={"LADDER_BACKEND": ""},
                under=self.emulator,
            )
            if data is not None and not self.emulator:
                estimates.put_beside(data)
                self.report["runs"].append(data)
            passed &= self.log(f"{script.parent.name}: {script.name}", result)
        if self.emulator:
            self.report["not_run"].append("GPU timings")
        return passed

    def sanitizer(self) -> bool:
        options = ["--error-exitcode", "1", "--kernel-name", "kns=ladder"]
        tools: dict[str, Command] = {
            tool: ["compute-sanitizer", "--tool", tool, *options]
            for tool in ("memcheck", "racecheck")
        }
        if self.emulator:
            self.report["not_run"].append("compute-sanitizer (the emulator checked its tests)")
            tools = {"the sanitizer's tests": self.emulator}
        elif not self.environment.which("compute-sanitizer"):
            self.report["not_run"].append("compute-sanitizer (it is not on PATH)")
            tools = {}
        arguments = ["package", "examples", _CONTRACT, "-k", _SANITIZED]
        # With torch's memory pool, an overrun would land in memory that looks allocated.
        passed = [
            self.pytest(name, arguments, tools[name], PYTORCH_NO_CUDA_MEMORY_CACHING="1")
            for name in self.in_turn(list(tools))
        ]
        return all(passed)


def _package_first(examples: list[Path]) -> list[Path]:
    """Time may run out, so begin with what users install, and with the rungs that run it."""
    return sorted(examples, key=lambda e: (e != build.PACKAGE, not manifest.of(e).uses))


def _tests_of(example: Path) -> list[str | Path]:
    """Return pytest's arguments for a rung: its own tests, and its share of add2's contract."""
    facts, own = manifest.of(example), example / "tests"
    return [own, ROOT / _CONTRACT, "-k", facts.module] if facts.add2 else [own]


def _totals(by_rung: dict[str, rungs.Json]) -> rungs.Json:
    """Return all rungs' tests together, under the names that results of format 1 have."""

    def tests(*states: str) -> list[str]:
        return [test for rung in by_rung.values() for state in states for test in rung[state]]

    return {
        "passed": sum(rung["passed"] for rung in by_rung.values()),
        "failure": tests("failed"),
        "error": tests("unfinished", "not reached"),
        "skipped": tests("skipped"),
    }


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
    if args.rehearse and (why := emulate.obstacle_for_torch(environment)):
        raise Stop(f"a rehearsal runs on the emulator, but {why}.")
    return environment


def _beside_estimate(row: rungs.Json) -> str:
    if "seconds" not in row:
        return ""
    estimate = row.get("estimated_seconds")
    said = f"estimated {duration(estimate)}" if estimate else "no estimate"
    return f"{duration(row['seconds'])}, {said}"


def _print(report: rungs.Json) -> None:
    rows = [
        [k, "passed" if v["passed"] else "FAILED", f"{v['seconds']:.0f} s"]
        for k, v in report["parts"].items()
    ]
    for name, tests in report["tests by rung"].items():
        others = [f"{len(found)} {state}" for state, found in list(tests.items())[1:] if found]
        rows.append([name, f"{tests['passed']} passed", ", ".join(others)])
    for row in (row for data in report["runs"] for row in data["rows"] if row["correct"]):
        share = f", {rungs.share_of_limit(row)} of the limit" if "limit" in row else ""
        result = "; ".join(filter(None, [rungs.speed_up(row) + share, _beside_estimate(row)]))
        rows.append([row["name"], result, rungs.verdict(row)])
    print_table(["Rehearsal" if report["rehearsal"] else "Part", "Result", ""], rows)
    measured = [row for data in report["runs"] for row in data["rows"]]
    if measured and not any("estimated_seconds" in row for row in measured):
        known = ", ".join(card["name"] for card in estimates.recorded().values())
        print(f"No estimate is on record for this card's rows. The cards on record: {known}.")
    for what in report["not_run"]:
        print(f"Not run: {what}")


def main(args: argparse.Namespace) -> None:
    start = time.monotonic()
    minutes = (45 if args.rehearse else _MINUTES) if args.minutes is None else args.minutes
    if not 0 < minutes < 1e4:
        raise Stop(f"--minutes is {minutes}, but must be a positive number of minutes.")
    environment = _environment(args)
    emulator = [*emulate.launcher(environment), "--strict", "--"] if args.rehearse else []
    environment = dataclasses.replace(environment, build=environment.build / "gpu-check")
    out = (args.out or environment.build / "report").absolute()
    out.mkdir(parents=True, exist_ok=True)
    (out / "gpu-check.log").write_text("")
    check = Check(environment, out, emulator)
    report = check.report
    card = answer([*emulator, environment.python, "-c", _CARD], environment.variables())
    report.update(json.loads(card or "{}"), rehearsal=args.rehearse)
    report.update({"parts": {}, "tests by rung": {}, "runs": [], "not_run": []})

    # Every part needs the build.
    chosen = {k: v for k, v in PARTS.items() if k in ("build", *(args.only or PARTS))}
    shares_so_far = 0
    for part, share in chosen.items():
        began = time.monotonic()
        shares_so_far += share
        check.deadline = start + 60 * minutes * shares_so_far / sum(chosen.values())
        passed = getattr(check, part)()
        report["parts"][part] = {"passed": passed, "seconds": time.monotonic() - began}
        check.save()

    _print(report)
    print(f"The report and the log are in {out}")
    if failed := [part for part, outcome in report["parts"].items() if not outcome["passed"]]:
        raise Stop(f"some parts failed; repeat them with `--only {' '.join(failed)}`.")
