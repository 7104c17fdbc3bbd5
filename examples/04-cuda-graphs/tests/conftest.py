"""A small data set, and the trainer on it."""

import pytest

from train_digits import load_data, run, write_idx


@pytest.fixture(scope="session")
def synthetic():
    return load_data("synthetic")


@pytest.fixture(scope="session")
def few(synthetic):
    """Two batches and a bit."""
    return {key: values[:150] for key, values in synthetic.items()}


@pytest.fixture
def folder(few, tmp_path):
    (tmp_path / "data").mkdir()
    write_idx(tmp_path / "data", few)
    return tmp_path / "data"


@pytest.fixture
def train(folder):
    return lambda *arguments, device="cpu": run("--data", folder, "--device", device, *arguments)
