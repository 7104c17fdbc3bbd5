"""Checkpoints: exact, atomic, checked, and of a format that lasts."""

import gzip
import resource
import signal
import subprocess
from pathlib import Path

import pytest
import torch

from train_digits import PROGRAM, load


def same(first, second):
    a, b = load(first), load(second)
    return a.keys() == b.keys() and all(a[key].equal(b[key]) for key in a)


@pytest.fixture
def stored(tmp_path):
    path = tmp_path / "stored.pt"
    path.write_bytes(gzip.decompress(Path(__file__).with_name("format_1.pt.gz").read_bytes()))
    return path


def test_stopping_and_resuming_gives_the_same_weights(train, tmp_path, device):
    settings = ["--seed", 5, "--lr", 0.03, "--lr-decay", 0.7, "--batch-size", 40]
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    train("--epochs", 3, "--save", whole, *settings, device=device)
    train("--epochs", 1, "--save", parts, *settings, device=device)
    assert not same(whole, parts)
    results = train("--epochs", 3, "--save", parts, "--resume", parts, device=device)
    assert same(whole, parts)
    assert results["images_trained"] == 300


def test_format_1_opens_whole(train, stored, tmp_path):
    assert (
        train("--resume", stored, "--epochs", 2, "--save", tmp_path / "again")["images_trained"]
        == 0
    )
    assert same(stored, tmp_path / "again")


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_save_that_fails_halfway_leaves_the_old_one(folder, stored, is_killed):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    before = stored.read_bytes()
    command = [PROGRAM, "--device=cpu", "--data", folder, "--epochs=1", "--save", stored]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=small_disk)
    assert stored.read_bytes() == before
    if is_killed:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert f"cannot write {stored}: File too large" in done.stderr
    assert not list(stored.parent.glob("*.part"))


@pytest.mark.parametrize(
    ("output", "other"),
    [
        *[(output, other) for output in ("--json", "--export") for other in ("--resume", "--save")],
        *[(output, "--data") for output in ("--json", "--export", "--save")],
        ("--export", "--json"),
    ],
)
def test_no_output_replaces_a_file_with_another_purpose(folder, stored, output, other):
    target = next(folder.iterdir()) if other == "--data" else stored
    (link := stored.with_name("link")).symlink_to(target)
    before = target.read_bytes()
    command = [PROGRAM, "--device=cpu", "--data", folder, "--epochs=2", output, link.name]
    command += [other, target] * (other != "--data")
    done = subprocess.run(command, capture_output=True, text=True, cwd=link.parent)
    assert f"{output} is link, which {other} uses too" in done.stderr
    assert (done.returncode, target.read_bytes()) == (1, before)


def test_nor_the_data_where_torchvision_keeps_it(folder, tmp_path):
    (tmp_path / "MNIST").mkdir()
    target = next(folder.rename(tmp_path / "MNIST/raw").iterdir())
    before = target.read_bytes()
    command = [PROGRAM, "--device=cpu", "--data", tmp_path, "--save", target]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "which --data uses too" in done.stderr
    assert (done.returncode, target.read_bytes()) == (1, before)


def edited(**changes):
    return lambda path: torch.save(tuple((load(path) | changes).items()), path)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (Path.unlink, "is not a file"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "is cut, or is not a checkpoint"),
        (lambda path: torch.save([1, 2], path), "is cut, or is not a checkpoint"),
        (edited(format=torch.tensor(2)), "has format 2, but this build reads format 1"),
        (edited(**{"fc1.bias": torch.ones(3)}), r"is not .* no 'fc1.bias' .* shape \[50\]"),
        (edited(**{"fc1.bias": torch.ones(50)}), "is damaged"),
    ],
)
def test_a_bad_checkpoint_is_named(train, stored, damage, words):
    damage(stored)
    with pytest.raises(RuntimeError, match=f"stored.pt {words}"):
        train("--resume", stored)


def test_epochs_count_the_resumed_ones(train, stored):
    with pytest.raises(RuntimeError, match=r"--epochs is 1, but .* has done 2 already"):
        train("--resume", stored, "--epochs", 1)
