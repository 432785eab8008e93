"""PyTorch's, JAX's and CuPy's calls, and cuBLAS's batched routines with their set-up untimed.

Each is None if it lacks the operation. With `backward`, it gives gradients after its results.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from bench.gpu.cases import CASES, Tensor, weights_like, with_backward

Call = Callable[[], tuple[Any, ...]]


def torch_call(name: str, operands: tuple[Tensor, ...], backward: bool) -> Call | None:
    function = CASES[name].torch
    return with_backward(function, operands) if backward else partial(function, *operands)


def jax_call(name: str, operands: tuple[Tensor, ...], backward: bool) -> Call | None:
    import jax
    from jax.scipy import linalg

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")  # or it would take TF32
    forms: dict[str, Callable[..., Any]] = {
        "inv": lambda a: [jax.numpy.linalg.inv(a)],
        "solve": lambda a, b: [jax.numpy.linalg.solve(a, b)],
        "lu_factor": lambda a: ((found := jax.lax.linalg.lu(a))[0], found[1] + 1),
        "solve_triangular": lambda a, b: [linalg.solve_triangular(a, b, lower=True)],
        "cholesky": lambda a: [jax.lax.linalg.cholesky(a, symmetrize_input=False)],
        "matmul": lambda a, b: [a @ b],
        "eigh": lambda a: jax.numpy.linalg.eigh(a, symmetrize_input=False),
        "svd": lambda a: jax.numpy.linalg.svd(a, full_matrices=False),
        "qr": jax.numpy.linalg.qr,
        "expm": lambda a: [jax.vmap(linalg.expm)(a)],
    }
    arrays = [jax.numpy.from_dlpack(x.contiguous()) for x in operands]
    forward = jax.jit(lambda *x: tuple(forms[name](*x)))
    if not backward:
        return partial(forward, *arrays)
    weights = weights_like(tuple(map(torch.utils.dlpack.from_dlpack, forward(*arrays))))
    incoming = tuple(jax.numpy.from_dlpack(x.contiguous()) for x in weights)

    def both(incoming: Any, *x: Any) -> tuple[Any, ...]:
        def split(*x: Any) -> Any:
            return (found := forward(*x))[: len(incoming)], found

        _, pull_back, results = jax.vjp(split, *x, has_aux=True)
        return *results, *pull_back(incoming)

    return partial(jax.jit(both), incoming, *arrays)


def cupy_call(name: str, operands: tuple[Tensor, ...], backward: bool) -> Call | None:
    import cupy

    function = getattr(cupy if name == "matmul" else cupy.linalg, name, None)
    arrays = [cupy.from_dlpack(operand) for operand in operands]

    def call() -> tuple[Any, ...]:
        results = function(*arrays)  # type: ignore[misc]
        return results if isinstance(results, tuple) else (results,)

    return None if function is None or backward else call


def _pointers(stack: Tensor) -> Tensor:
    steps = torch.arange(len(stack), device=stack.device)
    return stack.data_ptr() + steps * (stack.stride(0) * stack.element_size())


def cublas_call(name: str, operands: tuple[Tensor, ...], backward: bool) -> Call | None:
    """Return cuBLAS's form of an operation. Its operands are already column-major."""
    if backward or name not in ("inv", "solve", "lu_factor"):
        return None
    library = ctypes.CDLL(f"libcublas.so.{str(torch.version.cuda).split('.')[0]}")
    handle = ctypes.c_void_p(torch.cuda.current_blas_handle())
    a = operands[0].mT.contiguous()
    count, n, _ = a.shape
    lu, x = torch.empty_like(a), torch.empty_like(operands[-1])
    a_table, lu_table, x_table = map(_pointers, (a, lu, x))
    pivots = torch.empty((count, n), dtype=torch.int32, device=a.device)
    info = torch.empty(count, dtype=torch.int32, device=a.device)

    def run(routine: str, *arguments: Any) -> None:
        function = getattr(
            library, f"cublas{'S' if a.element_size() == 4 else 'D'}{routine}Batched"
        )
        raw = [ctypes.c_void_p(v.data_ptr()) if isinstance(v, Tensor) else v for v in arguments]
        if status := function(handle, *raw, count):
            raise RuntimeError(f"cuBLAS's batched {routine} failed with status {status}")

    def lu_factor() -> tuple[Tensor, ...]:
        lu.copy_(a)  # it works in place, and the others leave their input alone
        run("getrf", n, lu_table, n, pivots, info)
        return lu.mT, pivots

    def inv() -> tuple[Tensor, ...]:
        if n <= 32:
            run("matinv", n, a_table, n, x_table, n, info)
        else:
            lu_factor()
            run("getri", n, lu_table, n, pivots, x_table, n, info)
        return (x.mT,)

    def solve() -> tuple[Tensor, ...]:
        lu_factor()
        x.copy_(operands[1])
        # 0 is CUBLAS_OP_N. This routine's status is on the host.
        run("getrs", 0, n, 1, lu_table, n, pivots, x_table, n, ctypes.byref(ctypes.c_int()))
        return (x,)

    return {"inv": inv, "solve": solve, "lu_factor": lu_factor}[name]


PEERS = {"torch": torch_call, "jax": jax_call, "cupy": cupy_call, "cublas": cublas_call}
