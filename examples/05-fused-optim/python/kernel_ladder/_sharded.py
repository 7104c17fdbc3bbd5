"""DTensor parameters, as FSDP2 makes them. Each rank steps its own shards as plain tensors."""

import sys
import traceback
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from . import _clipping
from ._state import State

if TYPE_CHECKING:
    from ._fused import FusedStep

_MODULE = "torch.distributed.tensor"  # slow to import, and until it is there are no DTensors


def is_sharded(value: Any) -> bool:
    module = sys.modules.get(_MODULE)
    return module is not None and isinstance(value, module.DTensor)


def is_distributed_checkpoint() -> bool:
    """Whether ``torch.distributed.checkpoint`` is the caller.

    It loads into the tensors of a ``state_dict()``. So that must have the same entries in one
    process with plain parameters as on the ranks that saved it.
    """
    callers = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    return any(str(name).startswith("torch.distributed.checkpoint") for name in callers)


def local(value: Any, param: Any = None) -> Any:
    """Return this rank's part of a DTensor, cut as ``param`` is. Anything else stays as it is."""
    if not is_sharded(value):
        return value
    if param is not None and value.placements != param.placements:
        value = value.detach().redistribute(placements=param.placements)
    return value._local_tensor.detach()


def part_for(value: Tensor, param: Any) -> Tensor:
    """Return what this rank needs of saved state, which may be whole or sharded, for ``param``."""
    if is_sharded(value) and not is_sharded(param):
        value = value.full_tensor()  # type: ignore[attr-defined]
    elif is_sharded(param) and not is_sharded(value):
        distribute = sys.modules[_MODULE].distribute_tensor
        value = distribute(value, param.device_mesh, param.placements, src_data_rank=None)
    part: Tensor = local(value, param)
    return part


def local_state(state: State, param: Any) -> State:
    return {key: local(value, param) for key, value in state.items()}


def spread(value: Tensor, param: Any) -> Tensor:
    """Return the DTensor like ``param`` of which ``value`` is this rank's part."""
    if not is_sharded(param):
        return value
    whole: Tensor = type(param).from_local(
        value, param.device_mesh, param.placements, shape=param.shape, stride=param.stride()
    )
    return whole


def spread_state(state: State, param: Any) -> State:
    """The reverse of local_state(). The count and the scales belong to the rank."""
    return {
        key: spread(value, param)
        if isinstance(value, Tensor) and key != "step" and not key.endswith("_scales")
        else value
        for key, value in state.items()
    }


def step(optimizer: "FusedStep") -> None:
    """Update all parameters, some of which are DTensors."""
    shards: dict[Tensor, Tensor] = {}
    states: dict[Tensor, State] = {}
    grads: dict[Any, list[Tensor]] = defaultdict(list)  # by the ranks that share them out
    for param in dict.fromkeys(p for g in optimizer.param_groups for p in g["params"]):
        shard = shards[param] = local(param)
        if param.grad is None:
            continue
        if shard is not param:
            shard.grad_dtype = None
            shard.grad = local(param.grad, param)
        states[shard] = local_state(optimizer.state.get(param, {}), param)
        grads[_ranks_of(param)].append(shard.grad)

    before = {shard: dict(state) for shard, state in states.items()}
    groups = [{**g, "params": [shards[p] for p in g["params"]]} for g in optimizer.param_groups]
    shadow = optimizer._shadow(groups, defaultdict(dict, states))
    shadow.__dict__["_sum_squares"] = lambda _: _global_sum_squares(grads)
    shadow._update()
    optimizer.grad_norm = shadow.grad_norm

    for param, shard in shards.items():
        if (old := before.get(shard)) is not None:
            new = states[shard]
            for key in old.keys() - new.keys():
                del optimizer.state[param][key]
            if changed := {k: v for k, v in new.items() if v is not old.get(k)}:
                optimizer.state[param].update(spread_state(changed, param))
    torch.autograd.graph.increment_version([p for p in shards if p.grad is not None])


def _ranks_of(param: Any) -> tuple[Any, tuple[int, ...]]:
    """Return the mesh, and those of its dimensions along which the ranks hold different parts."""
    if not is_sharded(param):
        return None, ()
    return param.device_mesh, tuple(
        d for d, p in enumerate(param.placements) if not p.is_replicate()
    )


def _global_sum_squares(grads: dict[Any, list[Tensor]]) -> Tensor:
    parts = []
    for (mesh, dimensions), own in grads.items():
        part = _clipping.sum_squares(own)
        for dimension in dimensions:
            part = part.to(mesh.device_type)
            torch.distributed.all_reduce(part, group=mesh.get_group(dimension))
        parts.append(part)
    return _clipping.add_up(parts)
