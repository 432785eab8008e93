"""A step of von Mises plasticity in Hencky's strain, as in the material point method."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import Operand

TITLE = "material update with an SVD"
BATCH = 30_000
#: The deformation gradient less a constant stretch, and the velocity gradient.
OPERANDS = (Operand(3, 3, scale=0.05), Operand(3, 3))
RESULT = Operand(3, 3)

_STRETCH = np.diag([1.5, 1.0, 0.6])
_STEP, _SHEAR, _BULK, _YIELD = 0.01, 1.0, 2.0, 0.65


def run(xp: Any, la: Algebra, f: Any, velocity: Any) -> Any:
    f = f + la.constant(_STRETCH, f)
    u, s, vh = la.svd(la.product(_STEP * velocity, f, add=f))
    strain = xp.log(s)
    mean = strain.sum(-1)[..., None] / 3
    shear = strain - mean
    size = xp.sqrt((shear * shear).sum(-1))[..., None]
    shear = shear * xp.clip(_YIELD / size, None, 1.0)
    stress = 2 * _SHEAR * shear + 3 * _BULK * mean
    elastic = la.product(u * xp.exp(mean + shear)[..., None, :], vh)
    return la.product(u * stress[..., None, :], u.mT), elastic
