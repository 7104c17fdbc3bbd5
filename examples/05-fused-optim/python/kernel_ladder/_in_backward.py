"""Stepping each parameter as its gradient arrives."""

import functools
import gc
from collections.abc import Callable

import torch
from torch import Tensor

from ._clipping import max_norm_of
from ._fused import FusedStep
from ._sharded import is_sharded


class Handle:
    """Undoes :func:`step_in_backward`, by ``remove()`` or at the end of a ``with`` block."""

    def __init__(self, undo: list[Callable[[], object]]) -> None:
        self._undo = undo

    def remove(self) -> None:
        while self._undo:
            self._undo.pop()()

    def __enter__(self) -> "Handle":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def step_in_backward(optimizer: torch.optim.Optimizer) -> Handle:
    """Update each parameter during ``backward()``, and free its gradient at once.

    Every ``backward()`` is then a step, so gradients cannot be accumulated. A later ``step()``
    finds no gradient and changes nothing; it is where step hooks run. Parameters that are added
    or unfrozen later are left to ``step()``.

    Raises:
        TypeError: The optimizer is not one of ours.
        ValueError: It has ``max_grad_norm`` or ``differentiable``, or steps in backward already.
    """
    if not isinstance(optimizer, FusedStep):
        kind = type(optimizer)
        raise TypeError(
            f"step_in_backward: optimizer is a {kind.__module__}.{kind.__name__}, but must be one "
            "of kernel_ladder.optim's"
        )
    if optimizer._steps_in_backward:
        raise ValueError("step_in_backward: optimizer has it already; remove() the first handle")
    if optimizer.defaults["differentiable"]:
        raise ValueError("step_in_backward: optimizer has differentiable=True, which needs step()")
    _refuse_clipping(optimizer)

    @functools.cache
    def refuse_ddp_once() -> None:
        _refuse_ddp(optimizer)

    def step(g: int, name: list[str], param: Tensor) -> None:
        if param.grad is None:
            return
        _refuse_clipping(optimizer)
        if not is_sharded(param):
            refuse_ddp_once()
        # Looked up now, because loading a checkpoint replaces the groups.
        group = {**optimizer.param_groups[g], "params": [param], "param_names": name}
        optimizer._shadow([group], optimizer.state)._update()
        optimizer._opt_called = True  # type: ignore[attr-defined]  # what schedulers look for
        param.grad = None

    undo: list[Callable[[], object]] = [lambda: delattr(optimizer, "_steps_in_backward")]
    for g, group in enumerate(optimizer.param_groups):
        for i, param in enumerate(group["params"]):
            if param.requires_grad and param.is_leaf:
                hook = functools.partial(step, g, group.get("param_names", [])[i : i + 1])
                undo.append(param.register_post_accumulate_grad_hook(hook).remove)
    optimizer._steps_in_backward = True
    return Handle(undo)


def _refuse_clipping(optimizer: FusedStep) -> None:
    if max_norm_of(optimizer.param_groups) is not None:
        raise ValueError(
            "step_in_backward: optimizer has max_grad_norm, and the global norm needs every "
            "gradient before the first update; use one or the other"
        )


def _refuse_ddp(optimizer: FusedStep) -> None:
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return
    # A parameter does not know that DDP has it, so look among the objects.
    own = {p for group in optimizer.param_groups for p in group["params"]}
    for thing in gc.get_objects():
        is_ddp = issubclass(type(thing), torch.nn.parallel.DistributedDataParallel)
        if is_ddp and not own.isdisjoint(thing.parameters()):
            raise RuntimeError(
                "step_in_backward: these parameters belong to a DistributedDataParallel, which "
                "averages gradients only after they would have been used; call step(), or use FSDP2"
            )
