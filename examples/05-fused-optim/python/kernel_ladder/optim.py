"""Drop-in replacements for ``torch.optim``'s SGD, Adagrad, Adam and AdamW.

Each is a subclass of torch's, with its arguments, defaults, errors and state keys. ``foreach`` and
``fused`` are accepted, and the step is fused whatever they say. Each also takes these keywords:

``max_grad_norm``
    Clip the norm of all gradients together to this. A norm that is not finite skips the step.
``extra_weight_bits``
    8 or 16: bfloat16 and float16 weights keep that many hidden bits, so small updates add up.
``state_dtype``
    ``torch.float32``, ``torch.bfloat16``, or ``torch.int8`` with a scale for each 32 elements.
"""

import inspect
from typing import Any, TypeVar

import torch
from torch import Tensor

from . import _checks, _native, _sharded, _state
from ._checkpoints import OUR_SETTINGS, Checkpoints
from ._in_backward import step_in_backward
from ._state import Group, State

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "step_in_backward"]


class _Optimizer(Checkpoints):
    """Adds our settings to torch's. Those that are not given appear in no group."""

    def __init__(
        self,
        *args: Any,
        max_grad_norm: float | None = None,
        extra_weight_bits: int = 0,
        state_dtype: torch.dtype | None = None,
        **kwargs: Any,
    ) -> None:
        ours = dict(zip(OUR_SETTINGS, (max_grad_norm, extra_weight_bits, state_dtype), strict=True))
        _checks.check_settings(ours)
        super().__init__(*args, **kwargs)
        given = {key: value for key, value in ours.items() if value}
        self.defaults.update(given)
        for g, group in enumerate(self.param_groups):
            group.update(given | group)
            _checks.check_settings(group, f"param_groups[{g}]: ")
        self._after_init()

    def _after_init(self) -> None:
        pass

    def add_param_group(self, param_group: Group) -> None:
        if isinstance(param_group, dict):
            where = f"param_groups[{len(self.param_groups)}]: "
            _checks.check_settings(self.defaults | param_group, where)
        super().add_param_group(param_group)


_Class = TypeVar("_Class", bound=type[_Optimizer])


def _with_signature(cls: _Class) -> _Class:
    """Show torch's arguments and ours to ``help()``, and to tools that build from a signature."""

    def init(self: _Optimizer, *args: Any, **kwargs: Any) -> None:
        _Optimizer.__init__(self, *args, **kwargs)

    theirs = inspect.signature(getattr(torch.optim, cls.__name__).__init__)
    ours = map(inspect.signature(_Optimizer.__init__).parameters.__getitem__, OUR_SETTINGS)
    init.__dict__["__signature__"] = theirs.replace(parameters=[*theirs.parameters.values(), *ours])
    cls.__init__ = init  # type: ignore[method-assign]
    return cls


@_with_signature
class SGD(_Optimizer, torch.optim.SGD):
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
        return all(state.get(key) is None for key in ("momentum_buffer", "momentum_buffer_codes"))

    def _start_state(self, state: State, group: Group, param: Tensor) -> None:
        state.pop("step", None)
        _state.start_array(state, "momentum_buffer", group, param)
        if isinstance(group["dampening"], Tensor) or group["dampening"] != 0:
            state["step"] = _state.step_count(param)  # the first gradient is not dampened

    def _tidy_state(self, state: State) -> None:
        if "momentum_buffer_codes" not in state:  # torch's SGD keeps no count, but int8 needs one
            state.pop("step", None)


@_with_signature
class Adagrad(_Optimizer, torch.optim.Adagrad):
    """Adagrad, with the arguments of ``torch.optim.Adagrad``."""

    _torch_class = torch.optim.Adagrad
    _rule = _native.ADAGRAD
    _arrays = ("sum",)
    _required_settings = ("lr", "weight_decay", "lr_decay", "eps")

    def _after_init(self) -> None:
        # torch makes this state at once, in the parameter's dtype.
        for group in self.param_groups:
            for param in group["params"]:
                shard = _sharded.local(param)
                if _state.is_plain(shard) and not self.defaults["differentiable"]:
                    state: State = {}
                    self._start_state(state, group, shard)
                    _state.conform_low_bits(state, group, shard)
                    self.state[param] = _sharded.spread_state(state, param)

    def _start_state(self, state: State, group: Group, param: Tensor) -> None:
        state["step"] = _state.step_count(param)
        _state.start_array(state, "sum", group, param, self.defaults["initial_accumulator_value"])

    def _refusal(self, group: Group, grad: Tensor) -> str | None:
        if grad.is_sparse and group["weight_decay"] != 0:
            return "weight_decay option is not compatible with sparse gradients"
        return None


@_with_signature
class Adam(_Optimizer, torch.optim.Adam):
    """Adam, with the arguments of ``torch.optim.Adam``."""

    _torch_class = torch.optim.Adam
    _rule = _native.ADAM
    _arrays = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")
    _required_settings = ("lr", "weight_decay", "eps", "betas")

    def _arrays_in_use(self, group: Group) -> tuple[str, ...]:
        return self._arrays if group["amsgrad"] else self._arrays[:2]

    def _start_state(self, state: State, group: Group, param: Tensor) -> None:
        state["step"] = _state.step_count(param)
        for array in self._arrays_in_use(group):
            _state.start_array(state, array, group, param)

    def _refusal(self, group: Group, grad: Tensor) -> str | None:
        if grad.is_sparse:
            return "Adam does not support sparse gradients, please consider SparseAdam instead"
        return None


@_with_signature
class AdamW(Adam, torch.optim.AdamW):
    """Adam with decoupled weight decay, with the arguments of ``torch.optim.AdamW``."""
