"""The operators in the rest of torch: autograd's rules, compilers, graphs, threads and errors."""

import functools
import math

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

from kernel_ladder import _native, ops
from kernel_ladder.ops import _linear, _operator
from ladder_kit import modes, reference
from ladder_kit.compare import assert_close
from ladder_kit.gpu import compile_backend

# Each operator's shapes, and its other arguments.
CALLS = {
    "rms_norm": ([(2, 5, 6), (6,)], {"eps": 1e-5}),
    "swiglu": ([(2, 5, 6)] * 2, {}),
    "geglu": ([(2, 5, 6)] * 2, {}),
    "rope": ([(2, 2, 3, 4), (2, 1, 3, 4), (1, 3, 4), (1, 3, 4)], {}),
    "linear": ([(2, 5, 6), (3, 6), (3,)], {}),
    "linear_cross_entropy": ([(2, 5, 6), (3, 6)], {}),
    "attention": ([(1, 2, 5, 4), (1, 1, 5, 4), (1, 1, 5, 4)], {"is_causal": True}),
}


@pytest.fixture(params=CALLS)
def op(request):
    return request.param


def arguments(op, device="cpu", dtype=torch.float32, times=1):
    shapes = [[size * times for size in shape] for shape in CALLS[op][0]]
    inputs = [torch.randn(s, device=device).to(dtype).requires_grad_() for s in shapes]
    if op == "linear_cross_entropy":
        inputs.append(torch.randint(3, shapes[0][:-1], device=device))
    return inputs


def function(op, module=ops):
    return functools.partial(getattr(module, op), **CALLS[op][1])


def with_gradients(f, inputs):
    outs = f(*inputs)
    outs = outs if isinstance(outs, tuple) else (outs,)
    loss = sum(out.float().sin().sum() for out in outs)
    return *outs, *torch.autograd.grad(loss, [x for x in inputs if x.requires_grad])


def assert_same(ours, theirs, steps=10):
    for mine, other in zip(ours, theirs, strict=True):
        assert_close(mine, other, steps=steps)


def test_first_and_second_derivatives(op):
    inputs = arguments(op, dtype=torch.float64)
    assert torch.autograd.gradcheck(function(op), inputs)
    assert torch.autograd.gradgradcheck(function(op), inputs)


def test_a_second_derivative_of_a_tensor_that_is_passed_twice():
    x = torch.randn(1, 1, 3, 2, dtype=torch.float64, requires_grad=True)
    for f in (lambda x: ops.swiglu(x, x), lambda x: ops.attention(x, x, x)):
        plain, recorded = (
            torch.autograd.grad(f(x).sum(), x, create_graph=c) for c in (False, True)
        )
        assert_same(plain, recorded)


def test_a_second_derivative_drops_the_weights_that_forward_dropped():
    def attention(*inputs):
        torch.manual_seed(0)
        return ops.attention(*inputs, is_causal=True, dropout=0.4)

    inputs = arguments("attention", dtype=torch.float64)
    assert torch.autograd.gradgradcheck(attention, inputs, torch.ones(1, 2, 5, 4).double())
    assert_same(
        *(
            torch.autograd.grad(attention(*inputs).sum(), inputs, create_graph=c)
            for c in (False, True)
        )
    )


@pytest.fixture
def our_matmul(monkeypatch):
    """As on a processor where it is the faster."""
    monkeypatch.setattr(_linear, "_is_ours_faster", lambda *_: True)
    monkeypatch.setattr(_linear, "FEWEST_TERMS", 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.usefixtures("our_matmul")
def test_a_traced_call_reaches_one_registered_operator_which_passes_opcheck(
    op, device, dtype, monkeypatch
):
    calls = []

    def traced(operator, *given):
        calls.append((operator.registered, given))
        return operator.registered(*given)

    monkeypatch.setattr(_operator.Operator, "__call__", traced)
    monkeypatch.setattr(_operator, "is_tracing", lambda: True)
    function(op)(*arguments(op, device, dtype))
    assert len(calls) == (op != "linear" or device.type == "cpu")
    for registered, given in calls[:]:
        leaves = [
            x.detach().requires_grad_(x.is_floating_point()) if torch.is_tensor(x) else x
            for x in given
        ]
        torch.library.opcheck(registered, leaves)


@pytest.mark.usefixtures("our_matmul")
class TestCallsThatGoRoundTheDispatcher:
    def test_an_ordinary_call_does(self, op, device, monkeypatch):
        monkeypatch.setattr(torch.library.CustomOpDef, "__call__", None)
        inputs = arguments(op, device)
        assert_same(*(with_gradients(function(op, m), inputs) for m in (ops, reference)), 50)

    def test_a_trace_of_real_tensors_has_backward_too(self, op):
        traced = make_fx(lambda *inputs: with_gradients(function(op), inputs))(*arguments(op))
        inputs = arguments(op)
        assert_same(traced(*inputs), with_gradients(function(op), inputs))

    @pytest.mark.parametrize(
        ("transform", "is_trained"),
        [(torch.func.grad, False), (torch.vmap, False), (torch.vmap, True)],
    )
    def test_constants_inside_a_transform(self, op, transform, is_trained):
        inputs = [x if is_trained else x.detach() for x in arguments(op)]

        def scaled(module, factor):
            out = function(op, module)(*inputs)
            return (factor * (out[0] if op == "rope" else out).sum()).sum()

        found = [transform(functools.partial(scaled, m))(torch.ones(2)) for m in (ops, reference)]
        assert_close(*found, steps=50)

    def test_a_lazily_negated_input(self):
        x = torch.randn(1, dtype=torch.complex64).conj().imag
        assert x.is_neg()
        assert_close(ops.swiglu(x, x), reference.swiglu(x, x))

    def test_a_gradient_with_a_tangent_is_refused(self):
        x = torch.ones(3, requires_grad=True)
        out = ops.swiglu(x, x)
        with forward_ad.dual_level(), pytest.raises(RuntimeError, match="no forward mode"):
            torch.autograd.grad(out, x, forward_ad.make_dual(torch.ones(3), torch.ones(3)))


@pytest.mark.slow
def test_inductor_compiles_it_on_the_cpu(op):
    check_compiled(op, "cpu", "inductor")


def test_it_compiles_whole_for_any_size(op, device):
    check_compiled(op, device, compile_backend(device))


def check_compiled(op, device, backend):
    torch.compiler.reset()
    compiled = torch.compile(function(op), fullgraph=True, backend=backend, dynamic=True)
    for times in (2, 3):
        inputs = arguments(op, device, times=times)
        if op == "rope":
            inputs[2:] = [x[:1].detach() for x in inputs[2:]]
        assert_same(with_gradients(compiled, inputs), with_gradients(function(op), inputs), 50)


def test_a_program_exported_without_gradients_still_trains(op):
    class Model(torch.nn.Module):
        def forward(self, *inputs):
            return function(op)(*inputs)

    with torch.no_grad():
        program = torch.export.export(Model(), tuple(x.detach() for x in arguments(op)))
    inputs = arguments(op)
    for module in (program.module(), program.run_decompositions().module()):
        assert_same(with_gradients(module, inputs), with_gradients(function(op, reference), inputs))


def test_autocast_gives_the_dtypes_and_values_of_torchs_code(op, device):
    inputs = arguments(op, device)
    with torch.autocast(device.type, torch.bfloat16):
        ours, theirs = (
            with_gradients(function(op, module), [inputs[0].bfloat16(), *inputs[1:]])
            for module in (ops, reference)
        )
    for mine, other in zip(ours, theirs, strict=True):
        assert mine.dtype == other.dtype
        assert (mine - other).abs().max() <= 0.05 * other.abs().max()


AS_TWO_TENSORS = {
    "rms_norm": lambda m: lambda a, b: m.rms_norm(a, b.reshape(-1, 4)[0], 1e-5),
    "swiglu": lambda m: m.swiglu,
    # repeat() copies. torch 2.11 cannot compile a view of these inputs when they have a tangent.
    "attention": lambda m: lambda a, b: m.attention(*(x.repeat(1, 1, 1, 1) for x in (a, b, b))),
}


@pytest.mark.parametrize("mode", [m for m in modes.NAMES if not m.startswith("autocast")])
@pytest.mark.parametrize("op", AS_TWO_TENSORS)
def test_each_of_torchs_modes_is_right(op, mode):
    refuses = {}
    if mode.endswith("compiled") and torch.__version__ < "2.14":  # a newer one runs those eagerly
        refuses["dual|jvp|jacfwd twice"] = "there is no forward mode"
        refuses["hessian|grad|vmap of grad"] = "Function with functorch transforms"
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        modes.check(mode, *map(AS_TWO_TENSORS[op], (ops, reference)), torch.device("cpu"), refuses)


def test_forward_mode(op, device):
    first, *rest = (x.detach() for x in arguments(op, device))
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        ours, theirs = (
            torch.func.jvp(lambda x, m=module: function(op, m)(x, *rest), (first,), (first.cos(),))[
                1
            ]
            for module in (ops, reference)
        )
    torch.testing.assert_close(ours, theirs)


def test_an_exported_program_refuses_a_tangent_rather_than_drop_it():
    class Model(torch.nn.Module):
        def forward(self, x):
            return ops.swiglu(x, x) + x

    program = torch.export.export(Model(), (x := torch.ones(3),)).module()
    with pytest.raises(RuntimeError, match="there is no forward mode"):
        torch.func.jvp(program, (x,), (x,))


def test_backward_can_run_twice(op):
    inputs = arguments(op)
    out = function(op)(*inputs)
    loss = 3 * (out[0] if op == "rope" else out).sum()
    first, second = (torch.autograd.grad(loss, inputs[0], retain_graph=True) for _ in range(2))
    assert_same(first, second)


@pytest.mark.parametrize(
    ("op", "more"),
    [("rms_norm", 10), ("swiglu", 0), ("attention", 50), ("linear_cross_entropy", 0)],
)
def test_it_saves_little_besides_its_inputs(op, more):
    inputs, saved = arguments(op), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        function(op)(*inputs)
    assert sum(x.numel() for x in saved) == sum(x.numel() for x in inputs) + more


def test_the_layouts_of_transformers_are_not_copied():
    q, k = (torch.randn(2, 9, heads, 8).transpose(1, 2).requires_grad_() for heads in (4, 2))
    cos, (gate, up) = torch.randn(1, 9, 8), torch.randn(2, 9, 32).requires_grad_().chunk(2, -1)
    upstream = torch.ones(2, 9, 4, 8).transpose(1, 2)
    with torch.profiler.profile() as profile:
        out = ops.attention(*ops.rope(q, k, cos, cos), k, is_causal=True)
        grads = torch.autograd.grad(out, (q, k), upstream)
        ops.rms_norm(ops.swiglu(gate, up), up[0, 0], 1e-6)
    assert "aten::copy_" not in {event.name for event in profile.events()}
    assert all(x.transpose(1, 2).is_contiguous() for x in (out, grads[0]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.usefixtures("our_matmul")
def test_the_bits_do_not_depend_on_the_threads(op, dtype):
    inputs, before, results = (
        arguments(op, dtype=dtype, times=6 if op == "attention" else 22),
        torch.get_num_threads(),
        [],
    )
    if op == "rope":
        inputs[2:] = [x[:1].detach() for x in inputs[2:]]
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            outs = function(op)(*inputs)
            out = outs[0] if op == "rope" else outs
            wanted = inputs[:1] if op == "rope" else inputs[:2]
            results.append((out, *torch.autograd.grad(out, wanted, out.detach())))
    finally:
        torch.set_num_threads(before)
    assert_same(*results, steps=0)


def test_the_stream_and_a_graph(gpu, op):
    inputs, f = arguments(op, gpu.device), function(op)

    def expected():
        copies = [x.detach().cpu().requires_grad_(x.requires_grad) for x in inputs]
        return with_gradients(f, copies)

    with gpu.busy_side_stream():
        inputs[0].detach().mul_(2)
        with gpu.no_synchronising():
            results = [x.detach() for x in with_gradients(f, inputs)]
    assert_same(results, expected())
    replay = gpu.capture(lambda: results.__setitem__(slice(None), with_gradients(f, inputs)))
    inputs[0].detach().normal_()
    replay()
    assert_same(results, expected())


def test_a_gpu_that_is_not_the_current_one(second_gpu, op):
    inputs, f = arguments(op), function(op)
    moved = [x.detach().to(second_gpu).requires_grad_(x.requires_grad) for x in inputs]
    assert_same(with_gradients(f, moved), with_gradients(f, inputs))


def test_without_gpu_kernels_torch_does_the_work(gpu, op, monkeypatch):
    monkeypatch.setattr(_native, "has_kernels_for", lambda _: False)
    inputs = arguments(op, gpu.device)
    assert_same(
        with_gradients(function(op), inputs), with_gradients(function(op, reference), inputs)
    )


def test_a_target_out_of_range_is_an_assertion_on_a_gpu(gpu, python, tmp_path):
    script = """if True:
        import torch, kernel_ladder
        x, target = torch.ones(1, 4, device="cuda"), torch.tensor([1], device="cuda")
        print(kernel_ladder.ops.linear_cross_entropy(x, x, target).item())"""
    (findings := tmp_path / "findings").touch()  # so that an emulated run as a whole still passes
    output = python("-c", script, fails=True, LADDER_EMULATE_FINDINGS=str(findings))
    assert "Assertion `target_is_one_of_the_classes` failed" in output


@pytest.mark.parametrize(
    ("op", "index", "change", "words"),
    [
        ("rms_norm", 1, lambda x: x[1:], r"weight has shape \[5\], but must be"),
        ("rms_norm", 1, lambda x: x.double(), "weight is torch.float64 but x is torch.float32"),
        ("rms_norm", 0, lambda x: x.long(), "x is torch.int64, but must be one of"),
        ("swiglu", 1, lambda x: x[:1], r"up has shape \[1, 5, 6\], but must be the same"),
        ("swiglu", 1, lambda x: x.to("meta"), "up is on meta but gate is on cpu"),
        ("swiglu", 1, lambda x: x.to_sparse(), "up is sparse"),
        ("swiglu", 1, lambda x: (x.untyped_storage().resize_(0), x)[1], "up has no memory"),
        ("rope", 1, lambda x: x[:, :, 1:], r"k has shape \[2, 1, 2, 4\]"),
        ("rope", 2, lambda x: x[0], r"cos has shape \[3, 4\] .* must be \[2 or 1, 3, 4\]"),
        ("linear", 1, lambda x: x.T, r"weight has shape \[6, 3\]"),
        ("linear", 2, lambda x: x[:2], r"bias has shape \[2\], but must be \[3\]"),
        ("linear_cross_entropy", 2, lambda x: x.int(), "target is torch.int32 on cpu"),
        ("linear_cross_entropy", 2, lambda x: x[0], r"target has shape \[5\]"),
        ("linear_cross_entropy", 2, lambda x: x * 0 + 3, "value 3, but there are 3 classes"),
        ("linear_cross_entropy", 2, lambda x: x * 0 - 1, "value -1, but there are 3 classes"),
        ("attention", 0, lambda x: x[0], r"q has shape \[2, 5, 4\]"),
        ("attention", 0, lambda x: x[:, :0], "q has 0 heads"),
        ("attention", 2, lambda x: x[..., 1:], r"v has shape \[1, 1, 5, 3\]"),
    ],
)
def test_bad_tensors_are_named(op, index, change, words):
    inputs = [x.detach() for x in arguments(op)]
    inputs[index] = change(inputs[index])
    with pytest.raises(ValueError, match=words):
        function(op)(*inputs)


@pytest.mark.parametrize(
    ("op", "key", "value"),
    [
        ("rms_norm", "eps", -1.0),
        ("rms_norm", "eps", math.nan),
        ("rms_norm", "offset", math.nan),
        ("attention", "scale", math.inf),
        ("attention", "dropout", 1.5),
        ("linear_cross_entropy", "reduction", "avg"),
        ("linear_cross_entropy", "label_smoothing", 1.5),
    ],
)
def test_bad_settings_are_named(op, key, value):
    with pytest.raises(ValueError, match=f"{op}: {key} is .?{value}"):
        function(op)(*arguments(op), **{key: value})


def test_what_is_no_tensor_is_named(op):
    for place in (0, -1):
        inputs = arguments(op)
        inputs[place] = [1.0]
        with pytest.raises(TypeError, match=rf"{op}: \w+ is a list, but must be a tensor"):
            function(op)(*inputs)


def test_a_bad_mask_is_named():
    with pytest.raises(ValueError, match=r"mask is torch\.float32 on cpu, but must be torch\.bool"):
        ops.attention(*arguments("attention"), mask=torch.ones(5, 5))
    with pytest.raises(ValueError, match=r"mask has shape \[4, 5\], .* to \[1, 2, 5, 5\]"):
        ops.attention(*arguments("attention"), mask=torch.ones(4, 5, dtype=torch.bool))


def test_a_registered_operator_guards_the_memory_too():
    x = torch.ones(4, 8)
    with pytest.raises(ValueError, match="inverse_rms has no memory, or a shape"):
        torch.ops.kernel_ladder.rms_norm_backward(x, x, x[0], x[0, :2], 0.0, [True, True])
