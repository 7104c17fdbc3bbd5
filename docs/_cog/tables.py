"""Recorded results as Markdown tables."""

import statistics
from collections import Counter

from ladder_cli.estimates import in_words, share_of_card
from ladder_cli.rungs import Json, first_peer, share_of_limit
from ladder_kit.rows import duration


def markdown(rows: list[dict[str, str]]) -> str:
    """Return a table of the columns that any row has a value for."""
    head = [key for key in rows[0] if any(row[key] for row in rows)]
    lines = [head, ["---"] * len(head), *([row[key] for key in head] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _megabytes(amount: float | None) -> str:
    return "" if amount is None else f"{amount:,.{int(amount < 10)}f}\N{NO-BREAK SPACE}MB"


def speed(rows: list[Json]) -> str:
    """Our time, our share of the limit, and our lead over each peer."""
    mains = list(dict.fromkeys(first_peer(row)[0] for row in rows))
    # The other peers get a column each, unless they have run on fewer than a tenth of the rows.
    seen = Counter(peer for row in rows for peer in list(row["peers"])[1:])
    others = [peer for peer, count in seen.items() if count > len(rows) / 10]
    main = []
    for row in rows:
        name, peer = first_peer(row)
        lead = "**{ratio:.2f}** ({low:.2f} to {high:.2f})".format(**peer)
        ratios = {other: row["peers"].get(other, {}).get("ratio") for other in others}
        main.append(
            {
                "Row": row["name"],
                f"× {mains[0] if len(mains) == 1 else 'peer'}": lead
                + f" {name}" * (len(mains) > 1),
                **{f"× {other}": f"{r:.2f}" if r else "" for other, r in ratios.items()},
                "Threads": str(row["threads"]),
                "Time": duration(row["seconds"]).replace(" ", "\N{NO-BREAK SPACE}"),
                "GFLOP/s": f"{row['flops'] / row['seconds'] / 1e9:.1f}" if "flops" in row else "",
                "Of the limit": share_of_limit(row),
                "Memory added": _megabytes(row.get("step_megabytes")),
                "By the peer": _megabytes(row.get("peer_megabytes")),
            }
        )
    runs = {row["run"]["rung"]: row["run"].get("build_seconds") for row in rows}
    builds = [
        {"Rung": rung, "Build": f"{seconds:.0f} s"} for rung, seconds in runs.items() if seconds
    ]
    notes = [row["note"] for row in rows if "note" in row]
    return "\n\n".join([*(markdown(table) for table in (main, builds) if table), *notes])


def precision(rows: list[Json]) -> str:
    """Each mode's final loss, as the mean of its seeds, and its memory."""
    groups: dict[tuple[str, str], list[Json]] = {}
    for run in rows:
        groups.setdefault((run["task"], run["mode"]), []).append(run)
    losses = {key: statistics.fmean(r["losses"][-1] for r in own) for key, own in groups.items()}
    return markdown(
        [
            {
                "Model": task,
                "Mode": mode,
                "Held-out loss": f"{losses[task, mode]:.4f}",
                "Against float32": f"{losses[task, mode] / losses[task, rows[0]['mode']] - 1:+.2%}",
                "Bytes a parameter": f"{own[0]['bytes_per_parameter']:.2f}",
                "Peak memory": f"{max(r['peak_megabytes'] for r in own):,.0f} MB",
            }
            for (task, mode), own in groups.items()
        ]
    )


def curves(rows: list[Json]) -> str:
    """Each run's held-out loss at its start and its end."""
    return markdown(
        [
            {
                "Run": f"{run['task']}, {run['mode']}",
                "Loss before": f"{run['losses'][0]:.4f}",
                "Loss after": f"{run['losses'][-1]:.4f}",
                "Against the first": f"{run['losses'][-1] / rows[0]['losses'][-1] - 1:+.2%}",
            }
            for run in rows
        ]
    )


def counts(kernels: dict[str, Json], counters: list[str]) -> str:
    """The profiler's counts, and how far each is above its ideal."""

    def cell(own: Json, counter: str) -> str:
        count, ideal = own[counter], own.get(f"{counter}_ideal")
        return f"{count:,}" + (f" ({count / ideal:.1f}× ideal)" if ideal and count > ideal else "")

    return markdown(
        [
            {"Kernel": f"`{name}`"}
            | {counter.replace("_", " ").capitalize(): cell(own, counter) for counter in counters}
            for name, own in kernels.items()
        ]
    )


def _time_and_bound(row: Json | None) -> tuple[str, str]:
    if row is None or "not_estimated" in row:
        return "none" if row else "", ""
    time = duration(row["estimated_seconds"]).replace(" ", "\N{NO-BREAK SPACE}")
    return time, in_words(row["bound"])


def estimates(by_card: dict[str, dict[str, Json]]) -> str:
    """Each row's estimated time and its bound, on each card that runs it."""
    table = []
    for name in dict.fromkeys(name for rows in by_card.values() for name in rows):
        cells = {"Row": name}
        for card, rows in by_card.items():
            cells[f"{card}, estimated"], cells[f"{card}'s bound"] = _time_and_bound(rows.get(name))
        table.append(cells)
    return markdown(table)


def limits(rows: dict[str, Json], card: Json) -> str:
    """Each row's estimated time, its share of the card's limit and its bound, and the limits."""
    table = []
    for title, row in rows.items():
        (time, bound), share = _time_and_bound(row), share_of_card(row, card)
        table.append({"Row": title, "Estimate": time, "Of the limit": share, "Bound": bound})
    return (
        f"{markdown(table)}\n\nA plain copy moves {card['copy_bytes_per_second'] / 1e9:,.0f} GB/s. "
        f"The peaks are {card['float32_flops'] / 1e12:,.0f} TFLOP/s in float32, and "
        f"{card['tensor_flops'] / 1e12:,.0f} on the tensor cores."
    )


def coverage(record: Json) -> str:
    """How many models each operator ran in, and the models by what ran."""
    parts = {
        "attention": {"attention"},
        "loss": {"linear_cross_entropy"},
        "norm": {"rms_norm"},
        "gate": {"swiglu", "geglu"},
    }
    groups: dict[tuple[str, ...], list[str]] = {}
    for name, ran in record["models"].items():
        groups.setdefault(tuple(p for p in parts if parts[p] & set(ran)), []).append(name)
    totals = ", ".join(
        f"{sum(len(names) for key, names in groups.items() if part in key)} get our {part}"
        for part in parts
    )
    rows = [
        {"What runs": ", ".join(key) or "nothing", "Models": ", ".join(names)}
        for key, names in sorted(groups.items(), key=lambda group: (-len(group[0]), -len(group[1])))
    ]
    left_out = "; ".join(f"{name} ({why})" for name, why in record["not_built"].items())
    return (
        f"Of {len(record['models'])} causal models in transformers {record['transformers']}, "
        f"{totals}.\n\n{markdown(rows)}\n\nNot tested: {left_out}."
    )
