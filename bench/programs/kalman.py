"""A bank of Kalman filters, each tracking position and velocity in three dimensions."""

from typing import Any

import numpy as np

from bench.operands import Operand

STEPS = 5
BATCH = 10_000
#: Each filter's measurements, and its first covariance.
OPERANDS = (Operand(STEPS, 3), Operand(6, 6, "positive_definite"))

_MOTION = np.eye(6) + 0.1 * np.eye(6, k=3)
_SENSOR = np.eye(3, 6) + 0.05 * np.eye(3, 6, k=1)
MODEL = (_MOTION, _SENSOR, 0.01 * np.eye(6), 0.25 * np.eye(3))


def with_lanewise(xp: Any, lw: Any, measurements: Any, p: Any) -> Any:
    f, h, q, r = (xp.asarray(constant, dtype=p.dtype) for constant in MODEL)
    x = xp.zeros((len(p), 6), dtype=p.dtype)
    for step in range(STEPS):
        x = lw.matvec(f, x)
        p = lw.matmul(lw.matmul(f, p), f, trans_b="T", add=q)
        hp = lw.matmul(h, p)
        gain = lw.solve(lw.matmul(hp, h, trans_b="T", add=r), hp, assume="positive_definite")
        innovation = lw.matvec(h, x, alpha=-1, add=measurements[:, step])
        x = lw.matvec(gain, innovation, trans="T", add=x)
        p = lw.matmul(hp, gain, trans_a="T", alpha=-1, add=p)
    return x, p


def native(xp: Any, solve: Any, measurements: Any, p: Any) -> Any:
    f, h, q, r = (xp.asarray(constant, dtype=p.dtype) for constant in MODEL)
    # vec(F P Gᵀ) = (F ⊗ G) vec(P)
    both_sides, left_side = xp.kron(f, f).T, xp.kron(h, xp.eye(6, dtype=p.dtype)).T
    x = xp.zeros((len(p), 6), dtype=p.dtype)
    for step in range(STEPS):
        x = x @ f.T
        p = (p.reshape(-1, 36) @ both_sides).reshape(-1, 6, 6)
        p += q
        hp = (p.reshape(-1, 36) @ left_side).reshape(-1, 3, 6)
        gain = solve((hp.reshape(-1, 6) @ h.T).reshape(-1, 3, 3) + r, hp)
        x += xp.einsum("bi,bij->bj", measurements[:, step] - x @ h.T, gain)
        p -= hp.mT @ gain
    return x, p
