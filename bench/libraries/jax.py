"""JAX, always jitted. Compiling is not timed, nor is moving the operands into its arrays."""

import functools
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import linalg
from jax.scipy.linalg import cho_solve, expm, lu_factor, lu_solve

from bench.cases import Cell, Mode
from bench.fused import FUSED
from bench.fused.algebra import Algebra
from bench.libraries import Form, Trial, as_tuple, op, polar_by_svd
from bench.loops import LOOPS
from bench.operands import NDArray

VERSION = jax.__version__

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
# Every call is waited for, so handing it to another thread would only add to its time.
jax.config.update("jax_cpu_enable_async_dispatch", False)

to_numpy = np.asarray


def prepare(form: Form, operands: list[NDArray], mode: Mode) -> Trial:
    def split(*inputs: jax.Array) -> tuple[Any, Any]:
        first, *others = as_tuple(form(*inputs))
        return first, others

    arrays = [jax.device_put(x) for x in operands]
    if mode == "forward":
        compiled = jax.jit(form)
        return Trial(lambda: jax.block_until_ready(compiled(*arrays)), arrays)

    # The backward pass waits for the forward one, as it would for a loss. Side by side, two of
    # JAX's batched LAPACK calls can deadlock: each waits in XLA's pool for the other's thread.
    forward = jax.jit(lambda *inputs: jax.vjp(split, *inputs, has_aux=True))
    backward = jax.jit(lambda pull_back, incoming: pull_back(incoming))

    def forward_and_backward() -> Any:
        first, pull_back, others = forward(*arrays[:-1])
        return jax.block_until_ready((first, *others, *backward(pull_back, arrays[-1])))

    return Trial(forward_and_backward, arrays)


_cholesky = functools.partial(linalg.cholesky, symmetrize_input=False)
_svd = functools.partial(jnp.linalg.svd, full_matrices=False)
_triangular = functools.partial(linalg.triangular_solve, left_side=True, lower=True)


def _lu_factor(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    lu, pivots, _ = linalg.lu(a)
    return lu, pivots + 1


def _lu_then_solves(a: jax.Array, *sides: jax.Array) -> tuple[jax.Array, ...]:
    factors = lu_factor(a)
    return tuple(jax.lax.map(functools.partial(lu_solve, factors), jnp.stack(sides)))


_BY_LU = Algebra(
    lambda value, like: jnp.asarray(value, like.dtype),
    jnp.linalg.inv,
    jnp.linalg.det,
    _svd,
    jnp.linalg.cholesky,
    _triangular,
    jnp.linalg.solve,
)
_BY_CHOLESKY = _BY_LU._replace(
    solve_definite=lambda a, b: cho_solve((jnp.linalg.cholesky(a), True), b)
)
_FLOW = SimpleNamespace(
    scan=jax.lax.scan,
    while_loop=jax.lax.while_loop,
    value_and_grad=jax.value_and_grad,
    jacobian=jax.jacobian,
    hessian=jax.hessian,
    curve_fit=None,
)


def forms(cell: Cell) -> list[Form]:
    case = cell.case
    if program := FUSED.get(case.operation):
        # Through Cholesky's factor, the backward pass makes LAPACK calls side by side.
        ways = (_BY_LU, _BY_CHOLESKY) if cell.mode == "forward" else (_BY_LU,)
        return [jax.vmap(functools.partial(program.run, jnp, each)) for each in ways]
    if program := LOOPS.get(case.operation):
        return [jax.vmap(functools.partial(program.of_item, jnp, _BY_LU, _FLOW))]
    table: dict[str, Form] = {
        "matmul": lambda a, b: op(a, case.trans_a) @ op(b, case.trans_b),
        "inv": jnp.linalg.inv,
        "solve": jnp.linalg.solve,
        "solve_positive_definite": lambda a, b: cho_solve((_cholesky(a), True), b),
        "solve_triangular": _triangular,
        "lu_factor": _lu_factor,
        "lu_then_solves": _lu_then_solves,
        "cholesky": _cholesky,
        "det": jnp.linalg.det,
        "eigh": functools.partial(linalg.eigh, symmetrize_input=False),
        "eigvalsh": functools.partial(jnp.linalg.eigvalsh, symmetrize_input=False),
        "eig": lambda a: tuple(jnp.linalg.eig(a))[::-1],
        "eigvals": jnp.linalg.eigvals,
        "qr": jnp.linalg.qr,
        "svd": _svd,
        "svdvals": jnp.linalg.svdvals,
        "polar": functools.partial(polar_by_svd, _svd),
        "lstsq": jax.vmap(lambda a, b: jnp.linalg.lstsq(a, b)[0]),
        "pinv": jnp.linalg.pinv,
        "expm": expm,
    }
    # Left out are the solves whose backward pass alone makes two LAPACK calls, and so deadlocks.
    return [table[case.operation]] if case.operation in table else []
