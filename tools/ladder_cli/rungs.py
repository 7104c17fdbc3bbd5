"""Running an example's script and reading the JSON that it writes."""

import json
import tempfile
from pathlib import Path
from typing import Any

from .environment import Environment
from .shell import Command, Result, run

Json = dict[str, Any]

_NEAR_THE_LIMIT = 0.95  # no kernel could be more than 5% faster


def script(
    environment: Environment,
    path: Path,
    *arguments: str,
    echo: bool = False,
    timeout: float | None = None,
    variables: dict[str, str] | None = None,
    under: Command = (),
    progress: str = "",
) -> tuple[Result, Json | None]:
    """Return how the script ended, and its results if it got as far as writing them.

    ``under`` is a command that runs another, such as the emulator. ``progress`` begins the title.
    """
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "result.json")
        result = run(
            f"{progress}{path.parent.name}: {path.name} {' '.join(arguments)}",
            [*under, environment.python, path, *arguments, "--json", out],
            environment.variables(**(variables or {})),
            echo=echo,
            timeout=timeout,
        )
        return result, json.loads(out.read_text()) if out.exists() else None


def first_peer(row: Json) -> tuple[str, Json]:
    """Return the name and figures of the peer that a row is meant to beat."""
    name, figures = next(iter(row["peers"].items()))
    return name, figures


def speed_up(row: Json) -> str:
    return "{1[ratio]:.2f}x {0}".format(*first_peer(row)) if "peers" in row else "not timed"


def share_of_limit(row: Json) -> str:
    return f"{row['limit']['ratio']:.0%}" if "limit" in row else ""


def verdict(row: Json) -> str:
    """Say whether a measured row meets its targets, if it has any."""
    share = row.get("limit", {}).get("ratio", 0)
    targets = {first_peer(row)[0]: row.get("target"), **row.get("more_targets", {})}
    said = []
    for peer, target in targets.items():
        if target:
            ratio = row["peers"].get(peer, {}).get("ratio")
            missed = "at the limit" if share >= _NEAR_THE_LIMIT else "missed"
            outcome = "not run" if ratio is None else "met" if ratio >= target else missed
            said.append(f"{target:g}x{f' {peer}' * (len(targets) > 1)}: {outcome}")
    if target := row.get("limit_target"):
        said.append(f"{target:.0%} of the limit: {'met' if share >= target else 'missed'}")
    if target := row.get("seconds_target"):
        said.append(f"{target:g} s: {'met' if row['seconds'] <= target else 'missed'}")
    return "; ".join(said)
