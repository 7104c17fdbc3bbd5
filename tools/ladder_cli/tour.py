"""./ladder tour: set up, build, then check and time every rung beside PyTorch."""

import argparse
import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import build, emulate, manifest, rungs
from .environment import Environment, prepare
from .shell import Command, Stop, print_table


def main(args: argparse.Namespace) -> None:
    environment = prepare(args.python, "build", tensorflow=args.all)
    build.build(environment)
    has_gpu, has_kernels = environment.has_gpu(), build.has_cuda_kernels(environment)

    tensorflow = args.all and environment.for_tensorflow() is not None

    scripts = {
        example: _scripts(example, build.environment_of(example, environment) or environment)
        for example in build.examples()
        if tensorflow or not build.is_tensorflow(example)
    }
    # TensorFlow needs CUDA libraries of its own, so the tour keeps it on the CPU.
    on_cuda = [script for example in build.gpu_examples() for script in scripts[example]]
    timed = [(s, "cpu") for e in scripts if "cpu" in manifest.of(e).devices for s in scripts[e]]
    timed += [(script, "cuda") for script in on_cuda if has_gpu and has_kernels]
    no_emulator = emulate.obstacle_for_torch(environment) if has_kernels else "there are no kernels"
    emulated = [] if has_gpu or no_emulator else on_cuda
    numbers = itertools.count(1)

    def visit(script: Path, device: str, under: Command = ()) -> list[list[str]]:
        own = build.environment_of(script.parent, environment) or environment
        return _rows(own, script, device, under, f"[{next(numbers)}/{len(timed) + len(emulated)}] ")

    rows = [row for script, device in timed for row in visit(script, device)]
    if emulated:  # nothing is timed there, so these can share the machine
        under = [*emulate.launcher(environment), "--strict", "--"]
        with ThreadPoolExecutor(min(4, int(build.JOBS))) as pool:
            rows += itertools.chain(*pool.map(lambda s: visit(s, "cuda", under), emulated))
    print_table(["Rung", "What", "Back end", "Correct", "Speed-up"], rows)

    print()
    if not tensorflow:
        why = "this Python has no TensorFlow" if args.all else "it installs TensorFlow; pass --all"
        print(f"Skipped: the TensorFlow op, because {why}.")
    if not has_kernels:
        print("Skipped: compiling the CUDA kernels, because there is no nvcc 12 or later on PATH.")
    if not has_gpu:
        print("Skipped: running on a GPU, because torch sees none.")
        if no_emulator:
            print(f"Skipped: running on the emulator, because {no_emulator}.")
    elif not has_kernels:
        print("Skipped: running on your GPU, for the same reason.")
    if wrong := sorted({row[0] for row in rows if row[3] != "yes"}):
        raise Stop(f"{', '.join(wrong)} gave a wrong result or none; the details are above.")


def _scripts(example: Path, environment: Environment) -> list[Path]:
    if missing := build.lacking(example, environment):
        print(f"Skipped: {example.name}, because this Python lacks {missing}.")
        return []
    return [example / name for name in manifest.of(example).tour]


def _rows(
    environment: Environment, script: Path, device: str, under: Command, progress: str
) -> list[list[str]]:
    example, arguments = script.parent, ["--quick", "--device", device]
    result, data = rungs.script(environment, script, *arguments, under=under, progress=progress)
    if not result.ok:
        print(result.output)
    if data is None:
        return [[example.name, script.name, device, "NO", ""]]
    rows = []
    for row in data["rows"]:
        speed = rungs.speed_up(row) if row["correct"] else ""
        # The emulator fails a command whose kernels have a bug, even if its values are right.
        is_right = row["correct"] and (result.ok or not under)
        rows.append([example.name, row["name"], data["backend"], _yes(is_right), speed])
    return rows


def _yes(correct: bool) -> str:
    return "yes" if correct else "NO"
