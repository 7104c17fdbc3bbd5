"""An optimizer in five versions, for contiguous float32. To train, use ``kernel_ladder.optim``."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from . import _1_operators
from ._library import ops

__all__ = ["VERSIONS", "Optimizer"]

VERSIONS = {1: "torch's operators", 2: "fused", 3: "SIMD", 4: "multi-tensor", 5: "common/"}
_STATE = {  # by torch.optim's names
    "SGD": ["momentum_buffer"],
    "Adagrad": ["sum"],
    "Adam": ["exp_avg", "exp_avg_sq"],
    "AdamW": ["exp_avg", "exp_avg_sq"],
}


class Optimizer(torch.optim.Optimizer):
    """AdamW in any of ``VERSIONS``. The last also serves the rules SGD, Adagrad and Adam."""

    def __init__(
        self,
        params: Iterable[Any],
        rule: str = "AdamW",
        version: int = 5,
        *,
        lr: float = 1e-3,
        momentum: float = 0,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        if version not in VERSIONS:
            raise ValueError(f"version is {version!r}, but must be one of {list(VERSIONS)}")
        if rule not in (rules := list(_STATE) if version == 5 else ["AdamW"]):
            raise ValueError(f"rule is {rule!r}, but version {version} has {', '.join(rules)}")
        numbers = {"lr": lr, "momentum": momentum, "eps": eps, "weight_decay": weight_decay}
        for name, value in numbers.items():
            if not value >= 0:
                raise ValueError(f"{name} is {value}, but must be 0 or more")
        if not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas is {betas}, but each must be at least 0 and less than 1")
        super().__init__(params, {"rule": rule, "version": version, "betas": betas, **numbers})

    def step(self, closure: Any = None) -> Any:
        """Update every parameter that has a gradient."""
        loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                if params := [p for p in group["params"] if p.grad is not None]:
                    states = [self.state[p] or self._start(p, group) for p in params]
                    (_in_common if group["version"] == 5 else _by_hand)(params, states, group)
                    # Kernels write behind autograd's back: tell it that saved values are stale.
                    torch.autograd.graph.increment_version(params)
        return loss

    def _start(self, param: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        state: dict[str, Any] = self.state[param]
        state.update({key: torch.zeros_like(param) for key in _STATE[group["rule"]]})
        # common/ counts on the parameter's device, so that a CUDA graph can replay the step.
        state["step"] = param.new_zeros(()) if group["version"] == 5 else 0
        return state


def _by_hand(params: list[Any], states: list[dict[str, Any]], group: dict[str, Any]) -> None:
    """Versions 1 to 4."""
    if params[0].is_cuda and torch.cuda.is_current_stream_capturing():
        raise RuntimeError("a CUDA graph would freeze this version's step count; use version 5")
    by_step = defaultdict(list)  # a parameter that had no gradient at times is behind the others
    for param, state in zip(params, states, strict=True):
        by_step[state["step"] + 1].append(
            (param, param.grad, state["exp_avg"], state["exp_avg_sq"])
        )
    for step, rows in by_step.items():
        if group["version"] == 1:
            for row in rows:
                _1_operators.adamw(*row, step, group)
        else:
            numbers = group["lr"], *group["betas"], group["eps"], group["weight_decay"]
            ops.adamw(*zip(*rows, strict=True), group["version"], step, *numbers)
    for state in states:
        state["step"] += 1


def _in_common(params: list[Any], states: list[dict[str, Any]], group: dict[str, Any]) -> None:
    """Version 5."""
    arrays = [[s[key] for s in states] for key in _STATE[group["rule"]]]
    first, second = arrays[0], arrays[1] if len(arrays) > 1 else []
    grads, steps = [p.grad for p in params], [s["step"] for s in states]
    numbers = group["lr"], group["momentum"], *group["betas"], group["eps"], group["weight_decay"]
    ops.step(params, grads, first, second, steps, group["rule"], *numbers)
