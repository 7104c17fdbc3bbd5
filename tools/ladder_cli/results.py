"""Recorded benchmark results: their format, and whether they still describe these sources."""

import hashlib
import json
from pathlib import Path
from typing import Any

from .shell import ROOT

FORMAT = 1
RECORDED = ROOT / "docs/results"

#: The scripts of each suite, under examples/.
SUITES = {
    "add2": ["01-add2-jit/bench.py", "02-setuptools/bench.py", "03-cmake/bench.py"],
    "trainer": ["04-cuda-graphs/bench.py"],
    "optim": ["05-fused-optim/bench.py"],
    "training": ["05-fused-optim/bench_training.py"],
    "reduction": ["06-fused-reduction/bench.py"],
    "matmul": ["07-custom-device/bench.py"],
    "tensorflow": ["08-tensorflow/bench.py"],
}
# The kernels of common/src that a suite runs, if it does not run add2.
_KERNELS = {
    "trainer": "optim",
    "optim": "[or]*",
    "training": "[or]*",
    "reduction": "reduce",
    "matmul": "-",
}


def sources_hash(suite: str | None = None) -> str:
    """Return a digest of the code that a suite's calls run through, or that any do."""
    patterns = ["common/include/**/*", "common/src/*"]
    patterns.append(f"common/src/{_KERNELS.get(suite, 'add2') if suite else '*'}/*")
    for example in [Path(s).parent.name for s in SUITES[suite]] if suite else ["*"]:
        patterns += [
            f"examples/{example}/{p}" for p in ("csrc/**/*", "python/*/*.py", "*_jit/*.py")
        ]
    digest = hashlib.sha256()
    for path in sorted(p for pattern in patterns for p in ROOT.glob(pattern) if p.is_file()):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def write(path: Path, suite: str | None = None, **content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format": FORMAT, "sources": sources_hash(suite), **content})
    short = json.loads(text, parse_float=lambda number: float(f"{float(number):.4g}"))
    path.write_text(json.dumps(short, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
