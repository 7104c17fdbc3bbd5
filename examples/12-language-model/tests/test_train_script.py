"""train.py, as a user runs it."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import torch

transformers = pytest.importorskip("transformers")
pytest.importorskip("peft")

EXAMPLE = Path(__file__).parents[1]
TEXT = "Kernels, naïve or tuned, add up. " * 40
SMALL = ["--model=tiny", "--length=16", "--every=2", "--text=text.txt"]


@pytest.fixture
def script(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE)
    Path("text.txt").write_text(TEXT, encoding="utf-8")

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLE / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def train(script):
    return lambda *arguments: script("train.py", *SMALL, *arguments)


def weights(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder).state_dict()


@pytest.mark.parametrize("mode", [[], ["--lora"]])
def test_a_resumed_run_ends_with_the_model_of_an_unbroken_one(train, device, mode):
    mode = [*mode, f"--device={device}", "--lr=0.01"]
    output = train(*mode, "--steps=4", "--out=whole", "--json=run.json")
    for words in ("Before: 'The", "After: 'The", "tokens a second", "MB at the peak", "swiglu: in"):
        assert words in output
    losses = json.loads(Path("run.json").read_text())["losses"]
    assert losses[2] < losses[1] < losses[0]
    train(*mode, "--steps=2", "--out=parts")
    half = {name: x.clone() for name, x in weights("parts").items()}
    train(*mode, "--steps=4", "--out=parts", "--resume")
    torch.testing.assert_close(weights("parts"), weights("whole"), rtol=0, atol=0)
    assert any(not x.equal(half[name]) for name, x in weights("parts").items())


def test_a_checkpoint_of_format_1_resumes(train):
    Path("run").mkdir()
    shutil.copy(EXAMPLE / "tests/format_1.pt", "run/checkpoint.pt")
    train("--lora", "--steps=2", "--out=run", "--resume")
    before, after = (torch.load(p) for p in (EXAMPLE / "tests/format_1.pt", "run/checkpoint.pt"))
    torch.testing.assert_close(after["parameters"], before["parameters"], rtol=0, atol=0)
    train("--lora", "--steps=3", "--out=run", "--resume")
    assert torch.load("run/checkpoint.pt")["optimizer"]["state"][0]["step"] == 3


def test_a_text_saved_on_windows_gives_the_same_run(train):
    lines = TEXT.replace(". ", ".\n")
    Path("text.txt").write_text(lines, encoding="utf-8")
    expected = train("--steps=1").partition("tokens a second")[0].splitlines()[:-1]
    Path("text.txt").write_text(lines, encoding="utf-8-sig", newline="\r\n")
    assert train("--steps=1").splitlines()[: len(expected)] == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--text=none.txt"], "--text: cannot read none.txt"),
        (["--text=run/checkpoint.pt"], "--text: cannot read"),
        (["--length=1000"], "--text: it has 1360 tokens"),
        (["--length=1"], "--length: a sequence needs"),
        (["--lr=nan"], "--lr: nan is not"),
        (["--model=./run"], "--model: "),
        (["--out=run"], "--out: run is in use"),
        (["--resume"], "--resume: name the run's folder"),
        (["--out=run", "--resume"], "was made with lora True, but now it is False"),
        (["--out=run", "--resume", "--lora", "--steps=1"], "--steps: the checkpoint has done 2"),
        (["--out=.", "--resume"], "--resume: cannot read checkpoint.pt"),
        (["--json=run/checkpoint.pt"], "--json: run/checkpoint.pt must end in .json"),
        (["--text=a.json", "--json=run/../a.json"], "and not be the text"),
    ],
)
def test_bad_arguments_change_nothing(train, capsys, arguments, words):
    Path("run").mkdir()
    shutil.copy(EXAMPLE / "tests/format_1.pt", "run/checkpoint.pt")
    Path("checkpoint.pt").write_bytes(Path("run/checkpoint.pt").read_bytes()[:900])
    before = {p: p.is_file() and p.read_bytes() for p in Path().rglob("*")}
    with pytest.raises(SystemExit):
        train(*arguments)
    assert words in capsys.readouterr().err
    assert {p: p.is_file() and p.read_bytes() for p in Path().rglob("*")} == before


def test_weights_that_have_diverged_are_not_saved(train):
    with pytest.raises(SystemExit, match="the held-out loss after step 1 is nan"):
        train("--steps=1", "--lr=1e38", "--out=run")
    assert not list(Path("run").iterdir())


def test_the_chapters_other_scripts(script):
    assert "kernel_ladder::" in script("profile_step.py", "--model=tiny", "--patched")
    assert script("waterfall.py", "--rehearse").count("x eager") == 7
