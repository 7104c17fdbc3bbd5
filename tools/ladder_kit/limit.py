"""A call that moves a kernel's bytes and does nothing else: no kernel can be much faster."""

import ctypes
import functools
import itertools
import os
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from .timing import Call, race


class Traffic(NamedTuple):
    """Dense tensors of one size in bytes, and what a kernel does with them."""

    read: Sequence[Tensor] = ()
    update: Sequence[Tensor] = ()
    write: Sequence[Tensor] = ()

    def first(self) -> Tensor:
        return [*self.read, *self.update][0]

    def bytes_moved(self) -> int:
        return self.first().nbytes * (len(self.read) + 2 * len(self.update) + len(self.write))


def limit_of(traffic: list[Traffic]) -> Call:
    """Return the call. On a GPU it is a copy of as many bytes; on a CPU, limit.cpp at its best."""
    first = traffic[0].first()
    if first.is_cuda:
        half = sum(t.bytes_moved() for t in traffic) // 2
        source = torch.randint(256, (half,), dtype=torch.uint8, device=first.device)
        return functools.partial(torch.empty_like(source).copy_, source)

    # A pass that only reads comes first and by itself, so that threads share each pass evenly.
    reading = [t for t in traffic if not (t.update or t.write)]
    if 0 < len(reading) < len(traffic):
        passes = limit_of(reading), limit_of([t for t in traffic if t.update or t.write])
        return lambda: [one() for one in passes]

    fields: list[int] = []
    for t in traffic:
        for tensors, places in ((t.read, 2), (t.update, 3), (t.write, 1)):
            fields += [x.data_ptr() for x in tensors] + [0] * (places - len(tensors))
        fields.append(t.first().nbytes)
    sets = (ctypes.c_int64 * len(fields))(*fields)
    size = sum(t.first().nbytes for t in traffic)
    calls = {}
    for lines_ahead, by_page in itertools.product((0, 8, 32), (False, True)):
        prefetch = f"{lines_ahead=}, {by_page=}"
        work = (ctypes.c_int64 * 12)(ctypes.addressof(sets), len(traffic), lines_ahead, by_page)
        calls[prefetch] = _on_torch_threads(size, _library().touch_range, work)
        calls[prefetch].__dict__["keeps_alive"] = sets, traffic
    return _fastest(calls)


def _fastest(calls: dict[str, Call]) -> Call:
    seconds = race(calls, rounds=15)
    return calls[min(calls, key=lambda name: statistics.median(seconds[name]))]


def peak_of(flops: int) -> Call:
    """Return a call that does so many float32 operations, in registers."""
    return _on_torch_threads(flops, _library().compute_range, None)


def _on_torch_threads(size: int, task: object, context: object) -> Call:
    span = [ctypes.c_int64(n) for n in (0, size, 1 << 17)]
    stable_abi = ctypes.CDLL("libtorch_cpu.so")  # importing torch has loaded it
    return functools.partial(stable_abi.torch_parallel_for, *span, task, context)


@functools.cache
def _library() -> ctypes.CDLL:
    source = Path(__file__).resolve().with_suffix(".cpp")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "limit.so")
        flags = ["-std=c++20", "-O3", "-ffp-contract=fast", "-falign-loops=64", "-shared", "-fPIC"]
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", library], check=True)
        return ctypes.CDLL(str(library))
