"""The responsibilities of 6 spherical Gaussians for a point, and the point's log-likelihood."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import Operand

TITLE = "mixture responsibilities"
BATCH = 100_000
OPERANDS = (Operand(1, 4, scale=0.5),)
RESULT = Operand(6, 1)

_MEANS = np.sin(np.arange(1.0, 25.0)).reshape(6, 4)
_VARIANCES = np.linspace(0.5, 2.0, 6)[:, None]
_WEIGHTS = 1 / (6 * (2 * np.pi * _VARIANCES) ** 2)


def run(xp: Any, la: Algebra, x: Any) -> Any:
    offsets = x - la.constant(_MEANS, x)
    squares = (offsets * offsets).sum(-1)[..., None]
    joint = xp.exp(squares * la.constant(-0.5 / _VARIANCES, x)) * la.constant(_WEIGHTS, x)
    total = joint.sum(-2)[..., None]
    return joint / total, xp.log(total)
