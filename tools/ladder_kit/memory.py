"""The process's peak memory, on Linux."""

from pathlib import Path


def peak_megabytes(*, reset: bool = False) -> float:
    """Return the most that has been resident. ``reset`` starts again from what is resident now."""
    if reset:
        Path("/proc/self/clear_refs").write_text("5")
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
