"""What is particular to this rung. The operator itself is tested in test_add2_contract.py."""

from pathlib import Path

import torch

EXAMPLE = Path(__file__).resolve().parent.parent


def test_training_finds_the_minimum(python, device):
    lines = python(EXAMPLE / "train.py", "--device", device).splitlines()
    losses = [float(line.split()[-1]) for line in lines if line.startswith("step")]
    assert losses[-1] < 1e-6 * losses[0]


def test_imports_before_torch(python):
    assert "loaded" in python("-c", "import add2_setuptools; print('loaded')")


def test_another_torch_gets_both_versions_and_the_cure(python):
    code = "import torch; torch.__version__ = '9.9.9'; import add2_setuptools"
    output = python("-c", code, fails=True)
    assert f"built for torch {torch.__version__}, but this is torch 9.9.9; build it again" in output
