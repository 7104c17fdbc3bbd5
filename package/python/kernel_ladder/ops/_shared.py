"""What all operators share: checking their tensors, laying them out, and differentiating."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, cuda
from torch.autograd import forward_ad

from .. import _native

FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
Gradients = tuple[Tensor | None, ...]


def obstacle(first: Tensor, *others: Tensor | None) -> str | None:
    """Say why no kernel can take these tensors, if none can."""
    for x in (first, *others):
        if x is None or torch.compiler.is_exporting():
            continue
        if type(x) not in (Tensor, torch.nn.Parameter) or x.layout != torch.strided or x.is_nested:
            return "a tensor is quantized, sharded, sparse, nested or of another subclass"
        if not torch.compiler.is_compiling() and _is_transformed(x):
            return "it is under torch.func or forward-mode differentiation"
    return why_no_kernel(first)


def why_no_kernel(x: Tensor) -> str | None:
    if x.dtype not in FLOATS or (x.dtype == torch.float64 and not x.is_cpu):
        return f"there is no kernel for {x.dtype} on {x.device.type}"
    if x.is_cpu or (x.is_cuda and _load_on(x.device.index)):
        return None
    return f"there is no kernel for {x.device}"


def _is_transformed(x: Tensor) -> bool:
    is_wrapped = torch.func.debug_unwrap(x, recurse=False) is not x
    return is_wrapped or forward_ad.unpack_dual(x).tangent is not None


@torch.compiler.assume_constant_result
def _load_on(gpu: int) -> bool:
    return cuda.is_available() and _native.has_kernels_for(gpu)


def launch(kernel: Callable[..., None], first: Tensor, *others: Any) -> None:
    """Call one of the C++ module's operators, on the device of ``first``."""
    if not first.is_cuda or first.get_device() == cuda.current_device():
        return kernel(first, *others)
    with cuda.device(first.device):
        return kernel(first, *others)


def math_type(x: Tensor) -> torch.dtype:
    return torch.float64 if x.dtype == torch.float64 else torch.float32


def side_by_side(x: Tensor) -> Tensor:
    """Return ``x``, or if the elements of its last dimension lie apart, a copy."""
    return x if x.stride(-1) == 1 else x.contiguous()


def as_rows(x: Tensor) -> Tensor:
    """Return ``x`` as a row kernel takes it: contiguous, or a matrix."""
    if x.is_contiguous():
        return x
    return side_by_side(x.flatten(0, -2) if x.dim() > 1 else x.reshape(1, x.numel()))


def empty_as(x: Tensor) -> Tensor:
    """Return contiguous room for the same shape and dtype."""
    return x.new_empty(size=x.shape)


def empty_heads(like: Tensor) -> Tensor:
    """Return room for [batch, heads, length, width], with heads inside tokens if ``like`` is so."""
    batch, heads, length, width = like.shape
    if like.stride(1) < like.stride(2):
        strides = (length * heads * width, width, heads * width, 1)
        return like.new_empty_strided(size=like.shape, stride=strides)
    return like.new_empty(batch, heads, length, width)


def room_for_gradients(inputs: Sequence[Tensor | None], needs: Sequence[bool]) -> list[Tensor]:
    """An operator cannot return None, so a gradient that nobody needs is empty."""
    first = inputs[0]
    assert first is not None
    return [
        empty_as(x) if is_needed and x is not None else first.new_empty(0)
        for x, is_needed in zip(inputs, needs, strict=True)
    ]


def if_needed(grads: Sequence[Tensor], needs: Sequence[bool]) -> Gradients:
    """Return one entry for each of ``needs``: the gradient, or None."""
    return tuple([grads[i] if is_needed else None for i, is_needed in enumerate(needs)])


def gradients_of_formula(
    formula: Callable[..., Any], inputs: Sequence[Any], needs: Sequence[bool], *grads: Tensor | None
) -> Gradients:
    """Leave backward to autograd. Unlike a kernel's results, these can be differentiated again."""
    is_recorded = torch.is_grad_enabled()
    with torch.enable_grad():
        # Views, so that a tensor that is passed twice gets a gradient for each place.
        inputs = [x.view_as(x) if needs[i] else x for i, x in enumerate(inputs)]
        outs = formula(*inputs)
    outs = outs if isinstance(outs, tuple) else (outs,)
    found = iter(
        torch.autograd.grad(
            [out for out, grad in zip(outs, grads, strict=True) if grad is not None],
            [x for i, x in enumerate(inputs) if needs[i]],
            [grad for grad in grads if grad is not None],
            create_graph=is_recorded,
        )
    )
    return tuple(next(found) if is_needed else None for is_needed in needs)


def checked(operator: str, autocast: str, **given: Tensor | None) -> list[Any]:
    """Return the tensors, after making sure that they have one dtype and one device.

    Under autocast they are converted: to autocast's dtype if ``autocast`` is "lower", as for a
    matmul, and to the widest among them if it is "promote". A ``bias`` may be None.
    """
    tensors: dict[str, Tensor] = {}
    for name, x in given.items():
        if x is None and name == "bias":
            continue
        if not isinstance(x, Tensor):
            raise TypeError(f"{operator}: {name} is a {type(x).__name__}, but must be a tensor")
        if x.layout != torch.strided or x.is_nested:
            raise ValueError(f"{operator}: {name} is sparse or nested, but must be a dense tensor")
        if x.dtype not in FLOATS:
            raise ValueError(
                f"{operator}: {name} is {x.dtype}, but must be one of {', '.join(map(str, FLOATS))}"
            )
        tensors[name] = x
    (first_name, first), *_ = tensors.items()
    lower = autocast_dtype(first)
    for name, x in tensors.items():
        if x.device != first.device:
            raise ValueError(
                f"{operator}: {name} is on {x.device} but {first_name} is on {first.device}; "
                "move one with .to()"
            )
        if x.dtype != first.dtype and lower is None:
            raise ValueError(
                f"{operator}: {name} is {x.dtype} but {first_name} is {first.dtype}; "
                "convert one with .to()"
            )
    if lower is None:
        return list(given.values())
    dtype = functools.reduce(torch.promote_types, [x.dtype for x in tensors.values()])
    dtype = lower if autocast == "lower" and dtype != torch.float64 else dtype
    return [x if x is None else x.to(dtype) for x in given.values()]


def autocast_dtype(x: Tensor) -> torch.dtype | None:
    """Return autocast's dtype, if it is on for the device of ``x``."""
    kind = "cpu" if x.is_cpu else x.device.type
    # torch 2.11 cannot compile the question, so it is not asked of the devices that compile.
    has_it = kind in ("cpu", "cuda", "mps", "xpu") or torch.amp.is_autocast_available(kind)
    return torch.get_autocast_dtype(kind) if has_it and torch.is_autocast_enabled(kind) else None


def bad_shapes(operator: str, wanted: str, **tensors: Tensor) -> ValueError:
    shapes = " and ".join(f"{name} has shape {list(x.shape)}" for name, x in tensors.items())
    return ValueError(f"{operator}: {shapes}, but must be {wanted}")
