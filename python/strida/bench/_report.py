"""Tables, progress and the chart."""

import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from strida.bench._cases import FAMILIES
from strida.bench._measure import Measurement, library_of

Item = TypeVar("Item")

_LIBRARIES = ("torch", "numpy", "onnxruntime", "llama.cpp")


def progress(items: Sequence[Item]) -> Iterator[Item]:
    on_terminal = sys.stderr.isatty()
    for number, item in enumerate(items, 1):
        line = f"[{number}/{len(items)}] {item}"
        print(
            f"\r\033[K{line}" if on_terminal else f"{line}\n", end="", file=sys.stderr, flush=True
        )
        yield item
    print("\r\033[K" if on_terminal else "", end="", file=sys.stderr, flush=True)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    value, unit = (seconds * 1e3, "ms") if seconds >= 0.9995e-3 else (seconds * 1e6, "us")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """In Markdown. Columns of figures are set to the right."""
    columns = list(zip(header, *rows, strict=True))
    widths = [max(3, *map(len, column)) for column in columns]
    is_text = [any(cell[:1].isalpha() for cell in column[1:]) for column in columns]
    rule = ["-" * (width - 1) + ":-"[text] for width, text in zip(widths, is_text, strict=True)]
    print()
    for row in (header, rule, *rows):
        cells = zip(row, widths, is_text, strict=True)
        print("|", " | ".join(c.ljust(w) if text else c.rjust(w) for c, w, text in cells), "|")


def print_ratios(rows: list[dict[str, Any]], noun: str) -> None:
    ratios = [row["ratio"] for row in rows]
    mean = statistics.geometric_mean(ratios)
    print(f"\n{len(rows)} {noun}: geometric mean {mean:.2f}, worst {min(ratios):.2f}")


def headline(machine: dict[str, Any]) -> str:
    build = machine["strida"]
    peers = ", ".join(f"{name} {version}" for name, version in machine["peers"].items())
    return (
        f"{machine['hardware']}, {machine['threads']} threads; "
        f"strida {build['version']} ({build['cpu_isa']}); {peers}"
    )


def summarise(results: list[Measurement]) -> dict[str, dict[str, float]]:
    """Per family: the geometric means of the time over the limit's and of the ratios."""
    summary = {}
    for family in FAMILIES:
        if members := [result for result in results if result.family == family]:
            over_limit = statistics.geometric_mean(m.strida / m.limit for m in members)
            summary[family] = {"over_limit": over_limit}
            if ratios := [member.ratio for member in members if member.peers]:
                summary[family] |= {"mean": statistics.geometric_mean(ratios), "worst": min(ratios)}
    return summary


def _peer_cells(result: Measurement, libraries: list[str]) -> list[str]:
    times = (
        min((t for name, t in result.peers.items() if library_of(name) == library), default=None)
        for library in libraries
    )
    verdict = [f"{result.ratio:.2f}", result.fastest_peer] if result.peers else ["-", "-"]
    return [*map(duration, times), *verdict]


def print_results(results: list[Measurement]) -> None:
    present = {library_of(name) for result in results for name in result.peers}
    libraries = [library for library in _LIBRARIES if library in present]
    header = ["case", "strida", "GB/s", "limit", "over limit"]
    rows = [
        [
            result.case,
            duration(result.strida),
            f"{result.bytes / result.strida / 1e9:.1f}",
            duration(result.limit),
            f"{result.strida / result.limit:.2f}",
            *(_peer_cells(result, libraries) if libraries else []),
        ]
        for result in results
    ]
    print_table([*header, *libraries, "ratio", "fastest peer"] if libraries else header, rows)

    columns = {"over_limit": "over limit"}
    if libraries:
        columns |= {"mean": "ratio, geometric mean", "worst": "ratio, worst"}
    rows = [
        [family, *(f"{figures[key]:.2f}" if key in figures else "-" for key in columns)]
        for family, figures in summarise(results).items()
    ]
    print_table(["family", *columns.values()], rows)
    print("\nover limit: strida's time over that of a plain pass over the same bytes")
    if libraries:
        print("ratio: the fastest peer's time over strida's")
    for result in results:
        for name, reason in result.left_out.items():
            print(f"left out of {result.case}: {name} ({reason})")


def draw_chart(results: list[Measurement], machine: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    results = [result for result in results if result.peers]
    figure = Figure(figsize=(9, 1.4 + 0.21 * len(results)), layout="constrained")
    axes = figure.subplots()
    for family, figures in summarise(results).items():
        rows, ratios = zip(
            *((row, r.ratio) for row, r in enumerate(results) if r.family == family), strict=True
        )
        label = f"{family}: {figures['mean']:.1f}x (geometric mean)"
        bars = axes.barh(rows, [ratio - 1 for ratio in ratios], left=1, label=label)
        axes.bar_label(bars, [f"{ratio:.1f}" for ratio in ratios], padding=2, fontsize=7)
    axes.set_xscale("log")
    axes.set_xlim(min(0.8, *(r.ratio / 1.3 for r in results)), max(r.ratio for r in results) * 1.4)
    low, high = axes.get_xlim()
    ticks = [tick for tick in (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200) if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(results)), [result.case for result in results], fontsize=8)
    axes.set_ylim(len(results) - 0.4, -0.6)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("speed over the fastest peer")
    axes.legend(loc="lower right", fontsize=8)
    figure.suptitle(headline(machine), fontsize=8)
    figure.savefig(path, dpi=130)
