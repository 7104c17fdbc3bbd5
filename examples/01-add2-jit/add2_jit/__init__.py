"""add2, compiled when it is first imported."""

from typing import Any

import torch
from torch import Tensor

from ._build import build

__all__ = ["add2"]

_C = build()


# [autograd]
class _Add2(torch.autograd.Function):
    """Autograd cannot see into C++, so the derivative is spelled out."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        out: Tensor = _C.add2(a, b)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor]:
        return grads[0], grads[0]  # a sum changes as much as either term does


def add2(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a + b`` for two float tensors of the same shape, dtype and device."""
    records = getattr(a, "requires_grad", False) or getattr(b, "requires_grad", False)
    out: Tensor = _Add2.apply(a, b) if records else _C.add2(a, b)  # a Function costs microseconds
    return out


# [/autograd]
