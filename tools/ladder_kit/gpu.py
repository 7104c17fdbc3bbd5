"""What a test needs from a GPU, and a stand-in that lets the same test be rehearsed on the CPU."""

import contextlib
from collections.abc import Callable, Iterator

import torch


class StandIn:
    """Runs a GPU test's own lines on CPU tensors. It proves nothing about streams or graphs."""

    device = torch.device("cpu")
    huge = 2**16 + 5  #: elements of a very large tensor

    @contextlib.contextmanager
    def busy_side_stream(self) -> Iterator[None]:
        yield

    @contextlib.contextmanager
    def no_synchronising(self) -> Iterator[None]:
        yield

    def capture(self, work: Callable[[], object]) -> Callable[[], object]:
        return work


class Gpu(StandIn):
    """The real thing."""

    device = torch.device("cuda")
    huge = 2**31 + 5

    @contextlib.contextmanager
    def busy_side_stream(self) -> Iterator[None]:
        """Work in a stream that starts late: a kernel in any other stream would run too early."""
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(200_000_000)
            yield
        torch.cuda.synchronize()

    @contextlib.contextmanager
    def no_synchronising(self) -> Iterator[None]:
        """Make it an error for the host to wait for the GPU."""
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")

    def capture(self, work: Callable[[], object]) -> Callable[[], object]:
        """Record ``work`` in a CUDA graph without running it, and return the replay."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()
        return graph.replay
