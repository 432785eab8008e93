"""Results as Markdown tables."""

from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from tabulate import tabulate

from bench.results import Results, Row, grouped
from bench.suites import SUITES


def cells(rows: Sequence[Row]) -> str:
    """Every row on a line of its own."""
    header = ["suite", "case", "dtype", "n", "batch", "lanewise, ns", "floor, ns"]
    header += ["fastest peer", "its ns", "speed-up"]
    lines = [
        [
            row.suite,
            *row.cell[:4],
            *map(format_number, (row.lanewise, row.floor)),
            *_peer_columns(row),
        ]
        for row in rows
    ]
    return table(header, lines)


def conditions(results: Results) -> str:
    machine = results.machine
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    warning = "\n**Peers' times come from an earlier run, so these ratios are only a guide.**"
    return (
        f"{machine.cpu}, {machine.cores} cores: {machine.float32_flops / 1e9:.0f} GFLOP/s in "
        f"float32, copies at {min(machine.copy_rates) / 1e9:.0f} to "
        f"{max(machine.copy_rates) / 1e9:.0f} GB/s.\n{versions}.\n"
        "Each entry is the geometric mean of the speed-ups, with the lowest cell in brackets."
    ) + warning * any(row.reused for row in results.rows)


def summary(results: Results) -> str:
    """Geometric means by suite and range, and the distance to the floor."""
    parts = [conditions(results)]
    by_suite = grouped(counted(results.rows), lambda row: row.suite)
    for name in filter(by_suite.__contains__, SUITES):
        rows = by_suite[name]
        parts += [
            f"### {SUITES[name].title}",
            _by_range(rows, speedups) if rows[0].range else _by_case(rows),
        ]
    if rows := [*by_suite.get("forward", []), *by_suite.get("single", [])]:
        tiny = [
            Row("", "2 to 4", row.cell, row.lanewise, row.floor) for row in rows if row.cell.n <= 4
        ]
        parts += [
            "### Distance to the floor",
            "The forward operations' time over the floor, with the highest cell in brackets.",
            _by_range(tiny + rows, _distances),
        ]
    return "\n\n".join(parts)


def counted(rows: Iterable[Row]) -> list[Row]:
    """Those that go into means."""
    return [row for row in rows if row.speedup and not row.is_exempt]


def _peer_columns(row: Row) -> list[str]:
    if not row.peers:
        return ["", "", ""]
    peer = (
        row.fastest_peer
        + " (earlier run)" * row.reused
        + " (no pivoting)" * (row.is_exempt and row.fastest_peer == "JAX")
    )
    return [
        peer,
        format_number(row.peers[row.fastest_peer]),
        format_ratio(row.speedup) if row.speedup else "",
    ]


def _by_range(rows: Sequence[Row], entry: Callable[[Sequence[Row]], str]) -> str:
    names = list(grouped(rows, lambda row: row.cell.name))
    groups = grouped(rows, lambda row: (row.range, row.cell.name))
    lines = [
        [span, *(entry(groups[span, name]) if (span, name) in groups else "" for name in names)]
        for span in grouped(rows, lambda row: row.range)
    ]
    return table(["n", *names], lines)


def _by_case(rows: Sequence[Row]) -> str:
    groups = grouped(rows, lambda r: r.cell.name + ", with backward" * (r.cell.mode != "forward"))
    lines = [[name, speedups(group)] for name, group in groups.items()]
    return table(["case", "speed-up"], [*lines, ["**all**", speedups(rows)]])


def speedups(rows: Sequence[Row]) -> str:
    ratios = [row.speedup for row in rows if row.speedup]
    return f"{format_ratio(geometric_mean(ratios))} ({format_ratio(min(ratios))})" if ratios else ""


def _distances(rows: Sequence[Row]) -> str:
    ratios = [row.lanewise / row.floor for row in rows if row.lanewise and row.floor]
    return f"{format_ratio(geometric_mean(ratios))} ({format_ratio(max(ratios))})"


def format_ratio(value: float) -> str:
    """To two digits, since a third would be noise."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}x" if rounded >= 10 else f"{rounded:#.2g}x"


def format_number(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def table(header: Sequence[str], lines: Sequence[Sequence[object]]) -> str:
    return str(tabulate(lines, header, "github", disable_numparse=True))
