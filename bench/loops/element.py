"""The 9 x 9 Hessian of a neo-Hookean energy, with respect to the deformation gradient."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import NDArray, Operand

TITLE = "Hessian of a neo-Hookean energy"
BATCH = 20_000
#: The gradient of the displacement.
OPERANDS = (Operand(3, 3, scale=0.1),)

_SHEAR, _BULK = 1.0, 2.0


def of_item(xp: Any, la: Algebra, flow: Any, strain: Any) -> Any:
    def energy(f: Any) -> Any:
        log_volume = xp.log(la.det(f))
        return _SHEAR * (((f * f).sum() - 3) / 2 - log_volume) + _BULK / 2 * log_volume**2

    return flow.hessian(energy)(strain + la.constant(np.eye(3), strain))


def of_batch(strain: NDArray) -> NDArray:
    """By hand: with g = f⁻ᵀ, μ δ_ik δ_jl + λ g_ij g_kl + (μ - λ log det f) g_il g_kj."""
    f = strain + np.eye(3, dtype=strain.dtype)
    g = np.linalg.inv(f).mT
    outer = g[:, :, :, None, None] * g[:, None, None]
    pressure = (_SHEAR - _BULK * np.log(np.linalg.det(f))).reshape(-1, 1, 1, 1, 1)
    identity = np.eye(9, dtype=f.dtype).reshape(3, 3, 3, 3)
    return np.asarray(_SHEAR * identity + _BULK * outer + pressure * outer.swapaxes(2, 4))
