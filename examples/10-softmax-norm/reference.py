"""What the operator should compute, and on what. The tests and the benchmark follow this file."""

from typing import Any

import torch
from torch import Tensor

import softmax_norm

operator = softmax_norm.rms_norm


# [formula]
def reference(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + eps) * weight).to(x.dtype)
    # [/formula]


def arguments(shape: tuple[int, ...]) -> list[Any]:
    """Return one call's arguments. The tests choose the tensors' dtype, device and layout."""
    return [torch.randn(shape), torch.randn(shape[-1]), 1e-3]


TESTED = [(3, 5), (7,), (2, 3, 33), (0, 8), (4, 0), (5, 1), (3, 257), (2, 1500), (700, 12)]
TIMED = {"cpu": [(1024, 576), (999, 4100)], "cuda": [(8192, 4096)]}
