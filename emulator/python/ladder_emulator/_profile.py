"""A run's profile: the counts that profile/record.cpp wrote, added up by kernel and source line."""

import json
import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ._card import Card
from ._estimate import UNITS, Estimate
from ._places import Place, Places, places_in, short_path
from ._requests import KINDS, SECTOR_BYTES, Request

COUNTERS = [
    *("warp_instructions", "active_lanes", "barriers", "atomics"),
    *("flops", "multiply_adds", "tensor_core_multiply_adds", "bulk_copy_bytes"),
    *(f"{kind}_{what}" for kind in KINDS for what in ("requests", "bytes")),
    *(f"{kind}_{unit}{ideal}" for kind, unit in KINDS.items() for ideal in ("", "_ideal")),
    *("local_load_requests", "local_store_requests"),
]


class Cost(NamedTuple):
    """The sectors or wavefronts of one kind of access."""

    kind: str
    requests: int
    actual: int
    ideal: int

    @property
    def ratio(self) -> float:
        return self.actual / self.ideal


@dataclass
class Tally:
    """The counts of a kernel or a line, and its most wasteful request of each kind."""

    counts: Counter[str] = field(default_factory=Counter)
    worst: dict[str, Request] = field(default_factory=dict)

    def note(self, request: Request) -> None:
        known = self.worst.setdefault(request.kind, request)
        self.worst[request.kind] = max(known, request, key=lambda r: r.actual - r.ideal)

    def add(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        for request in other.worst.values():
            self.note(request)

    def costs(self) -> list[Cost]:
        return [
            Cost(kind, *(self.counts[f"{kind}_{k}"] for k in ("requests", unit, f"{unit}_ideal")))
            for kind, unit in KINDS.items()
            if self.counts[f"{kind}_requests"]
        ]


@dataclass
class Kernel:
    name: str
    symbol: str
    ptx: str
    architecture: str  # the card's, unless the PTX is newer
    card: Card
    launches: int = 0
    blocks: int = 0
    footprint_bytes: int = 0  # of each launch, what it read plus what it wrote, every sector once
    longest_warp: int = 0  # of each launch, the instructions of the warp that ran the most
    # Each block's threads and bytes of shared memory, with the resident blocks by registers / 8.
    shapes: dict[tuple[int, int], list[int]] = field(default_factory=dict)
    lines: dict[Places, Tally] = field(default_factory=dict)
    registers: int | None = None
    spill_bytes: int | None = None
    estimate: Estimate | None = None

    def total(self) -> Tally:
        total = Tally()
        for tally in self.lines.values():
            total.add(tally)
        return total

    def has_counts(self) -> bool:
        """A launch that could not be sampled has been counted only in part."""
        return not (self.estimate and self.estimate.refusal)

    def shared_bytes(self) -> int:
        """Of a block, in the launch that has the most."""
        return max(shared for _, shared in self.shapes)

    def occupancy(self) -> float | None:
        """The share of a multiprocessor's warps that can be resident, in the worst launch."""
        if self.registers is None:
            return None
        eights = max(0, self.registers - 1) // 8
        warps = (fit[eights] * -(-threads // 32) for (threads, _), fit in self.shapes.items())
        return min(warps) * 32 / self.card.threads_per_sm

    def intensities(self) -> tuple[float, float] | None:
        """Operations for each byte of global memory: with no cache, and with a perfect one."""
        total = self.total()
        sectors = sum(cost.actual for cost in total.costs() if cost.kind.startswith("global"))
        flops = total.counts["flops"]
        if not (flops and sectors and self.footprint_bytes):
            return None
        return flops / (SECTOR_BYTES * sectors), flops / self.footprint_bytes

    def waste(self) -> list[tuple[Places, Cost, Request]]:
        """The accesses that cost more than the ideal, the largest excess first."""
        found = [
            (places, cost, tally.worst[cost.kind])
            for places, tally in self.lines.items()
            for cost in tally.costs()
            if cost.actual > cost.ideal
        ]
        return sorted(found, key=lambda entry: entry[1].ideal - entry[1].actual)


def _tally(line: dict[str, Any], times: int) -> Tally:
    tally = Tally(Counter({name: times * count for name, count in line["counts"].items()}))
    for request in line["worst_requests"]:
        offsets = {each["lane"]: each["offset"] for each in request["offsets"]}
        tally.note(Request(**request | {"offsets": offsets}))
    return tally


def read(path: Path, card: Card) -> list[Kernel]:
    """Return the kernels, in the order of their first launches."""
    kernels: dict[tuple[str, str], Kernel] = {}
    text = os.fsdecode(path.read_bytes())
    records = [json.loads(record, strict=False) for record in text.split("\0")[:-1]]
    repeats = Counter(record["repeats"] for record in records if "repeats" in record)
    for launch in (record for record in records if "repeats" not in record):
        times = 1 + repeats[launch.get("key")]
        symbol, ptx = launch["symbol"], launch["ptx"]
        kernel = kernels.setdefault(
            (symbol, ptx), Kernel(launch["name"], symbol, ptx, launch["architecture"], card)
        )
        kernel.launches += times
        kernel.blocks += times * launch["blocks"]
        kernel.footprint_bytes += times * launch["footprint_bytes"]
        kernel.longest_warp += times * launch["longest_warp"]
        kernel.shapes[launch["threads"], launch["shared_bytes"]] = launch["resident_blocks"]
        for line in launch["lines"]:
            kernel.lines.setdefault(places_in(line), Tally()).add(_tally(line, times))
        if "key" in launch:
            kernel.estimate = kernel.estimate or Estimate(card)
            kernel.estimate.add(launch, times)
    return list(kernels.values())


def ask_ptxas(kernels: list[Kernel], ptxas: Path) -> None:
    """Fill in the registers and spills on the card, for the kernels that ptxas can compile."""
    for ptx in {kernel.ptx for kernel in kernels}:
        own = {kernel.symbol: kernel for kernel in kernels if kernel.ptx == ptx}
        architecture = f"-arch={next(iter(own.values())).architecture}"
        command = [str(ptxas), "-v", architecture, "-o", os.devnull, "-e", ",".join(own), ptx]
        said = subprocess.run(command, capture_output=True, errors="replace", check=False).stderr
        pattern = r"entry function '(\S+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
        for symbol, spilled, registers in re.findall(pattern, said, re.DOTALL):
            if symbol in own:
                own[symbol].registers, own[symbol].spill_bytes = int(registers), int(spilled)


def as_json(kernels: list[Kernel]) -> dict[str, Any]:
    def place(at: Place) -> dict[str, Any]:
        return {"file": short_path(at.file), "line": at.line}

    def of_estimate(estimate: Estimate) -> dict[str, Any]:
        if estimate.refusal:
            return {"estimated_seconds": None, "bound": None, "not_estimated": estimate.refusal}
        return {
            "estimated_seconds": estimate.seconds,
            "bound": estimate.bound(),
            "share_of_peak": {unit: estimate.share_of_peak(unit) for unit in UNITS},
        }

    def of_kernel(kernel: Kernel) -> dict[str, Any]:
        counts = kernel.total().counts
        return {
            "name": kernel.name,
            "launches": kernel.launches,
            "blocks": kernel.blocks,
            **{name: counts[name] for name in COUNTERS},
            "longest_warp_instructions": kernel.longest_warp,
            "global_footprint_bytes": kernel.footprint_bytes,
            "shared_bytes_per_block": kernel.shared_bytes(),
            "registers": kernel.registers,
            "spill_bytes": kernel.spill_bytes,
            "occupancy": kernel.occupancy(),
            "worst_requests": {
                kind: [request.offsets.get(lane) for lane in range(32)]
                for kind, request in kernel.total().worst.items()
            },
            **(of_estimate(kernel.estimate) if kernel.estimate else {}),
            "lines": [
                {**place(places[0]), "inlined_at": list(map(place, places[1:])), **tally.counts}
                for places, tally in sorted(kernel.lines.items())
                if places
            ],
        }

    return {"format": 1, "kernels": list(map(of_kernel, kernels))}
