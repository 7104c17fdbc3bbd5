"""Print the C++ that torch.compile writes for (a * b).sum() on this machine."""

import re

import torch
from torch import Tensor
from torch._inductor.cpu_vec_isa import pick_vec_isa
from torch._inductor.utils import run_and_get_code


def unfused(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum()


def main() -> None:
    torch.set_num_threads(1)  # the same loop, with less around it
    _, (module,) = run_and_get_code(torch.compile(unfused), *torch.randn(2, 1 << 20).unbind())
    print(f"// torch {torch.__version__}, vectors: {pick_vec_isa() or 'NONE, its probe failed'}")
    for name, code in re.findall(r"(cpp_fused\w+) = .*?'''(.*?)'''", module, re.DOTALL):
        print(f"// {name}{code}")


if __name__ == "__main__":
    main()
