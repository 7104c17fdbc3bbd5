"""add2 as a PyTorch operator on the stable ABI: ``torch.ops.add2_cmake.add2``."""

from torch import Tensor
from torch._C import _are_functorch_transforms_active, _AutoDispatchBelowAutograd
from torch.compiler import is_dynamo_compiling

from ._library import op
from ._rules import may_differentiate

__all__ = ["add2"]

_call = op._op  # names are looked up once, because each dot costs time in every call


def add2(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a + b`` for two float tensors of the same shape, dtype and device."""
    out: Tensor
    is_plain = not is_dynamo_compiling() and type(a) is type(b) is Tensor
    if not is_plain or _are_functorch_transforms_active() or may_differentiate(a, b):
        out = op(a, b)
    else:  # the same, without the dispatcher's visit to Python, which costs as much as all the rest
        with _AutoDispatchBelowAutograd():
            out = _call(a, b)
    return out
