"""The ways in which the same values can lie in memory."""

import torch
from torch import Tensor

LAYOUTS = ("contiguous", "transposed", "gaps", "misaligned")


def laid_out(values: Tensor, layout: str) -> Tensor:
    """Return a copy of ``values`` in one of LAYOUTS, or if "expanded", its first row repeated."""
    shape = values.shape
    if layout == "expanded":
        return values[:1].clone().expand(shape) if shape else values.clone()
    if layout == "transposed":
        out = values.new_empty(shape[::-1]).permute(list(range(len(shape)))[::-1])
    elif layout == "gaps":
        out = values.new_zeros(*shape, 2)[..., 0]
    elif layout == "misaligned":
        out = values.new_empty(values.numel() + 1)[1:].view(shape)
    else:
        out = torch.empty_like(values, memory_format=torch.contiguous_format)
    return out.copy_(values)
