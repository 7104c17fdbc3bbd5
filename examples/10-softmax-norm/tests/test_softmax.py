"""Every version of the softmax is torch's, and improves the count that its text says it does."""

from math import inf, nan
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ladder_kit import against_float64, counts
from ladder_kit.layouts import LAYOUTS, laid_out
from softmax_norm.softmax import VERSIONS, softmax


@settings(max_examples=20)
@given(
    st.lists(st.integers(0, 5), max_size=2),
    st.integers(0, 70) | st.sampled_from([513, 2100]),
    st.sampled_from([1, 1e4]),
    st.sampled_from(LAYOUTS),
)
def test_any_shape_layout_and_size(device, rows, width, size, layout):
    x = laid_out(torch.randn(*rows, width, device=device) * size, layout)
    for version in [None, *VERSIONS[device.type]]:
        against_float64.check(softmax, lambda x, _: x.softmax(-1), [x, version])


def test_infinities_and_nan_are_as_in_torch(device):
    x = torch.randn(6, 40, device=device)
    x[0, :35], x[1], x[2, 7], x[3, 39], x[4] = -inf, -inf, inf, nan, torch.finfo().min
    for version in VERSIONS[device.type]:
        torch.testing.assert_close(softmax(x, version), x.softmax(-1), equal_nan=True)


def test_bad_arguments_and_the_registrations(device):
    x = torch.randn(2, 3, device=device, requires_grad=True)
    torch.library.opcheck(torch.ops.softmax_norm.softmax.default, (x, "online"))
    with pytest.raises(RuntimeError, match=", ".join(VERSIONS[device.type])):
        softmax(x, "fastest")
    with pytest.raises(RuntimeError, match="x must be float32"):
        softmax(x.double())


def test_the_chapters_counts(emulator, tmp_path):
    found = counts.checked(emulator, Path(__file__).parents[1], tmp_path)
    loads = {version: kernel["global_load_sectors"] for version, kernel in found.items()}
    assert loads["three_passes"] == 1.5 * loads["online"]
    assert loads["online"] == 8 * loads["warp"] == 8 * loads["block"]
    assert loads["warp"] == found["warp"]["global_load_sectors_ideal"]
