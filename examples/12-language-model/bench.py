"""Time whole training steps: patched, beside eager and torch.compile."""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from training import DTYPES, SMOLLM2, Trainer, load

import kernel_ladder
from ladder_kit import report
from ladder_kit.memory import rise_in_megabytes


class Case(NamedTuple):
    dtype: str
    lora: bool
    compiles: bool = False


CASES = [
    Case("float32", lora=True, compiles=True),
    Case("float32", lora=False, compiles=True),
    Case("as-loaded", lora=True),
]


def compiled(model: Any) -> Any:
    """Compile each layer and the loss, which takes a thirtieth of the time of the whole model."""
    inner = model.get_base_model() if hasattr(model, "get_base_model") else model
    for layer in inner.model.layers:
        layer.compile()
    inner.loss_function = torch.compile(inner.loss_function)
    return model


def row(case: Case, args: argparse.Namespace) -> report.Row:
    torch.set_num_threads(args.threads or 2)
    fresh = functools.partial(load, args.model, case.dtype, case.lora, args.device)
    trainers = {"ours": Trainer(fresh(), True), "eager": Trainer(fresh(), False)}
    kernel_ladder.patch(trainers["ours"].model)
    if case.compiles and not args.quick:
        torch.compiler.reset()
        trainers["torch.compile"] = Trainer(compiled(fresh()), False)
    if case.dtype != "float32" and not report.on_gpu(args):
        trainers["eager float32"] = Trainer(
            load(args.model, "float32", case.lora, args.device), False
        )
    tokens = torch.randint(256, (args.batch_size, args.length), device=args.device)
    steps: dict[str, Callable[[], object]] = {
        name: functools.partial(trainer.step, tokens) for name, trainer in trainers.items()
    }

    def check() -> None:  # the second loss depends on the first step's gradients
        for _ in range(2):
            ours, eager = (trainers[name].step(tokens[:1, :64]) for name in ("ours", "eager"))
            tolerance = 1e-4 if case.dtype == "float32" else 2e-2
            torch.testing.assert_close(ours, eager, rtol=tolerance, atol=0)

    dtype = str(trainers["ours"].model.dtype).removeprefix("torch.")
    name = f"{'LoRA' if case.lora else 'all weights'}, {dtype}"
    name += f", {args.model} model" * (args.model != SMOLLM2)
    ours = steps.pop("ours")
    measured = report.measure(name, check, ours, steps, [], args, rounds=3)
    if not args.quick:
        measured["step_megabytes"] = rise_in_megabytes(ours, args.device)
        measured["peer_megabytes"] = rise_in_megabytes(steps["eager"], args.device)
    if case.dtype == "float32" and args.model == SMOLLM2:
        measured |= {"target": 1.3, "more_targets": {"torch.compile": 1.12}}
    return measured


def rows(args: argparse.Namespace) -> Iterator[report.Row]:
    if report.on_gpu(args) or args.rehearse:
        yield row(Case("bfloat16", lora=False, compiles=True), args)
    else:
        cases = [case for case in CASES if args.dtype in (None, case.dtype)]
        yield from (row(case, args) for case in cases if case.lora or not args.quick)


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--model", help=f"the default is {SMOLLM2}, or with --quick a small one")
    parser.add_argument("--dtype", choices=list(DTYPES)[:2], help="the default is both")
    for name in ("--batch-size", "--length", "--threads"):
        parser.add_argument(name, type=report.positive)
    args = parser.parse_args()
    if report.is_rehearsal(args):
        args.quick, usual = True, ("tiny", 2, 20)
    elif report.on_gpu(args):  # such a machine may have no network
        usual = "smollm2-sized", 4, 1024
    else:
        usual = ("small", 1, 512) if args.quick else (SMOLLM2, 2, 512)
    for name, value in zip(("model", "batch_size", "length"), usual, strict=True):
        setattr(args, name, getattr(args, name) or value)
    report.finish("12-language-model", report.backend_of(args), rows(args), args)


if __name__ == "__main__":
    main()
