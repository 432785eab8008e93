"""Paddle, for the cost of a call."""

import functools

import paddle
from paddle import linalg

from bench.cases import Cell, Mode
from bench.libraries import Form, Trial, as_tuple
from bench.operands import NDArray

VERSION = paddle.__version__


def to_numpy(tensor: paddle.Tensor) -> NDArray:
    return tensor.numpy()


def prepare(form: Form, operands: list[NDArray], mode: Mode) -> Trial:
    tensors = [paddle.to_tensor(x) for x in operands]
    if mode == "forward":
        return Trial(functools.partial(form, *tensors), tensors)
    *inputs, incoming = tensors
    for x in inputs:
        x.stop_gradient = False

    def forward_and_backward() -> tuple[paddle.Tensor, ...]:
        results = as_tuple(form(*inputs))
        return *results, *paddle.grad(results[0], inputs, incoming)

    return Trial(forward_and_backward, tensors)


def forms(cell: Cell) -> list[Form]:
    table: dict[str, Form] = {
        "matmul": paddle.matmul,
        "inv": linalg.inv,
        "solve": linalg.solve,
        "cholesky": linalg.cholesky,
        "eigh": lambda a: tuple(linalg.eigh(a))[::-1],
    }
    return [table[cell.case.operation]]
