"""The one tolerance table and the one comparison."""

import torch
from torch import Tensor

#: Allowed error, as a share of max(1, |expected|): a few roundings in float32 and float64, and one
#: step of the 16-bit types, whose math is done in float32.
TOLERANCE = {
    torch.float64: 1e-13,
    torch.float32: 2e-6,
    torch.bfloat16: 2.0**-7,
    torch.float16: 2.0**-10,
}
FLOATS = tuple(TOLERANCE)


def assert_close(actual: Tensor, expected: Tensor, what: str = "result", *, steps: int = 1) -> None:
    """Fail unless shape, dtype and values agree, and on any NaN. ``steps=0`` asks for equality.

    ``steps`` is the number of updates over which rounding errors have added up.
    """
    tolerance = steps * TOLERANCE[expected.dtype.to_real()]
    torch.testing.assert_close(
        actual.detach(),
        expected.detach().to(actual.device),
        rtol=tolerance,
        atol=tolerance,
        equal_nan=False,
        msg=lambda details: f"{what}: {details}",
    )
