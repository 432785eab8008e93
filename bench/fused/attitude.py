"""A step of a rigid body's rotation: Euler's equations, then Cayley's update of its attitude."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import Operand

TITLE = "rigid-body step"
BATCH = 50_000
#: The attitude, the angular velocity, the inertia and the torque.
OPERANDS = (Operand(3, 3), Operand(3, 1), Operand(3, 3, "positive_definite"), Operand(3, 1))
RESULT = Operand(3, 3)

_STEP = 0.05


def _cross_matrix(xp: Any, la: Algebra, v: Any) -> Any:
    axes = [la.constant(np.cross(np.eye(3), axis), v) for axis in np.eye(3)]
    return xp.concatenate([la.product(axis.mT, v) for axis in axes], -1)


def run(xp: Any, la: Algebra, attitude: Any, spin: Any, inertia: Any, torque: Any) -> Any:
    gyroscopic = la.product(_cross_matrix(xp, la, spin), la.product(inertia, spin))
    spin = spin + _STEP * la.solve_definite(inertia, torque - gyroscopic)
    half, one = _cross_matrix(xp, la, 0.5 * _STEP * spin), la.constant(np.eye(3), spin)
    return la.product(attitude, la.product(la.inv(one - half), one + half)), spin
