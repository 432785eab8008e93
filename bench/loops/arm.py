"""Inverse kinematics: damped Gauss-Newton steps that bring an arm of 6 joints to a point."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import NDArray, Operand

TITLE = "inverse kinematics"
BATCH = 20_000
#: The target, less the tip's place at rest.
OPERANDS = (Operand(1, 3, scale=0.22),)

#: The joints turn about z and y in turn, and each link lies along x.
_REST = np.array([0.3, -0.9, 0.6, 1.1, -0.4, 0.9])
_DAMPING, _TOLERANCE = 0.01 * np.eye(3), 1e-4


def _tip(xp: Any, angles: Any) -> Any:
    cos, sin = xp.cos(angles), xp.sin(angles)
    point = xp.zeros(3, angles.dtype)
    for joint in reversed(range(6)):
        c, s = cos[joint], sin[joint]
        turn = (
            [[c, -s, 0], [s, c, 0], [0, 0, 1]]
            if joint % 2 == 0
            else [[c, 0, s], [0, 1, 0], [-s, 0, c]]
        )
        point = xp.array(turn) @ (point + xp.array([1, 0, 0]))
    return point


_CENTRE = _tip(np, _REST)


def of_item(xp: Any, la: Algebra, flow: Any, offset: Any) -> Any:
    target = offset[0] + la.constant(_CENTRE, offset)

    def step(angles: Any) -> Any:
        j = flow.jacobian(lambda at: _tip(xp, at))(angles)
        return angles + j.T @ la.solve_definite(
            j @ j.T + la.constant(_DAMPING, j), target - _tip(xp, angles)
        )

    def is_far(angles: Any) -> Any:
        miss = target - _tip(xp, angles)
        return miss @ miss > _TOLERANCE**2

    return flow.while_loop(is_far, step, la.constant(_REST, offset))


def _tip_and_jacobian(angles: NDArray) -> tuple[NDArray, NDArray]:
    """With the batch last. A joint's column is its axis crossed with the rest of the arm."""
    cos, sin = np.cos(angles), np.sin(angles)
    vectors = np.zeros((3, 7, angles.shape[1]), angles.dtype)  # the columns, and then the tip
    for joint in reversed(range(6)):
        vectors[0, 6] += 1
        i, k = (0, 1) if joint % 2 == 0 else (2, 0)
        vectors[i, joint], vectors[k, joint] = -vectors[k, 6], vectors[i, 6]
        u, v = vectors[i, joint:], vectors[k, joint:]
        u[:], v[:] = cos[joint] * u - sin[joint] * v, sin[joint] * u + cos[joint] * v
    return vectors[:, 6], vectors[:, :6]


def of_batch(offset: NDArray) -> NDArray:
    """With the Jacobian by hand. Only the arms that have yet to arrive take another step."""
    targets = (offset[:, 0] + _CENTRE.astype(offset.dtype)).T
    angles = np.repeat(_REST.astype(offset.dtype)[:, None], len(offset), 1)
    moving = np.arange(len(offset))
    while len(moving):
        tip, j = _tip_and_jacobian(angles[:, moving])
        miss = targets[:, moving] - tip
        is_far = (miss * miss).sum(0) > _TOLERANCE**2
        moving, miss, j = moving[is_far], miss[:, is_far], j[..., is_far]
        normal = np.einsum("ikn,jkn->nij", j, j) + _DAMPING.astype(j.dtype)
        pull = np.linalg.solve(normal, miss.T[..., None])[..., 0]
        angles[:, moving] += np.einsum("ikn,ni->kn", j, pull)
    return angles.T


def error(operands: list[NDArray], results: list[NDArray]) -> float:
    """Beyond the tolerance, relative to the arm's length."""
    miss = operands[0][0] + _CENTRE - _tip(np, results[0])
    return max(0.0, float(np.linalg.norm(miss)) - _TOLERANCE) / 6
