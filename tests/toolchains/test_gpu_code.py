"""What nvcc can tell us without a GPU, and whether the sources survive torch's hipify."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from torch.utils.hipify import hipify_python

from ladder_cli.environment import existing

# Each source's number of kernels, and the name and number of those that must load 128 bits.
KERNELS = {
    "optim/gpu_driver.cu": (41, "update_kernel", 40),  # 5 rules x 8 kinds of storage, and a counter
    "reduce/dot_gpu.cu": (2, "dot_kernel", 1),
    "add2/add2_gpu.cu": (4, "none", 0),
    "rows/rows_gpu.cu": (42, "none", 0),
    "attention/attention_gpu.cu": (18, "none", 0),
}


def local_memory(sh, ptx, architecture, folder):
    """Make machine code, and return each function's stack and spill bytes."""
    ptxas = Path(shutil.which("nvcc")).resolve().with_name("ptxas")
    flags = [f"-arch=sm_{architecture}", "--fmad=false", "-v", "-o", folder / "kernels.cubin"]
    report = sh(ptxas, *flags, ptx)
    sizes = r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads"
    found = re.findall(rf"Function properties for (\S+)\s+{sizes}", report)
    return {name: sum(map(int, numbers)) for name, *numbers in found}


@pytest.mark.parametrize("architecture", [pytest.param(80, marks=pytest.mark.slow), 90])
@pytest.mark.parametrize("source", KERNELS)
def test_no_spills_no_stack_and_wide_accesses(sh, needs, tmp_path, source, architecture):
    family, stem = source.removesuffix(".cu").split("/")
    ptx = existing(sys.executable).build / f"ptx/ladder_{family}/{stem}.compute_{architecture}.ptx"
    needs("nvcc", str(ptx))
    used = local_memory(sh, ptx, architecture, tmp_path)
    kernels, wide_name, wide_kernels = KERNELS[source]
    assert len(used) == kernels
    assert {name for name, size in used.items() if size} == set()

    entries = ptx.read_text().split(".entry ")[1:]
    bodies = [b for b in entries if wide_name in b.partition("(")[0]]
    assert len(bodies) == wide_kernels
    for body in bodies:  # parameter, gradient and state at least
        for access in ("ld", "st") if "optim" in source else ("ld",):
            wide = re.findall(rf"\b{access}\.global\.(?:nc\.)?(?:v4\.[ubf]32|v2\.[ubf]64)", body)
            assert len(wide) >= 3, body.partition("(")[0]
        assert not re.search(r"\b(div|sqrt|rcp)\.(approx|full)|\.ftz", body), "not IEEE arithmetic"
    if "optim" in source:
        check_bfloat16_adam(bodies)


def check_bfloat16_adam(bodies):
    plain, lean = (
        next(body for body in bodies if re.search(rf"4AdamIf.*{storage}", body.partition("(")[0]))
        for storage in ("5PlainINS_8BFloat16ES", "6PackedINS_8BFloat16E")
    )
    assert ".minnctapersm 3" in plain  # three blocks fit, and the caller has seen no spill
    assert plain.count("cvt.rn.bf16") >= 3 * 8  # the hardware rounds a tile's three arrays
    # Weight, hidden bits, gradient, two codes and their scales are loaded with no branch between.
    assert max(run.count("ld.global") for run in re.split(r"\bbra\b", lean)) >= 7


def test_that_check_sees_a_stack_frame(sh, needs, tmp_path):
    needs("nvcc")
    (tmp_path / "bad.cu").write_text(
        "__global__ void k(int* x) { int a[99] = {}; a[x[0]] = 1; x[0] = a[x[1]]; }"
    )
    sh("nvcc", "-arch=compute_80", "-ptx", "bad.cu", cwd=tmp_path)
    assert max(local_memory(sh, tmp_path / "bad.ptx", 80, tmp_path).values()) > 0


@pytest.mark.slow
def test_the_sources_survive_hipify(sh, needs, root, tmp_path):
    needs("hipcc")
    shutil.copytree(root / "common", tmp_path / "common")
    shutil.copytree(root / "examples/02-setuptools/csrc", tmp_path / "csrc")
    sources = [str(path) for path in tmp_path.rglob("*.cu")]
    done = hipify_python.hipify(
        project_directory=str(tmp_path),
        output_directory=str(tmp_path),
        header_include_dirs=[str(tmp_path / "common/include")],
        extra_files=sources,
        is_pytorch_extension=True,
        hipify_extra_files_only=True,
    )
    flags = ["-x", "hip", "-std=c++20", "--offload-arch=gfx90a", f"-I{tmp_path}/common/include"]
    for source in sources:
        translated = done[source].hipified_path
        if "csrc" in source:  # compiling this one takes the headers of a ROCm torch
            with open(translated) as file:
                text = file.read()
            assert "c10/hip/" in text
            assert "c10/cuda/" not in text
        else:
            sh("hipcc", *flags, "-c", translated, "-o", tmp_path / "kernel.o")
