"""From a tetrahedron's energy alone, to its forces and the stiffness that Newton's method needs.

The stiffness is the Hessian, projected: its negative eigenvalues are set to zero.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import lanewise as lw

SHEAR, BULK = 1.0, 4.0


def energy(corners: Any, rest: Any, xp: Any = np) -> Any:
    """Neo-Hookean. Both arguments are 4 x 3."""
    edges = rest[1:] - rest[0]
    f = xp.linalg.solve(edges, corners[1:] - corners[0]).T
    log_volume = xp.log(xp.linalg.det(f))
    density = SHEAR * (((f * f).sum() - 3) / 2 - log_volume) + BULK / 2 * log_volume**2
    return density * abs(xp.linalg.det(edges)) / 6


@lw.fuse(ndim=2)
def forces_and_stiffness(corners: Any, rest: Any) -> tuple[Any, Any]:
    values, vectors = lw.eigh(lw.hessian(energy)(corners, rest).reshape(12, 12))
    return -lw.grad(energy)(corners, rest), vectors * np.maximum(values, 0) @ vectors.T


def by_jax(corners: Any, rest: Any) -> tuple[Any, Any]:
    def derivatives(item: Any) -> list[Any]:
        return [d(energy)(*item, jnp) for d in (jax.grad, jax.hessian)]

    # Under `vmap`, two of JAX's LAPACK calls can deadlock: each waits for the other's thread.
    with jax.enable_x64(True):
        slopes, hessians = map(np.asarray, jax.lax.map(derivatives, (corners, rest)))
    values, vectors = np.linalg.eigh(hessians.reshape(-1, 12, 12))
    return -slopes, vectors * np.maximum(values, 0)[:, None] @ vectors.mT


def main() -> None:
    rng = np.random.default_rng(0)
    rest = np.eye(4, 3, -1) + rng.uniform(-0.1, 0.1, (10_000, 4, 3))
    corners = 0.9 * rest + rng.uniform(-0.05, 0.05, rest.shape)
    found = forces_and_stiffness(corners, rest)

    print(f"largest net force: {np.abs(found[0].sum(1)).max():.1e}")
    pairs = zip(found, by_jax(corners, rest), strict=True)
    print(f"largest difference: {max(np.abs(x - y).max() for x, y in pairs):.1e}")


if __name__ == "__main__":
    main()
