"""The door to the C++ module, and what it leaves to Python: streams and tensor options."""

from typing import Any

import torch
from torch import Tensor, cuda

from . import _C
from ._attach import attach

attach()

SGD, ADAGRAD, ADAM = range(3)  # ladder::Rule
_HOST, _NO_DEVICE = -1, -2  # any other device is a GPU's index

#: Whether this build has kernels for the GPUs of this torch. ROCm's torch calls them "cuda" too.
HAS_GPU_KERNELS = _C.gpu == ("hip" if torch.version.hip else "cuda")

#: The kernels' work, the devices that it uses, and the (group, index) of each parameter that has a
#: gradient but is not part of it. It holds addresses: run it before a tensor gets new storage.
Plan = tuple[object, set[int], list[tuple[int, int]]]


def backend() -> str:
    """Return the name of the back end that updates CPU tensors.

    It is ``"avx512"``, ``"avx2"``, ``"neon"`` or ``"scalar"``, whichever is the fastest here,
    unless the environment variable ``LADDER_BACKEND`` names one of them or ``"gpu-sim"``.

    Raises:
        ValueError: ``LADDER_BACKEND`` names one that this machine or build lacks.
    """
    return _C.backend()


def is_capturing() -> bool:
    """Whether a CUDA graph is being recorded."""
    return cuda.is_initialized() and cuda.is_current_stream_capturing()


def readable(value: Any, name: str, group: int, device: int) -> Tensor | float:
    """Turn a setting that is no float into one, or into a tensor that ``device`` can read."""
    is_tensor = isinstance(value, Tensor)
    if not hasattr(value, "__float__") or (
        is_tensor and (value.numel() != 1 or value.is_complex())
    ):
        raise TypeError(
            f"param_groups[{group}]: {name} is {value!r}, but must be a real number or a "
            "1-element tensor"
        )
    if not is_tensor:
        return float(value)
    if device == _NO_DEVICE:  # only the check was wanted
        return 0.0
    if value.is_cpu and is_capturing():
        raise RuntimeError(
            f"param_groups[{group}]: {name} is a CPU tensor, whose changes a CUDA graph would "
            "never see; move it to the GPU"
        )
    if device == _HOST or not value.is_cuda:
        return float(value.item())
    dtype = torch.float32 if value.dtype == torch.float32 else torch.float64
    moved: Tensor = value.detach().to(torch.device("cuda", device), dtype, non_blocking=True)
    return moved


def run(plan: Plan, factor: Tensor | None = None) -> None:
    """Update the parameters of ``plan``. Gradients count ``factor`` times; NaN skips the step."""
    work, devices, _ = plan
    for gpu in devices:  # GPUs go first, and work while the CPU does
        if gpu == _HOST:
            continue
        with cuda.device(gpu):
            there = None if factor is None else factor.to(f"cuda:{gpu}", non_blocking=True)
            # Asked for at every step: a graph is captured on a stream of its own.
            stream = cuda.current_stream().cuda_stream
            _C.run(work, 1, gpu, stream, 0 if there is None else there.data_ptr())
    if _HOST in devices:
        _C.run(work, 1 if factor is None else factor.item())
