"""The orthogonal matrix that best takes a shape of 6 points to a noisy copy, and the error left."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import Operand

TITLE = "Procrustes alignment"
BATCH = 30_000
#: The copy less the shape.
OPERANDS = (Operand(6, 3, scale=0.05),)
RESULT = Operand(3, 3)

_SHAPE = np.concatenate([np.diag([1.5, 1.0, 0.6]), -np.diag([1.5, 1.0, 0.6])])


def run(xp: Any, la: Algebra, noise: Any) -> Any:
    shape = la.constant(_SHAPE, noise)
    points = noise + shape
    points = points - points.sum(-2)[..., None, :] / 6
    u, _, vh = la.svd(la.product(shape.mT, points))
    turn = la.product(u, vh)
    misfit = la.product(shape, turn) - points
    return turn, xp.sqrt((misfit * misfit).sum(-1).sum(-1) / 6)[..., None, None]
