"""The signatures of version 0.1.0. Functions may be added, and so may arguments with defaults."""

import importlib
import inspect

import pytest

import lanewise as lw

SOLVER_TAIL = "left=True, vector=False, return_info=False, out=None"
LANEWISE = {
    "matmul": "(a, b, *, trans_a='N', trans_b='N', alpha=1, add=None, out=None)",
    "matvec": "(a, x, *, trans='N', alpha=1, add=None, out=None)",
    "inv": "(a, *, assume='general', return_info=False, out=None)",
    "solve": f"(a, b, *, assume='general', trans='N', {SOLVER_TAIL})",
    "solve_triangular": f"(a, b, *, upper, unit_diagonal=False, trans='N', {SOLVER_TAIL})",
    "lu_factor": "(a, *, pivot=True, return_info=False, out=None)",
    "lu_unpack": "(lu, pivots)",
    "lu_solve": f"(lu, pivots, b, *, trans='N', {SOLVER_TAIL})",
    "cholesky": "(a, *, upper=False, return_info=False, out=None)",
    "cholesky_solve": f"(factor, b, *, upper=False, {SOLVER_TAIL})",
    "det": "(a, *, assume='general')",
    "slogdet": "(a, *, assume='general')",
    "rcond": "(a)",
    "set_num_threads": "(n)",
    "get_num_threads": "()",
    "show_config": "()",
    "available_backends": "()",
    "get_backend": "()",
    "set_backend": "(name)",
    "LinAlgError": "(message, index=(), info=0)",
}
NUMPY = {
    "solve": "(a, b)",
    "inv": "(a)",
    "cholesky": "(a, /, *, upper=False)",
    "det": "(a)",
    "slogdet": "(a)",
    "matmul": "(x1, x2, /)",
}
TORCH = {
    "solve": "(A, B, *, left=True, out=None)",
    "solve_ex": "(A, B, *, left=True, check_errors=False, out=None)",
    "inv": "(A, *, out=None)",
    "inv_ex": "(A, *, check_errors=False, out=None)",
    "solve_triangular": "(A, B, *, upper, left=True, unitriangular=False, out=None)",
    "lu_factor": "(A, *, pivot=True, out=None)",
    "lu_factor_ex": "(A, *, pivot=True, check_errors=False, out=None)",
    "lu": "(A, *, pivot=True, out=None)",
    "lu_unpack": "(LU_data, LU_pivots, unpack_data=True, unpack_pivots=True, *, out=None)",
    "lu_solve": "(LU, pivots, B, *, left=True, adjoint=False, out=None)",
    "cholesky": "(A, *, upper=False, out=None)",
    "cholesky_ex": "(A, *, upper=False, check_errors=False, out=None)",
    "cholesky_solve": "(input, input2, upper=False, *, out=None)",
    "det": "(A, *, out=None)",
    "slogdet": "(A, *, out=None)",
    "matmul": "(input, other, *, out=None)",
}
PADDLE = {
    "solve": "(x, y, left=True, name=None, *, out=None)",
    "inv": "(x, name=None)",
    "triangular_solve": "(x, y, upper=True, transpose=False, unitriangular=False, name=None)",
    "lu": "(x, pivot=True, get_infos=False, name=None)",
    "lu_unpack": "(x, y, unpack_ludata=True, unpack_pivots=True, name=None)",
    "lu_solve": "(b, lu, pivots, trans='N', name=None)",
    "cholesky": "(x, upper=False, name=None)",
    "cholesky_solve": "(x, y, upper=False, name=None)",
    "det": "(x, name=None)",
    "slogdet": "(x, name=None)",
    "matmul": "(x, y, transpose_x=False, transpose_y=False, name=None, *, out=None)",
}
RELEASED = {
    "lanewise": LANEWISE,
    "lanewise.compat.numpy": NUMPY,
    "lanewise.compat.torch": TORCH,
    "lanewise.compat.paddle": PADDLE,
}


def without_additions(function, released):
    """The signature, less its annotations and the new arguments that no old call can notice."""
    names = {each.partition("=")[0] for each in released[1:-1].split(", ")}
    kept, shifts_the_rest = [], []
    for each in inspect.signature(function).parameters.values():
        if each.name in names or each.default is each.empty:
            kept += [*shifts_the_rest, each] if each.kind < each.KEYWORD_ONLY else [each]
            shifts_the_rest = []
        elif each.kind < each.KEYWORD_ONLY:
            shifts_the_rest.append(each)
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in kept]))


@pytest.mark.parametrize(("module", "signatures"), RELEASED.items(), ids=RELEASED)
def test_the_released_names_keep_their_signatures(module, signatures):
    own = vars(importlib.import_module(module))  # `getattr` would fall back on the framework's
    found = {name: without_additions(own[name], text) for name, text in signatures.items()}
    assert found == signatures


@pytest.mark.parametrize(
    ("function", "is_compatible"),
    [
        (lambda a, b=1, *, c=2, d=3: None, True),
        (lambda a, b=1, new=0, *, c=2, newer=0, d=3: None, True),
        (lambda a, new=0, b=1, *, c=2, d=3: None, False),
        (lambda a, b=1, *, c=2, d=3, new: None, False),
        (lambda a, b=1, *, c=2: None, False),
        (lambda a, b=1, *, c=2, renamed=3: None, False),
        (lambda a, b=1, *, d=3, c=2: None, False),
        (lambda a, b=0, *, c=2, d=3: None, False),
        (lambda a, *, b=1, c=2, d=3: None, False),
        (lambda a, /, b=1, *, c=2, d=3: None, False),
    ],
)
def test_only_additions_are_overlooked(function, is_compatible):
    released = "(a, b=1, *, c=2, d=3)"
    assert (without_additions(function, released) == released) == is_compatible


def test_the_released_names_are_exported():
    assert set(LANEWISE) <= set(lw.__all__)
