"""bias_gelu against PyTorch's own operators."""

import pytest
import torch
from torch.nn.functional import gelu

from ladder_kit.compare import FLOATS, assert_close
from my_ops import bias_gelu


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", [(5,), (0, 3), (3, 0), (2, 3, 7), (300, 129)], ids=str)
def test_values(device, dtype, shape):
    a, b = torch.randn(shape).to(device, dtype), torch.randn(shape[-1]).to(device, dtype)
    assert_close(bias_gelu(a, b), gelu(a.double() + b.double()).to(dtype))


def test_derivatives_and_the_rest_of_torch(device):
    a, b = (torch.randn(s, dtype=torch.float64, device=device) for s in [(3, 4), (4,)])
    assert_close(torch.vmap(bias_gelu, (0, None))(a, b), gelu(a + b))
    assert_close(torch.vmap(bias_gelu)(a, a), gelu(a + a))
    inputs = a.requires_grad_(), b.requires_grad_()
    assert torch.autograd.gradcheck(bias_gelu, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(bias_gelu, inputs)
    torch.library.opcheck(torch.ops.my_ops.bias_gelu.default, inputs)


def test_a_bias_of_the_wrong_length_is_refused():
    with pytest.raises(RuntimeError, match=r"b has shape \[2\] but a has shape \[2, 3\]"):
        bias_gelu(torch.ones(2, 3), torch.ones(2))
