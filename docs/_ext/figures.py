"""`{results} NAME table|plot` shows docs/results/NAME.json, and says so if it is stale."""

import json
from pathlib import Path

from docutils import nodes
from matplotlib.figure import Figure
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from ladder_cli import results
from ladder_cli.rungs import Json, first_peer, verdict


def label(runs: list[Json], run: Json, row: Json) -> str:
    return f"{run['rung']}: {row['name']}" if len(runs) > 1 else str(row["name"])


def table(runs: list[Json]) -> str:
    """Return Markdown: our time, our share of the limit, and our lead over each peer."""
    main, *others = dict.fromkeys(
        peer for run in runs for row in run["rows"] for peer in row["peers"]
    )
    lines = [["Row", "Threads", "µs", "Of the limit", f"× {main} (quartiles)", "Target"]]
    more = [["Row", *(f"× {peer}" for peer in others)]]
    for run in runs:
        for row in run["rows"]:
            name, peer = label(runs, run, row), first_peer(row)[1]
            speed = f"**{peer['ratio']:.2f}** ({peer['low']:.2f} to {peer['high']:.2f})"
            figures = [f"{row['seconds'] * 1e6:,.1f}", f"{row['limit']['ratio']:.0%}", speed]
            lines.append([name, str(row["threads"]), *figures, verdict(row)])
            ratios = (row["peers"].get(other, {}).get("ratio") for other in others)
            more.append([name, *(f"{r:.2f}" if r else "not run" for r in ratios)])
    builds = [
        [run["rung"], f"{run['build_seconds']:.0f}"] for run in runs if "build_seconds" in run
    ]
    tables = [
        lines,
        *[more] * bool(others),
        *[[["Rung", "Build, seconds"], *builds]] * bool(builds),
    ]
    return "\n\n".join(
        "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
        for head, *rows in tables
    )


def plot(runs: list[Json], path: Path) -> None:
    """Draw the bytes moved each second by ours, the main peer and the limit."""
    rows = [(label(runs, run, r), r) for run in runs for r in run["rows"] if r["bytes"] > 1 << 20]
    figure = Figure(figsize=(8, 1 + 0.55 * len(rows)), layout="constrained")
    axes = figure.subplots()
    series = {
        "limit": ("#b8b8b8", [row["limit"]["seconds"] for _, row in rows]),
        "ours": ("#1565c0", [row["seconds"] for _, row in rows]),
        first_peer(rows[0][1])[0]: ("#ef6c00", [first_peer(row)[1]["seconds"] for _, row in rows]),
    }
    for i, (name, (colour, seconds)) in enumerate(series.items()):
        speeds = [row["bytes"] / s / 1e9 for (_, row), s in zip(rows, seconds, strict=True)]
        axes.barh(
            [n + 0.27 * (i - 1) for n in range(len(rows))], speeds, 0.27, color=colour, label=name
        )
    axes.set_yticks(range(len(rows)), [name for name, _ in rows])
    axes.invert_yaxis()
    axes.set_xlabel("GB/s")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path)


class Results(SphinxDirective):
    required_arguments = 2

    def run(self) -> list[nodes.Node]:
        name, form = self.arguments
        path = results.RECORDED / f"{name}.json"
        if name == "gpu-check" and not path.exists():
            return list(self.parse_text_to_nodes("**Nothing has been measured on a GPU.**"))
        data = json.loads(path.read_text(encoding="utf-8"))
        if data.get("rehearsal"):
            raise self.error(f"{path.name} is from a rehearsal, not from a GPU")
        runs = data["runs"]
        if form == "plot":
            image = Path(self.env.doctreedir, f"{name}.svg")
            image.parent.mkdir(parents=True, exist_ok=True)
            plot(runs, image)
            text = f"![Bytes moved each second: ours, the peer and the limit](</{image}>)"
        else:
            text = table(runs)
        text += "\n\n{hardware}; back end: {backend}; torch {torch}.".format(**runs[0])
        if data["sources"] != results.sources_hash():
            text += " **Stale: the kernels have changed since this was measured.**"
        return list(self.parse_text_to_nodes(text))


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("results", Results)
    return {"parallel_read_safe": True}
