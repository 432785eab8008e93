"""The bank of Kalman filters in square-root form: p = sᵀ s, and each step is two QRs."""

from typing import Any

import numpy as np

from bench.operands import Operand
from bench.programs.kalman import MODEL, STEPS

TITLE = "square-root Kalman bank"
BATCH = 5_000
#: Each filter's measurements, and the transpose of its first s.
OPERANDS = (Operand(STEPS, 3), Operand(6, 6, "lower"))


def run(xp: Any, linalg: Any, measurements: Any, first: Any) -> Any:
    f, h, q, r = (xp.asarray(constant, dtype=first.dtype) for constant in MODEL)
    x = xp.zeros((len(first), 6), dtype=first.dtype)
    prediction = xp.zeros((len(first), 12, 6), dtype=first.dtype)
    update = xp.zeros((len(first), 9, 9), dtype=first.dtype)
    prediction[:, 6:], update[:, :3, :3] = xp.sqrt(q), xp.sqrt(r)

    def triangle(a: Any) -> Any:
        return linalg.qr(a, mode="r") if xp is np else linalg.qr(a, mode="r").R

    s = first.mT
    for step in range(STEPS):
        x = x @ f.T
        prediction[:, :6] = (s.reshape(-1, 6) @ f.T).reshape(-1, 6, 6)
        s = triangle(prediction)
        update[:, 3:, :3], update[:, 3:, 3:] = (s.reshape(-1, 6) @ h.T).reshape(-1, 6, 3), s
        t = triangle(update)
        whitened = linalg.solve(t[:, :3, :3].mT, (measurements[:, step] - x @ h.T)[..., None])
        x = x + xp.einsum("bij,bi->bj", t[:, :3, 3:], whitened[..., 0])
        s = t[:, 3:, 3:]
    return x, s.mT @ s
