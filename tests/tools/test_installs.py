"""Installs in new environments outside the checkout, with each kind of torch that we support."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

OLDEST, OLDEST_TRANSFORMERS = "2.11.0", "5.17.0"
# All that the machine of a gpu-check can be assumed to have.
TOOLS = ["cmake", "ninja", "pytest", "hypothesis", "rich", "pybind11", "scikit-build-core"]
ONE_CARD = {"CUDAARCHS": "80"}  # the wheels are built for every card, and once is enough
TORCH = "import torch; print(torch.__version__, torch.__file__)"


@pytest.fixture(scope="module")
def environment(sh, needs, tmp_path_factory):
    """Makes the environment with the oldest, the newest or conda's CPU-only torch."""
    made = {}

    def get(kind):
        if kind not in made:
            folder = tmp_path_factory.mktemp(kind) / "env"
            if kind == "cpu-only":
                needs("micromamba")
                sh(
                    "micromamba",
                    "create",
                    "-y",
                    "-p",
                    folder,
                    "-c",
                    "conda-forge",
                    "python=3.13",
                    "pytorch-cpu",
                    "pip",
                )
            else:
                sh(sys.executable, "-m", "venv", folder)
            oldest = [f"torch=={OLDEST}", f"transformers=={OLDEST_TRANSFORMERS}"]
            torch = {"oldest": oldest, "newest": ["torch"], "cpu-only": []}[kind]
            sh(folder / "bin/python", "-m", "pip", "install", *torch, *TOOLS, "peft")
            made[kind] = folder / "bin/python"
        return made[kind]

    yield get
    for python in made.values():  # gigabytes each
        shutil.rmtree(python.parent.parent)


@pytest.fixture(scope="module")
def source(sh, root, tmp_path_factory):
    """A git repository of the checkout as it is now."""
    folder = tmp_path_factory.mktemp("source")
    for name in sh("git", "ls-files", "-co", "--exclude-standard").splitlines():
        if (root / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, folder / name, follow_symlinks=False)
    commit = ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test"]
    for command in (["init"], ["add", "."], commit):
        sh("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheels(sh, source, users_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder]
    sh(*pip, source, source / "examples/03-cmake", PATH=users_path)
    return sorted(folder.glob("*.whl"))


@pytest.mark.parametrize("kind", ["oldest", "newest", "cpu-only"])
def test_the_same_wheels_pass_on_every_torch(sh, environment, source, wheels, kind):
    python = environment(kind)
    sh(python, "-m", "pip", "install", *wheels)
    suites = ["package", "examples/03-cmake", "tests/test_add2_contract.py"]
    tests = [python, "-m", "pytest", "-q", "-k", "not add2_jit and not add2_setuptools", *suites]
    assert " passed" in sh(
        *tests, cwd=source, PYTHONPATH=source / "tools", CI=""
    )  # TRL is not there


@pytest.mark.parametrize("origin", ["wheel", "sdist", "git"])
def test_it_installs_and_trains_leaving_torch_as_it_was(
    sh, environment, source, wheels, no_toolkit, users_path, tmp_path, origin
):
    python = environment("oldest")
    before = sh(python, "-c", TORCH)
    sh(python, "-m", "pip", "uninstall", "-y", "kernel-ladder")
    if origin == "sdist":
        make = f"from scikit_build_core.build import build_sdist; build_sdist({str(tmp_path)!r})"
        sh(python, "-c", make, cwd=source)
        sh(python, "-m", "pip", "install", *tmp_path.glob("*.tar.gz"), **no_toolkit)
    else:
        sh(
            python,
            "-m",
            "pip",
            "install",
            wheels[-1] if origin == "wheel" else f"git+file://{source}",
            PATH=users_path,
            **ONE_CARD,
        )
    assert sh(python, "-c", TORCH) == before
    has_gpu_kernels = sh(python, "-c", "from kernel_ladder import _C; print(_C.gpu == 'cuda')")
    assert has_gpu_kernels.split()[-1] == str(origin != "sdist" and bool(shutil.which("nvcc")))
    bench = [python, source / "package/bench.py", "--quick", "--device", "cpu"]
    assert "of the limit" in sh(*bench, cwd=tmp_path, PYTHONPATH=source / "tools")
    if origin != "sdist":
        blocks = re.findall(r"(?s)```python\n(.*?)```", (source / "README.md").read_text())
        (lines,) = (block for block in blocks if ".patch(" in block)
        assert "linear_cross_entropy: in 1 module" in sh(python, "-c", lines, cwd=tmp_path)


def test_the_oldest_tools_that_we_name_build_the_package(sh, needs, source, tmp_path):
    needs("micromamba", "/usr/bin/cmake")
    tools = ["python=3.10", "pip", "gxx=11", "cuda-nvcc=12.0", "cuda-cudart-static=12.0"]
    sh("micromamba", "create", "-y", "-p", tmp_path / "env", "-c", "conda-forge", *tools)
    run = [shutil.which("micromamba"), "run", "-p", tmp_path / "env", "python", "-m"]
    sh(
        *run,
        "pip",
        "install",
        "--no-deps",
        "--target",
        tmp_path / "site",
        source,
        PATH=os.defpath,
        **ONE_CARD,
    )
    sh(*run, "compileall", "-q", source / "tools", source / "package", source / "examples")
    assert b"update_kernel" in (tmp_path / "site/kernel_ladder/_C.abi3.so").read_bytes()
    shutil.rmtree(tmp_path / "env")


def test_the_tour_passes_with_condas_torch(sh, environment, source):
    output = sh(source / "ladder", "tour", "--python", environment("cpu-only"), **ONE_CARD)
    assert output.count(" yes ") >= 12


def test_gpu_check_can_be_rehearsed_offline_on_the_oldest_torch(
    sh, needs, environment, source, tmp_path
):
    needs("nvcc", "unshare", "ip")
    python = environment("oldest")
    sh(python, "-m", "pip", "uninstall", "-y", "kernel-ladder", "add2-cmake")
    path = os.pathsep.join([str(python.parent), str(Path(shutil.which("nvcc")).parent), os.defpath])
    with_loopback = ["sh", "-c", '"$0" link set lo up && exec "$@"', shutil.which("ip")]  # for gloo
    offline = ["unshare", "--net", "--map-root-user", *with_loopback]
    output = sh(
        *offline, source / "ladder", "gpu-check", "--rehearse", "--out", tmp_path, PATH=path
    )
    report = json.loads((tmp_path / "gpu-check.json").read_text())
    assert report["torch"].startswith(OLDEST)
    assert list(report["parts"]) == ["build", "tests", "bench", "sanitizer"]
    assert report["tests"]["passed"] > 100
    assert (report["rehearsal"], report["runs"]) == (True, [])
    assert "Not run: GPU timings" in output
