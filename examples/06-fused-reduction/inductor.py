"""Print the C++ that torch.compile writes for (a * b).sum() on this machine."""

import functools
import os
import re
import subprocess
import sys

_PROGRAM = """
import torch
torch.set_num_threads(1)  # the same loop, with less around it
torch.compile(lambda a, b: (a * b).sum())(*torch.randn(2, 1 << 20).unbind())
"""


@functools.cache
def inductors_code() -> str:
    """Compile the sum in a process that logs Inductor's output, and return the C++ in that log."""
    logging = {"TORCH_LOGS": "output_code", "TORCH_LOGS_FORMAT": "%(message)s"}
    command = [sys.executable, "-c", _PROGRAM]
    done = subprocess.run(command, env=os.environ | logging, capture_output=True, text=True)
    kernel = re.search(r"(cpp_fused\w+) = .*?'''(.*?)'''", done.stderr, re.DOTALL)
    if done.returncode != 0 or not kernel:
        sys.exit(f"{done.stderr}\ntorch.compile wrote no C++ kernel.")
    return f"// {kernel[1]}{kernel[2]}"


if __name__ == "__main__":
    print(inductors_code())
