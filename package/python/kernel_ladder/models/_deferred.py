"""Logits that are made only when somebody reads them.

To autograd, ``DeferredLogits`` is an ordinary result of a linear layer, so whatever is done with it
is differentiated rightly. Only its values are missing. Reshaping it, slicing its rows and widening
it put them off further, ``cross_entropy`` does without them, and anything else makes them.
"""

import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .. import ops
from ..ops import _linear, _shared
from ._product import CURE, Product
from ._report import Patch
from ._torch_internals import (
    is_compiling,
    without_memory,
    without_torch_dispatch,
    without_torch_function,
)

aten = torch.ops.aten
_KEEPS_ROWS = {"view", "_unsafe_view", "unsqueeze", "alias", "clone", "_to_copy"}
_PICKS_ROWS = {"slice", "select"}
_MADE_OF_THOSE = {"to", "reshape", "flatten", "contiguous"}  # inference mode hands them over whole
# These reach a tensor's memory by no operator.
_RAW = {"numpy", "tolist", "data_ptr", "const_data_ptr", "untyped_storage", "storage", "__array__"}
_RAW |= {"apply_", "map_", "map2_", "__dlpack__", "__reduce_ex__", "__deepcopy__"}
_RAW |= {"__format__", "share_memory_"}
_BYPASSED = f"the loss was computed without these logits, so they get no gradient from it; {CURE}"
_NO_MEMORY = f"these logits were put off, and have no memory; pass logits.detach(), or {CURE}"


class DeferredLogits(Tensor):
    product: Product
    recipe: Callable[[], Tensor]
    made: Tensor
    rows: Tensor | None  # of the head's input, in this tensor's order. None for all of them
    # Its grad_fn, in a tuple, if we saw every step from the head to here. A custom autograd
    # Function goes round __torch_function__, and our loss must not go round its backward.
    history: tuple[Any] | None

    @staticmethod
    def __new__(
        cls: Any,
        product: Product,
        layout: Tensor,
        recipe: Callable[[], Tensor],
        rows: Tensor | None,
    ) -> "DeferredLogits":
        self: DeferredLogits = without_memory(cls, layout, product.device, _NO_MEMORY)
        self.product, self.recipe, self.rows, self.history = product, recipe, rows, None
        product.members.append(weakref.ref(self))
        return self

    def plain(self, why: str) -> Tensor:
        """Return an ordinary tensor with the same values, memory and gradient."""
        self.product.make(why)
        with without_torch_function():
            if not self.requires_grad:
                return self.made
            with torch.enable_grad():
                return self.view_as(self)

    # With these two, a function under torch.compile can take the logits. It gets them made.
    def __tensor_flatten__(self) -> tuple[list[str], None]:
        self.product.make("a compiled function read the logits")
        return ["made"], None

    @staticmethod
    def __tensor_unflatten__(inner: dict[str, Tensor], *_: Any) -> Any:
        self = without_memory(DeferredLogits, inner["made"], inner["made"].device, _NO_MEMORY)
        self.made, self.history, self.product = inner["made"], None, Product.__new__(Product)
        self.product.is_made, self.product.lock = True, threading.RLock()
        return self

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        made = self.plain("the logits were printed")
        return repr(made) if type(self.made) is Tensor else "DeferredLogits(of a tracer)"

    def _is_straight_from_the_head(self) -> bool:
        is_leaf = self.requires_grad and self.grad_fn is None
        return self.history is not None and self.history[0] is self.grad_fn and not is_leaf

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if is_compiling():
            with without_torch_function():
                return func(*args, **kwargs or {})
        kwargs, first, name = kwargs or {}, args[0] if args else None, getattr(func, "__name__", "")
        with without_torch_function():
            if func is torch.autograd.grad and any(
                isinstance(x, cls) and x.product.is_bypassed for x in args[1]
            ):
                raise RuntimeError(_BYPASSED)
            if not isinstance(first, cls):
                return func(*args, **kwargs)
            if name in _RAW:
                return func(first.plain(f"{name} read the logits"), *args[1:], **kwargs)
            if name == "__set__" and func.__self__.__name__ == "data":
                raise RuntimeError(f"the logits' data cannot be replaced; {CURE}")
            wants_gradient = name in ("register_hook", "retain_grad")
            if wants_gradient and first.product.is_bypassed and not _is_of_fsdp(*args[1:2]):
                raise RuntimeError(_BYPASSED)
            first.product.has_hooks |= wants_gradient
            with first.product.lock:
                if func is nn.functional.cross_entropy and not first.product.is_made:
                    return first._cross_entropy(*args[1:], **kwargs)
            out = func(*args, **kwargs)
            if isinstance(out, cls) and out.history is None and first._is_straight_from_the_head():
                out.history = (out.grad_fn,)
            return out

    def _cross_entropy(self, target: Tensor, **options: Any) -> Tensor:
        product = self.product
        ours = {key: options[key] for key in ("ignore_index", "reduction", "label_smoothing")}
        obstacle = None
        if (
            any(value is not None for key, value in options.items() if key not in ours)
            or (self.dim(), target.dtype, target.device) != (2, torch.int64, self.device)
            or target.shape != self.shape[:1]
            or _shared.obstacle(product.hidden, target)
        ):
            obstacle = "its cross_entropy has class weights, soft targets or more dimensions"
        elif torch.is_grad_enabled() and (
            product.has_hooks or not self._is_straight_from_the_head()
        ):
            obstacle = "a hook or a custom autograd Function wants the logits' gradient"
        elif not product.is_current():
            obstacle = "the head has changed since it was called"
        elif product.has_left_the_model and ours["reduction"] == "none":
            # A reference model's logits are made, and the two must agree to the bit.
            obstacle = "each token's loss is taken outside the model"
        if obstacle:
            return nn.functional.cross_entropy(self.plain(obstacle), target, **options)

        product.before_loss()
        dtype = self.dtype
        if _shared.autocast_dtype(self):
            dtype = torch.promote_types(dtype, torch.float32)
        with (
            torch.autocast(self.device.type, enabled=False),
            torch.set_grad_enabled(torch.is_grad_enabled() and self.requires_grad),
        ):
            hidden = product.hidden.flatten(0, -2)
            hidden = hidden if self.rows is None else hidden[self.rows]
            loss = ops.linear_cross_entropy(
                hidden, product.weight, target, bias=product.bias, **ours
            )
        product.has_loss = product.report.count("linear_cross_entropy")
        product.is_bypassed |= loss.requires_grad
        return loss.to(dtype)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs, first, name = kwargs or {}, args[0] if args else None, func.name().split("::")[1]
        name = name.partition(".")[0]
        if isinstance(first, cls) and not first.product.is_made:
            if name in _MADE_OF_THOSE:
                return func.decompose(*args, **kwargs)
            with first.product.lock:
                if (later := first._put_off(name, func, args[1:], kwargs)) is not None:
                    return later

        def values(x: Any) -> Any:
            if isinstance(x, cls):
                x.product.make(f"{name} read the logits")
                return x.made
            return type(x)(map(values, x)) if type(x) in (list, tuple) else x

        out = func(*values(args), **{key: values(x) for key, x in kwargs.items()})
        if isinstance(first, cls) and torch.Tag.inplace_view in func.tags:  # such as squeeze_
            with without_torch_dispatch():
                func(*args, **kwargs)
        return out

    def _put_off(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Tensor | None:
        """Return the operator's result with no values, if it is still whole rows of the logits."""
        if self.product.is_made or name not in _KEEPS_ROWS | _PICKS_ROWS or func is aten.view.dtype:
            return None
        # Outside the model, only a loss to come is worth waiting for. accelerate widens any output.
        product = self.product
        awaits_loss = self.requires_grad and torch.is_grad_enabled() and not product.has_loss
        if product.has_left_the_model and not (awaits_loss or name == "_to_copy"):
            return None
        if kwargs.get("device", self.device) != self.device or kwargs.get("pin_memory"):
            return None
        span = self.storage_offset() + sum(
            n * s for n, s in zip(self.shape, self.stride(), strict=True)
        )
        layout = torch.empty(span, dtype=self.dtype, device="meta")
        layout = layout.as_strided(self.shape, self.stride(), self.storage_offset())
        layout = func(layout, *args, **{key: x for key, x in kwargs.items() if key != "device"})
        is_exact = layout.dtype in (self.dtype, _shared.math_type(self))
        if not is_exact or layout.shape[-1:] != self.shape[-1:]:
            return None
        rows = self.rows
        if name in _PICKS_ROWS and layout.numel() != self.numel():
            if args[0] % self.dim() == self.dim() - 1:
                return None
            if rows is None:
                rows = torch.arange(self.shape[:-1].numel(), device=self.device)
            rows = func(rows.view(*self.shape[:-1], 1), *args).flatten()
        return DeferredLogits(self.product, layout, lambda: func(self.made, *args, **kwargs), rows)


def _is_of_fsdp(hook: Any = None) -> bool:
    """FSDP hooks every output, to learn that backward has begun. The loss's hook tells it that."""
    function = getattr(hook, "func", hook)  # of a functools.partial
    return str(getattr(function, "__module__", "")).startswith("torch.distributed.")


class _Head(torch.autograd.Function):
    @staticmethod
    def forward(hidden: Tensor, weight: Tensor, bias: Tensor | None, product: Product) -> Tensor:
        layout = hidden.new_empty(*hidden.shape[:-1], len(weight), device="meta")
        return DeferredLogits(product, layout, product.multiply, None)

    setup_context = staticmethod(_linear.save)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return *_linear.gradients(ctx, grads[0], ops.linear), None


def defer(hidden: Tensor, weight: Tensor, bias: Tensor | None, report: Patch) -> DeferredLogits:
    inputs = _shared.checked("linear", "lower", x=hidden, weight=weight, bias=bias)
    product = Product(
        inputs[0], inputs[1], inputs[2], inputs[1] is not weight, report
    )  # autocast copies
    logits: DeferredLogits = _Head.apply(*inputs, product)
    logits.history = (logits.grad_fn,)
    product.watch_for_a_gradient()
    return logits
