"""Programs for `lanewise.fuse`. Each is written once, so that it serves one item or a batch.

A module has `TITLE`, `OPERANDS`, `RESULT`, `BATCH` and `run(xp, la, *operands)`. `la` is a
library's `Algebra`. The first result receives the gradient.
"""

from types import ModuleType

from bench.fused import forces, gauss_newton, kalman, likelihood, material, riccati

FUSED: dict[str, ModuleType] = {
    f"fused_{module.__name__.rpartition('.')[2]}": module
    for module in (kalman, forces, material, likelihood, gauss_newton, riccati)
}
