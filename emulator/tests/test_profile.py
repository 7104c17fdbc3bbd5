"""The profiler's counts, its words, and its page in a browser."""

import json
import shutil
import sys
from pathlib import Path

import pytest

COUNTED = Path(__file__).parent / "programs/counted.cu"


@pytest.fixture(scope="module")
def run(emulate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    said = emulate("--profile", "--json", "p.json", "--html", "p.html", COUNTED, cwd=folder)
    return folder, said


@pytest.fixture(scope="module")
def kernel(run):
    profile = json.loads((run[0] / "p.json").read_text())
    assert profile["format"] == 1

    def find(text):
        (found,) = (k for k in profile["kernels"] if text in k["name"])
        return found

    return find


def test_the_longest_warp_is_counted_once_for_each_launch(emulate, tmp_path):
    (tmp_path / "a.cu").write_text("""
        __global__ void k(int turns) {
          if (blockIdx.x == 1 && threadIdx.x >= 32) for (int i = 0; i < turns; ++i) __nanosleep(1);
        }
        __global__ void even() {}
        int main() { k<<<3, 64>>>(1000); k<<<3, 64>>>(1000); even<<<3, 64>>>();
                     return cudaDeviceSynchronize(); }""")
    emulate("--json", "p.json", "a.cu", cwd=tmp_path)
    uneven, even = json.loads((tmp_path / "p.json").read_text())["kernels"]
    assert 2000 < uneven["longest_warp_instructions"] > 0.9 * uneven["warp_instructions"]
    assert even["longest_warp_instructions"] == even["warp_instructions"] / 6


# Recorded on an RTX A4500, in the sample reports of Nsight Compute 2026.1, at `times` our size.
@pytest.mark.parametrize(
    ("name", "times", "recorded"),
    [
        ("add_to_double3(", 256, (98_304, 2_359_296, 0)),
        ("add_to_double(", 256, (98_304, 786_432, 0)),
        ("transpose<32>", 1024, (2_097_152, 8_388_608, 69_206_016)),
        ("transpose<33>", 1024, (2_097_152, 8_388_608, 4_194_304)),
    ],
)
def test_nsights_rows(kernel, name, times, recorded):
    k = kernel(name)
    wavefronts = k["shared_load_wavefronts"] + k["shared_store_wavefronts"]
    ours = k["global_load_requests"], k["global_load_sectors"], wavefronts
    assert tuple(times * count for count in ours) == recorded


@pytest.mark.parametrize(
    ("name", "requests", "wavefronts"),
    [
        ("neighbours<0, float>", 1, 4),
        ("neighbours<1, float>", 3, 4 + 4 + 4),  # the middle two are an aligned pair
        ("neighbours<2, float>", 2, 4 + 4),
        ("neighbours<0, float volatile>", 4, 16),
        ("in_a_loop<0>", 2, 16),
        ("in_a_loop<1>", 8, 64),  # its count is no constant
        ("in_a_loop<2>", 8, 64),  # it must not be unrolled
    ],
)
def test_neighbouring_shared_loads_are_merged_if_aligned(kernel, name, requests, wavefronts):
    k = kernel(name)
    assert (k["shared_load_requests"], k["shared_load_wavefronts"]) == (requests, wavefronts)


def test_constant_memory_is_not_global_traffic(kernel):
    k = kernel("scale_by_constant")
    assert (k["global_load_requests"], k["global_footprint_bytes"]) == (0, 128)


def test_constant_memory_serves_one_address_at_a_time(kernel):
    assert kernel("scale_by_constant")["constant_load_passes"] == 1
    k = kernel("look_up_constants")
    assert (k["constant_load_passes"], k["constant_load_passes_ideal"]) == (8, 1)


def test_shared_atomics_on_one_word_take_turns(kernel):
    k = kernel("count_in_one_word")
    assert (k["shared_atomic_wavefronts"], k["shared_atomic_wavefronts_ideal"]) == (32, 1)


# In the order of counted.cu: wavefronts and their ideal, then sectors and theirs.
REQUESTS = {
    "neighbours": (1, 1, 4, 4),
    "off by one": (1, 1, 5, 4),
    "every second": (2, 1, 8, 4),
    "an odd stride has no conflict": (1, 1, 12, 4),
    "a broadcast": (1, 1, 1, 1),
    "two words of one bank": (2, 1, 2, 1),
    "five lanes in one bank": (5, 1, 5, 1),
    "a permutation": (1, 1, 4, 4),
    "bytes of one word": (1, 1, 1, 1),
    "64 bits": (2, 2, 8, 8),
    "64 bits, half a warp": (1, 1, 4, 4),
    "64 bits, pairs share": (1, 1, 4, 4),
    "64 bits, every second": (4, 2, 16, 8),
    "64 bits, both halves the same": (2, 2, 4, 4),
    "128 bits": (4, 4, 16, 16),
    "128 bits, nine lanes": (2, 2, 5, 5),
    "128 bits, a broadcast": (2, 2, 1, 1),
    "128 bits, one bank": (32, 4, 32, 16),
}


@pytest.mark.parametrize(("number", "case"), list(enumerate(REQUESTS)))
def test_one_request(kernel, number, case):
    k = kernel(f", {number}>(")
    places = 4  # the sectors of the lanes' indices
    assert REQUESTS[case] == (
        k["shared_load_wavefronts"],
        k["shared_load_wavefronts_ideal"],
        k["global_load_sectors"] - places,
        k["global_load_sectors_ideal"] - places,
    )


def test_launches_add_up_and_lines_add_up_to_the_kernel(kernel):
    k = kernel("work(")
    assert (k["launches"], k["multiply_adds"], k["flops"]) == (3, 3 * 48, 3 * 96)
    assert (k["atomics"], k["global_atomic_requests"], k["global_load_bytes"]) == (120, 6, 3 * 192)
    assert k["global_footprint_bytes"] == 3 * (192 + 192 + 32)
    assert 16 < k["active_lanes"] / k["warp_instructions"] < 24
    assert sum(line["warp_instructions"] for line in k["lines"]) == k["warp_instructions"]
    (line,) = (line for line in k["lines"] if line.get("atomics"))
    assert "atomicAdd" in COUNTED.read_text().splitlines()[line["line"] - 1]


def test_a_generic_access_counts_in_each_space_that_it_touches(kernel):
    k = kernel("either_space")
    assert (k["shared_load_bytes"], k["global_load_sectors"]) == (32, 3)


def test_asynchronous_copies_and_tensor_cores(kernel):
    k = kernel("tensor_cores")
    assert (k["global_load_sectors"], k["global_store_sectors"]) == (16 + 16, 32)
    assert (k["shared_load_wavefronts"], k["shared_load_wavefronts_ideal"]) == (32, 4)
    assert k["tensor_core_multiply_adds"] == k["multiply_adds"] == 16**3


def test_what_ptxas_knows(kernel):
    assert (kernel("spills")["registers"], kernel("transpose<33>")["occupancy"]) == (32, 1)
    assert kernel("spills")["spill_bytes"] > 0 == kernel("transpose<33>")["spill_bytes"]
    assert kernel(", 14>(")["occupancy"] == 9 / 64  # blocks of one warp, with 16 + 1 KB each


@pytest.mark.parametrize(
    "words",
    [
        "global load: 3.0x the ideal sectors. Lanes are 24 bytes apart",
        "shared load: 32.0x the ideal wavefronts. Lanes are 128 bytes apart, so 32 different words",
        "Lanes are side by side, but start 4 bytes into a sector",
        "out[(left + y) * side + top + x] = tile[x][y];",
        "counts, not times",
    ],
)
def test_the_terminal_names_the_waste(run, words):
    assert words in run[1]


def test_a_files_name_comes_through_as_it_is(emulate, tmp_path):
    # -lineinfo puts this name into the PTX. It has what JSON must escape, and its punctuation.
    name = r"a\b {c}, [d]: é.cu"
    source = f"#line 1 {json.dumps(name, ensure_ascii=False)}\n"
    source += "__global__ void fill(int* x) { x[threadIdx.x] = 1; }\n"
    source += "int main() { int* x; cudaMalloc(&x, 128); fill<<<1, 32>>>(x); cudaFree(x); }\n"
    (tmp_path / "k.cu").write_text(source, encoding="utf-8")
    emulate("--json", "p.json", "k.cu", cwd=tmp_path)
    (kernel,) = json.loads((tmp_path / "p.json").read_text())["kernels"]
    assert {Path(line["file"]).name for line in kernel["lines"]} == {name}


def test_all_processes_of_a_command_are_added_up(emulate, program, tmp_path):
    twice = ["sh", "-c", '"$0" & "$0"; wait', program("counted")]
    assert emulate("--json", tmp_path / "p.json", "--", *twice) == ""
    kernels = json.loads((tmp_path / "p.json").read_text())["kernels"]
    assert {k["launches"] for k in kernels} == {2, 6}
    assert "No kernel was launched" in emulate("--profile", "--", sys.executable, "-c", "pass")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--json", "nowhere/p.json"], "not a file that can be written"),
        (["--html", "."], "not a file that can be written"),
        (["--json", "p", "--html", "./p"], "--html is p, but so is --json"),
        (["--json", "k.cu"], "but so is the source file"),
        (["--html", "other.cu"], "looks like a source file"),
    ],
)
def test_a_bad_output_is_refused_before_the_run(emulate, tmp_path, options, words):
    (tmp_path / "k.cu").write_text("not even CUDA")
    assert words in emulate(*options, "k.cu", status=1, cwd=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["not even CUDA"]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.mark.parametrize("width", [1300, 390])
def test_the_page_shades_waste_and_draws_a_chosen_line(run, browser, width):
    page, fetched = browser.new_page(viewport={"width": width, "height": 900}), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((run[0] / "p.html").as_uri())
    assert len(fetched) == 1
    page.locator("[open] > summary:focus").wait_for()
    shades = []
    for name, conflicts in (("transpose<32>", 31), ("transpose<33>", 0)):
        section = page.locator("section", has=page.locator("h2", has_text=name))
        line = section.locator("details", has_text="= tile[x][y]")
        banks = line.get_by_label("The lanes in each bank")
        assert banks.is_visible() == bool(conflicts)  # a kernel's worst line is open already
        if not conflicts:
            line.locator("summary").click()
        assert banks.is_visible()
        assert banks.locator(".conflict").count() == conflicts
        assert line.get_by_label("The lanes in each sector").locator(".sector").count() == 4
        shades.append(line.locator("summary").evaluate("e => getComputedStyle(e).backgroundColor"))
    assert shades[0].startswith("rgba(248")
    assert not shades[1].startswith("rgba(248")
    roofline = page.locator("section", has_text="add_to_double3(").first.get_by_label("roofline")
    assert "no cache: 0.0208" in roofline.text_content()  # 3 additions for 2 x 3 x 24 bytes
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_source_and_names_stay_text(emulate, browser, tmp_path):
    attack = "</code><script>document.title = 1</script><img src=x> &amp; \x1b[2J"
    source = tmp_path / "<b>&Übung 数.cu"
    source.write_bytes(
        f"""struct img {{}};
        template <class T> __global__ void k(float* x) {{ x[32 * threadIdx.x] = 1; }} // {attack}
        int main() {{ float* x; cudaMalloc(&x, 4096); k<img><<<1, 32>>>(x);
                      cudaDeviceSynchronize(); }}
        """.encode()
        + b"// caf\xe9\n"
    )
    (tmp_path / "main.cu").write_text(f'#include "{source.name}"')
    said = emulate("--profile", "--html", "p.html", "main.cu", cwd=tmp_path)
    assert "\x1b" not in said
    page = browser.new_page()
    page.goto((tmp_path / "p.html").as_uri())
    assert page.locator("script, img, h3 b").count() == 0
    for text in (attack, "void k<img>(float*)", source.name):
        assert text in page.text_content("body")
