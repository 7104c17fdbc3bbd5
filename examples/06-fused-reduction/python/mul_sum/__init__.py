"""``(a * b).sum(dim)`` in one pass, with no temporary."""

import importlib
from collections.abc import Callable, Sequence
from pathlib import Path

import torch  # first: this loads the libraries that ours links
from torch import Tensor
from torch._C import _is_torch_function_mode_enabled as _has_mode
from torch.compiler import is_dynamo_compiling

__all__ = ["mul_sum"]

_built_for = Path(__file__).with_name("built_for_torch.txt").read_text()
if _built_for != torch.__version__:
    raise ImportError(
        f"{__name__} was built for torch {_built_for}, but this is torch {torch.__version__}; "
        "build it again with `cmake --build build --clean-first`"
    )
# Importing the library also registers the operators.
_whole_sum: Callable[[Tensor, Tensor], Tensor] = importlib.import_module(f"{__name__}._C").whole_sum
_op = torch.ops.mul_sum.mul_sum.default


def mul_sum(a: Tensor, b: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """Return ``(a * b).sum(dim)`` for two float tensors of the same shape, dtype and device."""
    # [call]
    # The short way, unless something in Python wants to see the call.
    if (
        dim is None
        and not is_dynamo_compiling()
        and type(a) is type(b) is Tensor
        and not _has_mode()
    ):
        return _whole_sum(a, b)
    return _op(a, b, [dim] if isinstance(dim, int) else dim)
    # [/call]
