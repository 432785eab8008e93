"""Diffusion imaging: a weighted least-squares fit of a tensor in each voxel, and its axes."""

from typing import Any

import numpy as np

from bench.operands import Operand

TITLE = "weighted fits per voxel"
BATCH = 10_000
#: The noise on each voxel's 32 measurements.
OPERANDS = (Operand(32, 1, scale=0.1),)


def _design() -> Any:
    """The logarithm of the signal is linear in the tensor's six entries and a constant."""
    g = np.random.default_rng(0).standard_normal((32, 3))
    g /= np.linalg.norm(g, axis=1, keepdims=True)
    g[:4] = 0
    x, y, z = g.T
    return -np.stack([x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z, -np.ones(32)], axis=1)


_DESIGN = _design()
_FIBRE = _DESIGN @ [[1.5], [0.5], [0.3], [0.3], [0.2], [0.1], [0]]
_ENTRIES = [0, 3, 4, 3, 1, 5, 4, 5, 2]


def run(xp: Any, linalg: Any, noise: Any) -> Any:
    design, fibre = (xp.asarray(x, dtype=noise.dtype) for x in (_DESIGN, _FIBRE))
    logarithm = fibre + noise
    weights = xp.exp(logarithm)
    fit = linalg.pinv(weights * design) @ (weights * logarithm)
    diffusivities, axes = linalg.eigh(fit[:, _ENTRIES, 0].reshape(-1, 3, 3))
    return diffusivities, abs(axes[..., -1])
