"""Each version improves the count that its text says it does. The emulator's profiler counts."""

from pathlib import Path

import pytest

from ladder_kit.counts import checked

EXAMPLE = Path(__file__).resolve().parents[1]
SECTORS = ["global_load_sectors", "global_store_sectors"]
WAVEFRONTS = ["shared_load_wavefronts", "shared_store_wavefronts"]
# A version, the one before it, a counter, and the factor by which the chapter says that it falls.
CLAIMS = [
    ("transpose_shared_tile", "transpose_naive", "global_store_sectors", 8),
    ("transpose_padded_tile", "transpose_shared_tile", "shared_load_wavefronts", 32),
    ("coalesced", "naive", "global_load_sectors", 33 / 5),
    ("shared_tiles", "coalesced", "global_load_sectors", 20),
    ("register_tiles_1d", "shared_tiles", "shared_load_wavefronts", 48 / 20),
    ("register_tiles_2d", "register_tiles_1d", "shared_load_requests", 24 / 10),
    ("vector_loads", "register_tiles_2d", "global_load_requests", 4),
    ("vector_loads", "register_tiles_2d", "shared_load_requests", 10 / 4),
    ("warp_tiles", "vector_loads", "shared_load_wavefronts", 2.5),
    ("warp_tiles", "vector_loads", "barriers", 2),
    ("wmma", "warp_tiles", "global_load_sectors", 2),
    ("mma", "wmma", "shared_load_wavefronts", 5),
    ("pipelined", "mma", "shared_load_wavefronts", 48 / 32),
    ("pipelined", "mma", "barriers", 4),
]


@pytest.fixture(scope="module")
def counts(emulator, tmp_path_factory):
    transposes = [f"transpose_{version}" for version in ("naive", "shared_tile", "padded_tile")]
    return checked(emulator, EXAMPLE, tmp_path_factory.mktemp("counts"), drawn=transposes)


@pytest.mark.parametrize(("version", "before", "counter", "factor"), CLAIMS)
def test_a_version_improves_its_count(counts, version, before, counter, factor):
    assert factor <= counts[before][counter] / counts[version][counter] + 1e-9 < 1.2 * factor


def test_tensor_cores_do_all_the_multiply_adds_in_far_fewer_instructions(counts):
    for version in ("wmma", "mma", "pipelined"):
        assert counts[version]["tensor_core_multiply_adds"] == 256**3
        assert counts[version]["warp_instructions"] < counts["warp_tiles"]["warp_instructions"] / 4
    assert counts["warp_tiles"]["multiply_adds"] == 256**3


@pytest.mark.parametrize("version", ["transpose_padded_tile", "warp_tiles", "mma", "pipelined"])
def test_the_last_versions_waste_nothing(counts, version):
    for counter in SECTORS + WAVEFRONTS:
        assert counts[version][counter] == counts[version][f"{counter}_ideal"] > 0, counter


def test_no_version_spills_or_has_a_stack(counts):
    assert len(counts) == 13
    for kernel in counts.values():
        assert (kernel["spill_bytes"], kernel["local_store_requests"]) == (0, 0), kernel["name"]


def test_code_for_an_older_card_refuses_what_it_lacks(emulator, tmp_path):
    (tmp_path / "old.cu").write_text(
        """#include <cstdio>
        #include "8_wmma.cu"
        #include "9_mma.cu"
        #include "10_pipelined.cu"
        using namespace gpu_matmul;
        template <class T> void attempt(Matmul<T>* version) try {
          T* x; cudaMalloc(&x, 2 * sizeof(T)); cudaMemset(x, 0, sizeof(T));
          version({x, 1, 1, 1}, {x, 1, 1, 1}, {x + 1, 1, 1, 1}, nullptr);
          puts(cudaGetErrorName(cudaDeviceSynchronize()));
        } catch (const std::exception& error) { puts(error.what()); }
        int main() {
          attempt(wmma<__half>); attempt(wmma<__nv_bfloat16>);
          attempt(mma<__half>); attempt(pipelined<__half>);
        }"""
    )
    flags = ["-std=c++20", "-arch=compute_75", "-I", EXAMPLE / "csrc/tensor_cores"]
    emulator("--", "nvcc", *flags, "old.cu", "-o", "old", cwd=tmp_path)
    first, *rest = emulator("--", "./old", cwd=tmp_path).splitlines()
    assert (first, len(rest)) == ("cudaSuccess", 3)
    assert all("needs sm_80, but this GPU runs the code for sm_75" in line for line in rest)
