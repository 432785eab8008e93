"""Snow by the material point method: each particle's deformation is clamped to its elastic part."""

from typing import Any

from bench.operands import Operand

TITLE = "an SVD per particle"
BATCH = 50_000
#: Each deformation gradient less the identity.
OPERANDS = (Operand(3, 3, scale=0.02),)


def run(xp: Any, linalg: Any, strain: Any) -> Any:
    u, stretches, vh = linalg.svd(xp.eye(3, dtype=strain.dtype) + strain)
    elastic = xp.clip(stretches, 0.975, 1.0075)
    return u * elastic[:, None] @ vh, (stretches / elastic).prod(-1)
