"""Check each version of the softmax, then time it beside torch's."""

import argparse
import functools
from collections.abc import Iterator

import torch

from ladder_kit import report
from ladder_kit.compare import assert_close
from ladder_kit.limit import Traffic
from softmax_norm.softmax import VERSIONS, softmax

SHORT_ROWS, LONG_ROWS = (65_536, 1024), (2048, 49_152)


def row(version: str, x: torch.Tensor, args: argparse.Namespace) -> report.Row:
    ours, theirs = functools.partial(softmax, x, version), functools.partial(x.softmax, -1)
    return report.measure(
        f"softmax, {version}, {len(x):,} × {x.shape[1]:,}",
        lambda: assert_close(ours(), theirs(), steps=10),  # a long row adds up errors
        ours,
        {"torch": theirs},
        [Traffic(read=[x], write=[torch.empty_like(x)])],
        args,
    )


def rows(args: argparse.Namespace) -> Iterator[report.Row]:
    versions = VERSIONS[args.device.type]
    for version in versions[-1:] if args.quick else versions:
        shape = LONG_ROWS if version == "block" else SHORT_ROWS
        if report.is_rehearsal(args) or not report.on_gpu(args):
            shape = (8, 100) if report.is_rehearsal(args) else (1024, 1024)
        target = 0.9 if version in ("warp", "block") else None
        yield row(version, report.numbers(shape, args), args) | {"limit_target": target}
    if report.on_gpu(args) and not (args.quick or report.is_rehearsal(args)):
        yield row("warp", report.numbers(LONG_ROWS, args), args)  # what the block has to beat


def main() -> None:
    args = report.parser(__doc__).parse_args()
    torch.set_num_threads(1)
    report.finish("10-softmax-norm", report.backend_of(args), rows(args), args)


if __name__ == "__main__":
    main()
