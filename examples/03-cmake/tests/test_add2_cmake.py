"""What is particular to this rung. The operator itself is tested in test_add2_contract.py."""

from pathlib import Path

import torch

import add2_cmake

EXAMPLE = Path(__file__).resolve().parent.parent


def test_training_finds_the_minimum(python, device):
    lines = python(EXAMPLE / "train.py", "--device", device).splitlines()
    losses = [float(line.split()[-1]) for line in lines if line.startswith("step")]
    assert losses[-1] < 1e-6 * losses[0]


def test_imports_before_torch(python):
    assert "loaded" in python("-c", "import add2_cmake; print('loaded')")


def test_too_old_a_torch_gets_both_versions_and_the_cure(python):
    code = "import torch; torch.__version__ = type(torch.__version__)('2.9.1'); import add2_cmake"
    output = python("-c", code, fails=True)
    assert "built for torch 2.11 or later, but this is torch 2.9.1; run: pip install" in output


def test_forward_mode_and_torch_func_work():
    inputs = [torch.randn(3, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    assert torch.autograd.gradcheck(add2_cmake.add2, inputs, check_forward_ad=True)

    def loss(x):
        return add2_cmake.add2(x * x, x).square().sum()

    x = inputs[0].detach()
    assert torch.allclose(torch.func.hessian(loss)(x), torch.autograd.functional.hessian(loss, x))
