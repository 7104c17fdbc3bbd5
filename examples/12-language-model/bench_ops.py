"""Check each of kernel_ladder.ops, then time it forward and backward at a real model's shapes."""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from kernel_ladder import ops
from ladder_kit import against_float64, reference, report
from ladder_kit.memory import rise_in_megabytes


class Model(NamedTuple):
    batch: int
    length: int
    width: int
    inner: int
    heads: int
    kv_heads: int
    head_width: int
    vocabulary: int


SMOLLM2 = Model(2, 512, 576, 1536, 9, 3, 64, 49_152)
RAGGED = Model(3, 333, 520, 1390, 6, 2, 72, 20_011)
ON_A_GPU = Model(4, 2048, 2048, 8192, 16, 4, 128, 49_152)
TINY = Model(2, 35, 40, 72, 2, 1, 16, 101)
TARGETS = {"rms_norm": 3, "swiglu": 1.6, "rope": 3, "linear_cross_entropy": 1.25, "attention": 1.8}
OPTIONS: dict[str, dict[str, Any]] = {"rms_norm": {"eps": 1e-6}, "attention": {"is_causal": True}}
Operator = Callable[..., Any]


def inputs_of(name: str, m: Model, dtype: torch.dtype, device: torch.device) -> list[Tensor]:
    def random(*shape: int, scale: float = 1) -> Tensor:
        return (torch.randn(shape, device=device) * scale).to(dtype).requires_grad_()

    def heads(count: int) -> Tensor:  # as a projection leaves them
        return (
            random(m.batch, m.length, count, m.head_width).detach().transpose(1, 2).requires_grad_()
        )

    if name == "swiglu":
        return [random(m.batch, m.length, m.inner) for _ in range(2)]
    if name == "rope":
        return [heads(m.heads), heads(m.kv_heads), *random(2, 1, m.length, m.head_width).detach()]
    if name == "attention":
        return [heads(m.heads), heads(m.kv_heads), heads(m.kv_heads)]
    x = random(m.batch, m.length, m.width)
    if name == "rms_norm":
        return [x, random(m.width)]
    if name == "linear":
        return [x, random(m.inner, m.width, scale=0.05)]
    target = torch.randint(m.vocabulary, x.shape[:2], device=device)
    return [x, random(m.vocabulary, m.width, scale=0.05), target]


def both_ways(f: Operator, inputs: list[Tensor], like: Any) -> Callable[[], object]:
    """Return a call of forward and backward, with upstream gradients laid out ``like`` ours."""
    upstream = [torch.randn_like(x) for x in (like if isinstance(like, tuple) else [like])]
    leaves = [x for x in inputs if x.requires_grad]
    return lambda: torch.autograd.grad(f(*inputs), leaves, upstream)


def torchs_own(name: str) -> dict[str, Operator]:
    """torch's fused or chunked version. Its attention is the eager one already."""
    if name == "rms_norm":
        return {"torch's own": lambda x, w: nn.functional.rms_norm(x, w.shape, w, 1e-6)}
    if name == "linear_cross_entropy" and hasattr(nn, "LinearCrossEntropyOptions"):
        chunked = functools.partial(
            nn.functional.linear_cross_entropy, options=nn.LinearCrossEntropyOptions()
        )
        return {"torch's own": lambda x, w, target: chunked(x.flatten(0, 1), w, target.flatten())}
    return {}


def measure(
    name: str, m: Model, dtype: torch.dtype, args: argparse.Namespace, label: str = ""
) -> report.Row:
    options = OPTIONS.get(name, {})
    ours, eager = (
        functools.partial(getattr(module, name), **options) for module in (ops, reference)
    )
    peers: dict[str, Operator] = {"eager": eager}
    if not args.quick and not report.is_rehearsal(args):
        torch.compiler.reset()
        peers |= {"Inductor": torch.compile(eager), **torchs_own(name)}
    inputs = inputs_of(name, m, dtype, args.device)
    like = ours(*inputs)
    timed = {peer: both_ways(f, inputs, like) for peer, f in peers.items()}
    our_call = both_ways(ours, inputs, like)

    def check() -> None:  # on less, since the reference runs in float64 on the CPU
        small = inputs_of(
            name,
            m._replace(batch=1, length=min(m.length, 150), vocabulary=min(m.vocabulary, 3000)),
            dtype,
            args.device,
        )
        # Tensor cores round the attention weights and their gradients to 16 bits too.
        steps = 4 if name == "attention" and report.on_gpu(args) else 1
        needs = [x.requires_grad for x in small]
        against_float64.check(ours, eager, small, needs=needs, steps=steps)

    title = ", ".join(filter(None, [name, str(dtype).removeprefix("torch."), label]))
    is_slow = name.startswith("linear") or m.length > 1000
    row = report.measure(title, check, our_call, timed, [], args, 5 if is_slow else None)
    if (
        name in ("linear_cross_entropy", "attention")
        and not args.quick
        and not report.is_rehearsal(args)
    ):
        row["step_megabytes"] = rise_in_megabytes(our_call, args.device)
        row["peer_megabytes"] = rise_in_megabytes(timed["eager"], args.device)
    if dtype == torch.float32 and not report.on_gpu(args) and name in TARGETS:
        row["target"] = TARGETS[name]
    return row


def rows(args: argparse.Namespace) -> Iterator[report.Row]:
    names = args.operators or ops.__all__
    if report.on_gpu(args) or args.rehearse:
        model = TINY if report.is_rehearsal(args) else ON_A_GPU
        yield from (measure(name, model, torch.bfloat16, args) for name in names)
        return
    torch.set_num_threads(1)
    for name in names:
        # In float32, ops.linear may just call torch's.
        usual = torch.bfloat16 if name == "linear" else torch.float32
        if args.quick:
            yield measure(name, SMOLLM2._replace(batch=1, vocabulary=8192), usual, args)
            continue
        yield measure(name, SMOLLM2, usual, args)
        yield measure(name, RAGGED, usual, args, "ragged")
        if name == "attention":
            yield measure(name, SMOLLM2._replace(batch=1, length=2048), usual, args, "length 2,048")
        torch.set_num_threads(2)
        if name == "linear_cross_entropy":  # torch's would take minutes a call on some processors
            few_words = SMOLLM2._replace(vocabulary=2048)
            yield measure(name, few_words, torch.bfloat16, args, "2,048 words")
        else:
            yield measure(name, SMOLLM2, torch.bfloat16, args)
        torch.set_num_threads(1)


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--operators", nargs="+", choices=ops.__all__, help="the default is all")
    args = parser.parse_args()
    report.finish("kernel_ladder.ops", report.backend_of(args), rows(args), args)


if __name__ == "__main__":
    main()
