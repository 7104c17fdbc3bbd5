"""Check mul_sum, then time it beside Inductor, torch.dot and eager, and time each version."""

import argparse
import functools
from collections.abc import Iterator

import torch
from inductor import inductors_code

from ladder_kit import report
from ladder_kit.compare import assert_close
from ladder_kit.limit import Traffic
from mul_sum import _versions, mul_sum

# For 2^20 and 2^24 elements on the CPU: how many times faster than each peer we are to be.
TARGETS = {20: {"Inductor": 1.5, "torch.dot": 1.1}, 24: {"Inductor": 1.15}}
BYTES_EACH = 28  # a benchmark row's peak memory, for each element


def unfused(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a * b).sum()


def measure(
    name: str, ours: _versions.Version, power: int, args: argparse.Namespace, *, compiled: bool
) -> report.Row:
    make = torch.empty if args.estimate else torch.rand  # an estimate needs no values
    a, b = (make(1 << power, device=args.device) for _ in range(2))
    peers: dict[str, _versions.Version] = {"torch.dot": torch.dot, "eager": unfused}
    if compiled:
        assert "Vectorized" in inductors_code(), "Inductor uses no vectors: it is an unfair peer"
        torch.compiler.reset()
        peers = {"Inductor": torch.compile(unfused, dynamic=False), **peers}
    row = report.measure(
        name,
        lambda: assert_close(ours(a, b), torch.dot(a.double(), b.double()).float(), steps=5),
        functools.partial(ours, a, b),
        {peer: functools.partial(call, a, b) for peer, call in peers.items()},
        [Traffic(read=[a, b])],
        args,
    )
    return row | {"elements": a.numel()}


def cpu_rows(args: argparse.Namespace) -> Iterator[report.Row]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    powers = [20] if args.quick else range(10, 27, 2)  # compiling would make it slow
    for power in () if args.versions else powers:
        row = measure(f"{1 << power:,} elements", mul_sum, power, args, compiled=not args.quick)
        targets = {} if args.quick else dict(TARGETS.get(power, {}))
        yield row | {
            "series": "sizes",
            "target": targets.pop("Inductor", None),
            "more_targets": targets,
        }
    for name, version in () if args.quick and not args.versions else _versions.CPU.items():
        torch.set_num_threads(threads if "threads" in name else 1)
        yield measure(name, version, 20, args, compiled=False) | {"series": "versions"}


def gpu_rows(args: argparse.Namespace) -> Iterator[report.Row]:
    largest = 1 << 16 if report.is_rehearsal(args) else report.fitting(1 << 28, BYTES_EACH, args)
    power = largest.bit_length() - 1
    if not args.versions:
        row = measure(f"mul_sum, {1 << power:,} elements", mul_sum, power, args, compiled=False)
        yield row | {"limit_target": 0.9}
    versions = _versions.GPU if report.on_gpu(args) else _versions.CPU  # --rehearse runs anywhere
    for name, version in () if args.quick and not args.versions else versions.items():
        yield measure(
            f"{name}, {1 << power - 4:,} elements", version, power - 4, args, compiled=False
        )


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--versions", action="store_true", help="time only the numbered versions")
    args = parser.parse_args()
    rows = gpu_rows(args) if report.on_gpu(args) or args.rehearse else cpu_rows(args)
    report.finish("06-fused-reduction", report.backend_of(args), rows, args)


if __name__ == "__main__":
    main()
