"""Recorded benchmark results: their format, and whether they still describe these sources."""

import hashlib
import json
from pathlib import Path
from typing import Any

from .shell import ROOT

FORMAT = 1
RECORDED = ROOT / "docs/results"


def sources_hash() -> str:
    """Return a digest of everything that a benchmarked call runs through."""
    patterns = ["common/include/**/*", "common/src/**/*", "examples/*/csrc/*"]
    patterns += ["examples/*/python/*/*.py", "examples/*/add2_jit/__init__.py"]
    digest = hashlib.sha256()
    for path in sorted(p for pattern in patterns for p in ROOT.glob(pattern) if p.is_file()):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def write(path: Path, **content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format": FORMAT, "sources": sources_hash(), **content}, ensure_ascii=False)
    short = json.loads(text, parse_float=lambda number: float(f"{float(number):.4g}"))
    path.write_text(json.dumps(short, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
