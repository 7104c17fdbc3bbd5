"""The ``step`` that all four optimizers share."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.autograd import profiler
from torch.compiler import is_dynamo_compiling
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

from . import _C, _clipping, _detours, _sharded
from ._native import Plan, is_capturing, readable, run
from ._state import LOW_BITS, STATE_DTYPES, Group, State, codes_key, scales_key


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap ``step`` as torch would, but skip the wrapper when no hook or profiler needs it."""
    watched = torch.optim.Optimizer.profile_hook_step(step)

    @functools.wraps(step)
    def wrapper(self: "FusedStep", *args: Any, **kwargs: Any) -> Any:
        is_watched = (
            self._optimizer_step_pre_hooks
            or self._optimizer_step_post_hooks
            or _global_optimizer_pre_hooks
            or _global_optimizer_post_hooks
            or profiler._is_profiler_enabled
        )
        # If a subclass has a step of its own, torch has wrapped that one, and it ran the hooks.
        if is_watched and type(self).step.__code__ is not watched.__code__:
            return watched(self, *args, **kwargs)
        return step(self, *args, **kwargs) if args or kwargs else step(self)  # a cheaper call

    wrapper.hooked = True  # type: ignore[attr-defined]
    return wrapper


class FusedStep(torch.optim.Optimizer):
    """Goes in front of a ``torch.optim`` class, and replaces its step with our kernels."""

    _torch_class: ClassVar[type[torch.optim.Optimizer]]
    _rule: ClassVar[int]
    _arrays: ClassVar[tuple[str, ...]]  # the state keys of all the rule's arrays

    _steps_in_backward = False

    #: With ``max_grad_norm``, the norm of the last step's gradients: unscaled, and before clipping.
    grad_norm: Tensor | None = None

    # GradScaler then leaves unscaling and skipping to us, and need not synchronise.
    _step_supports_amp_scaling = True

    @functools.cached_property
    def _keys(self) -> tuple[tuple[str, str, str], ...]:
        return tuple((a, codes_key(a), scales_key(a)) for a in self._arrays)

    def _arrays_in_use(self, group: Group) -> tuple[str, ...]:
        return self._arrays

    def _needs_start(self, state: State) -> bool:
        return not state.keys() - {LOW_BITS}

    def _start_state(self, state: State, group: Group, param: Tensor) -> None:
        """Fill in the state of a parameter that has its first gradient."""
        raise NotImplementedError

    def _refusal(self, group: Group, grad: Tensor) -> str | None:
        """Return why torch's code would stop at this gradient, halfway through a step."""
        return None

    @_with_hooks
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Perform one optimization step.

        Args:
            closure: Evaluates the model again and returns the loss, which ``step`` returns.
        """
        if self._steps_in_backward and "found_inf" in self.__dict__:
            raise RuntimeError(
                "step_in_backward has applied gradients that GradScaler had scaled; it cannot be "
                "used with loss scaling"
            )
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        if is_dynamo_compiling():  # it is one fused kernel already: leave it as it is
            self._update_uncompiled()
        else:
            self._update()
        return loss

    # [update]
    def _update(self) -> None:
        if is_capturing():
            self._check_capture()
        own, state, groups = self.__dict__, self.state, self.param_groups
        may_run = not self.defaults["differentiable"]
        plan = _C.plan(self._rule, self._keys, own, state, groups, STATE_DTYPES, readable, may_run)
        if plan is None:  # all was on the CPU, with no clipping and no detour: C++ has run it
            return
        max_norm = _clipping.max_norm_of(groups)
        if plan[2] or not may_run:
            self._update_with_detours(plan[2], max_norm)
        elif max_norm is None:
            run(plan)
        else:
            grads = [g for group in groups for p in group["params"] if (g := p.grad) is not None]
            run(plan, self._clip(grads, max_norm))

    # [/update]

    def _plan(self, state: dict[Tensor, State], groups: list[Group]) -> Plan:
        return _C.plan(self._rule, self._keys, self.__dict__, state, groups, STATE_DTYPES, readable)

    _sum_squares = staticmethod(_clipping.sum_squares)

    def _clip(self, grads: list[Tensor], max_norm: float) -> Tensor:
        """Set ``grad_norm``, and return the factor for these gradients."""
        scale = self.__dict__.get("grad_scale")
        norm, factor = _clipping.norm_and_factor(self._sum_squares(grads), max_norm, scale)
        self.grad_norm = norm if grads and grads[0].dtype == torch.float64 else norm.float()
        return factor

    def _shadow(self, groups: list[Group], state: Any) -> "FusedStep":
        """Return this optimizer as it would be with other groups and state."""
        shadow = object.__new__(type(self))
        shadow.__dict__.update(self.__dict__, param_groups=groups, state=state)
        shadow.__dict__.pop("_hints", None)
        return shadow

    @torch.compiler.disable
    def _update_uncompiled(self) -> None:
        self._update()

    def _update_with_detours(self, rest: list[tuple[int, int]], max_norm: float | None) -> None:
        has_shards = any(_sharded.is_sharded(self.param_groups[g]["params"][i]) for g, i in rest)
        if has_shards and not self.defaults["differentiable"]:
            _sharded.step(self)
        else:
            _detours.step(self, rest, max_norm)

    def _tidy_state(self, state: State) -> None:
        """Drop what was needed only until the parameter was known to have been updated."""

    def _check_capture(self) -> None:
        for g, group in enumerate(self.param_groups):
            if not group.get("capturable", True):
                raise RuntimeError(
                    f"Attempting CUDA graph capture of step() for an instance of "
                    f"{type(self).__name__} but param_groups' capturable is False."
                )
            if any(p.is_cpu and p.grad is not None for p in group["params"]):
                raise RuntimeError(
                    f"param_groups[{g}] has a parameter on the CPU, which a CUDA graph's replay "
                    "would not update; give it an optimizer of its own"
                )
