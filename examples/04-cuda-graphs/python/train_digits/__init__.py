"""The C++ trainer from Python: running it, its data, and the same model in ``torch.nn``."""

import json
import os
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Data = dict[str, Tensor]  # train_images, train_labels, test_images and test_labels, as bytes

BIN = Path(__file__).parents[2] / "bin"  # this file is imported through its link in the build tree
PROGRAM = BIN / "train-digits"


def run(*arguments: object, **variables: str) -> dict[str, Any]:
    """Run the trainer, and return its results. Keywords are environment variables.

    Raises:
        RuntimeError: With its message, if it fails.
    """
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "results.json")
        command = [str(part) for part in (PROGRAM, *arguments, "--json", out)]
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip() or f"it died with status {done.returncode}")
        results = json.loads(out.read_text(errors="replace")) if out.exists() else {}
    return {**results, "output": done.stdout}


def load(path: Path) -> dict[str, Tensor]:
    """Return the tensors in a file of the trainer's, by name."""
    return dict(torch.load(path, weights_only=True))


def load_data(folder: object = None) -> Data:
    """Return what the trainer reads for ``--data folder``, so that there is only one reader."""
    with tempfile.TemporaryDirectory() as scratch:
        run(*(["--data", folder] if folder else []), "--export", Path(scratch, "data.pt"))
        return load(Path(scratch, "data.pt"))


def write_idx(folder: Path, data: Data) -> None:
    """Write a data set as the four files that ``--data`` takes."""
    for key, values in data.items():
        name = key.replace("test", "t10k").replace("_", "-")
        header = struct.pack(f">{1 + values.dim()}I", 0x800 + values.dim(), *values.shape)
        body = bytearray(values.numel())
        torch.frombuffer(body, dtype=torch.uint8).copy_(values.flatten())
        (folder / f"{name}-idx{values.dim()}-ubyte").write_bytes(header + body)


def prepared(data: Data, split: str, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the images and labels of "train" or "test", as the model takes them."""
    images = data[f"{split}_images"].to(device, torch.float32).unsqueeze(1)
    return images.div_(255).sub_(0.1307).div_(0.3081), data[f"{split}_labels"].to(device).long()


class Net(nn.Module):
    """The network of csrc/model.h. It loads the weights of the trainer's checkpoints."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 10, 5), nn.Conv2d(10, 20, 5)
        self.fc1, self.fc2 = nn.Linear(320, 50), nn.Linear(50, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(self.conv1(x), 2).relu()
        x = functional.max_pool2d(functional.dropout2d(self.conv2(x), 0.5, self.training), 2).relu()
        x = functional.dropout(self.fc1(x.flatten(1)).relu(), 0.5, self.training)
        logits: Tensor = self.fc2(x)
        return logits.log_softmax(1)

    @torch.no_grad()
    def accuracy(self, images: Tensor, labels: Tensor) -> float:
        self.eval()
        guesses = torch.cat([self(batch).argmax(1) for batch in images.split(1000)])
        self.train()
        return (guesses == labels).float().mean().item()
