"""The generated parts of docs/performance.md: a whole run in four tables and a paragraph."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from bench.report import conditions, counted, format_number, format_ratio, speedups
from bench.results import Results, Row, grouped
from bench.suites import DECOMPOSITIONS, SUITES

#: The suites whose cases are the lines of the table of operations.
_OPERATIONS = ("forward", "cholesky", *DECOMPOSITIONS)
#: Its columns: a heading, the suites and the sizes.
_COLUMNS = [
    ("2 to 16", _OPERATIONS, range(2, 17)),
    ("17 to 64", _OPERATIONS, range(17, 65)),
    ("65 and up", _OPERATIONS, range(65, 513)),
    ("2 to 16 with backward, PyTorch", ("torch", "torch-eigh", "torch-svd"), range(2, 17)),
    ("the same, JAX", ("jax",), range(2, 17)),
]
_FUSED_HEADER = [
    "fused function",
    "ns on one thread, by dtype",
    "over Dr.Jit or Numba",
    "over `jax.jit`, on all cores",
    "the same with backward",
]
_LOOPS_HEADER = ["with loops or derivatives", "ns on one thread, by dtype", "peer", "speed-ups"]


def markdown(results: Results) -> str:
    by_suite = grouped(filter(lambda row: row.speedup, results.rows), lambda row: row.suite)
    names = sorted(
        by_suite, key=lambda x: (not by_suite[x][0].cell.case.program, [*SUITES].index(x))
    )
    suites = [
        [SUITES[name].title, speedups(counted(by_suite[name])), _losses(by_suite[name])]
        for name in names
        if name != "loops"
    ]
    return "\n\n".join(
        [
            conditions(results),
            _table(_FUSED_HEADER, _fused(counted(results.rows))),
            _table(_LOOPS_HEADER, _loops(by_suite.get("loops", []))),
            _table(
                ["operation, by n", *(x[0] for x in _COLUMNS)], _operations(counted(results.rows))
            ),
            _table(["suite", "speed-up", "where a peer is faster, with the worst cell"], suites),
        ]
    )


def cpp_markdown(benchmarks: list[dict[str, Any]]) -> str:
    """From Google Benchmark's JSON. A label marks a peer that does not pivot."""
    cells: dict[tuple[str, str, int], dict[str, float]] = {}
    for run in benchmarks:
        if run.get("error_occurred"):
            raise ValueError(f"{run['name']}: {run['error_message']}")
        if run.get("aggregate_name", "median") == "median" and not run.get("label"):
            operation, dtype, n, library = run["name"].split("/")[:4]
            cells.setdefault((operation, dtype, int(n)), {})[library] = run["real_time"]

    ratios: dict[str, list[float]] = {}
    losses = []
    for (operation, dtype, n), peers in sorted(cells.items()):
        ours = peers.pop("lanewise")
        if peers:
            best = min(peers, key=peers.__getitem__)
            ratios.setdefault(operation, []).append(ratio := peers[best] / ours)
            if ratio < 1:
                losses.append(f"{dtype} {operation} at {n} ({format_ratio(ratio)}, {best})")
    libraries = ", ".join(sorted({library for peers in cells.values() for library in peers}))
    means = ", ".join(
        f"{name} {format_ratio(geometric_mean(all_))} ({format_ratio(min(all_))})"
        for name, all_ in ratios.items()
    )
    return (
        f"From C++ on one thread, against the fastest of {libraries}: {means}.\n"
        f"A peer is faster in {', '.join(losses) or 'no cell'}."
    )


def rewrite_section(page: Path, name: str, body: str) -> None:
    """Replaces what stands between the page's two marks of that name."""
    first, last = f"<!-- {name} -->", f"<!-- end of {name} -->"
    before, _, rest = page.read_text("utf-8").partition(first)
    _, found, after = rest.partition(last)
    if not found:
        raise ValueError(f"{page} lacks {first} and {last}")
    page.write_text(f"{before}{first}\n{body}\n\n{last}{after}", "utf-8")


def _fused(rows: Sequence[Row]) -> list[list[str]]:
    def line(name: str, times: str, own: Sequence[Row]) -> list[str]:
        by_suite = grouped(own, lambda row: row.suite)
        over_jax = [
            [replace(row, peers={"JAX": row.peers["JAX"]}) for row in by_suite.get(suite, [])]
            for suite in ("fused", "fused-backward")
        ]
        return [name, times, *map(speedups, [by_suite.get("fused-rivals", []), *over_jax])]

    by_name = grouped(rows, lambda row: row.cell.name)
    rivalled = grouped((row for row in rows if row.suite == "fused-rivals"), lambda r: r.cell.name)
    return [
        line(name, ", ".join(format_number(row.lanewise) for row in own), by_name[name])
        for name, own in rivalled.items()
    ] + [line("**all**", "", rows)]


def _loops(rows: Sequence[Row]) -> list[list[str]]:
    return [
        [
            name,
            ", ".join(format_number(row.lanewise) for row in own),
            ", ".join(own[0].peers),
            ", ".join(format_ratio(row.speedup) for row in own if row.speedup),
        ]
        for name, own in grouped(rows, lambda row: row.cell.name).items()
    ]


def _operations(rows: Sequence[Row]) -> list[list[str]]:
    by_name = grouped(rows, lambda row: row.cell.name)
    return [
        [name]
        + [
            speedups([row for row in by_name[name] if row.suite in suites and row.cell.n in sizes])
            for _, suites, sizes in _COLUMNS
        ]
        for name in dict.fromkeys(row.cell.name for row in rows if row.suite in _OPERATIONS)
    ]


def _losses(rows: Sequence[Row]) -> str:
    bound = 0.9 if SUITES[rows[0].suite].is_level else 1
    lost = [
        row
        for row in rows
        if row.speedup and row.speedup < bound and not row.fastest_peer.startswith("lanewise")
    ]
    entries = []
    for name, group in grouped(lost, lambda row: row.cell.name).items():
        worst = min(group, key=lambda row: row.speedup or 0)
        sizes = ", ".join(map(str, sorted({row.cell.n for row in group})))
        peer = worst.fastest_peer + ", unpivoted" * worst.is_exempt
        where = f"{name} at {sizes}" if worst.range else name
        entries.append(f"{where} ({format_ratio(worst.speedup or 0)}, {peer})")
    return f"{len(lost)} of {len(rows)} cells: {'; '.join(entries)}" if lost else ""


def _table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Unpadded, since one long entry would widen every line."""
    return "\n".join(f"| {' | '.join(x)} |" for x in (header, ["---"] * len(header), *lines))
