"""The loop that anyone would write in Python: the trainer's reference, and its peer."""

import torch
from torch.nn import functional

from . import Data, Net, prepared


class PlainLoop:
    """Starts where the trainer does for the same seed, and draws the same random numbers."""

    def __init__(
        self, data: Data, seed: int = 1, batch_size: int = 64, lr_decay: float = 1
    ) -> None:
        torch.manual_seed(seed)
        self.model = Net()
        self._optimizer = torch.optim.SGD(self.model.parameters(), 0.01, 0.5, fused=True)
        self._schedule = torch.optim.lr_scheduler.ExponentialLR(self._optimizer, lr_decay)
        self._train, self._test = (
            prepared(data, s, torch.device("cpu")) for s in ("train", "test")
        )
        self._seed, self._batch_size = seed, batch_size

    def epoch(self) -> float:
        """Train for an epoch, and return the test accuracy."""
        torch.manual_seed(self._seed + 1_000_003 * (self._schedule.last_epoch + 1))
        images, labels = self._train
        for batch in torch.randperm(len(labels)).split(self._batch_size):
            self._optimizer.zero_grad()
            functional.nll_loss(self.model(images[batch]), labels[batch]).backward()
            self._optimizer.step()
        self._schedule.step()
        return float(self.model.accuracy(*self._test))
