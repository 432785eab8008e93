"""One prediction and update of a Kalman filter with 6 states and 3 measurements."""

from typing import Any

from bench.fused.algebra import Algebra
from bench.operands import Operand
from bench.programs.kalman import MODEL

TITLE = "Kalman step"
BATCH = 30_000
OPERANDS = (Operand(6, 1), Operand(6, 6, "positive_definite"), Operand(3, 1))
RESULT = Operand(6, 1)


def run(xp: Any, la: Algebra, x: Any, p: Any, z: Any) -> Any:
    f, h, q, r = (la.constant(value, p) for value in MODEL)
    x = la.product(f, x)
    p = la.product(la.product(f, p), f.mT, add=q)
    hp = la.product(h, p)
    gain = la.solve_definite(la.product(hp, h.mT, add=r), hp).mT
    return la.product(gain, z - la.product(h, x), add=x), p - la.product(gain, hp)
