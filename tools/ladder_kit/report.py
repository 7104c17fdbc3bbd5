"""What every bench.py has in common: its arguments, its rows, and the JSON that it writes."""

import argparse
import json
import os
import platform
import statistics
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

from .limit import Traffic, limit_of
from .timing import Call, compared, race

Row = dict[str, Any]


def positive(text: str) -> int:
    """An argparse type."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def usable_device(text: str) -> torch.device:
    """An argparse type."""
    gpus = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    if text not in (choices := ["cpu", *(["cuda"] if gpus else []), *gpus]):
        raise argparse.ArgumentTypeError(
            f"this machine has no {text!r}; it has {', '.join(choices)}"
        )
    return torch.device(text)


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the arguments that every benchmark takes."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--device", type=usable_device, default="cpu")
    made.add_argument("--quick", action="store_true", help="fewer rows, peers and rounds")
    made.add_argument("--json", type=Path, metavar="FILE", help="write the results there too")
    made.add_argument(
        "--rehearse", action="store_true", help="run the GPU's rows, shrunk, on any device"
    )
    return made


def measure(
    name: str,
    check: Callable[[], None],
    ours: Call,
    peers: dict[str, Call],
    traffic: list[Traffic],
    args: argparse.Namespace,
) -> Row:
    """Check our result, and if it is right, time it. The first of ``peers`` is the one to beat."""
    row: Row = {"name": name, "threads": torch.get_num_threads(), "correct": True}
    try:
        check()
    except AssertionError as error:
        return row | {"correct": False, "error": str(error)}
    rounds = 3 if args.rehearse else 9 if args.quick else 31
    seconds = race({"ours": ours, **peers, "limit": limit_of(traffic)}, args.device, rounds)
    return row | {
        "seconds": statistics.median(seconds["ours"]),
        "bytes": sum(t.bytes_moved() for t in traffic),
        "peers": {peer: compared(seconds[peer], seconds["ours"]) for peer in peers},
        "limit": compared(seconds["limit"], seconds["ours"]),
    }


def finish(rung: str, backend: str, rows: Iterable[Row], args: argparse.Namespace) -> None:
    """Print the rows as they come, write the JSON, and exit with 1 if a result was wrong."""
    print(f"{rung} on {_hardware(args.device)}, back end {backend}, torch {torch.__version__}")
    done = []
    for row in rows:
        print(_describe(row), flush=True)
        done.append(row)
    if args.json:
        result = {
            "rung": rung,
            "backend": backend,
            "hardware": _hardware(args.device),
            "torch": torch.__version__,
            "rows": done,
        }
        args.json.write_text(json.dumps(result, indent=1) + "\n")
    if not all(row["correct"] for row in done):
        sys.exit(1)


def _describe(row: Row) -> str:
    if not row["correct"]:
        return f"  {row['name']}: WRONG. {row['error']}"
    lines = [
        f"  {row['name']}, {row['threads']} thread(s): {row['seconds'] * 1e6:,.1f} µs, "
        f"{row['limit']['ratio']:.0%} of the limit"
    ]
    for peer, p in row["peers"].items():
        lines.append(f"    {p['ratio']:6.2f}x {peer} (quartiles {p['low']:.2f} to {p['high']:.2f})")
    lines += [f"    skipped {peer}: {why}" for peer, why in row.get("skipped", {}).items()]
    return "\n".join(lines)


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    pairs = (line.partition(":") for line in info.read_text().splitlines()) if info.exists() else ()
    facts = {key.strip(): value.strip() for key, _, value in pairs}
    model = facts.get("model name") or platform.processor() or platform.machine()
    if "cpu family" in facts:  # virtual machines often give only the brand
        model += f" (family {facts['cpu family']}, model {facts['model']})"
    return f"{model}, {os.cpu_count()} cores"
