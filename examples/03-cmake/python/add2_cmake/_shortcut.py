"""Calls an operator in the cheapest way that is still right.

Compilers and transforms need the registered operator, whose layers in Python take many times as
long as a small kernel. An ordinary call needs only the kernel, and a plain ``autograd.Function``.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual
from torch.compiler import is_compiling
from torch.func import debug_unwrap
from torch.jit import is_tracing  # type: ignore[attr-defined]
from torch.overrides import has_torch_function


def with_shortcut(op: Any, kernel: Any, gradients: Any, setup_context: Any) -> Callable[..., Any]:
    """``kernel`` is a second name for the same C++, with no layers."""

    class Recorded(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *inputs: Any) -> Any:
            output = kernel(*inputs)
            setup_context(ctx, inputs, output)
            return output

        backward = staticmethod(gradients)

    def call(*arguments: Any) -> Any:
        is_traced = is_compiling() or is_tracing()  # type: ignore[no-untyped-call]
        if is_traced or has_torch_function(arguments):
            return op(*arguments)
        shortcut = kernel
        for x in arguments:
            if not isinstance(x, Tensor):
                continue
            if not _is_ordinary(x):
                return op(*arguments)
            if x.requires_grad and torch.is_grad_enabled():
                shortcut = Recorded.apply
        try:
            return shortcut(*arguments)
        except RuntimeError:  # torch.func refuses such a Function. Any other error just comes again
            pass
        return op(*arguments)

    return call


def _is_ordinary(x: Tensor) -> bool:
    return (
        type(x) in (Tensor, nn.Parameter)
        and not torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu")
        and debug_unwrap(x, recurse=False) is x
        and unpack_dual(x).tangent is None
    )
