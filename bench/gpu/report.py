"""Sums up the cells: against the targets, and by range of sizes."""

import statistics
from collections.abc import Callable, Iterable
from typing import Any

from tabulate import tabulate

from bench.gpu.peers import PEERS

Cell = dict[str, Any]

BANDS = ((2, 8), (9, 16), (17, 32), (33, 64), (65, 128), (129, 1024))
_SOLVERS = ("inv", "solve", "lu_factor")


def over_torch(cell: Cell) -> float:
    return float(cell["torch"] / cell["lanewise"])


def over_fastest(cell: Cell) -> float:
    return float(min(cell[peer] for peer in PEERS if peer in cell) / cell["lanewise"])


#: The operations, or None for all; the largest size; the measure; and what each cell should reach.
_TARGETS: tuple[tuple[tuple[str, ...] | None, int, str, Callable[[Cell], float], float], ...] = (
    (_SOLVERS, 8, "share of copy bandwidth", lambda cell: cell["of bandwidth"], 0.7),
    (_SOLVERS, 32, "speed-up over PyTorch", over_torch, 3),
    (("eigh", "svd"), 16, "speed-up over PyTorch", over_torch, 5),
    (None, BANDS[-1][1], "speed-up over PyTorch", over_torch, 0.9),
)


def standings(cells: list[Cell]) -> list[dict[str, Any]]:
    """Return a row for each target that the cells bear on."""
    rows = []
    for operations, largest, title, measure, wanted in _TARGETS:
        own = [
            c
            for c in cells
            if c["n"] <= largest and c["operation"] in (operations or [c["operation"]])
        ]
        if figures := [measure(cell) for cell in own]:
            rows.append(
                {
                    "target": f"{', '.join(operations or ['all'])} to n = {largest}: {title}",
                    "wanted": wanted,
                    "least": min(figures),
                    "mean": statistics.geometric_mean(figures),
                    "cells that meet it": f"{sum(x >= wanted for x in figures)} of {len(figures)}",
                }
            )
    return rows


def _mean_and_least(figures: Iterable[float]) -> str:
    def rounded(x: float) -> str:
        return f"{x:.0f}" if x >= 10 else f"{x:.1f}"

    found = list(figures)
    return f"{rounded(statistics.geometric_mean(found))} ({rounded(min(found))})" if found else ""


def by_size(cells: list[Cell], measure: Callable[[Cell], float]) -> list[dict[str, str]]:
    """Return each operation's geometric mean in each band, with its least in brackets."""
    return [
        {"n": f"`{name}`"}
        | {
            f"{low}-{high}": _mean_and_least(
                measure(c) for c in cells if c["operation"] == name and low <= c["n"] <= high
            )
            for low, high in BANDS
        }
        for name in dict.fromkeys(cell["operation"] for cell in cells)
    ]


def summary(cells: list[Cell]) -> str:
    tables = {"Targets": standings(cells), "Speed-up over PyTorch": by_size(cells, over_torch)}
    if any(peer in cell for cell in cells for peer in PEERS if peer != "torch"):
        tables["Speed-up over the fastest peer"] = by_size(cells, over_fastest)
    return "\n\n".join(
        f"{title}\n\n{tabulate(rows, headers='keys', tablefmt='github', floatfmt='.2f')}"
        for title, rows in tables.items()
    )
