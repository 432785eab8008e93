"""Count the certified digits that `curve_fit` finds on NIST's nonlinear regressions.

The data are the .dat files of https://www.itl.nist.gov/div898/strd/nls/nls_main.shtml.
"""

import argparse
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize
from tabulate import tabulate

import lanewise as lw
from bench.operands import NDArray

_NAMES = {"exp": np.exp, "sin": np.sin, "cos": np.cos, "arctan": np.arctan, "pi": np.pi}


class Problem(NamedTuple):
    model: Callable[..., Any]
    x: Any
    y: NDArray
    #: A row for each start, then the certified values and their standard deviations.
    table: NDArray


def read(path: Path) -> Problem:
    """The file states its model as a formula, which this runs."""
    text = path.read_text()
    ((response, formula),) = re.findall(r"(?s)\n\s*(y|log\[y\])\s*=(.*?)\+\s+e\s*\n", text)
    table = np.loadtxt(re.findall(r"(?m)^\s*b\d+ =(.*)", text)).T
    y, *x = np.loadtxt(text.splitlines()[60:]).T
    formula = " ".join(formula.split()).replace("[", "(").replace("]", ")")
    if len(x) > 1:
        formula = re.sub(r"\bx(\d)", lambda found: f"x[{int(found[1]) - 1}]", formula)
    parameters = ", ".join(f"b{i + 1}" for i in range(table.shape[1]))
    model = eval(f"lambda x, {parameters}: {formula}", dict(_NAMES))
    return Problem(model, (*x,) if len(x) > 1 else x[0], y if response == "y" else np.log(y), table)


def digits(fit: Callable[..., Any], problem: Problem, start: int) -> tuple[float, float]:
    """Of the worst parameter, and of the worst standard deviation."""
    try:
        values, covariance = fit(problem.model, problem.x, problem.y, problem.table[start])
    except (RuntimeError, lw.LinAlgError):
        return 0, 0
    errors = abs(np.array([values, np.sqrt(covariance.diagonal())]) / problem.table[2:] - 1)
    first, second = np.clip(-np.log10(errors.max(1)), 0, 11)
    return first, second


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.nist", description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    warnings.simplefilter("ignore")  # of overflow at SciPy's trial points
    rows = [
        (
            path.stem,
            start + 1,
            *digits(lw.curve_fit, problem, start),
            *digits(optimize.curve_fit, problem, start),
        )
        for path in parser.parse_args().files
        for problem in [read(path)]
        for start in (0, 1)
    ]
    header = ["set", "start", "lanewise", "its deviations", "SciPy", "its deviations"]
    print(tabulate(rows, header, floatfmt=".1f"))
    for name, column in (("lanewise", 2), ("SciPy", 4)):
        print(f"{name}: 4 digits in {sum(x[column] >= 4 for x in rows)} of {len(rows)} runs")


if __name__ == "__main__":
    main()
