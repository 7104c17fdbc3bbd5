"""The matmul versions by name, with their derivatives."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

KERNELS = ("naive", "threaded", "tuned", "blas")
_DTYPES = (torch.float32, torch.float64)
_op = torch.ops.vgpu._matmul.default._op


def matmul(a: Tensor, b: Tensor, kernel: str = "tuned") -> Tensor:
    """Return ``a @ b`` for two float32 or float64 matrices, both on the device or both on the CPU.

    ``kernel`` is ``"naive"``, ``"threaded"``, ``"tuned"`` or ``"blas"``. It does the gradients too.
    """
    if kernel == "tuned" and a.dtype in _DTYPES and not a.is_cpu:
        return torch.mm(a, b)  # the same kernel, through a quicker door than torch.ops
    if kernel not in KERNELS:
        raise ValueError(f"matmul: kernel is {kernel!r}, but must be one of {KERNELS}")
    if a.requires_grad or b.requires_grad or forward_ad._current_level >= 0:
        return _Matmul.apply(a, b, kernel)
    return _op(a, b, KERNELS.index(kernel))


class _Matmul(torch.autograd.Function):
    @staticmethod
    def forward(a: Tensor, b: Tensor, kernel: str) -> Tensor:
        return _op(a, b, KERNELS.index(kernel))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, str], output: Tensor) -> None:
        a, b, ctx.kernel = inputs
        ctx.save_for_backward(a, b)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (a, b), (grad,) = ctx.saved_tensors, grads
        of_a = matmul(grad, b.t(), ctx.kernel) if ctx.needs_input_grad[0] else None
        of_b = matmul(a.t(), grad, ctx.kernel) if ctx.needs_input_grad[1] else None
        return of_a, of_b, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Tensor:
        raise NotImplementedError(f"matmul: {ctx.kernel!r} has no forward mode here; use torch.mm")
