"""PyTorch, through the `_ex` functions that skip its check for failure."""

import functools
import time
from typing import Any

import torch
from torch import Tensor, linalg

from bench.cases import SQUARE, Cell, Mode
from bench.fused import FUSED
from bench.fused.algebra import Algebra
from bench.libraries import Form, Trial, as_tuple, op, polar_by_svd
from bench.operands import NDArray
from bench.programs import PROGRAMS, SWITCHED

VERSION = torch.__version__


def to_numpy(tensor: Tensor) -> NDArray:
    return tensor.numpy(force=True)


def prepare(form: Form, operands: list[NDArray], mode: Mode) -> Trial:
    # A copy has PyTorch's own alignment; overlapping windows stay the views that they are.
    tensors = [torch.tensor(x) if x.flags.c_contiguous else torch.from_numpy(x) for x in operands]
    if mode == "forward":
        return Trial(functools.partial(form, *tensors), tensors)
    inputs, incoming = [x.requires_grad_() for x in tensors[:-1]], tensors[-1]
    if mode == "training":
        loop = _TrainingLoop(form, inputs, incoming)
        return Trial(loop.step, tensors, lambda: loop.seconds_in_operation)

    def forward_and_backward() -> tuple[Tensor, ...]:
        results = as_tuple(form(*inputs))
        return *results, *torch.autograd.grad(results[0], inputs, incoming)

    return Trial(forward_and_backward, tensors)


class _TrainingLoop:
    """Fits the operands to a target with Adam, timing only the operation's two passes.

    Each pass directly follows parallel work of PyTorch's, whose threads are then still spinning.
    """

    def __init__(self, form: Form, parameters: list[Tensor], incoming: Tensor) -> None:
        self._form, self._parameters, self._incoming = form, parameters, incoming
        self._target = incoming.clone()
        self._optimizer = torch.optim.Adam(parameters, lr=1e-4, fused=True)
        self.seconds_in_operation = 0.0

    def step(self) -> tuple[Tensor, ...]:
        self._optimizer.step()
        results = as_tuple(self._timed(self._form, *self._parameters))
        # The gradient of the Huber loss.
        torch.clamp(results[0].detach() - self._target, -1, 1, out=self._incoming)
        gradients = self._timed(torch.autograd.grad, results[0], self._parameters, self._incoming)
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient.contiguous()
        return *results, *gradients

    def _timed(self, function: Form, *arguments: Any) -> Any:
        start = time.perf_counter()
        results = function(*arguments)
        self.seconds_in_operation += time.perf_counter() - start
        return results


def _products(cell: Cell) -> list[Form]:
    if cell.name in SQUARE:
        return [torch.bmm if cell.batch else torch.mm]
    case = cell.case
    products: list[Form] = [
        torch.matmul,
        lambda a, b: a.contiguous() @ b.contiguous(),
        functools.partial(torch.einsum, "...ij,...jk->...ik"),
    ]
    return [lambda a, b, f=f: f(op(a, case.trans_a), op(b, case.trans_b)) for f in products]


def _solve(a: Tensor, b: Tensor) -> Any:
    return linalg.solve_ex(a, b)[0]


def _lu_then_solves(a: Tensor, *sides: Tensor) -> tuple[Tensor, ...]:
    lu, pivots, _ = linalg.lu_factor_ex(a)
    return tuple(linalg.lu_solve(lu, pivots, b) for b in sides)


def forms(cell: Cell) -> list[Form]:
    definite: list[Form] = [_solve, lambda a, b: torch.cholesky_solve(b, linalg.cholesky_ex(a)[0])]
    triangular = functools.partial(linalg.solve_triangular, upper=False)
    if program := FUSED.get(cell.case.operation):
        la = Algebra(
            lambda value, like: torch.as_tensor(value, dtype=like.dtype),
            lambda a: linalg.inv_ex(a)[0],
            linalg.det,
            linalg.svd,
            lambda a: linalg.cholesky_ex(a)[0],
            triangular,
            _solve,
        )
        return [
            functools.partial(program.run, torch, la._replace(solve_definite=f)) for f in definite
        ]
    if program := SWITCHED.get(cell.case.operation):
        return [functools.partial(program.run, torch, linalg)]
    if program := PROGRAMS.get(cell.case.operation):
        return [functools.partial(program.native, torch, solve) for solve in definite]
    table: dict[str, list[Form]] = {
        "matmul": _products(cell),
        "inv": [lambda a: linalg.inv_ex(a)[0]],
        "solve": [_solve],
        "solve_positive_definite": definite,
        "solve_triangular": [triangular],
        "solve_unit_triangular": [functools.partial(triangular, unitriangular=True)],
        "lu_factor": [lambda a: linalg.lu_factor_ex(a)[:2]],
        "lu_then_solves": [_lu_then_solves],
        "cholesky": [lambda a: linalg.cholesky_ex(a)[0]],
        "cholesky_solve": [lambda factor, b: torch.cholesky_solve(b, factor)],
        "det": [linalg.det],
        "eigh": [lambda a: tuple(linalg.eigh(a))[::-1]],
        "eigvalsh": [linalg.eigvalsh],
        "eig": [lambda a: tuple(linalg.eig(a))[::-1]],
        "eigvals": [linalg.eigvals],
        "qr": [linalg.qr],
        "svd": [linalg.svd],
        "svdvals": [linalg.svdvals],
        "polar": [functools.partial(polar_by_svd, linalg.svd)],
        # The first driver finds the rank, as lanewise does. The second is spared that.
        "lstsq": [lambda a, b, d=d: linalg.lstsq(a, b, driver=d)[0] for d in ("gelsy", "gels")],
        "pinv": [linalg.pinv],
        "expm": [linalg.matrix_exp],
    }
    return table[cell.case.operation]
