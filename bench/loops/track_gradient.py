"""The misfit of a track, and its gradient with respect to the noises."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.loops import track
from bench.operands import NDArray

TITLE = "Kalman likelihood with its gradient"
BATCH, OPERANDS = track.BATCH, track.OPERANDS


def of_item(xp: Any, la: Algebra, flow: Any, log_noise: Any, zs: Any) -> Any:
    misfit = flow.value_and_grad(lambda at: track.of_item(xp, la, flow, at, zs)[0, 0])
    return misfit(log_noise)


def of_batch(log_noise: NDArray, zs: NDArray) -> tuple[NDArray, NDArray]:
    """By a complex step."""
    step = 1e-20
    moved = [track.of_batch(log_noise + 1j * step * unit, zs) for unit in np.eye(2)]
    return moved[0].real[:, 0, 0], np.concatenate(moved, -1).imag / step
