"""A voxel's diffusion tensor, by weighted least squares on the logarithms of 15 signals."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import Operand

TITLE = "diffusion tensor fit"
BATCH = 30_000
#: The signals, less 1.
OPERANDS = (Operand(15, 1, scale=0.4),)
RESULT = Operand(7, 1)

_TILT = np.linalg.qr(np.sin(np.arange(9.0) ** 2).reshape(3, 3)).Q
#: Three scans with no gradient, and two each along the six axes of an icosahedron.
_AXES = [np.roll([0, sign, (1 + 5**0.5) / 2], k) for k in range(3) for sign in (1, -1)]
_DIRECTIONS = np.concatenate([np.zeros((3, 3)), _AXES, 0.8 * np.array(_AXES)]) @ _TILT
_ROWS, _COLS = np.triu_indices(3)
_DESIGN = np.column_stack([np.ones(15), -_DIRECTIONS[:, _ROWS] * _DIRECTIONS[:, _COLS]])


def run(xp: Any, la: Algebra, signals: Any) -> Any:
    signals = signals + 1
    design = la.constant(_DESIGN, signals)
    weighted = (signals * signals * design).mT
    return la.solve_definite(la.product(weighted, design), la.product(weighted, xp.log(signals)))
