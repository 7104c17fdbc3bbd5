"""What is particular to this rung. The operator itself is tested in test_add2_contract.py."""

from pathlib import Path

EXAMPLE = Path(__file__).resolve().parent.parent


def test_training_finds_the_minimum(python, device):
    lines = python(EXAMPLE / "train.py", "--device", device).splitlines()
    losses = [float(line.split()[-1]) for line in lines if line.startswith("step")]
    assert losses[-1] < 1e-6 * losses[0]


def test_imports_before_torch(python):
    assert "loaded" in python("-c", "import add2_jit; print('loaded')")
