"""The command line."""

import argparse
import sys
from pathlib import Path
from types import ModuleType

from . import bench, docs, doctor, emulate, estimates, exercise, gpu_check, new, results, test, tour
from .shell import Stop


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./ladder", description="Build, prove and time the kernels."
    )
    python = "use this interpreter's environment, and install nothing into it (default: .venv)"
    parser.add_argument("--python", metavar="EXE", help=python)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(module: ModuleType) -> argparse.ArgumentParser:
        name, _, summary = (module.__doc__ or "").removeprefix("./ladder ").partition(": ")
        made = commands.add_parser(name, help=summary, description=summary)
        made.add_argument("--python", metavar="EXE", default=argparse.SUPPRESS, help=python)
        made.set_defaults(main=module.main)
        return made

    command(tour).add_argument("--all", action="store_true", help="also TensorFlow, in .venv-tf")

    testing = command(test)
    add = testing.add_mutually_exclusive_group().add_argument
    add("--quick", action="store_true", help="only the checks that take minutes in all")
    add("--full", action="store_true", help="also the installs and other slow checks")
    testing.add_argument("--only", nargs="+", choices=test.STEPS, help="just these steps")

    add = command(bench).add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(results.suites())} (default: all)")
    add("--device", default="cpu", choices=["cpu", "cuda"])
    add("--quick", action="store_true", help="fewer rows, peers and rounds")
    add("--compile-all", action="store_true", help="time torch.compile on every row (slow)")
    add("--out", type=Path, metavar="FILE", help="default: build/bench.json")
    add("--record", action="store_true", help="also replace the figures that the guide shows")
    add("--against", type=Path, metavar="FILE", help="name the rows that are worse than in it")
    add("--estimate", action="store_true", help="with no GPU: estimate the GPU's rows")
    add("--card", action="append", choices=estimates.cards(), help="to estimate on (default: all)")

    command(emulate)
    command(docs)
    command(doctor)

    add = command(exercise).add_argument
    add("name", nargs="?", metavar="NAME", help="default: list them")
    add("--solution", action="store_true", help="test our solution instead of your file")
    add("--hint", action="store_true", help="show the next hint")
    add("--trace", metavar="BLOCK/THREAD", help="print that thread's loads and stores")
    add("--watch", metavar="ARGUMENT:INDEX", help="name each thread that writes that element")
    add("--card", default="a100", type=str.lower, choices=estimates.cards(), help="to estimate on")

    add = command(gpu_check).add_argument
    add("--out", type=Path, metavar="DIR", help="default: build/gpu-check/report")
    add("--only", nargs="+", choices=gpu_check.PARTS, help="just these parts, after the build")
    add("--rehearse", action="store_true", help="with no GPU: run it all on the emulator")
    add("--minutes", type=float, help="the time allowed (default: 9.5; 45 for a rehearsal)")

    add = command(new).add_argument
    add("name", metavar="NAME", help="of the package and its operator namespace")
    add("--from", dest="source", required=True, metavar="NN", help="a rung, such as 10, or package")
    add("--into", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--op", help="what to call the operator instead of add2, mul_sum or rms_norm")
    return parser


def _own_words(words: list[str]) -> int:
    """Count the words that are for ./ladder. Those after "emulate" are the emulator's."""

    def past_python(at: int) -> int:
        word = words[at] if at < len(words) else ""
        return at + (2 if word == "--python" else 1 if word.startswith("--python=") else 0)

    command = past_python(0)
    return past_python(command + 1) if words[command:][:1] == ["emulate"] else len(words)


def main() -> None:
    words = sys.argv[1:]
    count = _own_words(words)
    try:
        args = _parser().parse_args(words[:count], argparse.Namespace(arguments=words[count:]))
        args.main(args)
    except (Stop, OSError) as problem:
        sys.exit(f"ladder: {problem}")
    except KeyboardInterrupt:
        sys.exit(130)
