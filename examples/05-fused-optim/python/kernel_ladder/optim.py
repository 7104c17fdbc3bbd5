"""Drop-in replacements for ``torch.optim``'s SGD, Adagrad, Adam and AdamW.

Each is a subclass of torch's, with its arguments, defaults, errors and state keys. ``foreach`` and
``fused`` are accepted, and the step is fused whatever they say.
"""

import functools
from typing import Any

import torch
from torch import Tensor

from . import _native, _state
from ._checkpoints import Checkpoints
from ._state import Group, State

__all__ = ["SGD", "Adagrad", "Adam", "AdamW"]


def _no_steps(param: Tensor) -> Tensor:
    return torch.zeros((), dtype=torch.float32, device=param.device)


class SGD(Checkpoints, torch.optim.SGD):
    """Stochastic gradient descent, with the arguments of ``torch.optim.SGD``."""

    _torch_class = torch.optim.SGD
    _rule = _native.SGD
    _arrays = ("momentum_buffer",)
    _required_settings = ("lr", "weight_decay", "momentum", "dampening")

    def _arrays_in_use(self, group: Group) -> tuple[str, ...]:
        # Looking at a momentum on a GPU would synchronise: take it to be in use.
        return (
            self._arrays
            if getattr(group["momentum"], "is_cuda", False) or group["momentum"]
            else ()
        )

    def _needs_start(self, state: State) -> bool:
        return state.get("momentum_buffer") is None

    def _start_state(self, state: State, group: Group, param: Tensor, dtype: torch.dtype) -> None:
        state["momentum_buffer"] = torch.zeros_like(param, dtype=dtype)
        if isinstance(group["dampening"], Tensor) or group["dampening"] != 0:
            state["step"] = _no_steps(param)  # the first gradient is not dampened

    def _update_with_detours(self, rest: list[tuple[int, int]]) -> None:
        super()._update_with_detours(rest)
        # torch's SGD keeps no count. Ours stays only if a GPU alone knows whether it was skipped.
        if not getattr(getattr(self, "found_inf", None), "is_cuda", False):
            for g, i in rest:
                self.state.get(self.param_groups[g]["params"][i], {}).pop("step", None)


class Adagrad(Checkpoints, torch.optim.Adagrad):
    """Adagrad, with the arguments of ``torch.optim.Adagrad``."""

    _torch_class = torch.optim.Adagrad
    _rule = _native.ADAGRAD
    _arrays = ("sum",)
    _required_settings = ("lr", "weight_decay", "lr_decay", "eps")

    @functools.wraps(torch.optim.Adagrad.__init__, assigned=())  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # torch makes this state at once, and would round its initial value to float16.
        for group in self.param_groups:
            for param in group["params"]:
                if _state.is_plain(param) and not self.defaults["differentiable"]:
                    self._start_state(self.state[param], group, param, _state.dtype_for(param, []))

    def _start_state(self, state: State, group: Group, param: Tensor, dtype: torch.dtype) -> None:
        state["step"] = _no_steps(param)
        state["sum"] = torch.full_like(
            param, self.defaults["initial_accumulator_value"], dtype=dtype
        )

    def _refusal(self, group: Group, grad: Tensor) -> str | None:
        if grad.is_sparse and group["weight_decay"] != 0:
            return "weight_decay option is not compatible with sparse gradients"
        return None


# [adam]
class Adam(Checkpoints, torch.optim.Adam):
    """Adam, with the arguments of ``torch.optim.Adam``."""

    _torch_class = torch.optim.Adam
    _rule = _native.ADAM
    _arrays = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")
    _required_settings = ("lr", "weight_decay", "eps", "betas")

    def _arrays_in_use(self, group: Group) -> tuple[str, ...]:
        return self._arrays if group["amsgrad"] else self._arrays[:2]

    def _start_state(self, state: State, group: Group, param: Tensor, dtype: torch.dtype) -> None:
        state["step"] = _no_steps(param)
        for key in self._arrays_in_use(group):
            state[key] = torch.zeros_like(param, dtype=dtype)

    def _refusal(self, group: Group, grad: Tensor) -> str | None:
        if grad.is_sparse:
            return "Adam does not support sparse gradients, please consider SparseAdam instead"
        return None


class AdamW(Adam, torch.optim.AdamW):
    """Adam with decoupled weight decay, with the arguments of ``torch.optim.AdamW``."""


# [/adam]
