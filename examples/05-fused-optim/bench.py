"""Check each optimizer against torch's, then time their whole step() side by side."""

import argparse
import functools
import importlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch._inductor.cpu_vec_isa import pick_vec_isa

import kernel_ladder
from ladder_kit import report
from ladder_kit.compare import assert_close
from ladder_kit.limit import Traffic
from ladder_kit.timing import Call

Shapes = list[tuple[int, ...]]

SETTINGS: dict[str, dict[str, Any]] = {
    "SGD": {"lr": 1e-3, "momentum": 0.9, "weight_decay": 0.01},
    "Adagrad": {"lr": 1e-3, "weight_decay": 0.01},
    "AdamW": {"lr": 1e-3, "weight_decay": 0.01},
}
MOST_TENSORS_TO_COMPILE = 16


def resnet50() -> Shapes:
    """Return the shapes of ResNet-50's 161 parameters."""

    def convolution(inputs: int, outputs: int, size: int) -> Shapes:
        return [(outputs, inputs, size, size), (outputs,), (outputs,)]  # with its batch norm

    shapes, channels = convolution(3, 64, 7), 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            shapes += convolution(channels, width, 1) + convolution(width, width, 3)
            shapes += convolution(width, 4 * width, 1)
            if block == 0:
                shapes += convolution(channels, 4 * width, 1)
            channels = 4 * width
    return [*shapes, (1000, 2048), (1000,)]


class Case(NamedTuple):
    optimizer: str
    label: str
    shapes: Shapes
    threads: int = 1
    dtype: torch.dtype = torch.float32
    target: float | None = None  # times torch's fused optimizer
    limit_target: float | None = None  # share of the limit
    in_quick: bool = False
    denormal: bool = False


MEDIUM: Shapes = [(262_144,)] * 4
LARGE: Shapes = [(1_048_576,)] * 10
SMALL: Shapes = [(1024,)] * 500
LORA: Shapes = [(8, 768), (768, 8)] * 72
HUGE: Shapes = [(2**24,)] * 8
CPU_CASES = [
    Case("SGD", "4 × 262,144", MEDIUM, target=1.15, in_quick=True),
    Case("Adagrad", "4 × 262,144", MEDIUM, target=1.05, in_quick=True),
    Case("AdamW", "4 × 262,144", MEDIUM, target=1.2, in_quick=True),
    Case("AdamW", "10 × 1,048,576", LARGE, target=1.0),
    Case("AdamW", "ResNet-50's tensors", resnet50(), threads=2, target=1.0),
    Case("SGD", "500 × 1,024", SMALL, target=2.5),
    Case("AdamW", "500 × 1,024", SMALL, target=4, in_quick=True),
    Case("AdamW", "lora", LORA, threads=2, target=2.5),
    Case("AdamW", "10 × 1,048,576, bfloat16", LARGE, dtype=torch.bfloat16, target=1.5),
    Case("AdamW", "4 × 262,144, denormal state", MEDIUM, denormal=True),
]
GPU_CASES = [
    Case("AdamW", "8 × 16,777,216", HUGE, limit_target=0.9, in_quick=True),
    Case("AdamW", "8 × 16,777,216, bfloat16", HUGE, dtype=torch.bfloat16, limit_target=0.9),
    Case("AdamW", "500 × 1,024", SMALL, target=3, in_quick=True),
    Case("AdamW", "lora", LORA, target=3),
]


def started(kind: Any, case: Case, device: torch.device, **extra: Any) -> Any:
    """Return an optimizer over the case's tensors, always the same numbers, after one step."""
    torch.manual_seed(0)
    params = [torch.nn.Parameter(torch.randn(s, device=device).to(case.dtype)) for s in case.shapes]
    for param in params:
        param.grad = torch.randn_like(param)
    optimizer = kind(params, **SETTINGS[case.optimizer], **extra)
    optimizer.step()
    if case.denormal:  # with no gradient, the mean sinks to the smallest floats and stays there
        for param in params:
            param.grad = torch.zeros_like(param)
            optimizer.state[param]["exp_avg"].fill_(1e-40)
    return optimizer


def other_peers(case: Case, args: argparse.Namespace) -> tuple[dict[str, Call], dict[str, str]]:
    """Return torch's other steps and DeepSpeed's, and why any is left out."""
    start = functools.partial(started, getattr(torch.optim, case.optimizer), case, args.device)
    peers = {"for-loop": start(foreach=False).step, "foreach": start(foreach=True).step}
    skipped = {}
    if args.device.type != "cpu" or args.rehearse:
        return peers, {}
    if len(case.shapes) <= MOST_TENSORS_TO_COMPILE or args.compile_all:
        assert pick_vec_isa(), "Inductor found no vector instructions: it would be an unfair peer"
        torch.compiler.reset()
        peers["torch.compile"] = torch.compile(start().step)
    else:
        skipped["torch.compile"] = "takes minutes for so many tensors; pass --compile-all"
    if case.optimizer == "AdamW" and not case.denormal:
        try:
            deepspeed = importlib.import_module("deepspeed.ops.adam").DeepSpeedCPUAdam
            extra = {"fp32_optimizer_states": case.dtype == torch.float32}
            peers["DeepSpeed"] = started(deepspeed, case, args.device, **extra).step
        except (ImportError, RuntimeError) as error:
            skipped["DeepSpeed"] = str(error).partition("\n")[0]
    return peers, skipped


def run(case: Case, args: argparse.Namespace) -> report.Row:
    torch.set_num_threads(case.threads)
    ours = started(getattr(kernel_ladder.optim, case.optimizer), case, args.device)
    fused = started(getattr(torch.optim, case.optimizer), case, args.device, fused=True)
    params = ours.param_groups[0]["params"]

    def check() -> None:
        ours.step()
        fused.step()
        for mine, theirs in zip(params, fused.param_groups[0]["params"], strict=True):
            assert_close(mine, theirs, "parameter", steps=2)
            for key, value in fused.state[theirs].items():
                assert_close(ours.state[mine][key], value, key, steps=2)

    peers, skipped = ({}, {}) if args.quick else other_peers(case, args)
    traffic = [
        Traffic(read=[p.grad], update=[p, *(v for k, v in ours.state[p].items() if k != "step")])
        for p in params
    ]
    name = f"{case.optimizer}, {case.label}"
    row = report.measure(
        name, check, ours.step, {"torch fused": fused.step, **peers}, traffic, args
    )
    return row | {"target": case.target, "limit_target": case.limit_target, "skipped": skipped}


def cases(args: argparse.Namespace) -> Iterator[Case]:
    for case in GPU_CASES if args.device.type == "cuda" or args.rehearse else CPU_CASES:
        if args.rehearse:
            yield case._replace(shapes=[(min(s[0], 4096), *s[1:]) for s in case.shapes[:70]])
        elif case.in_quick or not args.quick:
            yield case


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--compile-all", action="store_true", help="time torch.compile on all rows")
    args = parser.parse_args()
    backend = "cuda" if args.device.type == "cuda" else kernel_ladder.backend()
    report.finish("05-fused-optim", backend, (run(case, args) for case in cases(args)), args)


if __name__ == "__main__":
    main()
