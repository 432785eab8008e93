"""Three damped Gauss-Newton steps towards the point that has given distances from 8 beacons."""

import itertools
from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import Operand

TITLE = "Gauss-Newton steps"
BATCH = 40_000
#: The first guess and the distances, less those of the centre.
OPERANDS = (Operand(1, 3, scale=0.2), Operand(8, 1, scale=0.5))
RESULT = Operand(1, 3)

_BEACONS = np.array([*itertools.product((0.0, 8.0), repeat=3)])
_DAMPING = 0.01 * np.eye(3)


def run(xp: Any, la: Algebra, x: Any, measured: Any) -> Any:
    beacons, damping = la.constant(_BEACONS, x), la.constant(_DAMPING, x)
    x, measured = x + 4, measured + 48**0.5
    for _ in range(3):
        offsets = x - beacons
        distances = xp.sqrt((offsets * offsets).sum(-1))[..., None]
        jacobian = offsets / distances
        normal = la.product(jacobian.mT, jacobian, add=damping)
        x = x - la.solve_definite(normal, la.product(jacobian.mT, distances - measured)).mT
    return x
