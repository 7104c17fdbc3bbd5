"""The one timing helper."""

import gc
import random
import statistics
import time
from collections.abc import Callable

Call = Callable[[], object]

_SAMPLE_SECONDS = 0.01
_SLOW_SECONDS = 0.2


def race(calls: dict[str, Call], rounds: int, wait: Call | None = None) -> dict[str, list[float]]:
    """Return each call's seconds, once a round. They take turns, so that noise hits all alike.

    ``wait`` returns when a device has done what the calls gave it.
    """
    wait = wait or (lambda: None)

    def sample(call: Call) -> float:
        # A large cache takes many passes to give way to new data. Warming up for a time, not for
        # a count, treats all alike, and finds how many calls fill a sample.
        repeats, warm = 0, time.perf_counter() + _SAMPLE_SECONDS
        while repeats == 0 or time.perf_counter() < warm:
            call()
            wait()
            repeats += 1
        start = time.perf_counter()
        if repeats == 1 and start - warm > _SLOW_SECONDS:  # so long a call does its own warming up
            return start - warm + _SAMPLE_SECONDS
        for _ in range(repeats):
            call()
        wait()
        return (time.perf_counter() - start) / repeats

    for call in calls.values():
        call()  # compiles, where that is left to the first call
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    shuffled = random.Random(0)
    gc.collect()
    for _ in range(rounds):
        for name in shuffled.sample(list(calls), len(calls)):  # so that none always follows another
            seconds[name].append(sample(calls[name]))
    return seconds


def compared(theirs: list[float], ours: list[float]) -> dict[str, float]:
    """Return their median time, and the median and quartiles of theirs / ours, round by round."""
    ratios = [t / o for t, o in zip(theirs, ours, strict=True)]
    low, ratio, high = statistics.quantiles(ratios, n=4, method="inclusive")
    return {"seconds": statistics.median(theirs), "ratio": ratio, "low": low, "high": high}
