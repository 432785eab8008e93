"""Sums up the cells: against the targets, and by range of sizes."""

import statistics
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tabulate import tabulate

from bench.gpu.peers import PEERS

Cell = dict[str, Any]

BANDS = ((2, 8), (9, 16), (17, 32), (33, 64), (65, 128), (129, 1024))
#: The order and the batch of a call whose time is all overhead.
SMALL_BATCH = 4, 64
_SOLVERS = ("inv", "solve", "lu_factor", "cholesky", "solve_triangular")


def over_frameworks(cell: Cell) -> float:
    """Return the speed-up over the faster of PyTorch and JAX."""
    return float(min(cell[peer] for peer in ("torch", "jax") if peer in cell) / cell["lanewise"])


def over_fastest(cell: Cell) -> float:
    return float(min(cell[peer] for peer in PEERS if peer in cell) / cell["lanewise"])


_MEASURES: dict[str, Callable[[Cell], float]] = {
    "share of copy bandwidth": lambda cell: cell["of bandwidth"],
    "speed-up": over_frameworks,
    "speed-up over PyTorch": lambda cell: cell["torch"] / cell["lanewise"],
    "calls in 20 µs": lambda cell: 20e3 / cell["lanewise"] / cell["batch"],
}


class Target(NamedTuple):
    """What each cell should reach, of those of some operations and orders."""

    measure: str
    wanted: float
    operations: tuple[str, ...] = ()
    orders: tuple[int, int] = (1, 4096)
    batch: int | None = 0
    """None for any."""
    backward: bool = False

    def covers(self, cell: Cell) -> bool:
        return (
            cell["operation"] in (self.operations or [cell["operation"]])
            and self.orders[0] <= cell["n"] <= self.orders[1]
            and self.batch in (None, cell["batch"])
            and self.backward == cell["backward"]
        )

    def __str__(self) -> str:
        return (
            f"{', '.join(self.operations) or 'all'}, n = {self.orders[0]} to {self.orders[1]}"
            + f", {self.batch} matrices" * bool(self.batch)
            + ", with backward" * self.backward
            + f": {self.measure}"
        )


TARGETS = (
    Target("share of copy bandwidth", 0.7, _SOLVERS, (9, 16)),
    Target("share of copy bandwidth", 0.4, _SOLVERS, (17, 32)),
    Target("speed-up", 2, _SOLVERS, (1, 32)),
    Target("speed-up", 1, _SOLVERS, (33, 256)),
    Target("share of copy bandwidth", 0.85, ("matmul",), (1, 64)),
    Target("share of copy bandwidth", 0.35, ("eigh", "svd"), (1, 4)),
    Target("share of copy bandwidth", 0.6, orders=(1, 8), backward=True),
    Target("speed-up", 0.9, batch=None),
    Target("calls in 20 µs", 1, orders=(4, 4), batch=SMALL_BATCH[1]),
    Target("speed-up over PyTorch", 1, orders=(4, 4), batch=SMALL_BATCH[1], backward=True),
)


def standings(cells: list[Cell]) -> list[dict[str, Any]]:
    """Return a row for each target that the cells bear on."""
    return [
        {
            "target": str(target),
            "wanted": target.wanted,
            "least": min(found),
            "mean": statistics.geometric_mean(found),
            "cells that meet it": f"{sum(x >= target.wanted for x in found)} of {len(found)}",
        }
        for target in TARGETS
        if (found := [_MEASURES[target.measure](cell) for cell in cells if target.covers(cell)])
    ]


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
    forward = [cell for cell in cells if not (cell["batch"] or cell["backward"])]
    tables = {
        "Targets": standings(cells),
        "Speed-up over the faster of PyTorch and JAX": by_size(forward, over_frameworks),
        "Speed-up over the fastest peer": by_size(forward, over_fastest),
    }
    return "\n\n".join(
        f"{title}\n\n{tabulate(rows, headers='keys', tablefmt='github', floatfmt='.2f')}"
        for title, rows in tables.items()
    )
