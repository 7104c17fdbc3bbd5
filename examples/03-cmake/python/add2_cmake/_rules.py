"""What the stable ABI cannot say in C++: shapes, derivatives, batching and autocast."""

from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from ._library import library, op

_DTYPES = ("float32", "float64", "bfloat16", "float16")
_AFTER_AUTOGRAD = torch._C._after_autograd_keyset


# [fake]
@torch.library.register_fake(op)
def _fake(a: Tensor, b: Tensor) -> Tensor:
    """Stand in for the kernel under torch.compile: the same checks, the same strides, no data."""

    def shapes() -> str:
        return f"add2: b has shape {list(b.shape)} but a has shape {list(a.shape)}"

    torch._check(a.dim() == b.dim(), shapes)
    for m, n in zip(a.shape, b.shape, strict=True):
        torch._check(m == n, shapes)
    of_a, of_b = (str(x.dtype).removeprefix("torch.") for x in (a, b))
    torch._check(of_b == of_a, lambda: f"add2: b is {of_b} but a is {of_a}; convert one with .to()")
    torch._check(b.device == a.device, lambda: f"add2: b is on {b.device} but a is on {a.device}")
    torch._check(of_a in _DTYPES, lambda: f"add2: a is {of_a}, but must be one of {_DTYPES}")
    return a.new_empty(a.shape)


# [/fake]


# [derivatives]
def _gradients(grad: Tensor, a: Tensor | None, b: Tensor | None) -> tuple[Tensor, Tensor]:
    """Backward mode. It is made of torch operations, so higher derivatives follow."""
    return grad, grad


def _tangent(da: Tensor, db: Tensor, a: Tensor | None, b: Tensor | None) -> Tensor:
    """Forward mode."""
    return da + db


_SAVE_INPUTS = False  # the derivatives of a sum do not depend on its terms
# [/derivatives]


# [autograd]
class _Add2(_SingleLevelFunction):
    """An ``autograd.Function`` that works inside the dispatcher, under ``torch.func`` too.

    ``torch.library.register_autograd`` is shorter, but has no forward mode.
    """

    @staticmethod
    def forward(ctx: Any, keys: Any, a: Tensor, b: Tensor) -> Tensor:
        saved = (a, b) if _SAVE_INPUTS else (None, None)
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        # A Function switches both modes off, but an outer transform still has to see the call.
        with (
            torch.enable_grad(),
            forward_ad._set_fwd_grad_enabled(True),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            out: Tensor = op.redispatch(keys & _AFTER_AUTOGRAD, a, b)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, *_gradients(grads[0], *ctx.saved_tensors)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Tensor:
        with forward_ad._set_fwd_grad_enabled(True):  # or a jvp of a jvp would miss this part
            saved = [
                x if x is None else forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors
            ]
            return _tangent(tangents[1], tangents[2], saved[0], saved[1])


def may_differentiate(a: Tensor, b: Tensor) -> bool:
    return a.requires_grad or b.requires_grad or forward_ad._current_level >= 0


def _autograd(keys: Any, a: Tensor, b: Tensor) -> Any:
    if not may_differentiate(a, b):
        return op.redispatch(keys & _AFTER_AUTOGRAD, a, b)
    with enable_single_level_autograd_function():
        return _Add2.apply(keys, a, b)  # type: ignore[attr-defined]


library.impl("add2", _autograd, "Autograd", with_keyset=True)
# [/autograd]


@torch.library.register_vmap(op)
def _vmap(info: Any, dims: tuple[int | None, ...], *inputs: Tensor) -> tuple[Tensor, int]:
    """Put the batch first in both inputs, and make one call for all of it."""
    batched = [
        x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)
        for x, dim in zip(inputs, dims, strict=True)
    ]
    return op(*batched), 0


def _autocast(a: Tensor, b: Tensor) -> Tensor:
    """Autocast mixes precisions, and the result should have the wider one."""
    if a.is_floating_point() and b.is_floating_point():
        wider = torch.promote_types(a.dtype, b.dtype)
        a, b = a.to(wider), b.to(wider)
    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        out: Tensor = op(a, b)
    return out


library.impl("add2", _autocast, "AutocastCPU")
library.impl("add2", _autocast, "AutocastCUDA")
