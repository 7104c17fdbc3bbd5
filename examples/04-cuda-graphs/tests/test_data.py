"""Data as people have it, bad data, and the download. fuzz_idx.cpp tries random damage."""

import functools
import gzip
import hashlib
import http.server
import runpy
import sys
import threading
from pathlib import Path

import pytest

from train_digits import load_data

IMAGES, LABELS = "train-images-idx3-ubyte", "t10k-labels-idx1-ubyte"


@pytest.mark.parametrize(
    ("place", "joint", "ending", "pack"),
    [
        (".", "-idx", ".gz", gzip.compress),
        (".", ".idx", "", bytes),
        ("MNIST/raw", "-idx", "", bytes),
        ("FashionMNIST/raw", ".idx", ".gz", gzip.compress),
        (".", "-idx", ".gz", bytes),  # a browser has unpacked it, and kept the name
        (".", "-idx", "", gzip.compress),
    ],
)
def test_names_places_and_packing(folder, few, tmp_path, place, joint, ending, pack):
    target = tmp_path / "my données" / place
    target.mkdir(parents=True)
    for path in folder.iterdir():
        (target / (path.name.replace("-idx", joint) + ending)).write_bytes(pack(path.read_bytes()))
    if joint == ".idx":
        (target / IMAGES).mkdir()  # some archives have folders of the other names
    found = load_data(tmp_path / "my données")
    assert all(found[key].equal(few[key]) for key in few)


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        (IMAGES, lambda b: b"", "too short for an IDX header"),
        (IMAGES, lambda b: b[:-1], "too short for the 150 examples"),
        (IMAGES, lambda b: gzip.compress(b)[:-2], "cut or damaged gzip file"),
        (IMAGES, lambda b: gzip.compress(gzip.compress(b)), "gzipped twice"),
        (IMAGES, lambda b: b"<!DOCTYPE html>", "not an IDX file of images"),
        (IMAGES, lambda b: gzip.compress(b[:4] + b"\xff" * 4 + b[8:]), "4294967295 examples"),
        (IMAGES, lambda b: b[:8] + b"\xff" * 8 + b[16:], "4294967295 x 4294967295, not 28 x 28"),
        (LABELS, lambda b: b[:7] + b"\0", "holds no examples"),
        (LABELS, lambda b: b[:7] + b"\2" + b[8:10], "has 2 labels"),
        (LABELS, lambda b: b + b"\0", "goes on after the 150 examples"),
        (LABELS, lambda b: b[:-1] + b"\x0a", "label 10 for example 149"),
    ],
)
def test_a_bad_file_is_named(folder, name, damage, words):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(RuntimeError, match=f"{name} .*{words}"):
        load_data(folder)


def test_what_is_missing_is_named(folder):
    with pytest.raises(RuntimeError, match="elsewhere is not a folder"):
        load_data(folder / "elsewhere")
    (folder / LABELS).unlink()
    with pytest.raises(RuntimeError, match=f"has no {LABELS}"):
        load_data(folder)


def test_synthetic_digits_are_called_so_and_fill_every_class(train, synthetic):
    assert "Data: synthetic digits, 60000" in train("--data", "synthetic", "--epochs", 0)["output"]
    assert synthetic["test_labels"].bincount().min() > 900


def test_the_download_keeps_only_files_with_the_right_checksum(folder, few, tmp_path, monkeypatch):
    main = runpy.run_path(str(Path(__file__).parent.parent / "download.py"))["main"]
    digests, target = main.__globals__["FILES"], tmp_path / "new/mnist"
    for name in digests:
        (folder / name).write_bytes(gzip.compress((folder / name[:-3]).read_bytes()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(sys, "argv", ["download.py", str(target), "--url", url])
        with pytest.raises(SystemExit, match=f"{IMAGES}.gz .* its SHA-256 is"):
            main()
        assert not target.exists()

        digests.update({n: hashlib.sha256((folder / n).read_bytes()).hexdigest() for n in digests})
        main()
        assert load_data(target)["train_images"].equal(few["train_images"])

        for name in digests:
            (folder / name).unlink()
        main()  # needs nothing from the server
        (target / f"{LABELS}.gz").write_text("cut")
        with pytest.raises(SystemExit, match="404"):
            main()
        server.shutdown()
