"""Recorded results as SVG, narrow enough to be read on a phone."""

import io

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ladder_cli.rungs import Json

_INK, _INCHES = "#222222", 4.6
_COLOURS = ["#2f81f7", "#f0883e", "#3fb950", "#db61a2", "#a371f7", "#d29922", "#39c5cf", "#f85149"]
_MARKERS = "osD^vP*X"
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ladder", "font.size": 10})


def _svg(figure: Figure, axes: Axes) -> str:
    if (entries := axes.get_legend_handles_labels())[0]:
        figure.legend(*entries, loc="outside upper center", ncols=2, frameon=False)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.grid(alpha=0.25, color="#888888")
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()


def _speeds(rows: list[Json]) -> dict[str, dict[int, float]]:
    """Return each contender's GB/s, by the number of the row."""
    found: dict[str, dict[int, float]] = {"ours": {}}
    for n, row in enumerate(rows):
        ours = found["ours"][n] = row["bytes"] / row["seconds"] / 1e9
        for name, peer in (
            row["peers"] | ({"limit": row["limit"]} if "limit" in row else {})
        ).items():
            found.setdefault(name, {})[n] = ours / peer["ratio"]
    return dict(sorted(found.items(), key=lambda item: item[0] == "limit"))


def _name_rows(axes: Axes, names: list[str]) -> None:
    """Write each name above its row, where it takes none of the width."""
    axes.set_yticks(range(len(names)), [""] * len(names))
    axes.set_ylim(len(names) - 0.6, -0.8)
    for n, name in enumerate(names):
        axes.text(0.01, n - 0.25, name, transform=axes.get_yaxis_transform())


def estimated_against_recorded(rows: list[Json], labels: dict[str, str]) -> str:
    figure = Figure(figsize=(_INCHES, _INCHES + 0.4), layout="constrained")
    axes, ends = figure.subplots(), (2e-6, 1)
    low, high = ([factor * end for end in ends] for factor in (0.8, 1.2))
    axes.fill_between(ends, low, high, color="#888888", alpha=0.3, lw=0, label="within 20%")
    for (name, label), colour, marker in zip(labels.items(), _COLOURS, _MARKERS, strict=False):
        own = [row for row in rows if row["set"] == name]
        recorded, estimated = ([row[k] for row in own] for k in ("seconds", "estimated_seconds"))
        axes.loglog(recorded, estimated, marker, ms=3, color=colour, label=label.lower())
    axes.set(xlabel="recorded, seconds", ylabel="estimated, seconds")
    return _svg(figure, axes)


def waterfall(rows: list[Json]) -> str:
    """A bar for the step's time at each stage, and after it what that stage has saved."""
    figure = Figure(figsize=(_INCHES, 0.8 + 0.5 * len(rows)), layout="constrained")
    axes, seconds = figure.subplots(), [row["seconds"] for row in rows]
    saved = [max(0, a - b) for a, b in zip([seconds[0], *seconds], seconds, strict=False)]
    axes.barh(range(len(rows)), seconds, 0.35, color=_COLOURS[0], label="the step")
    axes.barh(range(len(rows)), saved, 0.35, left=seconds, color=_COLOURS[2], label="saved")
    _name_rows(axes, [f"{row['name']}: {row['seconds']:.2f} s" for row in rows])
    axes.set_xlabel("seconds")
    return _svg(figure, axes)


def by_row(rows: list[Json]) -> str:
    """A line for each row, with a mark for ours, for each peer and for the limit."""
    rows = [row for row in rows if row.get("bytes", 1 << 20) >= 1 << 20]
    figure = Figure(figsize=(_INCHES, 1.5 + 0.42 * len(rows)), layout="constrained")
    axes, speeds = figure.subplots(), _speeds(rows)
    for i, (name, own) in enumerate(speeds.items()):
        colour, marker, size = (
            (_INK, "|", 200) if name == "limit" else (_COLOURS[i], _MARKERS[i], 45)
        )
        axes.scatter(
            list(own.values()), list(own), size, colour, marker=marker, label=name, zorder=9 - i
        )
    names = [row["name"] + f", {row['threads']} threads" * (row["threads"] > 1) for row in rows]
    _name_rows(axes, names)
    everything = [speed for own in speeds.values() for speed in own.values()]
    axes.set_xlim(0, 1.08 * max(everything))
    axes.set_xlabel("GB/s, counting our bytes")
    return _svg(figure, axes)


def by_size(rows: list[Json]) -> str:
    """GB/s against the number of elements."""
    figure = Figure(figsize=(_INCHES, 4), layout="constrained")
    axes = figure.subplots()
    for i, (name, own) in enumerate(_speeds(rows).items()):
        colour, style = (_INK, ":") if name == "limit" else (_COLOURS[i], f"-{_MARKERS[i]}")
        axes.plot(
            [rows[n]["elements"] for n in own], list(own.values()), style, color=colour, label=name
        )
    axes.set_xscale("log", base=2)
    axes.set_xticks([row["elements"] for row in rows][::2])
    axes.xaxis.set_major_formatter(
        lambda n, _: f"{n / 2**20:g}M" if n >= 2**20 else f"{n / 1024:g}K"
    )
    axes.set(xlabel="elements", ylabel="GB/s", ylim=(0, None))
    return _svg(figure, axes)
