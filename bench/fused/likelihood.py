"""The log-likelihood of 8 observations under a Gaussian process."""

import math
from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import Operand

TITLE = "Gaussian likelihood"
BATCH = 16_000
#: The observations' places and values.
OPERANDS = (Operand(8, 1, scale=3), Operand(8, 1))
RESULT = Operand(1, 1)

_NOISE = 0.5 * np.eye(8)


def run(xp: Any, la: Algebra, t: Any, y: Any) -> Any:
    gaps = t - t.mT
    factor = la.cholesky(xp.exp(-0.5 * gaps * gaps) + la.constant(_NOISE, t))
    white = la.solve_lower(factor, y)
    spread = xp.log(xp.diagonal(factor, 0, -2, -1)).sum(-1)[..., None, None]
    return -0.5 * la.product(white.mT, white) - spread - 4 * math.log(2 * math.pi)
