"""All that ``patch`` assumes of torch and its neighbours beyond their documented interfaces."""

from typing import Any

import torch
from torch import Tensor, nn

#: Where accelerate keeps a module's forward when it wraps it, as it does for ``device_map``.
WRAPPED_FORWARD = "_old_forward"
#: The function, in ``trl.trainer.utils``, by which TRL's trainers go round a model's head.
TRL_HEAD = "_ChunkedLogProbFunction"

# Inside these, a tensor subclass's __torch_function__ or __torch_dispatch__ is not called.
without_torch_function = torch._C.DisableTorchFunctionSubclass
without_torch_dispatch = torch._C._DisableTorchDispatch


def _is_dynamo_at_work() -> bool:
    return torch.compiler.is_compiling() or torch._guards.CompileContext.try_get() is not None


#: True also while torch.compile only looks at a function's inputs. torch 2.11's own is not.
is_compiling = torch.compiler.is_compiling if torch.__version__ >= "2.14" else _is_dynamo_at_work


def without_memory(kind: Any, layout: Tensor, device: torch.device, error: str) -> Any:
    """Return a tensor of that subclass with the shape, strides and dtype of ``layout``.

    Code that reaches for its memory gets ``error``, where it would otherwise crash.
    """
    geometry = layout.shape, layout.stride(), layout.storage_offset()
    made = Tensor._make_wrapper_subclass(kind, *geometry, dtype=layout.dtype, device=device)
    with without_torch_function():
        torch._C._set_storage_data_ptr_access_error_msg(made.untyped_storage()._cdata, error)
    return made


def version_of(x: Tensor) -> int:
    """Return the count of its changes in place. A tensor of inference mode keeps none."""
    return 0 if x.is_inference() else x._version


def has_own_hooks(module: nn.Module) -> bool:
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    )


def is_watched(module: nn.Module) -> bool:
    """Whether anybody would notice if the module were not called."""
    everywhere = nn.modules.module
    return has_own_hooks(module) or bool(
        everywhere._global_forward_hooks
        or everywhere._global_forward_pre_hooks
        or everywhere._global_backward_hooks
        or everywhere._global_backward_pre_hooks
    )


def attention_implementation(module: nn.Module) -> str | None:
    """transformers takes this as an argument, and has no public way to read it back."""
    return getattr(getattr(module, "config", None), "_attn_implementation", None)
