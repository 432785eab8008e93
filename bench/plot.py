"""Speed-up for whole programs, and against size for the forward operations."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from bench.report import counted, format_ratio
from bench.results import Results, Row, grouped
from bench.suites import DECOMPOSITIONS

#: Suites of programs, and their labels.
_PROGRAMS = {
    "fused": "fused, over the frameworks",
    "switched": "only the import changed",
    "programs": "call by call",
}
#: A title, and its suites.
_CURVES = {
    "solvers and products": ("forward", "single", "cholesky"),
    "decompositions": DECOMPOSITIONS,
}


def plot(results: Results, path: Path) -> bool:
    """Returns whether there was anything to draw."""
    rows = counted(results.rows)
    panels = {
        title: chosen
        for title, suites in {"whole programs": _PROGRAMS, **_CURVES}.items()
        if (chosen := [row for row in rows if row.suite in suites])
    }
    if not panels:
        return False
    figure = Figure(figsize=(4.8 * len(panels), 4.8), layout="constrained")
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, chosen) in zip(all_axes, panels.items(), strict=True):
        (_curves if title in _CURVES else _bars)(axes, chosen)
        axes.set_title(title)
        axes.legend(fontsize="small")
    figure.suptitle(
        f"Speed-up over the fastest peer: {results.machine.cpu}, {results.machine.cores} cores"
        f"{'; peers from an earlier run' * any(row.reused for row in rows)}"
    )
    figure.savefig(path, dpi=110)
    return True


def _mean(rows: Sequence[Row]) -> float:
    """Over the dtypes."""
    return geometric_mean(row.speedup for row in rows if row.speedup)


def _bars(axes: Axes, rows: Sequence[Row]) -> None:
    for suite, label in _PROGRAMS.items():
        programs = grouped((row for row in rows if row.suite == suite), lambda row: row.cell.name)
        means = [*map(_mean, programs.values())]
        bars = axes.barh([*programs], means, label=label)
        axes.bar_label(bars, [*map(format_ratio, means)], padding=2, fontsize="small")
    axes.invert_yaxis()
    axes.margins(x=0.2)
    axes.xaxis.set_major_formatter("{x:g}x")


def _curves(axes: Axes, rows: Sequence[Row]) -> None:
    for name, line in grouped(rows, lambda row: row.cell.name).items():
        points = sorted((n, _mean(same)) for n, same in grouped(line, lambda r: r.cell.n).items())
        axes.plot(*zip(*points, strict=True), ".-", label=name, lw=1.2)
    axes.axhline(1, color="black", lw=1)
    axes.set_xlabel("matrix size n")
    axes.set_xscale("log", base=2)
    axes.set_yscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.yaxis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)
