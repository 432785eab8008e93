"""The forces on the corners of a neo-Hookean tetrahedron."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import Operand

TITLE = "finite-element forces"
BATCH = 90_000
#: The corners' displacements, and the inverse of the edges at rest.
OPERANDS = (Operand(4, 3, scale=0.05), Operand(3, 3, "positive_definite"))
RESULT = Operand(4, 3)

_SHEAR, _BULK = 1.0, 2.0


def run(xp: Any, la: Algebra, u: Any, rest: Any) -> Any:
    f = la.product((u[..., 1:, :] - u[..., :1, :]).mT, rest, add=la.constant(np.eye(3), u))
    pressure = _BULK * xp.log(la.det(f))[..., None, None] - _SHEAR
    stress = _SHEAR * f + pressure * la.inv(f).mT
    pulls = la.product(rest, stress.mT) / (6 * la.det(rest))[..., None, None]
    return xp.concatenate([pulls.sum(-2)[..., None, :], -pulls], -2)
