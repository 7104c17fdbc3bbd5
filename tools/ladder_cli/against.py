"""Comparing a benchmark with an earlier one. Only the lead over the peer counts: times drift."""

import json
from pathlib import Path

from . import results
from .rungs import Json, first_peer
from .shell import Stop

Leads = dict[str, Json]
_NOISE = 0.05  # between runs, beyond what the quartiles of one run show


def leads(runs: list[Json]) -> Leads:
    """Return each row's ratio to its first peer, with the quartiles, by the row's full name."""
    found: Leads = {}
    for run in runs:
        for row in (row for row in run["rows"] if row["correct"]):
            peer, figures = first_peer(row)
            name = f"{run['rung']}: {row['name']}, {row['threads']} thread(s), beside {peer}"
            found[name] = {key: float(figures[key]) for key in ("low", "ratio", "high")}
            found[name]["machine"] = f"{run['hardware']}, {run['backend']}"
    return found


def read(path: Path) -> Leads:
    try:
        data = json.loads(path.read_bytes())
        if data["format"] != results.FORMAT:
            raise Stop(f"--against: {path} has format {data['format']!r}, not {results.FORMAT}.")
        found = leads(data["runs"])
    except OSError as error:
        raise Stop(f"--against: cannot read {path} ({error.strerror}).") from error
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
        raise Stop(f"--against: {path} is not a result of ./ladder bench ({error!r}).") from error
    if not found:
        raise Stop(f"--against: {path} has no timed rows.")
    return found


def report(old: Leads, new: Leads) -> None:
    """Name the rows that got worse by more than the noise, and stop if there are any."""
    shared = [name for name in new if name in old]
    if not shared:
        raise Stop("--against: that file has none of these rows.")
    print(f"\nCompared {len(shared)} of {len(new)} rows.")
    for before, now in sorted({(old[n]["machine"], new[n]["machine"]) for n in shared}):
        if before != now:
            print(f"Mind that {before} is not {now}.")
    worse = [
        name
        for name in shared
        if new[name]["high"] < old[name]["low"]
        and new[name]["ratio"] < (1 - _NOISE) * old[name]["ratio"]
    ]
    for name in worse:
        print(f"Worse: {name}: {old[name]['ratio']:.2f}x, now {new[name]['ratio']:.2f}x")
    if worse:
        raise Stop(f"{len(worse)} row(s) got worse by more than the noise.")
    print("None got worse by more than the noise.")
