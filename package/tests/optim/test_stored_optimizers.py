"""A pickled optimizer and distributed checkpoints that an earlier release wrote go on exactly.

Each holds a bfloat16 ``Linear(9, 5)`` after two steps. ``expected`` has the full weights that the
writer had then, and after a third step with gradients of one.
"""

import pickle
import zipfile
from pathlib import Path

import pytest
import torch

from kernel_ladder import optim
from ladder_kit.compare import assert_close

HERE = Path(__file__).parent
MODES = {"plain": {}, "lean": {"extra_weight_bits": 8, "state_dtype": torch.int8}}


def assert_goes_on(optimizer, expected):
    optimizer.param_groups[0]["stochastic_rounding"] = False  # the writer rounded to nearest
    params = optimizer.param_groups[0]["params"]
    for param in params:
        param.grad = torch.ones_like(param)
    for weights in expected:
        for param, values in zip(params, weights, strict=True):
            assert_close(optimizer.full_precision(param), values, steps=0)
        optimizer.step()


@pytest.mark.parametrize("kind", ["SGD", "AdamW"])
@pytest.mark.parametrize("mode", MODES)
def test_a_pickle(kind, mode):
    stored = pickle.loads((HERE / "pickled_optimizers.pkl").read_bytes())[kind, mode]
    assert type(stored["optimizer"]) is getattr(optim, kind)
    assert_goes_on(stored["optimizer"], stored["expected"])


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize("layout", ["nested", "flat"])
@pytest.mark.parametrize(
    ("file", "mode"),
    [
        ("distributed_checkpoints.zip", "plain"),
        ("distributed_checkpoints.zip", "lean"),
        ("state_format_3.zip", "lean"),
    ],
)
def test_a_distributed_checkpoint(file, mode, layout, tmp_path):
    pytest.importorskip("numpy", reason="torch's distributed checkpoints need NumPy")
    if file == "state_format_3.zip" and torch.__version__ < "2.16":
        pytest.skip("torch 2.16 wrote it, and an older one cannot read its index of the shards")
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint import state_dict as tools
    from torch.distributed.checkpoint.format_utils import dcp_to_torch_save

    zipfile.ZipFile(HERE / file).extractall(tmp_path)
    folder, model = tmp_path / f"{mode}-{layout}", torch.nn.Linear(9, 5).bfloat16()
    optimizer = optim.AdamW(model.parameters(), **MODES[mode])
    options = tools.StateDictOptions(flatten_optimizer_state_dict=layout == "flat")
    if (file, layout) == ("state_format_3.zip", "flat"):  # its int8 arrays have other keys
        dcp_to_torch_save(folder, tmp_path / "whole.pt")
        both = torch.load(tmp_path / "whole.pt", weights_only=True)
    else:
        parts = tools.get_state_dict(model, optimizer, options=options)
        dcp.load(both := {"model": parts[0], "optim": parts[1]}, checkpoint_id=folder)
    tools.set_state_dict(
        model,
        optimizer,
        model_state_dict=both["model"],
        optim_state_dict=both["optim"],
        options=options,
    )
    stored = pickle.loads((HERE / "pickled_optimizers.pkl").read_bytes())["AdamW", mode]
    assert_goes_on(optimizer, stored["expected"])
