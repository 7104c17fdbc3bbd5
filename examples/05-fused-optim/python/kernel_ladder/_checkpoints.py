"""Saving and loading, and getting the full weights in and out.

Format 1 is ``torch.optim``'s, and has no mark. Format 2 adds the packed entries of _state.py.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor

from . import _checks, _sharded, _state
from ._fused import FusedStep
from ._state import LOW_BITS, Group, State

OUR_SETTINGS = ("max_grad_norm", "extra_weight_bits", "state_dtype")
_FORMAT_KEY, _FORMAT = "state_format", 2  # in each group: distributed checkpoints keep no other key


class Checkpoints(FusedStep):
    """Checks state before it is loaded, and does not round it to the parameter's dtype."""

    _required_settings: ClassVar[tuple[str, ...]]  # those that no torch release leaves out

    def state_dict(self) -> dict[str, Any]:
        """Return the state, in ``torch.optim``'s format unless it has packed entries."""
        with self.register_state_dict_post_hook(Checkpoints._finish_saving, prepend=True):  # type: ignore[arg-type]
            return super().state_dict()

    def torch_state_dict(self) -> dict[str, Any]:
        """Return the state for ``torch.optim``: int8 as float32, and without the hidden bits."""
        saved = self.state_dict()
        for group in saved["param_groups"]:
            for key in (*OUR_SETTINGS, _FORMAT_KEY):
                group.pop(key, None)
        for key, state in saved["state"].items():
            saved["state"][key] = _state.unpacked(state, self._arrays)
            saved["state"][key].pop(LOW_BITS, None)
            self._tidy_state(saved["state"][key])
        return saved

    def full_precision(self, param: Tensor) -> Tensor:
        """Return a copy of ``param`` with its hidden bits: float32, if it has 16 bits."""
        full = _state.full_weights(self._local_state(param), _sharded.local(param))
        return _sharded.spread(full, param)

    def set_full_precision(self, param: Tensor, values: Tensor) -> None:
        """Set ``param`` to ``values``, with as many of their bits as its group keeps."""
        state, shard = self._local_state(param), _sharded.local(param)
        if not (
            isinstance(values, Tensor)
            and (values.shape, _sharded.is_sharded(values)) == (param.shape, shard is not param)
        ):
            raise ValueError(
                f"values must be a tensor of param's shape, {tuple(param.shape)}, and sharded only "
                "if param is"
            )
        _state.conform_low_bits(state, self._group_of(param), shard)
        _state.set_full_weights(state, shard, _sharded.local(values, param))
        if LOW_BITS in state:
            self.state[param][LOW_BITS] = _sharded.spread(state[LOW_BITS], param)

    def _group_of(self, param: Tensor) -> Group:
        for group in self.param_groups:
            if any(p is param for p in group["params"]):
                return group
        raise ValueError("param is not one of this optimizer's parameters")

    def _local_state(self, param: Tensor) -> State:
        if param not in self.state:
            self._group_of(param)
        state = _sharded.local_state(self.state.get(param, {}), param)
        _checks.check_fit(state, (), _sharded.local(param), "param", RuntimeError)
        return state

    def _finish_saving(self, saved: dict[str, Any]) -> None:
        may_be_resharded = _sharded.is_distributed_checkpoint()
        for live, group in zip(self.param_groups, saved["param_groups"], strict=True):
            if live.get("extra_weight_bits") or live.get("state_dtype") == torch.int8:
                group[_FORMAT_KEY] = _FORMAT
            for param, key in zip(live["params"], group["params"], strict=True):
                if not (state := saved["state"].get(key)):
                    continue
                if _state.is_packed(state):
                    group[_FORMAT_KEY] = _FORMAT
                    # Other shards would cut through int8's blocks. Floats pack back exactly.
                    if may_be_resharded or _sharded.is_sharded(param):
                        own = _state.unpacked(_sharded.local_state(state, param), self._arrays)
                        state = _sharded.spread_state(own, param)
                # We count steps on the parameter's device. torch does only if fused or capturable.
                step = state.get("step")
                if getattr(step, "is_cuda", False) and not any(
                    map(group.get, ("fused", "capturable"))
                ):
                    state = {**state, "step": state["step"].cpu()}
                saved["state"][key] = state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load state saved by this class or by its ``torch.optim`` twin.

        Settings come from the checkpoint, as in torch. Those that it lacks stay as they are, and
        the state is converted to suit them.

        Raises:
            ValueError: The state does not suit the parameters. Nothing has been changed.
        """
        taken: dict[Tensor, State] = {}

        # torch would round the arrays, so they are taken out after the user's pre-hooks and put
        # back before the user's post-hooks.
        def take(_: torch.optim.Optimizer, saved: dict[str, Any]) -> dict[str, Any]:
            groups: list[Group] = saved["param_groups"]
            if [len(g["params"]) for g in groups] != [len(g["params"]) for g in self.param_groups]:
                return saved  # torch reports this
            groups = [self._checked_group(g, group) for g, group in enumerate(groups)]
            remaining = dict(saved["state"])
            for group, param, key in self._checked_entries(groups, remaining):
                if _state.is_plain(_sharded.local(param)):
                    state = remaining[key] = dict(saved["state"][key])
                    keys = _state.keys_present(state, self._arrays)
                    own = {k: state.pop(k) for k in keys if not state[k].is_sparse}
                    own |= {"step": state["step"]} if "step" in state else {}
                    taken[param] = self._adopted(own, group, param)
            return {**saved, "state": remaining, "param_groups": groups}

        def put_back(_: torch.optim.Optimizer) -> None:
            for param, own in taken.items():
                self.state[param].update(own)

        if self.defaults["differentiable"]:
            if any(_FORMAT_KEY in group for group in state_dict["param_groups"]):
                raise ValueError("loaded state dict: differentiable=True needs torch_state_dict()")
            super().load_state_dict(state_dict)
            return
        with (
            self.register_load_state_dict_pre_hook(take),
            self.register_load_state_dict_post_hook(put_back, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def _checked_group(self, g: int, saved: Group) -> Group:
        where = f"loaded state dict: param_groups[{g}]"
        if missing := [k for k in self._required_settings if k not in saved]:
            raise ValueError(
                f"{where} lacks {missing}; "
                f"was it saved by another optimizer than {type(self).__name__}?"
            )
        group = {k: v for k, v in self.param_groups[g].items() if k in OUR_SETTINGS} | saved
        if (found := group.pop(_FORMAT_KEY, 1)) not in (1, _FORMAT):
            raise ValueError(
                f"{where} has format {found!r}, but this release reads 1 and {_FORMAT}; "
                "upgrade kernel-ladder"
            )
        _checks.check_settings(group, f"{where}: ")
        return group

    def _checked_entries(
        self, groups: list[Group], states: dict[Any, State]
    ) -> Iterator[tuple[Group, Tensor, Any]]:
        """Yield each parameter that has saved state, with its group and its key there."""
        for g, group in enumerate(groups):
            for i, key in enumerate(group["params"]):
                if state := states.get(key):
                    param = self.param_groups[g]["params"][i]
                    name = f"loaded state dict: {_checks.name_of(self.param_groups, g, i)}"
                    if not torch.nn.parameter.is_lazy(param):
                        _checks.check_fit(state, self._arrays, param, name, ValueError)
                    if _state.is_packed(state) and not _state.is_plain(_sharded.local(param)):
                        raise ValueError(
                            f"{name} is updated by torch's code, which cannot use packed state; "
                            "save with torch_state_dict()"
                        )
                    yield group, param, key

    def _adopted(self, saved: State, group: Group, param: Tensor) -> State:
        """Return a copy on the parameter's device and in its layout, where kernels are fastest."""
        shard = _sharded.local(param)
        if shard is not param:
            saved = _state.unpacked(saved, self._arrays)
        state = {}
        for key, value in saved.items():
            if key == "step" or key.endswith("_scales"):
                state[key] = torch.as_tensor(value).detach().clone()
            else:
                part = _sharded.part_for(value.detach(), param)
                state[key] = torch.empty_like(shard, dtype=part.dtype).copy_(part)
        _state.conform(state, self._arrays, group, shard)
        return _sharded.spread_state(state, param)
