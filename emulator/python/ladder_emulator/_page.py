"""A profile as one HTML page, with no script and nothing to fetch."""

import math
from collections import defaultdict
from html import escape

from . import _advice, _pictures, _summary
from ._estimate import BOUNDS
from ._places import Place, short_path, source_of
from ._profile import Kernel, Tally
from ._requests import KINDS, cause

_CONTEXT = 3  # lines shown on each side of one that ran
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Kernel profile</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 70rem; margin: auto; padding: 1rem; overflow-wrap: anywhere; }
h2, h3, .line { font-family: ui-monospace, monospace; }
h2 { font-size: 1.05rem; margin-top: 3rem; border-top: 1px solid #8886; padding-top: 1rem; }
h3 { font-size: .9rem; }
td, th { padding: .1rem .6rem; text-align: right; }
td:first-child, th:first-child { text-align: left; }
.line { display: grid; grid-template-columns: 3rem 4rem 1fr; gap: .7rem; font-size: 13px; }
.line code { white-space: pre-wrap; font: inherit; }
.line span { text-align: right; } .line span:first-child { opacity: .6; }
summary { cursor: pointer; } summary:hover, [open] > summary { outline: 1px solid #888; }
details > div { padding: .3rem 1rem 1rem; border-left: 3px solid #888; }
svg { max-width: 100%; font-size: 11px; fill: currentColor; }
.sector, .wavefront { fill: #8881; stroke: #8888; }
.used { fill: #2f81f755; stroke: #2f81f7; } .conflict { fill: #f8514955; stroke: #f85149; }
meter { width: 12rem; }
.axis, .roof, .mark { fill: none; stroke: #888; } .roof { stroke-width: 2; }
.mark { stroke: #2f81f7; stroke-dasharray: 4; } circle { fill: #2f81f7; }
</style>
<h1>Kernel profile</h1>
"""
_HOW_TO_READ = (
    "A line that touches memory shows its cost as a multiple of the ideal, and is the redder the "
    "more of the kernel's cost it wastes. The worst is open. Choose any other to see "
    "its worst request, lane by lane."
)


def _table(tally: Tally) -> str:
    head = "".join(f"<th>{name}" for name in _summary.HEADINGS)
    rows = ("".join(f"<td>{cell}" for cell in _summary.cells(cost)) for cost in tally.costs())
    return f"<table><tr>{head}{''.join(f'<tr>{row}' for row in rows)}</table>"


def _waste(tally: Tally) -> int:
    return sum(cost.actual - cost.ideal for cost in tally.costs())


def _line(
    place: Place, tally: Tally, kernels_cost: int, share_of_bound: float, is_open: bool
) -> str:
    costs = tally.costs()
    ratio = f"{max(cost.ratio for cost in costs):.1f}x" if costs else ""
    text = f"<span>{place.line}</span><span>{ratio}</span>"
    mark = f"  <mark>{share_of_bound:.0%} of the bound</mark>" if share_of_bound >= 0.05 else ""
    text += f"<code>{escape(source_of(place))}{mark}</code>"
    if not costs:
        return f'<div class="line">{text}</div>'
    wasted = _waste(tally) / kernels_cost
    shade = f"rgb(248 81 73 / {0.1 + 0.45 * math.sqrt(wasted):.2f})" if wasted else "#2f81f71a"
    inside = [f"<p>{tally.counts['warp_instructions']:,} warp instructions</p>", _table(tally)]
    for kind, request in tally.worst.items():
        name, cost = kind.replace("_", " "), f"{request.actual} {KINDS[kind]}"
        inside.append(f"<p><b>{name}</b>, {cost}. {cause(request)}</p>")
        if not kind.startswith("constant"):
            inside.append((_pictures.banks if request.is_shared else _pictures.sectors)(request))
    # A browser scrolls to the first element that has `autofocus`, and needs no script for it.
    attributes = f'class="line" style="background: {shade}"{" autofocus" * is_open}'
    summary = f"<summary {attributes}>{text}</summary>"
    return f"<details{' open' * is_open}>{summary}<div>{''.join(inside)}</div></details>"


def _source(kernel: Kernel) -> str:
    """A line counts all that was inlined at it. The kernel's own file comes first."""
    files: dict[str, dict[int, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for places, tally in kernel.lines.items():
        for place in dict.fromkeys(reversed(places)):
            files[place.file][place.line].add(tally)
    shares: dict[Place, float] = defaultdict(float)
    for places, share in kernel.estimate.costliest_lines() if kernel.estimate else ():
        for place in set(places):
            shares[place] += share
    kernels_cost = sum(cost.actual for cost in kernel.total().costs())
    wastes = {Place(f, at): _waste(own) for f, lines in files.items() for at, own in lines.items()}
    worst = max((p for p in wastes if wastes[p]), key=wastes.__getitem__, default=None)
    out = [] if files else ["<p>Compile with -lineinfo to see the source.</p>"]
    for n, (file, lines) in enumerate(files.items()):
        if n and not any(lines[at].costs() or shares[Place(file, at)] >= 0.05 for at in lines):
            continue
        out.append(f"<h3>{escape(short_path(file))}</h3>")
        shown = sorted(
            {near for at in lines for near in range(max(1, at - _CONTEXT), at + _CONTEXT + 1)}
        )
        for before, number in zip([shown[0], *shown], shown, strict=False):
            out += ['<div class="line"><span>⋮</span></div>'] * (number > before + 1)
            place = Place(file, number)
            tally = lines.get(number, Tally())
            out.append(_line(place, tally, kernels_cost, shares[place], place == worst))
    return "\n".join(out)


def _section(number: int, kernel: Kernel) -> str:
    total = kernel.total()
    parts = [f'<section id="kernel-{number}"><h2>{escape(kernel.name)}</h2><ul>']
    facts = _advice.facts(kernel, kernel.estimate) if kernel.estimate else []
    if kernel.estimate and not kernel.estimate.refusal:
        facts.append(f"Try: {_advice.to_try(kernel, kernel.estimate)}")
    facts += _summary.facts(kernel) if kernel.has_counts() else []
    parts += [*(f"<li>{escape(fact)}" for fact in facts), "</ul>"]
    if not kernel.has_counts():
        return "\n".join([*parts, "</section>"])
    parts += [_table(total) if total.costs() else "", _source(kernel)]
    if intensities := kernel.intensities():
        parts += [
            "<h3>Roofline</h3><p>The roofs are an A100's published limits. A kernel lies between "
            "its two marks, and anywhere below the roof.</p>",
            _pictures.roofline(intensities, total.counts["tensor_core_multiply_adds"] > 0),
        ]
    return "\n".join([*parts, "</section>"])


def _side_by_side(kernels: list[Kernel], links: list[str]) -> str:
    """A row for each kernel, with a bar for the estimate of one launch."""
    times = [kernel.estimate.seconds / kernel.launches for kernel in kernels if kernel.estimate]
    rows = ["<tr><th>Kernel<th>Estimate<th><th>Bound by"]
    for kernel, link, seconds in zip(kernels, links, times, strict=True):
        if kernel.estimate and not kernel.estimate.refusal:
            bar = f'<meter value="{seconds / max(times):.3f}"></meter>'
            cells = [_advice.duration(seconds), bar, BOUNDS[kernel.estimate.bound()]]
        else:
            cells = ["none", "", ""]
        rows.append("<tr><td>" + "<td>".join([link, *cells]))
    return f"<table>{''.join(rows)}</table>"


def render(kernels: list[Kernel]) -> str:
    links = [f'<a href="#kernel-{n}">{escape(k.name)}</a>' for n, k in enumerate(kernels)]
    opening = f"{escape(_summary.caveat(kernels))} {_HOW_TO_READ * bool(kernels)}"
    if len(kernels) < 2:
        index = ""
    elif kernels[0].estimate:
        index = _side_by_side(kernels, links)
    else:
        index = f"<ol>{''.join(f'<li>{link}' for link in links)}</ol>"
    return "\n".join(
        [_HEAD, f"<p>{opening}</p>", index, *map(_section, range(len(kernels)), kernels)]
    )
