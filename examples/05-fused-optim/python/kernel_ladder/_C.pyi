from collections.abc import Callable
from typing import Any

from torch import Tensor

gpu: str  # the GPU kernels in this build: "cuda", "hip" or ""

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
def plan(
    rule: int,
    arrays: tuple[str, ...],
    state: dict[Tensor, Any],
    groups: list[dict[str, Any]],
    grad_scale: object,
    found_inf: object,
    order: bytearray,
    readable: Callable[[Any, str, int, int], Tensor | float],
    /,
) -> tuple[object, set[int], list[tuple[int, int]]]: ...
def run(plan: object, device: int = -1, stream: int = 0, /) -> None: ...
