"""Programs that version 0.1.0 saved with `torch.export` still load, and give the right values."""

import functools
import json

import pytest
import torch
from exported_programs import PROGRAMS, gradients, operands, results_in_torch
from stored import load_in_torch
from torch._subclasses import FakeTensorMode

import lanewise as lw

each_program = pytest.mark.parametrize("name", PROGRAMS)
assert_close = functools.partial(torch.testing.assert_close, rtol=1e-10, atol=1e-10)


def calls_in(name):
    nodes = load_in_torch(name).graph.nodes
    return [node for node in nodes if str(node.target).startswith("lanewise.")]


@pytest.mark.parametrize(
    ("operator", "results"),
    [
        ("call1", "Tensor"),
        ("call2", "(Tensor, Tensor)"),
        ("call3", "(Tensor, Tensor, Tensor)"),
        ("call4", "(Tensor, Tensor, Tensor, Tensor)"),
    ],
)
def test_the_operators_keep_their_schemas(operator, results):
    lw.det(torch.eye(1))  # which registers them
    assert str(getattr(torch.ops.lanewise, operator).default._schema) == (
        f"lanewise::{operator}(str name, str flags, Tensor? x0, Tensor? x1, Tensor? x2, "
        f"Tensor? x3, Tensor? x4, Tensor? x5, Tensor? x6, Tensor? x7) -> {results}"
    )


@each_program
def test_values(name):
    assert_close(load_in_torch(name).module()(*operands(1)), PROGRAMS[name][1](*operands(1)))


def test_a_gradient_may_leave_out_even_the_first_input():
    g, settings = torch.ones(2, 3, 4), '[{"needs": 4}, false, true]'
    lw.det(torch.eye(1))  # which registers the operators
    found = torch.ops.lanewise.call1(
        "matmul_vjp", settings, None, None, g, None, 2 * g, *[None] * 3
    )
    assert_close(found, 2 * g)


def test_a_loaded_program_can_be_differentiated():
    module = load_in_torch("forward").module()
    found = gradients(lambda *xs: module(*xs)[:-1])(*operands(1))  # the last is `rcond`
    assert_close(found, gradients(results_in_torch)(*operands(1)))


@each_program
def test_each_call_can_be_traced_again(name):
    """As compiling a loaded program does, which runs the operators on tensors without data."""

    def described(results):
        results = results if isinstance(results, tuple | list) else [results]
        return [(x.shape, x.dtype) for x in results]

    for node in calls_in(name):
        with FakeTensorMode():
            arguments = torch.fx.map_arg(
                node.args, lambda x: torch.empty(x.meta["val"].shape, dtype=x.meta["val"].dtype)
            )
            found = node.target(*arguments)
        assert described(found) == described(node.meta["val"]), node.args[:2]


def test_the_programs_hold_every_operator_operation_and_flag():
    calls = [node for name in PROGRAMS for node in calls_in(name)]
    differentiable = {
        *("matmul", "inv", "solve", "solve_triangular", "lu_factor", "lu_unpack", "lu_solve"),
        *("cholesky", "cholesky_solve", "det", "slogdet"),
    }
    assert {str(node.target) for node in calls} == {f"lanewise.call{i}.default" for i in "1234"}
    assert {node.args[0] for node in calls} == {
        *differentiable,
        *(name + "_vjp" for name in differentiable),
        *("rcond", "permute", "cofactor"),
    }
    assert {flag for node in calls for flag in json.loads(node.args[1])[0]} == {
        *("trans", "trans_a", "trans_b", "alpha", "assume", "upper", "unit_diagonal", "left"),
        *("vector", "pivot", "save", "needs"),
    }
