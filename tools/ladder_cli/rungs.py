"""Running an example's script and reading the JSON that it writes."""

import json
import tempfile
from pathlib import Path
from typing import Any

from .environment import Environment
from .shell import Result, run

Json = dict[str, Any]


def script(
    environment: Environment,
    path: Path,
    *arguments: str,
    echo: bool = False,
    timeout: float | None = None,
    variables: dict[str, str] | None = None,
) -> tuple[Result, Json | None]:
    """Return how the script ended, and its results if it got as far as writing them."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "result.json")
        result = run(
            f"{path.parent.name}: {path.name} {' '.join(arguments)}",
            [environment.python, path, *arguments, "--json", out],
            environment.variables(**(variables or {})),
            echo=echo,
            timeout=timeout,
        )
        return result, json.loads(out.read_text()) if out.exists() else None


def first_peer(row: Json) -> tuple[str, Json]:
    """Return the name and figures of the peer that a row is meant to beat."""
    name, figures = next(iter(row["peers"].items()))
    return name, figures


def verdict(row: Json) -> str:
    """Say whether a measured row meets its target, if it has one."""
    if target := row.get("target"):
        return f"{target:g}x: {'met' if first_peer(row)[1]['ratio'] >= target else 'missed'}"
    if target := row.get("limit_target"):
        return (
            f"{target:.0%} of the limit: {'met' if row['limit']['ratio'] >= target else 'missed'}"
        )
    return ""
