"""common/'s tests under sanitizers, for other processors, and built for AMD."""

import platform
import re

import pytest

from ladder_kit.pytest_plugin import HARDWARE

SAME_BITS = "--gtest_filter=*GivesTheBits*"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason=HARDWARE + "needs x86-64")


@pytest.fixture(scope="module")
def built(sh, root):
    def build(preset):
        sh("cmake", "--preset", preset)
        sh("cmake", "--build", root / "build" / preset)
        return root / "build" / preset

    return build


def digests(output):
    return dict(re.findall(r"digest (\w+) (\d+)", output))


@pytest.fixture(scope="module")
def native_digest(sh, built):
    found = digests(sh(built("debug") / "bin/common-tests", SAME_BITS))
    assert {"scalar", "gpu_sim"} <= found.keys()
    (digest,) = set(found.values())
    return digest


@pytest.mark.parametrize(("preset", "bug"), [("asan", "overrun"), ("tsan", "race")])
def test_sanitizers_pass_the_kernels_and_catch_planted_bugs(sh, built, preset, bug):
    output = sh("ctest", "--test-dir", built(preset), "--output-on-failure")
    for test in ("common", "planted.none", "planted.misaligned", f"planted.{bug}"):
        assert re.search(rf"{test} \.+ +Passed", output), output


def test_the_guides_breakpoint_stops_inside_a_kernel(sh, needs, root, built):
    needs("gdb")
    commands = re.findall(r"\(gdb\) (.*)", (root / "docs/no-gpu.md").read_text())
    script = [part for command in commands for part in ("-ex", command)]
    output = sh("gdb", "-batch", *script, "--args", built("debug") / "bin/planted-bugs", "none")
    assert "$1 = {x = 5, y = 0, z = 0}\n$2 = 70" in output


def test_neon_gives_the_same_bits(sh, needs, built, native_digest):
    needs("aarch64-linux-gnu-g++", "qemu-aarch64")
    found = digests(sh("ctest", "--test-dir", built("aarch64"), "--verbose"))
    assert found == dict.fromkeys(["gpu_sim", "scalar", "neon"], native_digest)


@on_x86
def test_avx512_gives_the_same_bits_on_any_processor(
    sh, needs, root, built, native_digest, tmp_path
):
    """SIMDe turns the unit's intrinsics into AVX2, and it takes the AVX2 unit's place."""
    needs("/usr/include/simde", "/usr/include/gtest")
    tree, unit = built("debug"), tmp_path / "unit.o"
    flags = ["-std=c++20", "-O1", "-mavx2", "-mfma", "-mf16c", "-ffp-contract=off", "-Wno-psabi"]
    stand_in = ["-include", root / "tests/toolchains/avx512_on_avx2.h", "-Icommon/include"]
    sh("c++", *flags, *stand_in, "-c", "common/src/optim/cpu_avx512.cpp", "-o", unit)
    tests = tree / "tests/common/CMakeFiles/common-tests.dir/optim_test.cpp.o"
    libraries = [tree / f"common/libladder_{part}.a" for part in ("optim", "add2", "core")]
    sh(
        "c++",
        tests,
        unit,
        *libraries,
        "-lgtest_main",
        "-lgtest",
        "-pthread",
        "-o",
        tmp_path / "tests",
    )
    assert "ladder::avx2::Vec" not in sh("nm", "-C", tmp_path / "tests")
    assert digests(sh(tmp_path / "tests", "--gtest_filter=*/avx2"))["avx2"] == native_digest


@on_x86
def test_no_unit_shares_code_with_another(sh, built):
    """Unoptimised, where most is left out of line: the linker may merge any shared symbol."""
    for unit in ("avx2", "avx512"):
        (path,) = built("debug").glob(f"common/**/cpu_{unit}.cpp.o")
        symbols = sh("nm", "--demangle", "--defined-only", "--extern-only", path).splitlines()
        code = [line.split(maxsplit=2)[2] for line in symbols if line.split()[1] in "TW"]
        assert code == [f"ladder::{unit}::update(ladder::detail::Stretch const&)"]


def test_hipcc_compiles_and_links_the_kernels(sh, needs, built, tmp_path):
    needs("hipcc")
    tree = built("hip")
    (tmp_path / "main.cpp").write_text(
        '#include "ladder/add2.h"\n#include "ladder/optim.h"\n'
        "int main() { ladder::gpu::step({}, nullptr); ladder::gpu::add2({}, 0, 0, 0, 0, 0); }"
    )
    libraries = [tree / f"common/libladder_{part}.a" for part in ("optim", "add2", "core")]
    flags = ["-std=c++20", "-Icommon/include", "-o", tmp_path / "main"]
    sh("c++", *flags, tmp_path / "main.cpp", *libraries, "-lamdhip64")
    program = (tmp_path / "main").read_bytes()
    for expected in (b"gfx90a", b"update_kernel", b"add2_kernel"):
        assert expected in program
