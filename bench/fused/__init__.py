"""Programs for `lanewise.fuse`. Each is written once, so that it serves one item or a batch.

A module has `TITLE`, `OPERANDS`, `RESULT`, `BATCH` and `run(xp, la, *operands)`. `la` is a
library's `Algebra`. The first result receives the gradient.
"""

from types import ModuleType

from bench.fused import (
    alignment,
    attitude,
    diffusion,
    forces,
    gauss_newton,
    kalman,
    likelihood,
    material,
    mixture,
    riccati,
    splat,
)

_TUNED_ON = (kalman, forces, material, likelihood, gauss_newton, riccati)
#: These check that the speed carries over, so the compiler must not be tuned on them.
_HELD_OUT = (attitude, mixture, alignment, diffusion, splat)

FUSED: dict[str, ModuleType] = {
    f"fused_{module.__name__.rpartition('.')[2]}": module for module in _TUNED_ON + _HELD_OUT
}
