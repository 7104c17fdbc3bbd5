"""The driver API, NVRTC and the stand-in for cuBLAS."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
LIBRARIES = {"cublas": ["-lcublas"], "driver": ["-lcuda", "-lnvrtc"]}
CASES = [
    (name, case)
    for name in LIBRARIES
    for case in re.findall(r"(?m)^CASE\((\w+)\)", (PROGRAMS / f"{name}.cu").read_text())
]
SAID = {
    "errors_are_the_drivers_own": ["cuLaunchKernel", "block of (2000, 1, 1)", "no kernel subtract"],
    "a_missing_launch_configuration_is_refused": ["cuOccupancyMaxActiveClusters", "null"],
    "bug_too_small": ["C is out of bounds: it takes 36 bytes", "in cublasSgemm at", "cublas.cu:"],
    "bug_on_the_host": ["A is not device memory"],
    "bug_beta_reads_c": ["nothing has written C's element (0, 0)", "a beta of 0"],
    "bug_factor_on_the_device": ["needs cublasSetPointerMode"],
    "bug_leading_dimension": ["A's leading dimension is 1, but a stored column has 3"],
    "bug_other_stream": ["[stream-race]", "cublasSgemm"],
    "bug_past_the_end": ["out of bounds", "thread (4, 0, 0)", "add.cu:4"],
    "bug_machine_code": ["that is not PTX text"],
    "bug_broken_text": [".ptx:4: expected"],
    "bug_other_block_than_required": ["block of 32 threads, but its .reqntid says 64"],
}


@pytest.mark.parametrize(("name", "case"), CASES)
def test_each_case(emulate, program, name, case):
    built = program(name, "-g", *LIBRARIES[name])
    output = emulate("--strict", "--", built, case, status=int(case.startswith("bug_")))
    assert [words for words in SAID.get(case, []) if words not in output] == [], output
    assert case in SAID or output == "done\n"


def test_no_call_of_cublas_gets_our_handle_into_the_real_library(environment, emulate):
    emulate("--", "true")
    toolkit = Path(shutil.which("nvcc", path=environment.variables()["PATH"])).resolve().parents[1]
    headers = "".join((toolkit / "include" / n).read_text() for n in ("cublas_api.h", "cublasLt.h"))
    wanted = set(re.findall(r"CUBLASWINAPI\s+(\w+)\(\s*cublas(?:Lt)?Handle_t", headers))
    library = environment.build / "emulator/python/ladder_emulator/libladder_emulator.so"
    exported = re.findall(r"\bcublas\w+", subprocess.check_output(["nm", "-D", library], text=True))
    assert len(wanted) > 400
    assert wanted - set(exported) == set()
