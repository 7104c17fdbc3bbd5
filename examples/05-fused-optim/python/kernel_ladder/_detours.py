"""A step in which some parameter is new, or more than a kernel can take as it is."""

import warnings
from collections import Counter
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from . import _checks, _native, _state
from ._fallback import step_with_torch
from ._state import LOW_BITS, Group, State

if TYPE_CHECKING:
    from ._fused import FusedStep


# [detours]
def step(optimizer: "FusedStep", rest: list[tuple[int, int]], max_norm: float | None) -> None:
    """Update all parameters. ``rest`` has the (group, index) of those that the plan left out."""
    groups = optimizer.param_groups
    found_inf = getattr(optimizer, "found_inf", None)
    if not getattr(found_inf, "is_cuda", False) and found_inf:
        return  # a skipped step makes no state either
    if optimizer.defaults["differentiable"]:
        _checks.check_settings(groups[0] | {"differentiable": True})
        step_with_torch(optimizer, [[p for p in g["params"] if p.grad is not None] for g in groups])
        return

    listings = Counter(groups[g]["params"][i] for g, i in rest)
    ours = {p for p, n in listings.items() if n == 1 and _is_ours(p, optimizer.state.get(p, {}))}
    for g, i in rest:
        _check(optimizer, g, i)

    with torch.no_grad():
        factor = None
        if max_norm is not None:
            params = dict.fromkeys(p for group in groups for p in group["params"])
            factor = optimizer._clip([p.grad for p in params if p.grad is not None], max_norm)
            if factor.is_cpu and factor.isnan():
                return
        for g, i in rest:
            param = groups[g]["params"][i]
            if param in ours or _needs_packing(param, groups[g]):
                _prepare_state(optimizer, groups[g], param)
        plan = optimizer._plan(optimizer.state, groups)
        left = [(g, groups[g]["params"][i]) for g, i in plan[2]]
        theirs: list[list[Tensor]] = [[] for _ in groups]
        for g, param in left:
            if param not in ours:
                theirs[g].append(param)
        if any(theirs):
            step_with_torch(optimizer, theirs, factor)
        _native.run(plan, factor)
        for g, param in left:
            if param in ours:
                _step_on_copies(optimizer, groups[g], param, factor)
    if not any(getattr(verdict, "is_cuda", False) for verdict in (found_inf, factor)):
        for g, i in rest:
            optimizer._tidy_state(optimizer.state.get(groups[g]["params"][i], {}))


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
    name = _checks.name_of(optimizer.param_groups, g, i)
    if reason := optimizer._refusal(group, param.grad):
        raise RuntimeError(f"{reason} ({name})")
    if not _state.is_plain(param):
        return
    if (param.grad.shape, param.grad.device) != (param.shape, param.device):
        raise RuntimeError(
            f"{name} has shape {tuple(param.shape)} on {param.device}, but its gradient has "
            f"shape {tuple(param.grad.shape)} on {param.grad.device}"
        )
    _checks.check_writable(param, name)
    if _state.is_plain(param.grad):
        _checks.check_allocated(param.grad, f"{name}: its gradient")
    state, arrays = optimizer.state.get(param, {}), optimizer._arrays_in_use(group)
    if arrays and not optimizer._needs_start(state):
        counts = () if optimizer._rule == _native.SGD else ("step",)
        _checks.check_complete(state, (*arrays, *counts), name)
    if state:
        _checks.check_fit(state, arrays, param, name, RuntimeError)
        _checks.check_separate(state, _state.keys_present(state, arrays), name)
    lacks_bits = _state.low_dtype_for(param, group) and LOW_BITS not in state
    if (lacks_bits or (arrays and optimizer._needs_start(state))) and _native.is_capturing():
        raise RuntimeError(
            f"{name} has no state yet, and a CUDA graph would reset it at every replay; "
            "take one step before the capture"
        )


def _needs_packing(param: Tensor, group: Group) -> bool:
    """Whether state must be in our form, although torch's code is to do this step."""
    return _state.is_plain(param) and bool(
        group.get("state_dtype") or _state.low_dtype_for(param, group)
    )


def _prepare_state(optimizer: "FusedStep", group: Group, param: Tensor) -> None:
    arrays = optimizer._arrays_in_use(group)
    if arrays or _state.low_dtype_for(param, group):
        state = optimizer.state[param]
        if arrays and optimizer._needs_start(state):
            optimizer._start_state(state, group, param)
        _state.conform(state, arrays, group, param)


def _dense_copy(tensor: Tensor) -> Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device).copy_(tensor)


def _step_on_copies(
    optimizer: "FusedStep", group: Group, param: Tensor, factor: Tensor | None
) -> None:
    """Run the kernel on dense copies of one parameter's tensors, and write the results back.

    Strides then do not matter, and parameters that share memory see each other's updates in order,
    as in torch's for-loop.
    """
    copy = _dense_copy(param)
    copy.grad = _dense_copy(_grad(param))
    state, arrays = optimizer.state.get(param, {}), optimizer._arrays_in_use(group)
    keys = _state.keys_present(state, arrays) + ["step"] * bool(arrays and "step" in state)
    copies = {key: _dense_copy(state[key]) for key in keys}
    plan = optimizer._plan({copy: copies}, [{**group, "params": [copy]}])
    assert not plan[2], "dense copies of checked tensors suit the kernels"
    _native.run(plan, factor)
    param.copy_(copy)
    for key, value in copies.items():
        state[key].copy_(value)
    if getattr(optimizer, "grad_scale", None) is not None:
        _grad(param).copy_(copy.grad)  # unscaled, like the others
