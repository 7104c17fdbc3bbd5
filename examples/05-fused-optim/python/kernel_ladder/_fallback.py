"""Updating with torch's own code the parameters that no kernel covers."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from . import _native, _state
from ._state import LOW_BITS, Group, State

if TYPE_CHECKING:
    from ._fused import FusedStep


def step_with_torch(
    optimizer: "FusedStep", members: list[list[Tensor]], factor: Tensor | None = None
) -> None:
    """Update ``members[g]`` of each group ``g``, on our state. ``factor`` clips the gradients."""
    if getattr(optimizer, "found_inf", None) or (factor is not None and factor.isnan()):
        return
    groups = {p: g for g, own in zip(optimizer.param_groups, members, strict=True) for p in own}
    if (scale := getattr(optimizer, "grad_scale", None)) is not None:
        for param in groups:
            _grad(param).mul_(scale.to(param.device).reciprocal().reshape(()))

    # torch's code wants state in the parameter's dtype. Where ours is not, it gets float32 copies.
    wide = {p for p in groups if _has_foreign_state(optimizer, p)}
    stand_ins: dict[Tensor, Tensor] = {}
    states: dict[Tensor, State] = defaultdict(dict)
    for param in groups:
        state, stand_in, grad = optimizer.state.get(param, {}), param, _grad(param)
        if param in wide:
            stand_in = _state.full_weights(state, param)
            state, grad = _widened(optimizer, state, stand_in.dtype), grad.to(stand_in.dtype)
        elif factor is not None:
            stand_in = param.detach()  # the same memory, but a gradient of its own
        if stand_in is not param:
            stand_in.grad_dtype = None
            stand_in.grad = grad if factor is None else grad * factor.item()
        stand_ins[param], states[stand_in] = stand_in, state

    _run_torch(optimizer, [[stand_ins[p] for p in own] for own in members], states)

    for param, group in groups.items():
        if param in wide:
            _narrow(optimizer, group, param, stand_ins[param], states[stand_ins[param]])
        elif states[stand_ins[param]]:
            optimizer.state[param] = states[stand_ins[param]]


def _grad(param: Tensor) -> Tensor:
    assert param.grad is not None
    return param.grad


def _run_torch(optimizer: "FusedStep", members: list[list[Tensor]], states: Any) -> None:
    base = optimizer._torch_class
    shadow = object.__new__(base)
    shadow.__dict__.update(
        optimizer.__dict__, grad_scale=None, found_inf=None, param_groups=[], state=states
    )
    for group, own in zip(optimizer.param_groups, members, strict=True):
        # Only the for-loop is right for a parameter that is listed twice.
        foreach = group["foreach"] if len(set(own)) == len(own) else False
        shadow.param_groups.append({**group, "params": own, "foreach": foreach, "fused": False})
    torch_step: Any = base.step
    if getattr(torch_step, "hooked", False):
        torch_step = torch_step.__wrapped__  # the hooks have run already
    torch_step(shadow)


def _has_foreign_state(optimizer: "FusedStep", param: Tensor) -> bool:
    state = optimizer.state.get(param, {})
    first = state.get(optimizer._arrays[0])
    if _state.is_packed(state) or (optimizer._rule == _native.SGD and "step" in state):
        return True
    if first is None or first.dtype == param.dtype or not _state.is_dense(first):
        return False
    # Adagrad's sparse code takes wider state as it is, and touches only the gradient's rows.
    is_sparse_adagrad = _grad(param).is_sparse and optimizer._rule == _native.ADAGRAD
    return not (is_sparse_adagrad and first.dtype == torch.float32)


def _widened(optimizer: "FusedStep", state: State, dtype: torch.dtype) -> State:
    wide = _state.unpacked(state, optimizer._arrays)
    wide.pop(LOW_BITS, None)
    wide.update({key: wide[key].to(dtype) for key in optimizer._arrays if key in wide})
    if optimizer._rule == _native.SGD and "step" in wide:
        if wide["step"] == 0:  # torch knows the first step by the lack of a buffer
            wide.pop("momentum_buffer", None)
        wide["step"] += 1
    return wide


def _narrow(optimizer: "FusedStep", group: Group, param: Tensor, full: Tensor, wide: State) -> None:
    state = optimizer.state[param]
    _state.set_full_weights(state, param, full)
    for key, value in wide.items():
        if key in optimizer._arrays:
            value = value.to_dense()
            value = value.to(state[key].dtype) if key in state else value
        state[key] = value
    if _state.is_packed(state):
        _state.conform(state, optimizer._arrays, group, param)
