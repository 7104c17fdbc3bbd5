"""The checks that come before a step or a load changes anything."""

from numbers import Real
from typing import Any

import torch
from torch import Tensor

from ._packing import count_scales
from ._state import LOW_BITS, STATE_DTYPES, Group, State, codes_key, is_plain, scales_key


def name_of(groups: list[Group], group: int, index: int) -> str:
    """Return how an error message calls a parameter."""
    names = groups[group].get("param_names", ())
    place = f"param_groups[{group}]['params'][{index}]"
    return f"parameter '{names[index]}' ({place})" if index < len(names) else f"parameter {place}"


def check_settings(group: Group, where: str = "") -> None:
    """Raise unless the settings that torch lacks are absent or valid."""
    norm, bits, dtype = map(group.get, ("max_grad_norm", "extra_weight_bits", "state_dtype"))
    if norm is not None and (type(norm) is bool or not isinstance(norm, Real) or not norm > 0.0):  # type: ignore[operator]
        raise ValueError(f"{where}max_grad_norm is {norm!r}, but must be None or a number above 0")
    if bits is not None and (type(bits) is not int or bits not in (0, 8, 16)):
        raise ValueError(f"{where}extra_weight_bits is {bits!r}, but must be 0, 8 or 16")
    if dtype is not None and dtype not in STATE_DTYPES:
        raise ValueError(
            f"{where}state_dtype is {dtype!r}, but must be None, torch.float32, torch.bfloat16 or "
            "torch.int8"
        )
    if group.get("differentiable") and (norm or bits or dtype):
        raise ValueError(
            f"{where}differentiable=True runs torch's code, which has no max_grad_norm, "
            "extra_weight_bits or state_dtype; leave those out"
        )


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
    """Raise unless ``state`` has all of ``keys``, in one form or the other."""
    for key in keys:
        if state.get(key) is None and state.get(codes_key(key)) is None:
            raise KeyError(f"{name}: its state lacks '{key}'; clear the state to start anew")


def check_separate(state: State, keys: list[str], name: str) -> None:
    """Raise unless these entries can be written without changing each other."""
    seen: dict[int, str] = {}
    for key in keys:
        if is_plain(state[key], or_integers=True) and state[key].numel() > 0:
            check_writable(state[key], f"{name}: state '{key}'")
            if (other := seen.setdefault(state[key].data_ptr(), key)) != key:
                raise RuntimeError(f"{name}: state '{other}' and '{key}' share memory; clone() one")


def check_fit(
    state: State, arrays: tuple[str, ...], param: Tensor, name: str, error: type[Exception]
) -> None:
    """Raise ``error`` unless the entries that ``state`` has suit ``param``."""

    def check(key: str, shape: tuple[int, ...], *dtypes: torch.dtype, needed: bool = False) -> None:
        value: Any = state.get(key)
        if value is None and not needed:
            return
        if not isinstance(value, Tensor):
            raise error(f"{name}: state '{key}' is a {type(value).__name__}, but must be a tensor")
        if value.shape != shape:
            raise error(
                f"{name} has shape {tuple(param.shape)}, but its state '{key}' has shape "
                f"{tuple(value.shape)}; does the state belong to another model?"
            )
        if dtypes and value.dtype not in dtypes:
            raise error(f"{name}: state '{key}' is {value.dtype}, but must be {dtypes[0]}")

    check(LOW_BITS, param.shape, torch.int8, torch.int16)
    for key in arrays:
        check(key, param.shape)
        check(codes_key(key), param.shape, torch.int8)
        if state.get(codes_key(key)) is not None:
            check(scales_key(key), (count_scales(param.numel()),), torch.float32, needed=True)
    step = state.get("step", 0)
    if isinstance(step, Tensor) and step.numel() == 1:
        step = step.item() if step.is_cpu else 0  # looking at a GPU's would synchronise
    if not (isinstance(step, Real) and 0 <= float(step) < 2**62 and float(step).is_integer()):
        raise error(f"{name}: its step count is {step!r}, but must be one whole number, 0 or more")
