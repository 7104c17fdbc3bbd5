"""Loads the compiled operators, and gives them their shapes and gradients."""

import functools
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

_ops = torch.ops.gpu_matmul
_LIBRARY = Path(__file__).with_name("libgpu_matmul_cuda.so")
_IS_BUILT = bool(torch.version.cuda) and _LIBRARY.exists()


def require() -> Any:
    """Return the operators."""
    if not _IS_BUILT:
        raise RuntimeError(
            "gpu_matmul has no kernels; build it with nvcc and a CUDA build of torch"
        )
    return _ops


def _fake_transpose(x: Tensor, version: int) -> Tensor:
    return x.new_empty(x.shape[1], x.shape[0])


def _fake_matmul(a: Tensor, b: Tensor, version: int) -> Tensor:
    return a.new_empty(a.shape[0], b.shape[1])


def _save_version(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.version = inputs[-1]


def _save_factors(ctx: Any, inputs: tuple[Tensor, Tensor, int], output: Tensor) -> None:
    a, b, ctx.version = inputs
    ctx.save_for_backward(a, b)


def _transpose_backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    return _ops.transpose(grad, ctx.version), None


_PADDED_TILE = 3  # the fastest version of the transpose


def _matmul_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
    """For C = A B, the gradient of A is G Bᵀ and that of B is Aᵀ G: two more matmuls."""
    a, b = ctx.saved_tensors
    needs_a, needs_b, _ = ctx.needs_input_grad
    return (
        _ops.matmul(grad, _ops.transpose(b, _PADDED_TILE), ctx.version) if needs_a else None,
        _ops.matmul(_ops.transpose(a, _PADDED_TILE), grad, ctx.version) if needs_b else None,
        None,
    )


def _refuse_tangents(registered: Any, keys: Any, *arguments: Any) -> Any:
    """``register_autograd`` would drop them without a word."""
    if any(forward_ad.unpack_dual(x, level=0).tangent is not None for x in arguments[:-1]):
        raise RuntimeError("gpu_matmul: an input has a tangent, but there is no forward mode")
    return registered.call_boxed(keys, *arguments)


if _IS_BUILT:
    torch.ops.load_library(str(_LIBRARY))
    _library = torch.library.Library("gpu_matmul", "IMPL")
    for _op, _fake, _setup, _backward in (
        (_ops.transpose.default, _fake_transpose, _save_version, _transpose_backward),
        (_ops.matmul.default, _fake_matmul, _save_factors, _matmul_backward),
    ):
        torch.library.register_fake(_op, _fake)
        torch.library.register_autograd(_op, _backward, setup_context=_setup)
        _guarded = functools.partial(
            _refuse_tangents, torch.library.get_kernel(_op, "AutogradCUDA")
        )
        _library.impl(_op, _guarded, "AutogradCUDA", with_keyset=True)
