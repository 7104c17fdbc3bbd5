"""Saving and loading. The format is ``torch.optim``'s, so checkpoints go both ways."""

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor

from . import _state
from ._fused import FusedStep
from ._state import Group, State


class Checkpoints(FusedStep):
    """Checks state before it is loaded, and does not round it to the parameter's dtype."""

    _required_settings: ClassVar[tuple[str, ...]]  # those that no torch release leaves out

    def state_dict(self) -> dict[str, Any]:
        """Return the state as ``torch.optim`` would, with step counts where it keeps them."""
        with self.register_state_dict_post_hook(_steps_to_host, prepend=True):
            return super().state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load state saved by this class or by its ``torch.optim`` twin.

        Raises:
            ValueError: The state does not suit the parameters. Nothing has been changed.
        """
        arrays: dict[Tensor, State] = {}

        # torch would round the arrays, so they are taken out after the user's pre-hooks and put
        # back before the user's post-hooks.
        def take(_: torch.optim.Optimizer, saved: dict[str, Any]) -> dict[str, Any]:
            remaining = dict(saved["state"])
            for param, key in self._checked_entries(saved):
                if _state.is_plain(param):
                    state = remaining[key] = dict(saved["state"][key])
                    dense = [k for k in self._arrays if _state.is_dense(state.get(k))]
                    dtype = _state.dtype_for(param, [state[k] for k in dense])
                    arrays[param] = {k: _like(param, state[k], dtype) for k in dense}
                    state.update(dict.fromkeys(dense))
            return {**saved, "state": remaining}

        def put_back(_: torch.optim.Optimizer) -> None:
            for param, own in arrays.items():
                state = self.state[param]
                state.update(own)
                if "step" in state:  # a copy, or two optimizers would count in one tensor
                    step = torch.as_tensor(state["step"])
                    state["step"] = step.to(param.device, torch.float32, copy=True)

        if self.defaults["differentiable"]:
            super().load_state_dict(state_dict)
            return
        with (
            self.register_load_state_dict_pre_hook(take),
            self.register_load_state_dict_post_hook(put_back, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def _checked_entries(self, saved: dict[str, Any]) -> Iterator[tuple[Tensor, Any]]:
        """Yield each parameter that has saved state, with its key there."""
        groups: list[Group] = saved["param_groups"]
        if [len(g["params"]) for g in groups] != [len(g["params"]) for g in self.param_groups]:
            return  # torch reports this
        for g, group in enumerate(groups):
            if missing := [k for k in self._required_settings if k not in group]:
                raise ValueError(
                    f"loaded state dict: param_groups[{g}] lacks {missing}; "
                    f"was it saved by another optimizer than {type(self).__name__}?"
                )
            for i, key in enumerate(group["params"]):
                if state := saved["state"].get(key):
                    param = self.param_groups[g]["params"][i]
                    name = f"loaded state dict: {_state.name_of(self.param_groups, g, i)}"
                    if not torch.nn.parameter.is_lazy(param):
                        _state.check_fit(state, self._arrays, param, name, ValueError)
                    yield param, key


def _like(param: Tensor, saved: Tensor, dtype: torch.dtype) -> Tensor:
    """Copy ``saved`` to the parameter's device and layout, where the kernels are fastest."""
    return torch.empty_like(param, dtype=dtype).copy_(saved.detach())


def _steps_to_host(_: torch.optim.Optimizer, saved: dict[str, Any]) -> None:
    """We count steps on the parameter's device. torch does only if fused or capturable."""
    for group in saved["param_groups"]:
        if group.get("fused") or group.get("capturable"):
            continue
        for key in group["params"]:
            state = saved["state"].get(key, {})
            if isinstance(state.get("step"), Tensor) and state["step"].is_cuda:
                saved["state"][key] = {**state, "step": state["step"].cpu()}
