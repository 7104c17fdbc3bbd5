"""extra_weight_bits and state_dtype: what they keep, what they cost, and how they combine."""

import copy

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.nn import Parameter

from kernel_ladder import optim
from ladder_kit.compare import FLOATS, assert_close
from ladder_kit.layouts import LAYOUTS, laid_out

HALVES = [torch.bfloat16, torch.float16]
LEAN = {"extra_weight_bits": 8, "state_dtype": torch.int8}


def repeat(optimizer, param, grad, steps):
    param.grad = torch.full_like(param, grad)
    for _ in range(steps):
        optimizer.step()


@pytest.mark.parametrize(("bits", "expected"), [(0, 1), (8, 0.8), (16, 0.8)])
def test_small_updates_add_up(device, bits, expected):
    p = Parameter(torch.ones(40, dtype=torch.bfloat16, device=device))
    repeat(optim.SGD([p], lr=1e-3, extra_weight_bits=bits, stochastic_rounding=False), p, 1, 200)
    assert_close(p, torch.full_like(p, expected))


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_sixteen_bits_follow_float32_master_weights(device, name, options, dtype):
    options |= {"lr": 1e-3}
    p = Parameter(torch.randn(999).to(device, dtype))
    master = Parameter(p.detach().float().cpu())
    ours = getattr(optim, name)([p], **options, extra_weight_bits=16, state_dtype=torch.float32)
    theirs = getattr(torch.optim, name)([master], **options, foreach=False)
    for _ in range(30):
        p.grad = torch.randn_like(p)
        master.grad = p.grad.float().cpu()
        ours.step()
        theirs.step()
    assert_close(ours.full_precision(p), master)
    assert_close(ours.full_precision(p).to(dtype), p, steps=0)


def state_as_a_step_reads_it(optimizer):
    """A step raises the 8-bit code of a square to 5 above that of zero, unless it is zero."""
    twin, zero = copy.deepcopy(optimizer), -128
    for state in twin.state.values():
        for key in {"sum_codes", "exp_avg_sq_codes", "max_exp_avg_sq_codes"} & set(state):
            state[key].copy_(state[key].where(state[key] == zero, state[key].clamp(min=zero + 5)))
    return twin.torch_state_dict()


@settings(max_examples=40)
@example(  # one of its sums gets such a code
    kind="Adagrad",
    dtype=torch.float32,
    bits=0,
    state_dtype=torch.int8,
    shape=[8200],
    layout="contiguous",
    max_norm=0.5,
)
@given(
    kind=st.sampled_from(["SGD", "Adagrad", "Adam"]),
    dtype=st.sampled_from(FLOATS),
    bits=st.sampled_from([0, 8, 16]),
    state_dtype=st.sampled_from([None, torch.float32, torch.bfloat16, torch.int8]),
    shape=st.lists(st.integers(0, 9), max_size=3) | st.sampled_from([[31], [33], [2049], [8200]]),
    layout=st.sampled_from(LAYOUTS),
    max_norm=st.sampled_from([None, 0.5]),
)
def test_any_mode_steps_as_torch_does_from_the_same_numbers(
    device, kind, dtype, bits, state_dtype, shape, layout, max_norm
):
    torch.manual_seed(0)
    options = {"lr": 0.25, "weight_decay": 0.1}
    options |= {"SGD": {"momentum": 0.9}, "Adam": {"amsgrad": True}}.get(kind, {})
    p = Parameter(laid_out(torch.randn(shape).to(device, dtype), layout))
    mode = {"extra_weight_bits": bits, "state_dtype": state_dtype, "max_grad_norm": max_norm}
    ours = getattr(optim, kind)([p], **options, **mode)
    for _ in range(3):
        twin = Parameter(ours.full_precision(p).cpu())
        theirs = getattr(torch.optim, kind)([twin])
        theirs.load_state_dict(state_as_a_step_reads_it(ours))
        p.grad = torch.randn_like(p)
        twin.grad = p.grad.to(twin, copy=True)
        torch.nn.utils.clip_grad_norm_(twin, max_norm or float("inf"))
        ours.step()
        theirs.step()

        assert_close(p, twin.to(dtype))
        if bits and dtype in HALVES:
            assert_close(ours.full_precision(p), twin, steps=1 if bits == 16 else 16)
        for key, mine in ours.torch_state_dict()["state"][0].items():
            expected = theirs.state[twin].get(key, mine)
            if f"{key}_codes" not in ours.state[p]:
                assert_close(mine, expected.to(mine.dtype), key)
            elif mine.numel():  # one code, at the top of its range, is 1/64 of the value
                assert (mine.cpu() - expected).abs().max() <= expected.abs().max() / 63, key


def test_lean_adamw_takes_at_most_7_3_bytes_a_parameter(device):
    p = Parameter(torch.ones(100, 333, dtype=torch.bfloat16, device=device))
    repeat(optimizer := optim.AdamW([p], **LEAN), p, 1, 2)
    tensors = [p, p.grad, *(t for t in optimizer.state[p].values() if t is not None)]
    assert sum(t.untyped_storage().nbytes() for t in tensors) / p.numel() <= 7.3


@pytest.mark.parametrize("size", [1e-15, 1, 1e12])
def test_int8_state_tracks_slow_decay_and_uneven_gradients_of_any_size(size):
    spread = size * torch.logspace(0, -3, 32).repeat(4)
    params = [Parameter(torch.zeros(128)) for _ in range(2)]
    ours = optim.Adam(params[:1], eps=1e-30, state_dtype=torch.int8)
    exact = optim.Adam(params[1:], eps=1e-30)
    for step in range(1500):
        if step == 300:
            spread[1::2] = 0  # these must fade beside neighbours that do not
        params[0].grad = params[1].grad = spread * (0.5 + torch.randn(128))
        ours.step()
        exact.step()
    ratio = ours.torch_state_dict()["state"][0]["exp_avg_sq"] / exact.state[params[1]]["exp_avg_sq"]
    assert 0.8 < ratio.median() < 1.25
    assert 0.8 < ratio[1::2].median() < 1.25
    assert (params[0] - params[1]).norm() < 0.1 * params[1].norm()


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("bits", [8, 16])
def test_an_overwritten_weight_stays_what_was_written(device, dtype, bits):
    p = Parameter(torch.randn(4, 100).to(device, dtype) * 100)
    optimizer = optim.SGD([p], lr=0.01, extra_weight_bits=bits)
    repeat(optimizer, p, 1, 3)
    untouched = optimizer.full_precision(p)[3]
    p.data[:3] = torch.tensor([[0.0], [1.0], [-3e-3]])
    written = p.clone()
    repeat(optimizer, p, 0, 1)
    assert_close(p, written, steps=0)
    assert_close(optimizer.full_precision(p)[3], untouched, steps=0)


def test_full_weights_go_in_and_come_out(device, name, options):
    p, values = Parameter(torch.zeros(50, dtype=torch.bfloat16, device=device)), torch.randn(50)
    optimizer = getattr(optim, name)([p], **options | {"lr": 0}, extra_weight_bits=16)
    optimizer.set_full_precision(p, values)
    repeat(optimizer, p, 1, 1)
    assert_close(optimizer.full_precision(p), values, steps=0)
    with pytest.raises(ValueError, match="values must be a tensor of param's shape"):
        optimizer.set_full_precision(p, values[:1])
    with pytest.raises(ValueError, match="param is not one of this optimizer's"):
        optimizer.full_precision(values)


def test_a_group_may_change_its_mode_between_steps(device, name, options):
    params = [
        Parameter(torch.ones(70, dtype=d, device=device)) for d in (torch.bfloat16, torch.float32)
    ]
    optimizer = getattr(optim, name)([{"params": [p]} for p in params], **options | {"lr": 0.003})
    modes = [(16, torch.float32), (8, torch.int8), (16, torch.int8), (8, torch.bfloat16), (8, None)]
    for bits, dtype in modes:
        optimizer.param_groups[0].update(extra_weight_bits=bits, state_dtype=dtype)
        for p in params:
            p.grad = torch.ones_like(p)
        optimizer.step()
        assert optimizer.state[params[0]]["weight_low_bits"].itemsize == bits // 8
        assert any("codes" in key for key in optimizer.state[params[0]]) == (dtype == torch.int8)
    assert_close(optimizer.full_precision(params[0]), params[1], steps=100)


@pytest.mark.parametrize(
    ("kind", "extra"), [("SGD", {"momentum": 0.9, "dampening": 0.5}), ("Adagrad", {})]
)
def test_a_sparse_gradient_keeps_the_packed_state(kind, extra):
    p, twin = Parameter(torch.ones(3, 2).bfloat16()), Parameter(torch.ones(3, 2))
    ours = getattr(optim, kind)([p], lr=1e-3, **extra, **LEAN)
    theirs = getattr(torch.optim, kind)([twin], lr=1e-3, **extra)
    for step in range(4):
        twin.grad = torch.tensor([[1.0, 1], [0, 0], [-1, -1]])
        p.grad = twin.grad.bfloat16() if step == 2 else twin.grad.bfloat16().to_sparse(1)
        ours.step()
        theirs.step()
    assert_close(ours.full_precision(p), twin, steps=20)
    assert any("codes" in key for key in ours.state[p])


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("max_grad_norm", 0),
        ("max_grad_norm", float("nan")),
        ("max_grad_norm", "1"),
        ("extra_weight_bits", 4),
        ("extra_weight_bits", True),
        ("state_dtype", torch.float16),
        ("state_dtype", "int8"),
        ("stochastic_rounding", 0),
        ("stochastic_rounding", "no"),
    ],
)
def test_a_bad_setting_is_named_wherever_it_is_given(name, setting, value):
    p, kind = Parameter(torch.ones(2)), getattr(optim, name)
    p.grad = torch.ones(2)
    optimizer = kind([p])
    for attempt in (
        lambda: kind([p], **{setting: value}),
        lambda: kind([{"params": [p], setting: value}]),
        lambda: optimizer.add_param_group({"params": [torch.ones(1)], setting: value}),
        lambda: optimizer.param_groups[0].update({setting: value}) or optimizer.step(),
    ):
        with pytest.raises(ValueError, match=f"{setting} is .*, but must be"):
            attempt()
    assert (len(optimizer.param_groups), p.tolist()) == (1, [1, 1])


def test_differentiable_is_refused():
    with pytest.raises(ValueError, match="differentiable=True runs torch's code"):
        optim.SGD([torch.ones(1)], differentiable=True, max_grad_norm=1)
