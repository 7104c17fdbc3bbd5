"""add2 as a PyTorch operator on the stable ABI: ``torch.ops.add2_cmake.add2``."""

import torch
from torch import Tensor

from ._library import op
from ._rules import may_differentiate

__all__ = ["add2"]


def add2(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a + b`` for two float tensors of the same shape, dtype and device."""
    out: Tensor
    is_plain = not torch.compiler.is_dynamo_compiling() and type(a) is type(b) is Tensor
    if not is_plain or torch._C._are_functorch_transforms_active() or may_differentiate(a, b):
        out = op(a, b)
    else:  # the same, without the dispatcher's visit to Python, which costs as much as all the rest
        with torch._C._AutoDispatchBelowAutograd():
            out = op._op(a, b)
    return out
