"""Put our kernels into a float32 LoRA step one at a time, and time the step after each."""

import argparse
import functools
from collections.abc import Iterator

import torch
from training import SMOLLM2, Trainer, load

import kernel_ladder
from ladder_kit import report, timing
from ladder_kit.memory import rise_in_megabytes
from ladder_kit.rows import measure

STAGES = {
    "eager": [],
    "+ the loss": ["linear_cross_entropy"],
    "+ attention": ["attention"],
    "+ rms_norm": ["rms_norm"],
    "+ swiglu": ["swiglu"],
    "+ linear": ["linear"],
    "+ our AdamW": [],
}


def check(ours: list[torch.Tensor], eager: list[torch.Tensor]) -> None:
    """Compare the losses of two steps. The second depends on the gradients and the update."""
    torch.testing.assert_close(ours[0], eager[0])
    torch.testing.assert_close(ours[1], eager[1], rtol=1e-4, atol=0)


def rows(args: argparse.Namespace) -> Iterator[report.Row]:
    tokens = torch.randint(256, (2, 20 if args.model == "tiny" else 512), device=args.device)
    steps, operators = {}, []
    for stage, more in STAGES.items():
        model = load(args.model, "float32", True, args.device)
        operators += more
        kernel_ladder.patch(model, only=operators)
        steps[stage] = functools.partial(Trainer(model, "AdamW" in stage).step, tokens)

    losses = {stage: [step() for _ in range(2)] for stage, step in steps.items()}
    seconds = timing.race(dict(steps), rounds=3)
    for stage, step in steps.items():
        yield measure(
            stage,
            torch.get_num_threads(),
            functools.partial(check, losses[stage], losses["eager"]),
            {"ours": seconds[stage], "eager": seconds["eager"]}.copy,
        ) | {"step_megabytes": rise_in_megabytes(step, args.device)}


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--model", help=f"the default is {SMOLLM2}, or with --quick a small one")
    args = parser.parse_args()
    args.model = args.model or ("tiny" if args.rehearse else "small" if args.quick else SMOLLM2)
    report.finish("12-language-model", report.backend_of(args), rows(args), args)


if __name__ == "__main__":
    main()
