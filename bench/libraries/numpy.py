"""NumPy."""

import functools

import numpy as np
from threadpoolctl import threadpool_info

from bench.cases import SQUARE, Cell, Mode
from bench.fused import FUSED
from bench.fused.algebra import NUMPY
from bench.libraries import Form, Trial, op, polar_by_svd
from bench.loops import LOOPS
from bench.operands import NDArray
from bench.programs import PROGRAMS, SWITCHED

# OpenBLAS chooses its kernels by the CPU, so the report names those that ran.
_KERNELS = {
    pool["architecture"] for pool in threadpool_info() if pool["internal_api"] == "openblas"
}
VERSION = np.__version__ + "".join(f" (OpenBLAS for {name})" for name in sorted(_KERNELS))

to_numpy = np.asarray


def prepare(form: Form, operands: list[NDArray], mode: Mode) -> Trial:
    if mode != "forward":
        raise ValueError("NumPy arrays have no derivatives")
    return Trial(functools.partial(form, *operands), operands)


def _products(cell: Cell) -> list[Form]:
    if cell.name in SQUARE:
        return [np.matmul]
    case = cell.case
    products: list[Form] = [
        np.matmul,
        lambda a, b: np.ascontiguousarray(a) @ np.ascontiguousarray(b),
        # With a constant operand, this makes one large product of the whole stack.
        lambda a, b: np.einsum("...ij,...jk->...ik", a, b, optimize=True),
    ]
    return [lambda a, b, f=f: f(op(a, case.trans_a), op(b, case.trans_b)) for f in products]


def _folded_product(a: NDArray, b: NDArray, add: NDArray | None = None) -> NDArray:
    """With a constant factor, one large product of the whole stack."""
    c = a @ b if a.ndim == b.ndim else np.einsum("...ij,...jk->...ik", a, b, optimize=True)
    return np.asarray(c if add is None else c + add)


def forms(cell: Cell) -> list[Form]:
    if program := FUSED.get(cell.case.operation):
        return [
            functools.partial(program.run, np, la)
            for la in (NUMPY, NUMPY._replace(product=_folded_product))
        ]
    if program := LOOPS.get(cell.case.operation):
        return [program.of_batch]
    if program := SWITCHED.get(cell.case.operation):
        return [functools.partial(program.run, np, np.linalg)]
    if program := PROGRAMS.get(cell.case.operation):
        return [functools.partial(program.native, np, np.linalg.solve)]
    if cell.case.operation == "matmul":
        return _products(cell)
    table: dict[str, Form] = {
        "inv": np.linalg.inv,
        "solve": np.linalg.solve,
        "solve_positive_definite": np.linalg.solve,
        "cholesky": np.linalg.cholesky,
        "det": np.linalg.det,
        "eigh": lambda a: np.linalg.eigh(a)[::-1],
        "eigvalsh": np.linalg.eigvalsh,
        "eig": lambda a: np.linalg.eig(a)[::-1],
        "eigvals": np.linalg.eigvals,
        "qr": np.linalg.qr,
        "svd": np.linalg.svd,
        "svdvals": np.linalg.svdvals,
        "polar": functools.partial(polar_by_svd, np.linalg.svd),
        "pinv": np.linalg.pinv,
    }
    return [table[cell.case.operation]] if cell.case.operation in table else []
