"""`torch.linalg` on lanewise, with `torch.lu_unpack` and `torch.cholesky_solve`."""

import functools
from typing import Any

import torch
from torch import Tensor, linalg, return_types

import lanewise as lw
from lanewise._types import Array
from lanewise.compat._fallback import (
    is_stack_of_vectors,
    is_upper,
    own_attribute,
    require,
    stands_for,
)

_LinAlgError = own_attribute(linalg, "LinAlgError")
_stands_for = functools.partial(stands_for, on_failure=lambda error: _LinAlgError(str(error)))
_types: Any = return_types


def __getattr__(name: str) -> Any:
    return own_attribute(linalg, name)


def _take(first: Array, *rest: Array, out: Any, rank: int = 2) -> None:
    """Refuses what PyTorch would not promote, and an `out`, which PyTorch may resize."""
    require(out is None and isinstance(first, Tensor))
    require(first.is_floating_point() or first.is_complex())
    for x in (first, *rest):
        require(isinstance(x, Tensor) and x.dtype == first.dtype and x.ndim >= rank)


def _solve(A: Array, B: Array, left: bool, out: Any, return_info: bool) -> Array:
    _take(A, B, out=out, rank=1)
    vector = is_stack_of_vectors(A, B)
    require(left or not vector)
    return lw.solve(A, B, left=left, vector=vector, return_info=return_info)


def _no_info(A: Array) -> Array:
    return A.new_zeros(A.shape[:-2], dtype=torch.int32)


@_stands_for(linalg.solve)
def solve(A: Array, B: Array, *, left: bool = True, out: Any = None) -> Array:
    return _solve(A, B, left, out, return_info=False)


@_stands_for(linalg.solve_ex)
def solve_ex(
    A: Array, B: Array, *, left: bool = True, check_errors: bool = False, out: Any = None
) -> Any:
    if check_errors:
        return _types.linalg_solve_ex((_solve(A, B, left, out, return_info=False), _no_info(A)))
    x, info = _solve(A, B, left, out, return_info=True)
    # PyTorch's info has the batch shape of A alone.
    batch = A.shape[:-2]
    require(info.numel() > 0 or info.shape == batch)
    first = (0,) * (info.ndim - len(batch)) + tuple([slice(size) for size in batch])
    return _types.linalg_solve_ex((x, info[first]))


@_stands_for(linalg.inv)
def inv(A: Array, *, out: Any = None) -> Array:
    _take(A, out=out)
    return lw.inv(A)


@_stands_for(linalg.inv_ex)
def inv_ex(A: Array, *, check_errors: bool = False, out: Any = None) -> Any:
    _take(A, out=out)
    parts = (lw.inv(A), _no_info(A)) if check_errors else lw.inv(A, return_info=True)
    return _types.linalg_inv_ex(parts)


@_stands_for(linalg.solve_triangular)
def solve_triangular(
    A: Array,
    B: Array,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    out: Any = None,
) -> Array:
    _take(A, B, out=out)
    flags: dict[str, Any] = {"upper": upper, "left": left, "unit_diagonal": unitriangular}
    return lw.solve_triangular(A, B, return_info=True, **flags)[0]


def _lu_factor(A: Array, pivot: bool, check_errors: bool, out: Any) -> tuple[Array, ...]:
    _take(A, out=out)
    parts = lw.lu_factor(A, pivot=pivot, return_info=True)
    if check_errors:
        torch.ops.aten._linalg_check_errors(parts[2], "lu_factor", is_matrix=A.ndim == 2)
    return parts


@_stands_for(linalg.lu_factor)
def lu_factor(A: Array, *, pivot: bool = True, out: Any = None) -> Any:
    return _types.linalg_lu_factor(_lu_factor(A, pivot, True, out)[:2])


@_stands_for(linalg.lu_factor_ex)
def lu_factor_ex(
    A: Array, *, pivot: bool = True, check_errors: bool = False, out: Any = None
) -> Any:
    return _types.linalg_lu_factor_ex(_lu_factor(A, pivot, check_errors, out))


@_stands_for(linalg.lu)
def lu(A: Array, *, pivot: bool = True, out: Any = None) -> Any:
    p, lower, upper = lw.lu_unpack(*_lu_factor(A, pivot, False, out)[:2])
    return _types.linalg_lu((p.detach() if pivot else p.new_empty(0), lower, upper))


@_stands_for(torch.lu_unpack)
def lu_unpack(
    LU_data: Array,
    LU_pivots: Array,
    unpack_data: bool = True,
    unpack_pivots: bool = True,
    *,
    out: Any = None,
) -> Any:
    _take(LU_data, out=out)
    require(unpack_data and unpack_pivots)
    p, lower, upper = lw.lu_unpack(LU_data, LU_pivots)
    return _types.lu_unpack((p.detach(), lower, upper))


@_stands_for(linalg.lu_solve)
def lu_solve(
    LU: Array, pivots: Array, B: Array, *, left: bool = True, adjoint: bool = False, out: Any = None
) -> Array:
    _take(LU, B, out=out)
    return lw.lu_solve(LU, pivots, B, left=left, trans="C" if adjoint else "N", return_info=True)[0]


@_stands_for(linalg.cholesky)
def cholesky(A: Array, *, upper: bool = False, out: Any = None) -> Array:
    _take(A, out=out)
    return lw.cholesky(A, upper=upper)


@_stands_for(linalg.cholesky_ex)
def cholesky_ex(
    A: Array, *, upper: bool = False, check_errors: bool = False, out: Any = None
) -> Any:
    _take(A, out=out)
    parts = lw.cholesky(A, upper=upper, return_info=not check_errors)
    return _types.linalg_cholesky_ex((parts, _no_info(A)) if check_errors else parts)


@_stands_for(torch.cholesky_solve)
def cholesky_solve(input: Array, input2: Array, upper: bool = False, *, out: Any = None) -> Array:
    _take(input, input2, out=out)
    return lw.cholesky_solve(input2, input, upper=upper, return_info=True)[0]


@_stands_for(linalg.det)
def det(A: Array, *, out: Any = None) -> Array:
    _take(A, out=out)
    return lw.det(A)


@_stands_for(linalg.slogdet)
def slogdet(A: Array, *, out: Any = None) -> Any:
    _take(A, out=out)
    return _types.linalg_slogdet(lw.slogdet(A))


@_stands_for(linalg.matmul)
def matmul(input: Array, other: Array, *, out: Any = None) -> Array:
    _take(input, other, out=out, rank=1)
    return lw.matmul(input, other)


@stands_for(linalg.eigh)
def eigh(input: Array, UPLO: str = "L", *, out: Any = None) -> Any:
    _take(input, out=out)
    require(input.device.type == "cpu")
    return _types.linalg_eigh(lw.eigh(input, upper=is_upper(UPLO)))


@stands_for(linalg.eigvalsh)
def eigvalsh(input: Array, UPLO: str = "L", *, out: Any = None) -> Array:
    _take(input, out=out)
    require(input.device.type == "cpu")
    return lw.eigvalsh(input, upper=is_upper(UPLO))
