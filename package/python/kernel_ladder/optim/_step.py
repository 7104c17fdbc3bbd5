"""One step with the kernels. Every way of stepping comes down to this function."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

from .. import _C, _native
from . import _clipping
from ._rule import Group, Rule, State
from ._settings import checked_max_norm
from ._state import layout_of

Place = tuple[int, int]  # of a parameter: its group's index, and its own there
#: From the gradients to the sum of their squares, with that of any other ranks.
SumSquares = Callable[[Sequence[Tensor]], Tensor]


class LossScaling(NamedTuple):
    """What ``GradScaler`` leaves to a fused optimizer."""

    grad_scale: Tensor | None = None  # the gradients are to be divided by it
    found_inf: Tensor | None = None  # unless 0, the step is to be skipped


class Outcome(NamedTuple):
    not_ready: list[Place]  # unless this is empty, nothing has been changed
    clip: _clipping.Clip | None  # with max_grad_norm


def fused_step(
    rule: Rule,
    groups: list[Group],
    state: dict[Tensor, State],
    scaling: LossScaling,
    sum_squares: SumSquares,
) -> Outcome:
    """Update every parameter that has a gradient, if the kernels can take all as they are."""
    max_norm = checked_max_norm(groups)
    layouts = [layout_of(rule, group) for group in groups]
    # The work holds addresses, so no tensor may get new storage before it has run.
    work, devices, not_ready = _C.plan(
        rule.number, rule.keys, groups, layouts, state, *scaling, _native.readable
    )
    if not_ready:
        return Outcome(not_ready, None)
    clip = None
    if max_norm is not None:
        grads = [g for group in groups for p in group["params"] if (g := p.grad) is not None]
        clip = _clipping.clip(grads, sum_squares(grads), max_norm, scaling.grad_scale)
    _native.run(work, devices, clip.factor if clip else None)
    return Outcome([], clip)
