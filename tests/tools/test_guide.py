"""The guide's commands work as they are printed, and its site works in a browser."""

import functools
import http.server
import os
import re
import runpy
import shutil
import sys
import threading
from pathlib import Path
from urllib.parse import urldefrag

import pytest

from ladder_cli import docs
from ladder_cli.environment import existing

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^(?:<!-- (.*?) -->\n)?```(sh|python)\n((?s:.*?))^```", re.MULTILINE)
GENERATED = re.compile(r"\[\[\[cog.*?\[\[\[end\]\]\]", re.DOTALL)
PAGES = docs.pages()


def blocks():
    for page in PAGES:
        for n, (remark, language, code) in enumerate(
            BLOCK.findall(GENERATED.sub("", page.read_text()))
        ):
            assert remark in ("", "slow") or remark.startswith("not run: "), (page, remark)
            if not remark.startswith("not run"):
                marks = [pytest.mark.slow] * (remark == "slow")
                yield pytest.param(language, code, id=f"{page.stem}-{n}", marks=marks)


@pytest.mark.parametrize(("language", "code"), list(blocks()))
def test_a_block_runs(sh, tmp_path, language, code):
    shell = [sys.executable] if language == "python" else ["sh", "-e"]
    sh(*shell, "-c", code, PYTHONPATH=os.environ.get("PYTHONPATH", ""), LADDER_ANSWERS=tmp_path)


@pytest.fixture(scope="module")
def site(needs):
    needs("doxygen", "chromium")
    assert docs.make(existing(sys.executable))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=docs.SITE)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser(site):
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.mark.parametrize(("width", "scheme"), [(1400, "light"), (390, "dark")])
def test_pages_fit_and_their_pictures_and_links_are_there(site, browser, width, scheme):
    page = browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme)
    faults, targets, links = [], set(), set()
    page.on("pageerror", faults.append)
    page.on("requestfailed", faults.append)
    page.on("response", lambda response: response.status < 400 or faults.append(response.url))
    for source in sorted(ROOT.glob("docs/*.md")):
        page.goto(url := f"{site}{source.stem}.html")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, url
        cut = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)"
        assert width < 1000 or not page.eval_on_selector_all("article pre", cut), url
        pictures = page.eval_on_selector_all("article img", "all => all.map(e => e.height)")
        assert len(pictures) == source.read_text().count("!["), url
        assert all(height > 50 for height in pictures), url
        ids = page.eval_on_selector_all("[id]", "all => all.map(e => e.id)")
        targets |= {(url, anchor) for anchor in ["", *ids]}
        resolve = "all => all.map(a => new URL(a.getAttribute('href'), location).href)"
        links |= {
            tuple(urldefrag(link)) for link in page.eval_on_selector_all("article a[href]", resolve)
        }
    assert faults == []
    assert {link for link in links if link[0].startswith(site)} - targets == set()


def test_search_and_copy_buttons(site, browser):
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.goto(site)
    page.fill("input[name=q]", "shuffles warp")
    page.press("input[name=q]", "Enter")
    page.click("#search-results a[href*='06-fused-reduction']")
    page.locator("pre", has_text="atomics_kernel").wait_for(state="visible")
    page.wait_for_load_state()
    assert page.locator("button.copybtn").count() == page.locator("div.highlight pre").count()


def test_a_page_whose_code_has_aged_fails_the_check(root, tmp_path, monkeypatch, plant):
    shutil.copytree(root / "docs", tmp_path / "docs")
    shutil.copy(root / "README.md", tmp_path)
    (tmp_path / "tools").symlink_to(root / "tools")
    page = tmp_path / "docs/01-add2-jit.md"
    monkeypatch.setattr(docs, "ROOT", tmp_path)
    assert docs.cog(existing(sys.executable), refresh=False)
    plant(page, "PYBIND11_MODULE", "PYBIND10_MODULE")
    assert not docs.cog(existing(sys.executable), refresh=False)


def test_every_generated_block_holds_something():
    assert not [p.name for p in PAGES if re.search(r"]]] -->\s*<!-- \[\[\[end", p.read_text())]


def test_each_chapter_needs_only_earlier_ones_and_says_which(root):
    course = runpy.run_path(str(root / "docs/_cog/course.py"))
    read, front = set(), (root / "docs/index.md").read_text()
    for page, _, needs in course["CHAPTERS"]:
        assert set(needs.split()) <= read, page
        assert ("[[[cog needs()" in (root / f"docs/{page}.md").read_text()) == bool(needs), page
        assert f"| {course['link'](page)} |" in front
        read.add(page)
    assert {path.stem for path in root.glob("docs/[01]*.md")} <= read


def test_no_picture_is_unused(root):
    text = "".join(page.read_text() for page in PAGES)
    assert [p.name for p in root.glob("docs/*/*.svg") if f"/{p.name})" not in text] == []
