"""The bands of a tight-binding insulator with 16 orbitals, and the first orbital's part in them."""

from typing import Any

import numpy as np

from bench.operands import Operand

TITLE = "bands of a 16x16 Hamiltonian"
BATCH = 2_000
#: Each wave vector.
OPERANDS = (Operand(3, 1, scale=2),)


def _hoppings() -> Any:
    """Within the cell, and to the next cell along each axis and back."""
    real, imaginary = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 3, 16, 16))
    forth = real + 1j * imaginary
    within = np.diag([-2.0, 2.0] * 8)[None]
    return np.concatenate([within, forth, forth.conj().mT]).reshape(7, -1)


_HOPPINGS = _hoppings()
_CELLS = np.concatenate([np.zeros((1, 3)), np.eye(3), -np.eye(3)]).T


def run(xp: Any, linalg: Any, k: Any) -> Any:
    phases = xp.exp(1j * (k[..., 0] @ xp.asarray(_CELLS, dtype=k.dtype)))
    hamiltonian = (phases @ xp.asarray(_HOPPINGS, dtype=phases.dtype)).reshape(-1, 16, 16)
    energies, states = linalg.eigh(hamiltonian)
    return energies, (abs(states[:, 0, :8]) ** 2).sum(-1)
