"""Fine-tune the real model with and without our kernels, for the chapter's table of losses."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

RUN = ["--lora", "--steps=200", "--batch-size=1", "--length=64", "--every=50", "--prompt="]
RUNS = [("float32", "unpatched"), ("float32", "patched"), ("as-loaded", "patched")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the JSON file to write")
    out, runs = parser.parse_args().out, []
    for dtype, mode in RUNS:
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "run.json")
            options = [
                f"--dtype={dtype}",
                f"--json={result}",
                *["--unpatched"] * (mode != "patched"),
            ]
            train = str(Path(__file__).with_name("train.py"))
            subprocess.run([sys.executable, train, *RUN, *options], check=True)
            run = json.loads(result.read_bytes())
        runs.append({"task": dtype, "mode": mode, "steps": run["steps"], "losses": run["losses"]})
    facts = {key: run[key] for key in ("format", "hardware", "torch")}
    out.write_text(json.dumps(facts | {"runs": runs}) + "\n")


if __name__ == "__main__":
    main()
