"""What a page may call between cog's markers. Each function writes Markdown into the page."""

import hashlib
import json
import os
import re
from pathlib import Path

import cog
import course
import excerpts
import pictures
import plots
import tables
import timings

from ladder_cli import results
from ladder_cli.estimates import recorded
from ladder_cli.rungs import Json, first_peer
from ladder_cli.shell import ROOT

__all__ = [
    "changes",
    "counts",
    "coverage",
    "estimates",
    "headline",
    "helpers",
    "kernel",
    "limits",
    "needs",
    "part",
    "picture",
    "plot",
    "public_timings",
    "public_timings_of",
    "snippet",
    "table",
]

_LANGUAGES = {".py": "python", ".txt": "cmake", ".sh": "sh", ".cu": "cuda", ".patch": "diff"}
_NAMES = {
    "AMD EPYC (family 25, model 1)": "AMD EPYC (Zen 3)",
}


def _write(text: str) -> None:
    cog.outl(f"\n{text}\n")


def _code(path: str, code: str, language: str = "", remark: str = "") -> None:
    language = language or _LANGUAGES.get(Path(path).suffix, "cpp")
    _write(f"`{path}`\n\n{remark}```{language}\n{code}\n```")


def snippet(path: str, name: str | None = None) -> None:
    """Show a file, or its lines between the comments [name] and [/name]."""
    _code(path, excerpts.marked(path, name))


def helpers(path: str, names: str) -> None:
    """Show some of a file's functions and structs."""
    _code(path, "\n\n".join(excerpts.definition(path, name) for name in names.split()))


def _kernel_and_launch(path: str) -> str:
    return f"{excerpts.marked(path, 'kernel')}\n\n// On the host:\n{excerpts.launch(path)}"


def kernel(path: str, since: str | None = None) -> None:
    """Show a kernel and its launch. The site shades the lines that the file ``since`` lacks."""
    code, remark = _kernel_and_launch(path), ""
    if since:
        lines = excerpts.changed_lines(_kernel_and_launch(str(Path(path).with_name(since))), code)
        remark = f"<!-- changed: {','.join(map(str, lines))} -->\n"
    _code(path, code, remark=remark)


def changes(path: str, since: str) -> None:
    """Show only how a kernel and its launch differ from those in the file ``since``."""
    old = _kernel_and_launch(str(Path(path).with_name(since)))
    _code(path, excerpts.diff(old, _kernel_and_launch(path)), "diff")


def picture(name: str, description: str) -> None:
    """Show what the function of that name in pictures.py draws."""
    _drawing(name.replace("_", "-"), getattr(pictures, name)().svg(), description)


def _drawing(name: str, svg: str, description: str, source: object = None) -> None:
    """The file is written unless cog is only checking. A check sees the digest age."""
    if os.environ.get("LADDER_DRAW"):
        (ROOT / f"docs/plots/{name}.svg").write_text(svg, encoding="utf-8")
    digest = hashlib.sha256(json.dumps(source or svg).encode()).hexdigest()[:8]
    _write(f"<!-- {digest} -->\n\n![{description}](plots/{name}.svg)")


def part(name: str) -> None:
    """Show the chapters of one part of the course."""
    rows = [
        {
            "Chapter": course.link(page),
            "Hours": hours,
            "Needs": ", ".join(map(course.short_link, needs.split())),
        }
        for page, hours, needs in course.PARTS[name]
    ]
    _write(tables.markdown(rows))


def needs() -> None:
    """Say what this chapter builds on."""
    (chapter,) = (c for c in course.CHAPTERS if c.page == Path(cog.inFile).stem)
    _write(f"*Read first: {' and '.join(map(course.link, chapter.needs.split()))}.*")


def counts(example: str, versions: str, counters: str) -> None:
    """Show the profiler's counts from an example's counts.json."""
    kernels = json.loads((ROOT / "examples" / example / "counts.json").read_bytes())["kernels"]
    _write(tables.counts({name: kernels[name] for name in versions.split()}, counters.split()))


def coverage() -> None:
    """Show which of our operators ran in each causal model of transformers."""
    _write(tables.coverage(json.loads((ROOT / "package/tests/models/coverage.json").read_bytes())))


def _estimated(card: Json, suite: str) -> dict[str, Json]:
    rows = (row for rung in card["rungs"].values() for row in rung.values())
    return {row["name"]: row for row in rows if row["suite"] == suite}


def _estimates_caption(cards: list[Json], suites: set[str]) -> str:
    is_stale = any(card["sources"][s] != results.sources_hash(s) for card in cards for s in suites)
    names = " and the ".join(card["name"] for card in cards)
    stale = " The sources have changed since." * is_stale
    return f"*[Estimates](estimates.md) for the {names}, not measurements.{stale}*"


def estimates(suite: str, pattern: str = "") -> None:
    """Show the estimates on a T4 and an A100, for a suite's rows whose names have the pattern."""
    cards = {"T4": recorded()["t4"], "A100": recorded()["a100"]}
    rows = {
        title: {name: r for name, r in _estimated(card, suite).items() if re.search(pattern, name)}
        for title, card in cards.items()
    }
    _write(f"{tables.estimates(rows)}\n\n{_estimates_caption(list(cards.values()), {suite})}")


def limits(name: str, *lines: tuple[str, str, str]) -> None:
    """Show a card's estimate beside its limit, for each (title, suite, row's name)."""
    card = recorded()[name]
    rows = {title: _estimated(card, suite)[row] for title, suite, row in lines}
    caption = _estimates_caption([card], {suite for _, suite, _ in lines})
    _write(f"{tables.limits(rows, card)}\n\n{caption}")


def _records(suite: str) -> list[Json]:
    """Return each processor's record, with those of today's sources first."""
    digest = results.sources_hash(suite if suite in results.suites() else None)
    found = [json.loads(p.read_bytes()) for p in sorted(results.RECORDED.rglob(f"{suite}.json"))]
    if any(record.get("rehearsal") for record in found):
        raise ValueError(f"{suite}.json is from a rehearsal, not from a GPU")
    found = [record | {"is_stale": record.get("sources", digest) != digest} for record in found]
    return sorted(found, key=lambda record: record["is_stale"])


def _rows(record: Json, series: str | None) -> list[Json]:
    runs = record["runs"]
    if "rows" not in runs[0]:  # of training, where a run is a curve
        return list(runs)
    return [
        row | {"name": f"{run['rung']}: " * (len(runs) > 1) + row["name"], "run": run}
        for run in runs
        for row in run["rows"]
        if row["correct"] and series in (None, row.get("series"))
    ]


def _processor(record: Json) -> str:
    hardware = (record | record["runs"][0])["hardware"].partition(", 2 cores")[0]
    return str(_NAMES.get(hardware, hardware))


def _caption(record: Json) -> str:
    facts = record | record["runs"][0]
    framework = "torch" if "torch" in facts else "tensorflow"
    parts = [_processor(record), facts.get("backend"), f"{framework} {facts[framework]}"]
    stale = " The sources have changed since." * record["is_stale"]
    return f"*{'; '.join(filter(None, parts))}.{stale}*"


def table(suite: str, series: str | None = None, rows: str = "") -> None:
    """Show a suite's results on each processor, for the rows whose names have that pattern."""
    make = {"precision": tables.precision, "curves": tables.curves}.get(suite, tables.speed)
    for record in _records(suite):
        chosen = [row for row in _rows(record, series) if re.search(rows, row.get("name", ""))]
        _write(f"{make(chosen)}\n\n{_caption(record)}")
    if not _records(suite):
        _write(f"**Nothing has been measured{' on a GPU' * (suite == 'gpu-check')}.**")


def plot(suite: str, description: str, series: str | None = None) -> None:
    """Show a plot of the first record."""
    record = _records(suite)[0]
    rows = _rows(record, series)
    draw = plots.waterfall if suite == "waterfall" else plots.by_size if series else plots.by_row
    _drawing(suite, draw(rows), description, rows)
    _write(_caption(record))


def public_timings() -> None:
    """Show the estimates of other people's kernels against their recorded times."""
    drawing = plots.estimated_against_recorded(timings.rows(), timings.SETS)
    _drawing("public-timings", drawing, "Estimated times against recorded ones", timings.rows())
    _write(tables.markdown([timings.summary(name) for name in timings.SETS]))
    _write("\n".join(map(timings.sources, timings.SETS)))


def public_timings_of(name: str) -> None:
    """Show one set of them, row by row."""
    _write(tables.markdown(timings.each_of(name)))


def headline(*lines: tuple[str, str, str]) -> None:
    """Show the first record's lead over its first peer, for each (title, suite, row's name)."""
    cells = []
    for title, suite, name in lines:
        record = _records(suite)[0]
        # A row may have been measured on several numbers of threads. The first is the usual one.
        row = next(row for row in _rows(record, None) if row["name"] == name)
        cells.append({"What": title, "Times faster": f"{first_peer(row)[1]['ratio']:.2f}"})
    _write(f"{tables.markdown(cells)}\n\n{_caption(record)}")
