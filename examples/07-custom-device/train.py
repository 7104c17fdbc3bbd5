"""Train an MLP and a convolutional network on the device and on the CPU, and compare the losses."""

import copy
import sys

import torch
from torch import nn

import vgpu

MOST_GAP = 1e-3  # the two round differently


def models() -> dict[str, nn.Module]:
    mlp = nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 4)
    convolutions = nn.Conv2d(1, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    return {
        "MLP": nn.Sequential(*mlp),
        "convolutional": nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(72, 4)),
    }


def train(model: nn.Module, device: str) -> list[float]:
    """Learn which quarter of a noisy image is brightest, and return the losses."""
    torch.manual_seed(1)
    images = torch.randn(128, 1, 8, 8, device=device)
    labels = nn.functional.avg_pool2d(images, 4).flatten(1).argmax(1)
    model = copy.deepcopy(model).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    losses = []
    for _ in range(40):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    torch.manual_seed(0)
    for name, model in models().items():
        ours, theirs = train(model, "vgpu"), train(model, "cpu")
        print(f"{name}: loss {ours[0]:.4f} to {ours[-1]:.4f}; on the CPU, to {theirs[-1]:.4f}")
        if not all(abs(a - b) <= MOST_GAP for a, b in zip(ours, theirs, strict=True)):
            sys.exit("The losses differ.")
    print(f"Peak memory on the device: {torch.accelerator.max_memory_allocated():,} bytes")
    print("Done by the CPU:", ", ".join(vgpu.fallbacks()).replace("aten::", ""))


if __name__ == "__main__":
    main()
