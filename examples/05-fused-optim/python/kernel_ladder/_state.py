"""What a parameter's state must look like, and how other state is checked and brought there."""

from numbers import Real
from typing import Any

import torch
from torch import Tensor

from ._native import HAS_GPU_KERNELS

State = dict[str, Any]
Group = dict[str, Any]

HALVES = (torch.bfloat16, torch.float16)
_FLOATS = (torch.float32, torch.float64, *HALVES)


def name_of(groups: list[Group], group: int, index: int) -> str:
    """Return how an error message calls a parameter."""
    names = groups[group].get("param_names", ())
    place = f"param_groups[{group}]['params'][{index}]"
    return f"parameter '{names[index]}' ({place})" if index < len(names) else f"parameter {place}"


def is_dense(value: Any) -> bool:
    """Whether the value is a tensor of real numbers, of no subclass and with strides."""
    return (
        type(value) in (Tensor, torch.nn.Parameter)
        and value.layout == torch.strided
        and not (value.is_nested or value.is_complex())
    )


def is_plain(tensor: Tensor) -> bool:
    """Whether the tensor has a dtype and device that our kernels know."""
    return (
        is_dense(tensor)
        and tensor.dtype in _FLOATS
        and (tensor.is_cpu or (tensor.is_cuda and HAS_GPU_KERNELS))
    )


def dtype_for(param: Tensor, present: list[Tensor]) -> torch.dtype:
    """Return the dtype for a parameter's state arrays, given those that it has.

    The square of a small gradient is zero in float16, so that state is float32. bfloat16 has the
    range, and keeps torch's default unless its state is already more precise.
    """
    is_wide = any(array.dtype not in HALVES for array in present)
    if param.dtype == torch.float16 or (param.dtype == torch.bfloat16 and is_wide):
        return torch.float32
    return param.dtype


def check_writable(tensor: Tensor, name: str) -> None:
    """Raise unless each element of a plain tensor has memory of its own."""
    if tensor.numel() == 0:
        return
    if any(n > 1 and step == 0 for n, step in zip(tensor.shape, tensor.stride(), strict=True)):
        raise RuntimeError(
            f"{name} is expanded: more than one element refers to a single memory location; "
            "clone() it"
        )
    check_allocated(tensor, name)


def check_allocated(tensor: Tensor, name: str) -> None:
    """Raise if a plain tensor has lost its memory, as sharded training leaves them at times."""
    if (
        tensor.numel() > 0
        and not tensor._is_zerotensor()
        and tensor.untyped_storage().nbytes() == 0
    ):
        raise RuntimeError(f"{name} has {tensor.numel()} elements, but its storage has been freed")


def check_complete(state: State, keys: tuple[str, ...], name: str) -> None:
    """Raise unless ``state`` has all of ``keys``."""
    for key in keys:
        if state.get(key) is None:
            raise KeyError(f"{name}: its state lacks '{key}'; clear the state to start anew")


def check_separate(state: State, arrays: tuple[str, ...], name: str) -> None:
    """Raise unless the arrays can be written without changing each other."""
    seen: dict[int, str] = {}
    for key in arrays:
        if is_plain(state[key]) and state[key].numel() > 0:
            check_writable(state[key], f"{name}: state '{key}'")
            if (other := seen.setdefault(state[key].data_ptr(), key)) != key:
                raise RuntimeError(f"{name}: state '{other}' and '{key}' share memory; clone() one")


def check_fit(
    state: State, arrays: tuple[str, ...], param: Tensor, name: str, error: type[Exception]
) -> None:
    """Raise ``error`` unless the entries that ``state`` has suit ``param``."""
    for key in arrays:
        value = state.get(key)
        if value is not None and not isinstance(value, Tensor):
            raise error(f"{name}: state '{key}' is a {type(value).__name__}, but must be a tensor")
        if value is not None and value.shape != param.shape:
            raise error(
                f"{name} has shape {tuple(param.shape)}, but its state '{key}' has shape "
                f"{tuple(value.shape)}; does the state belong to another model?"
            )
    step = state.get("step", 0)
    if isinstance(step, Tensor) and step.numel() == 1:
        step = step.item() if step.is_cpu else 0  # looking at a GPU's would synchronise
    if not (isinstance(step, Real) and 0 <= float(step) < 2**62 and float(step).is_integer()):
        raise error(f"{name}: its step count is {step!r}, but must be one whole number, 0 or more")


def conform(state: State, arrays: tuple[str, ...], param: Tensor) -> None:
    """Give the entries that ``state`` has the dtype and device that the kernels need."""
    present = {key: state[key] for key in arrays if state.get(key) is not None}
    dtype = dtype_for(param, list(present.values()))
    for key, array in present.items():
        state[key] = array.to(param.device, dtype)
    if "step" in state:
        state["step"] = torch.as_tensor(state["step"]).to(param.device, torch.float32)
