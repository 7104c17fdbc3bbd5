"""add2 as a PyTorch operator: ``torch.ops.add2_setuptools.add2``."""

import importlib.util
from pathlib import Path
from typing import Any

import torch  # first: this loads the libraries that ours links
from torch import Tensor

__all__ = ["add2"]


def _load() -> None:
    library = importlib.util.find_spec(f"{__name__}._C")
    if library is None or library.origin is None:
        raise ImportError(f"{__name__} has not been built; run `pip install .` in its folder")
    built_for = Path(library.origin).with_name("built_for_torch.txt").read_text()
    if built_for != torch.__version__:  # torch's C++ interface changes with each release
        raise ImportError(
            f"{__name__} was built for torch {built_for}, but this is torch {torch.__version__}; "
            "build it again with `pip install --force-reinstall --no-deps .` in its folder"
        )
    torch.ops.load_library(library.origin)


_load()
_op = torch.ops.add2_setuptools.add2.default


def add2(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a + b`` for two float tensors of the same shape, dtype and device."""
    out: Tensor = _op(a, b)
    return out


# [vmap]
@torch.library.register_vmap(_op)
def _add2_vmap(info: Any, dims: tuple[int | None, ...], *inputs: Tensor) -> tuple[Tensor, int]:
    """Add a whole batch in one call. ``dims`` says where each input has its batch, if anywhere."""
    a, b = (
        x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)
        for x, dim in zip(inputs, dims, strict=True)
    )
    return add2(a, b), 0


# [/vmap]
