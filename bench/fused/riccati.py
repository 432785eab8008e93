"""Five steps of the Riccati recursion of an LQR with 12 states and 4 controls."""

from typing import Any

import numpy as np

from bench.fused.algebra import Algebra
from bench.operands import Operand

TITLE = "Riccati recursion"
BATCH = 7_000
OPERANDS = (Operand(12, 12, scale=0.5), Operand(12, 4))
RESULT = Operand(12, 12)


def run(xp: Any, la: Algebra, a: Any, b: Any) -> Any:
    q, r = la.constant(np.eye(12), a), la.constant(np.eye(4), a)
    p = q
    for _ in range(5):
        pa = la.product(p, a)
        coupling = la.product(b.mT, pa)
        gain = la.solve_definite(la.product(b.mT, la.product(p, b), add=r), coupling)
        p = la.product(a.mT, pa, add=q) - la.product(coupling.mT, gain)
    return p
