"""Whole programs, each written once with lanewise and once for NumPy and PyTorch.

A module has `OPERANDS`, `BATCH`, `with_lanewise(xp, lw, *operands)` and
`native(xp, solve, *operands)`. `xp` is `numpy` or `torch`, and `solve` is one of that library's
ways to solve a positive definite system. The native forms fold every product with a constant
into one large matrix product, which is where those libraries are fast.

Those in `SWITCHED` are written just once, as `run(xp, linalg, *operands)`, and have a `TITLE`.
`linalg` is the library's own, or lanewise's stand-in for it.
"""

from types import ModuleType

from bench.programs import (
    bands,
    beamformer,
    kalman,
    least_squares,
    lqr,
    particles,
    root_kalman,
    stiffness,
    voxels,
)

SWITCHED: dict[str, ModuleType] = {
    "voxels": voxels,
    "particles": particles,
    "root_kalman": root_kalman,
    "bands": bands,
}
PROGRAMS: dict[str, ModuleType] = {
    "kalman": kalman,
    "stiffness": stiffness,
    "least_squares": least_squares,
    "beamformer": beamformer,
    "lqr": lqr,
    **SWITCHED,
}
