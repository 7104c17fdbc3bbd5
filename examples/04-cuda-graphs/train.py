"""The C++ trainer's step in Python, captured with torch.cuda.graph."""

import argparse
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from kernel_ladder import optim
from ladder_kit.report import positive, usable_device
from train_digits import Net, load_data, prepared

Step = Callable[[], None]


def capture(step: Step, state: list[Tensor]) -> Step:
    """Warm ``step`` up, undo that in ``state`` and the generator, and return its replay."""
    device, saved = state[0].device, [tensor.detach().clone() for tensor in state]
    if device.type != "cuda":
        return step
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.random.fork_rng([device]):
        for _ in range(3):
            step()
            for tensor, value in zip(state, saved, strict=True):
                tensor.detach().copy_(value)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        step()
    # Not before the capture, whose start may queue a reset of the random numbers there.
    torch.cuda.current_stream().wait_stream(side)

    def replay(_keeps_its_tensors_alive: Step = step) -> None:
        graph.replay()

    return replay


def train(folder: str | None, epochs: int, device: torch.device) -> None:
    data = load_data(folder)
    images, labels = prepared(data, "train", device)
    torch.manual_seed(1)
    model = Net().to(device)
    weights = list(model.parameters())
    lr = torch.tensor(0.01, device=device)  # a float would be frozen into the graph
    optimizer = optim.SGD(weights, lr, momentum=0.5, fused=True)
    velocities = [torch.zeros_like(weight) for weight in weights]
    for weight, velocity in zip(weights, velocities, strict=True):
        optimizer.state[weight]["momentum_buffer"] = velocity
    order = torch.arange(len(labels), device=device)
    cursor = torch.zeros((), dtype=torch.long, device=device)

    def step_of(size: int) -> Step:
        offsets = torch.arange(size, device=device)

        def step() -> None:
            batch = order[offsets + cursor]
            cursor.add_(size)
            optimizer.zero_grad()
            functional.nll_loss(model(images[batch]), labels[batch]).backward()
            optimizer.step()

        return capture(step, [*weights, *velocities, cursor])

    sizes = [len(batch) for batch in order.split(64)]
    steps = {size: step_of(size) for size in set(sizes)}
    print("Each step is one CUDA graph" if device.type == "cuda" else "No graph was captured")
    for epoch in range(1, epochs + 1):
        order.copy_(torch.randperm(len(labels)))
        cursor.zero_()
        for size in sizes:
            steps[size]()
        print(
            f"epoch {epoch:2}  test accuracy {model.accuracy(*prepared(data, 'test', device)):.2%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="DIR", help="as for the C++ trainer")
    parser.add_argument("--epochs", type=positive, default=10)
    default = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", type=usable_device, default=default)
    args = parser.parse_args()
    if args.device.index is not None:
        torch.cuda.set_device(args.device)
    try:
        train(args.data, args.epochs, args.device)
    except RuntimeError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
