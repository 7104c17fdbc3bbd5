"""add2 as a PyTorch operator on the stable ABI: ``torch.ops.add2_cmake.add2``."""

from torch import Tensor

from ._rules import call

__all__ = ["add2"]


def add2(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a + b`` for two float tensors of the same shape, dtype and device."""
    out: Tensor = call(a, b)
    return out
