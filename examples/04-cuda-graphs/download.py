"""Download MNIST (LeCun, Cortes and Burges; 12 MB) for --data, and check each file's SHA-256."""

import argparse
import hashlib
import http.client
import os
import sys
import urllib.request
from pathlib import Path

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist"
FILES = {
    "train-images-idx3-ubyte.gz": (
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
    ),
    "train-labels-idx1-ubyte.gz": (
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
    ),
    "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
MOST_BYTES = 16 << 20


def fetch(url: str, path: Path, digest: str) -> None:
    """Make ``path`` the file with this digest, or raise and leave it as it was."""
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest:
        print(f"Already have {path}")
        return
    print(f"Fetching {url}", flush=True)
    with urllib.request.urlopen(url, timeout=30) as response:
        content = response.read(MOST_BYTES)
    if (found := hashlib.sha256(content).hexdigest()) != digest:
        raise ValueError(f"its SHA-256 is {found}, but must be {digest}")
    draft = path.with_name(f"{path.name}.{os.getpid()}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(content)
    draft.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--url", default=MIRROR, help="another mirror (default: %(default)s)")
    args = parser.parse_args()
    for name, digest in FILES.items():
        url = f"{args.url.rstrip('/')}/{name}"
        try:
            fetch(url, args.folder / name, digest)
        except (OSError, ValueError, http.client.HTTPException) as error:
            sys.exit(
                f"Cannot save {url} in {args.folder}: {error}\n"
                "With no network, train with --data synthetic."
            )


if __name__ == "__main__":
    main()
