"""The misfit of a track of 200 positions in the plane, by a Kalman filter with 4 states."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from bench.fused.algebra import NUMPY, Algebra
from bench.operands import NDArray, Operand

TITLE = "Kalman likelihood of 200 steps"
BATCH = 4_000
#: The logarithms of the two noises' variances, and the positions.
OPERANDS = (Operand(1, 2, scale=0.1), Operand(200, 2, scale=30))

_MOTION = np.eye(4) + 0.1 * np.eye(4, k=2)
_SENSOR = np.eye(2, 4)
_UPPER = np.triu_indices(4)


def _step(xp: Any, la: Algebra, noise: Any, x: Any, p: Any, z: Any) -> tuple[Any, Any, Any]:
    f, h = la.constant(_MOTION, p), la.constant(_SENSOR, p)
    x = f @ x
    p = f @ p @ f.mT + noise[..., :1] * la.constant(np.eye(4), p)
    s = h @ p @ h.mT + noise[..., 1:] * la.constant(np.eye(2), p)
    miss = z - h @ x
    gain = la.solve_definite(s, h @ p).mT
    surprise = miss.mT @ la.solve_definite(s, miss) + xp.log(la.det(s))[..., None, None]
    return x + gain @ miss, p - gain @ (h @ p), surprise


def of_item(xp: Any, la: Algebra, flow: Any, log_noise: Any, zs: Any) -> Any:
    noise = xp.exp(log_noise)

    def step(carry: Any, z: Any) -> tuple[Any, None]:
        x, p, surprise = _step(xp, la, noise, carry[0], carry[1], z[:, None])
        return (x, p, carry[2] + surprise), None

    first = tuple(la.constant(x, zs) for x in (np.zeros((4, 1)), np.eye(4), np.zeros((1, 1))))
    return flow.scan(step, first, zs)[0][2]


def of_batch(log_noise: NDArray, zs: NDArray) -> Any:
    noise = np.exp(log_noise)
    x, p, total = np.zeros((4, 1), noise.dtype), np.eye(4, dtype=noise.dtype), 0
    for z in zs.swapaxes(0, 1):
        x, p, surprise = _step(np, NUMPY, noise, x, p, z[..., None])
        total = total + surprise
    return total


def _by_hand(xp: Any, la: Algebra, noise: Any, carry: Any, z: Any) -> Any:
    """Carries one triangle of the covariance, and takes the closed forms for order 2."""
    p = np.empty((1, 4, 4), object)
    p[0][_UPPER] = p[0].T[_UPPER] = carry[0, 4:14, 0]

    def det(s: Any) -> Any:
        return s[:, 0, 0] * s[:, 1, 1] - s[:, 0, 1] * s[:, 0, 1]

    def solve(s: Any, b: Any) -> Any:
        return np.array([[[s[0, 1, 1], -s[0, 0, 1]], [-s[0, 0, 1], s[0, 0, 0]]]]) / det(s) @ b

    x, p, surprise = _step(
        xp, la._replace(det=det, solve_definite=solve), noise, carry[:, :4], p, z
    )
    return np.concatenate([x, p[0][_UPPER][None, :, None], carry[:, 14:] + surprise], 1)


#: For `unrolled`: one step, from the variances, a carry and a position. The total comes last.
STEP = SimpleNamespace(OPERANDS=(Operand(1, 2), Operand(15, 1), Operand(2, 1)), run=_by_hand)
FIRST_CARRY = [0.0] * 4 + np.eye(4)[_UPPER].tolist() + [0.0]
