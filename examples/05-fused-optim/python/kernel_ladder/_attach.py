"""Introduces the C++ module to the torch that is running. The other side is csrc/torch_abi.h."""

import ctypes
import sys

import torch

from . import _C

# A C++ symbol spells out its argument types, so one that is found is one that we can call.
_SHORTCUTS = (
    (
        "_ZN2at17toDLPackNonOwningERKNS_6TensorEP8DLTensorb",
        "_ZN2at17toDLPackNonOwningERKNS_6TensorEP8DLTensor",  # ignores the last argument
    ),
    ("_ZN2at6native6is_negERKNS_6TensorE",),
    ("_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE",),
    ("_ZNK3c1010TensorImpl4gradEv",),
    ("_Z16THPVariable_WrapRKN2at10TensorBaseE",),
)


def _address(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def _find_shortcuts(library: ctypes.CDLL) -> list[int]:
    probe = torch.empty(0, device="cpu")
    payload = ctypes.c_void_p.from_address(id(probe) + object.__basicsize__)
    found = [[_address(library, n) for n in names if hasattr(library, n)] for names in _SHORTCUTS]
    return [first for first, *_ in found] if all(found) and payload.value == probe._cdata else []


# [attach]
def attach(*, use_shortcuts: bool = True) -> bool:
    """Hand torch's entry points to the C++ module, and return whether it got the shortcuts."""
    # The handle of a loaded library also finds the symbols of those that it links.
    library = ctypes.CDLL("torch_cpu.dll" if sys.platform == "win32" else torch._C.__file__)
    try:
        shortcuts = _find_shortcuts(library) if use_shortcuts else []
        _C.attach(
            torch.Tensor.__dlpack_c_exchange_api__,
            _address(library, "torch_parallel_for"),
            torch.Tensor,
            torch.nn.Parameter,
            torch.Tensor.grad,
            torch.autograd.graph.increment_version,
            *shortcuts,
        )
    except (AttributeError, RuntimeError, ValueError) as error:
        raise ImportError(
            f"kernel_ladder needs torch 2.11 or later, and cannot use torch {torch.__version__} "
            f"({error}); run: pip install --upgrade torch kernel-ladder"
        ) from error
    return bool(shortcuts)


# [/attach]
