"""A profile in words, for the terminal and for the page."""

import functools
from pathlib import Path

from ._profile import Cost, Kernel, Place, short_path
from ._requests import KINDS, cause

CAVEAT = "These are counts, not times. They come from PTX: ptxas may still merge or drop accesses."
NO_KERNELS = "No kernel was launched. torch's own operators run on the host, and are not counted."
HEADINGS = ["Access", "Requests", "Cost", "Ideal", "Ratio"]
_WORST_LINES = 4


def facts(kernel: Kernel) -> list[str]:
    """Return a sentence each on the launches, the resources and the work."""
    counts = kernel.total().counts
    threads = " or ".join(str(n) for n in sorted({threads for threads, _ in kernel.shapes}))
    resources = f"{kernel.shared_bytes():,} bytes of shared memory a block"
    if (occupancy := kernel.occupancy()) is not None:
        resources += f"; {kernel.registers} registers, {kernel.spill_bytes} bytes spilled"
        resources += f"; occupancy {occupancy:.0%}"
    lanes = counts["active_lanes"] / counts["warp_instructions"]
    found = [
        f"{kernel.launches:,} launch(es), {kernel.blocks:,} blocks of {threads} threads",
        resources,
        f"{counts['warp_instructions']:,} warp instructions, with {lanes:.1f} of 32 lanes active",
    ]
    local = counts["local_load_requests"] + counts["local_store_requests"]
    others = {
        name: counts[name.replace("-", "_")] for name in ("multiply-adds", "barriers", "atomics")
    }
    others["requests to local memory"] = local
    if work := [f"{count:,} {name}" for name, count in others.items() if count]:
        found.append(", ".join(work))
    if intensities := kernel.intensities():
        found.append(
            "{:.3g} operations a byte of global memory, or {:.3g} with a perfect cache".format(
                *intensities
            )
        )
    return found


def cells(cost: Cost) -> list[str]:
    """Return a row under HEADINGS."""
    return [
        cost.kind.replace("_", " "),
        f"{cost.requests:,}",
        f"{cost.actual:,} {KINDS[cost.kind]}",
        f"{cost.ideal:,}",
        f"{cost.ratio:.2f}x",
    ]


@functools.cache
def _lines_of(file: str) -> list[str]:
    path = Path(file)
    return path.read_text("utf-8-sig", "replace").split("\n") if path.is_file() else []


def source_of(place: Place) -> str:
    return "".join(_lines_of(place.file)[place.line - 1 : place.line]).rstrip()


def _printable(text: str) -> str:
    """A source file must not be able to send control codes to the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _of_kernel(kernel: Kernel) -> list[str]:
    out = [kernel.name, *(f"  {fact}" for fact in facts(kernel))]
    if costs := kernel.total().costs():
        rows = [HEADINGS, *map(cells, costs)]
        out += ["", *("  {:<13} {:>11} {:>22} {:>11} {:>7}".format(*row) for row in rows)]
    for places, cost, request in kernel.waste()[:_WORST_LINES]:
        out += ["", *["  (compile with -lineinfo to see the line)"] * (not places)]
        # The access itself, and if that is in a function, each call that leads there.
        for depth, place in enumerate(dict.fromkeys(places)):
            out += [
                f"  {'inlined at ' * (depth > 0)}{short_path(place.file)}:{place.line}",
                f"    {source_of(place).strip()}",
            ]
        kind, unit = cost.kind.replace("_", " "), KINDS[cost.kind]
        out.append(f"    {kind}: {cost.ratio:.1f}x the ideal {unit}. {cause(request)}")
    return [*out, ""]


def for_terminal(kernels: list[Kernel]) -> str:
    lines = [line for kernel in kernels for line in _of_kernel(kernel)]
    return "\n".join(map(_printable, ["", *lines, CAVEAT if kernels else NO_KERNELS]))
