"""The profiler's counts of an example's run.py, which its chapter shows from counts.json."""

import json
import os
import re
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

# These do not depend on nvcc's release, as the number of instructions does.
_KEPT = re.compile(r"(global|shared)_(load|store)_(requests|sectors|wavefronts).*|barriers")


def checked(
    emulator: Callable[..., str], example: Path, scratch: Path, drawn: Collection[str] = ()
) -> dict[str, Any]:
    """Return the counts of each NAME_kernel by its NAME, and fail unless they are those on record.

    With LADDER_RECORD_COUNTS=1 they are recorded first. The chapter's pictures show the worst
    requests of the kernels in ``drawn``, so those are kept too, as bytes from lane 0's address.
    """
    profile, record = scratch / "profile.json", example / "counts.json"
    emulator("--json", profile, "--", sys.executable, example / "run.py")
    kernels = json.loads(profile.read_bytes())["kernels"]
    found = {re.findall(r"(\w+)_kernel", kernel["name"])[0]: kernel for kernel in kernels}
    kept = {
        name: {k: v for k, v in own.items() if _KEPT.fullmatch(k)} for name, own in found.items()
    }
    for name in drawn:
        kept[name]["worst_requests"] = {
            kind: " ".join(str(offset - offsets[0]) for offset in offsets)
            for kind, offsets in found[name]["worst_requests"].items()
        }
    if os.environ.get("LADDER_RECORD_COUNTS"):
        record.write_text(json.dumps({"format": 1, "kernels": kept}, indent=1) + "\n")
    assert json.loads(record.read_bytes())["kernels"] == kept, "set LADDER_RECORD_COUNTS=1"
    return found
