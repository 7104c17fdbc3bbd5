"""Every version of the lesson against torch.optim, and on input that it must refuse."""

import pytest
import torch

import fused_optim
from ladder_kit.compare import assert_close

# More tensors than one launch's table holds, with sizes round the edges of vectors and blocks.
SIZES = [0, 1, 15, 16, 17, 255, 256, 257, 40_001, *range(60)]
SETTINGS = {"lr": 0.01, "weight_decay": 0.1}
CASES = [("AdamW", version, {"betas": (0.8, 0.95)}) for version in fused_optim.VERSIONS] + [
    ("Adam", 5, {"eps": 1e-3}),
    ("Adagrad", 5, {"eps": 1e-10}),
    ("SGD", 5, {"momentum": 0.9}),
    ("SGD", 5, {}),
]


def with_gradients(*tensors):
    params = [torch.nn.Parameter(tensor) for tensor in tensors]
    for param in params:
        param.grad = torch.ones_like(param)
    return params


@pytest.mark.parametrize(("rule", "version", "own"), CASES)
def test_each_version_follows_torch(device, rule, version, own):
    twins = [torch.nn.Parameter(torch.randn(size)) for size in SIZES]
    params = [torch.nn.Parameter(twin.detach().to(device, copy=True)) for twin in twins]
    ours = fused_optim.Optimizer(params, rule, version, **SETTINGS, **own)
    theirs = getattr(torch.optim, rule)(twins, **SETTINGS, **own)
    for step in range(4):
        for n, (param, twin) in enumerate(zip(params, twins, strict=True)):
            is_idle = n % 3 == 0 and step == 1  # so that the step counts come apart
            twin.grad = None if is_idle else torch.randn_like(twin)
            param.grad = None if is_idle else twin.grad.to(device, copy=True)
        ours.step()
        theirs.step()
    for param, twin in zip(params, twins, strict=True):
        assert_close(param, twin, steps=4)
        assert_close(param.grad, twin.grad, steps=0)
        for key, value in theirs.state[twin].items():
            assert_close(torch.as_tensor(ours.state[param][key]).float(), value, key, steps=4)


@pytest.mark.parametrize("version", [2, 3, 4, 5])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda good: torch.ones(3).double(), r"params\[1\] must be float32 and contiguous"),
        (lambda good: torch.ones(2, 3).T, r"params\[1\] must be float32 and contiguous"),
        (lambda good: good[1:], "share memory"),
    ],
)
def test_a_bad_parameter_is_refused_before_any_is_changed(version, bad, message):
    good = torch.ones(3)
    optimizer = fused_optim.Optimizer(with_gradients(good, bad(good)), version=version)
    with pytest.raises(RuntimeError, match=message):
        optimizer.step()
    assert good.tolist() == [1, 1, 1]
    assert all(state["step"] == 0 for state in optimizer.state.values())


@pytest.mark.parametrize("version", [2, 5])
def test_another_models_state_is_refused(version):
    (param,) = with_gradients(torch.ones(9))
    optimizer = fused_optim.Optimizer([param], version=version)
    optimizer.step()
    optimizer.state[param]["exp_avg_sq"] = torch.ones(8)
    with pytest.raises(RuntimeError, match=r"\[0\] must have the shape of its parameter"):
        optimizer.step()


@pytest.mark.parametrize(
    "bad", [{"version": 6}, {"rule": "SGD", "version": 4}, {"lr": -1}, {"betas": (1, 0)}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} is "):
        fused_optim.Optimizer(with_gradients(torch.ones(1)), **bad)


def test_autograd_notices_a_step_before_backward():
    (param,) = with_gradients(torch.ones(3))
    loss = param.square().sum()
    fused_optim.Optimizer([param], version=2).step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("version", [2, 4, 5])
def test_the_step_runs_in_the_current_stream(gpu, version):
    with gpu.busy_side_stream():
        params = with_gradients(torch.ones(300, device=gpu.device))
        fused_optim.Optimizer(params, version=version, lr=0.5).step()
    assert_close(params[0], torch.full((300,), 0.5))


@pytest.mark.parametrize("version", [2, 4, 5])
def test_a_gpu_that_is_not_the_current_one(second_gpu, version):
    params = with_gradients(torch.ones(300, device=second_gpu))
    fused_optim.Optimizer(params, version=version, lr=0.5).step()
    assert_close(params[0], torch.full((300,), 0.5))


def test_only_the_last_version_can_be_captured(gpu):
    (param,) = with_gradients(torch.ones(3, device=gpu.device))
    optimizer = fused_optim.Optimizer([param], lr=0.25)
    optimizer.step()
    replay = gpu.capture(optimizer.step)
    replay()
    replay()
    assert_close(param, torch.full((3,), 0.25), steps=3)
    optimizer = fused_optim.Optimizer([param], version=4)
    with pytest.raises(RuntimeError, match="would freeze this version's step count"):
        gpu.capture(optimizer.step)
