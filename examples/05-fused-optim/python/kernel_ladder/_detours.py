"""A step in which some parameter is new, or more than a kernel can take as it is."""

import warnings
from collections import Counter
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from . import _native, _state
from ._state import Group, State

if TYPE_CHECKING:
    from ._fused import FusedStep


# [detours]
def step(optimizer: "FusedStep", rest: list[tuple[int, int]]) -> None:
    """Update all parameters. ``rest`` has the (group, index) of those that the plan left out."""
    groups = optimizer.param_groups
    found_inf = getattr(optimizer, "found_inf", None)
    if not getattr(found_inf, "is_cuda", False) and found_inf:
        return  # a skipped step makes no state either
    if optimizer.defaults["differentiable"]:
        _step_with_torch(
            optimizer, [[p for p in g["params"] if p.grad is not None] for g in groups]
        )
        return

    listings = Counter(groups[g]["params"][i] for g, i in rest)
    ours = {p for p, n in listings.items() if n == 1 and _is_ours(p, optimizer.state.get(p, {}))}
    for g, i in rest:
        _check(optimizer, g, i)

    with torch.no_grad():
        for g, i in rest:
            if (param := groups[g]["params"][i]) in ours:
                _prepare_state(optimizer, groups[g], param)
        plan = optimizer._plan(optimizer.state, groups)
        left = [(g, groups[g]["params"][i]) for g, i in plan[2]]
        theirs: list[list[Tensor]] = [[] for _ in groups]
        for g, param in left:
            if param not in ours:
                theirs[g].append(param)
        if any(theirs):
            _step_with_torch(optimizer, theirs)
        _native.run(plan)
        for g, param in left:
            if param in ours:
                _step_on_copies(optimizer, groups[g], param)


# [/detours]


def _grad(param: Tensor) -> Tensor:
    assert param.grad is not None
    return param.grad


def _is_ours(param: Tensor, state: State) -> bool:
    """Whether the kernels can update this parameter, if need be on copies."""
    if param.is_cuda and not _native.HAS_GPU_KERNELS:
        warnings.warn(
            "kernel_ladder was built without GPU kernels, so torch's slower code updates CUDA "
            "parameters; reinstall it with nvcc on PATH",
            stacklevel=1,
        )
    arrays = [v for v in state.values() if isinstance(v, Tensor) and v.dim() > 0]
    return (
        _state.is_plain(param)
        and _state.is_plain(_grad(param))
        and _grad(param).dtype == param.dtype
        and all(map(_state.is_dense, arrays))
    )


def _check(optimizer: "FusedStep", g: int, i: int) -> None:
    group = optimizer.param_groups[g]
    param = group["params"][i]
    name = _state.name_of(optimizer.param_groups, g, i)
    if reason := optimizer._refusal(group, param.grad):
        raise RuntimeError(f"{reason} ({name})")
    if not _state.is_plain(param):
        return
    if (param.grad.shape, param.grad.device) != (param.shape, param.device):
        raise RuntimeError(
            f"{name} has shape {tuple(param.shape)} on {param.device}, but its gradient has "
            f"shape {tuple(param.grad.shape)} on {param.grad.device}"
        )
    _state.check_writable(param, name)
    if _state.is_plain(param.grad):
        _state.check_allocated(param.grad, f"{name}: its gradient")
    state, arrays = optimizer.state.get(param, {}), optimizer._arrays_in_use(group)
    if arrays and not optimizer._needs_start(state):
        counts = () if optimizer._rule == _native.SGD else ("step",)
        _state.check_complete(state, (*arrays, *counts), name)
        _state.check_fit(state, arrays, param, name, RuntimeError)
        _state.check_separate(state, arrays, name)
    elif arrays and _native.is_capturing():
        raise RuntimeError(
            f"{name} has no state yet, and a CUDA graph would reset it at every replay; "
            "take one step before the capture"
        )


def _prepare_state(optimizer: "FusedStep", group: Group, param: Tensor) -> None:
    if arrays := optimizer._arrays_in_use(group):
        state = optimizer.state[param]
        if optimizer._needs_start(state):
            optimizer._start_state(state, group, param, _state.dtype_for(param, []))
        else:
            _state.conform(state, arrays, param)


def _dense_copy(tensor: Tensor) -> Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device).copy_(tensor)


def _step_on_copies(optimizer: "FusedStep", group: Group, param: Tensor) -> None:
    """Run the kernel on dense copies of one parameter's tensors, and write the results back.

    Strides then do not matter, and parameters that share memory see each other's updates in order,
    as in torch's for-loop.
    """
    copy = _dense_copy(param)
    copy.grad = _dense_copy(_grad(param))
    state, arrays = optimizer.state.get(param, {}), optimizer._arrays_in_use(group)
    copies = {key: _dense_copy(state[key]) for key in (*arrays, "step") if arrays and key in state}
    plan = optimizer._plan({copy: copies}, [{**group, "params": [copy]}])
    assert not plan[2], "dense copies of checked tensors suit the kernels"
    _native.run(plan)
    param.copy_(copy)
    for key, value in copies.items():
        state[key].copy_(value)
    if getattr(optimizer, "grad_scale", None) is not None:
        _grad(param).copy_(copy.grad)  # unscaled, like the others


def _step_with_torch(optimizer: "FusedStep", members: list[list[Tensor]]) -> None:
    """Update ``members[g]`` of each group ``g`` with torch's own code, on our state."""
    if getattr(optimizer, "found_inf", None):
        return
    params = list(dict.fromkeys(p for group in members for p in group))
    if (scale := getattr(optimizer, "grad_scale", None)) is not None:
        for param in params:
            _grad(param).mul_(scale.to(param.device).reciprocal().reshape(()))

    # torch's code wants state in the parameter's dtype. Where ours is wider, it gets a wide copy.
    wide = {p: _widened(p) for p in params if _has_wider_state(optimizer, p)}
    base = optimizer._torch_class
    shadow = object.__new__(base)
    shadow.__dict__.update(optimizer.__dict__, grad_scale=None, found_inf=None, param_groups=[])
    for group, own in zip(optimizer.param_groups, members, strict=True):
        # Only the for-loop is right for a parameter that is listed twice.
        foreach = group["foreach"] if len(set(own)) == len(own) else False
        stand_ins = [wide.get(p, p) for p in own]
        shadow.param_groups.append(
            {**group, "params": stand_ins, "foreach": foreach, "fused": False}
        )
    torch_step: Any = base.step
    if getattr(torch_step, "hooked", False):
        torch_step = torch_step.__wrapped__  # the hooks have run already
    optimizer.state.update({copy: optimizer.state[p] for p, copy in wide.items()})
    try:
        torch_step(shadow)
    finally:
        for copy in wide.values():
            del optimizer.state[copy]
    for param, copy in wide.items():
        param.copy_(copy)


def _has_wider_state(optimizer: "FusedStep", param: Tensor) -> bool:
    if param.dtype not in _state.HALVES or _grad(param).is_sparse:  # the sparse code mixes dtypes
        return False
    first = optimizer.state.get(param, {}).get(optimizer._arrays[0])
    return first is not None and first.dtype == torch.float32


def _widened(param: Tensor) -> Tensor:
    copy = param.float()
    copy.grad = _grad(param).float()
    return copy
