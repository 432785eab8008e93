"""A Gaussian in space as a camera sees it: its covariance on the screen, and its centre there."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import Operand

TITLE = "projection of a Gaussian"
BATCH = 100_000
#: A square root of its covariance, and its centre.
OPERANDS = (Operand(3, 3, scale=0.1), Operand(3, 1))
RESULT = Operand(2, 2)

_VIEW = np.linalg.qr(np.cos(np.arange(9.0) ** 2).reshape(3, 3)).Q
_CAMERA = np.array([[0.1], [-0.2], [6.0]])
_FOCAL_LENGTH, _BLUR = 8.0, 0.3 * np.eye(2)


def run(xp: Any, la: Algebra, root: Any, centre: Any) -> Any:
    view = la.constant(_VIEW, root)
    seen = la.product(view, centre, add=la.constant(_CAMERA, root))
    depth = seen[..., 2:, :]
    slopes = seen[..., :2, :] / depth
    jacobian = (view[:2] - slopes * view[2:]) * (_FOCAL_LENGTH / depth)
    spread = la.product(jacobian, root)
    return la.product(spread, spread.mT, add=la.constant(_BLUR, root)), _FOCAL_LENGTH * slopes
