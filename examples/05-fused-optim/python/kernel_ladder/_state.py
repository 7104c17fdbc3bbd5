"""What a parameter's state looks like under its group's settings, and how it is brought there.

An array of the rule, such as "exp_avg", is kept under that key as floats, or as "exp_avg_codes" and
"exp_avg_scales". torch's optimizers would take codes under the usual key for values.
"""

import sys
from typing import Any

import torch
from torch import Tensor

from . import _packing
from ._native import HAS_GPU_KERNELS

State = dict[str, Any]
Group = dict[str, Any]

LOW_BITS = "weight_low_bits"
HALVES = (torch.bfloat16, torch.float16)
STATE_DTYPES = (torch.float32, torch.bfloat16, torch.int8)
_FLOATS = (torch.float32, torch.float64, *HALVES)
_SQUARES = ("sum", "exp_avg_sq", "max_exp_avg_sq")


def codes_key(array: str) -> str:
    return sys.intern(f"{array}_codes")  # so that a dictionary finds it by its address


def scales_key(array: str) -> str:
    return sys.intern(f"{array}_scales")


def keys_present(state: State, arrays: tuple[str, ...]) -> list[str]:
    """Return the keys under which ``state`` has these arrays, and the weight's low bits."""
    keys = [key for a in arrays for key in (a, codes_key(a), scales_key(a))]
    return [key for key in (*keys, LOW_BITS) if state.get(key) is not None]


def is_packed(state: State) -> bool:
    """Whether the state has entries that torch's optimizers cannot use."""
    return any(key == LOW_BITS or str(key).endswith("_codes") for key in state)


def is_dense(value: Any) -> bool:
    """Whether the value is a tensor of real numbers, of no subclass and with strides."""
    return (
        type(value) in (Tensor, torch.nn.Parameter)
        and value.layout == torch.strided
        and not (value.is_nested or value.is_complex())
    )


def is_plain(tensor: Tensor, *, or_integers: bool = False) -> bool:
    """Whether the tensor has a dtype and device that our kernels know."""
    return (
        is_dense(tensor)
        and (or_integers or tensor.dtype in _FLOATS)
        and (tensor.is_cpu or (tensor.is_cuda and HAS_GPU_KERNELS))
    )


def dtype_for(param: Tensor, group: Group, present: list[Tensor]) -> torch.dtype:
    """Return the dtype for a parameter's state arrays, given those that it has.

    The square of a small gradient is zero in float16, so that state is float32. bfloat16 has the
    range, and keeps torch's default unless its state is already more precise.
    """
    wanted: torch.dtype | None = group.get("state_dtype")
    if wanted is not None and param.dtype != torch.float64:
        return wanted
    is_wide = any(array.dtype not in HALVES for array in present)
    if param.dtype == torch.float16 or (param.dtype == torch.bfloat16 and is_wide):
        return torch.float32
    return param.dtype


def low_dtype_for(param: Tensor, group: Group) -> torch.dtype | None:
    bits = group.get("extra_weight_bits") if param.dtype in HALVES else 0
    return {8: torch.int8, 16: torch.int16}.get(bits or 0)


def step_count(param: Tensor, steps: int = 0) -> Tensor:
    return torch.full((), steps, dtype=torch.float32, device=param.device)


def start_array(state: State, array: str, group: Group, param: Tensor, value: float = 0) -> None:
    """Fill a new array with ``value``. A GPU is not waited for."""
    dtype = dtype_for(param, group, [])
    if dtype != torch.int8:
        state[array] = torch.full_like(param, value, dtype=dtype)
        return
    code, scale = _packing.pack_state(torch.tensor([value], device="cpu"), array in _SQUARES)
    blocks = (_packing.count_scales(param.numel()),)
    state[codes_key(array)] = torch.full(param.shape, code.item(), dtype=dtype, device=param.device)
    state[scales_key(array)] = param.new_full(blocks, scale.item(), dtype=torch.float32)
    state.setdefault("step", step_count(param))


def unpacked(state: State, arrays: tuple[str, ...]) -> State:
    """Return the state with any codes turned into float32 arrays."""
    out = dict(state)
    for array in arrays:
        codes, scales = out.pop(codes_key(array), None), out.pop(scales_key(array), None)
        if codes is not None and out.get(array) is None:
            out[array] = _packing.unpack_state(codes, scales, array in _SQUARES)
    return out


def full_weights(state: State, param: Tensor) -> Tensor:
    """Return a copy of the parameter with its hidden bits, in float32 if it has 16 bits."""
    if state.get(LOW_BITS) is not None and param.dtype in HALVES:
        return _packing.join_weights(param, state[LOW_BITS])
    return param.detach().to(torch.promote_types(param.dtype, torch.float32), copy=True)


def set_full_weights(state: State, param: Tensor, values: Tensor) -> None:
    if state.get(LOW_BITS) is not None and param.dtype in HALVES:
        _packing.split_weights(values, param, state[LOW_BITS])
    else:
        param.detach().copy_(values)


def conform(state: State, arrays: tuple[str, ...], group: Group, param: Tensor) -> None:
    """Give the entries that ``state`` has the form and device that the kernels need."""
    dtype = dtype_for(
        param, group, [state[k] for k in keys_present(state, arrays) if k != LOW_BITS]
    )
    for array in arrays:
        codes, scales = codes_key(array), scales_key(array)
        if dtype != torch.int8 and state.get(codes) is not None:
            state[array] = unpacked(state, (array,))[array]
            del state[codes], state[scales]
        elif dtype == torch.int8 and state.get(array) is not None:
            state[codes], state[scales] = _packing.pack_state(state.pop(array), array in _SQUARES)
        if state.get(array) is not None:
            state[array] = state[array].to(param.device, dtype)
        elif state.get(codes) is not None:
            state.update({key: state[key].to(param.device) for key in (codes, scales)})
            state.setdefault("step", step_count(param, 1))  # SGD's, which is past its first
    if "step" in state:
        state["step"] = torch.as_tensor(state["step"]).to(param.device, torch.float32)
    conform_low_bits(state, group, param)


def conform_low_bits(state: State, group: Group, param: Tensor) -> None:
    """Add, drop or resize the hidden bits. The weight is not read: it may be loaded later."""
    dtype, low = low_dtype_for(param, group), state.pop(LOW_BITS, None)
    if dtype is None:
        return
    if low is None:
        low = torch.zeros_like(param, dtype=dtype)
    elif low.dtype != dtype:
        one = torch.full(param.shape, 1.5, dtype=param.dtype, device="cpu")  # codes are relative
        full, low = _packing.join_weights(one, low), torch.empty_like(param, dtype=dtype)
        _packing.split_weights(full, one, low)
    state[LOW_BITS] = low.to(param.device)
