from collections.abc import Callable
from typing import Any, TypeAlias, overload

from torch import Tensor, dtype

from ._native import Plan

_Keys: TypeAlias = tuple[tuple[str, str, str], ...]
_Readable: TypeAlias = Callable[[Any, str, int, int], Tensor | float]

gpu: str  # the GPU kernels in this build: "cuda", "hip" or ""
state_block: int  # how many elements of int8 state share a scale

def attach(
    exchange_api: object,
    parallel_for: int,
    tensor_type: type,
    parameter_type: type,
    grad_descriptor: object,
    increment_version: object,
    /,
    *shortcuts: int,
) -> None: ...
def backend() -> str: ...
@overload
def plan(
    rule: int,
    keys: _Keys,
    attributes: dict[str, Any],
    state: dict[Tensor, Any],
    groups: list[dict[str, Any]],
    dtypes: tuple[dtype, ...],
    readable: _Readable,
    /,
) -> Plan: ...

# With `may_run`, a plan that needs nothing of Python is run at once, and None is returned.
@overload
def plan(
    rule: int,
    keys: _Keys,
    attributes: dict[str, Any],
    state: dict[Tensor, Any],
    groups: list[dict[str, Any]],
    dtypes: tuple[dtype, ...],
    readable: _Readable,
    may_run: bool,
    /,
) -> Plan | None: ...
def run(
    plan: object, factor: float = 1, device: int = -1, stream: int = 0, factor_at: int = 0, /
) -> None: ...

# These two also return the tensors that they left out.
def sum_squares(tensors: tuple[Tensor, ...], /) -> tuple[float, list[Tensor]]: ...
def queue_sum_squares(
    tensors: tuple[Tensor, ...], device: int, stream: int, allocate: Callable[[int], Tensor], /
) -> tuple[Tensor, list[Tensor]]: ...

# These two take the addresses of contiguous CPU tensors.
def convert_state(
    is_packing: bool, values: int, codes: int, scales: int, size: int, is_squares: bool, /
) -> None: ...
def convert_weights(
    is_packing: bool, values: int, visible: int, low: int, size: int, is_float16: bool, bits: int, /
) -> None: ...
