"""`torch.linalg`, the products, and their other spellings, on plain eager CPU tensors."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, linalg

import lanewise as lw
from lanewise._adapters.torch.kernels import INTERCEPTORS, SHORTCUT
from lanewise._routes import Route, attempt, bare
from lanewise._types import Array
from lanewise.compat import torch as ours
from lanewise.compat._fallback import require

__all__ = ["ROUTES", "SHORTCUT", "notify"]

_DTYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)
_types: Any = torch.return_types


def notify(in_force: bool) -> None:
    SHORTCUT.limit_threads(in_force)


def _offer(function: Callable[..., Any], first: Tensor, *args: Any, **kwargs: Any) -> Any:
    for is_active in INTERCEPTORS:
        if is_active():
            return NotImplemented
    return attempt(function, first, *args, **kwargs) if first.dtype in _DTYPES else NotImplemented


def _is_tracked(*tensors: Tensor) -> bool:
    return torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors)


# These are narrower than the drop-in's, which may differ from PyTorch in small ways.


def _matmul(input: Tensor, other: Tensor) -> Array:
    ours._take(input, other, out=None, rank=1)
    return lw.matmul(input, other)


def _bmm(input: Tensor, mat2: Tensor) -> Array:
    require(isinstance(mat2, Tensor) and input.ndim == mat2.ndim == 3 and len(input) == len(mat2))
    return _matmul(input, mat2)


def _checked(function: Callable[..., Any]) -> Callable[..., Any]:
    """For an `_ex` function. PyTorch's results for a matrix that fails are not all NaN."""

    def checked(*args: Any, check_errors: bool = False, **kwargs: Any) -> Any:
        return bare(function)(*args, check_errors=True, **kwargs)

    return checked


def _lu_factor_ex(A: Tensor, *, check_errors: bool = False) -> Any:
    parts = lw.lu_factor(A, return_info=True)
    require(not parts[2].any())
    return _types.linalg_lu_factor_ex(parts)


def _lu_factor(A: Tensor) -> Any:
    return _types.linalg_lu_factor(_lu_factor_ex(A)[:2])


def _lu(A: Tensor) -> Any:
    p, lower, upper = lw.lu_unpack(*_lu_factor(A))
    return _types.linalg_lu((p.detach(), lower, upper))


def _lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Array:
    ours._take(LU, B, out=None)
    require(
        type(pivots) is Tensor and pivots.dtype == torch.int32 and pivots.shape == LU.shape[:-1]
    )
    return lw.lu_solve(LU, pivots, B, left=left, trans="C" if adjoint else "N")


def _solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Array:
    ours._take(A, B, out=None)
    return lw.solve_triangular(A, B, upper=upper, left=left, unit_diagonal=unitriangular)


def _cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Array:
    ours._take(input, input2, out=None)
    require(not _is_tracked(input2))  # PyTorch gives the triangle that it never read a gradient
    return lw.cholesky_solve(input2, input, upper=upper)


def _real_if_tracked(function: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch's complex gradients of these follow other conventions."""

    def guarded(A: Tensor, *args: Any, **kwargs: Any) -> Any:
        require(not (A.is_complex() and _is_tracked(A)))
        return bare(function)(A, *args, **kwargs)

    return guarded


def _distinct_if_tracked(function: Callable[..., Any], values: int | None) -> Callable[..., Any]:
    """Where values are equal, PyTorch's gradient may be arbitrary but finite, and ours NaN."""

    def guarded(A: Tensor, *args: Any, **kwargs: Any) -> Any:
        results = bare(function)(A, *args, **kwargs)
        w = results if values is None else results[values]
        require(not w.requires_grad or bool(w.detach().diff().all()))
        return results

    return _real_if_tracked(guarded)


def _svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Any:
    require(compute_uv)
    u, s, vh = bare(ours.svd)(input, full_matrices=not some)
    return _types.svd((u, s, vh.mH))


def _slogdet(input: Tensor) -> Any:
    return _types.slogdet(lw.slogdet(input))


def _pinverse(input: Tensor, rcond: float = 1e-15) -> Array:
    return lw.pinv(input, rtol=rcond)


#: The fewest matrices, the fewest entries and the longest side.
_PRODUCT, _SUBSTITUTION = (32, 1 << 17, 16), (256, 1 << 13, 256)
_SOLVER, _DECOMPOSITION = (32, 1 << 13, 256), (8, 1 << 9, 256)
#: Our function, its bounds, and PyTorch's spellings.
_TABLE: list[tuple[Callable[..., Any], tuple[int, int, int], list[Any]]] = [
    (_matmul, _PRODUCT, [torch.matmul, linalg.matmul, Tensor.matmul, Tensor.__matmul__]),
    (_bmm, _PRODUCT, [torch.bmm, Tensor.bmm]),
    (ours.matrix_power, _PRODUCT, [linalg.matrix_power, torch.matrix_power, Tensor.matrix_power]),
    (ours.solve, _SOLVER, [linalg.solve]),
    (_checked(ours.solve_ex), _SOLVER, [linalg.solve_ex]),
    (ours.inv, _SOLVER, [linalg.inv, torch.inverse, Tensor.inverse]),
    (_checked(ours.inv_ex), _SOLVER, [linalg.inv_ex]),
    (_solve_triangular, _SUBSTITUTION, [linalg.solve_triangular]),
    (_lu_factor, _SOLVER, [linalg.lu_factor]),
    (_lu_factor_ex, _SOLVER, [linalg.lu_factor_ex]),
    (_lu, _SOLVER, [linalg.lu]),
    (_lu_solve, _SUBSTITUTION, [linalg.lu_solve]),
    (_real_if_tracked(ours.cholesky), _SOLVER, [linalg.cholesky]),
    (_real_if_tracked(_checked(ours.cholesky_ex)), _SOLVER, [linalg.cholesky_ex]),
    (_cholesky_solve, _SUBSTITUTION, [torch.cholesky_solve, Tensor.cholesky_solve]),
    (ours.det, _SOLVER, [linalg.det, torch.det, Tensor.det]),
    (ours.slogdet, _SOLVER, [linalg.slogdet]),
    (_slogdet, _SOLVER, [torch.slogdet, Tensor.slogdet]),
    (ours.logdet, _SOLVER, [torch.logdet, Tensor.logdet]),
    (_distinct_if_tracked(ours.eigh, 0), _DECOMPOSITION, [linalg.eigh]),
    (_distinct_if_tracked(ours.eigvalsh, None), _DECOMPOSITION, [linalg.eigvalsh]),
    (_distinct_if_tracked(ours.svd, 1), _DECOMPOSITION, [linalg.svd]),
    (_distinct_if_tracked(_svd, 1), _DECOMPOSITION, [torch.svd, Tensor.svd]),
    (_distinct_if_tracked(ours.svdvals, None), _DECOMPOSITION, [linalg.svdvals]),
    (_real_if_tracked(ours.qr), _DECOMPOSITION, [linalg.qr]),
    (ours.pinv, _DECOMPOSITION, [linalg.pinv]),
    (_pinverse, _DECOMPOSITION, [torch.pinverse, Tensor.pinverse]),
    (ours.lstsq, _DECOMPOSITION, [linalg.lstsq]),
    (ours.matrix_rank, _DECOMPOSITION, [linalg.matrix_rank]),
    (ours.matrix_exp, _DECOMPOSITION, [linalg.matrix_exp, torch.matrix_exp, Tensor.matrix_exp]),
]
ROUTES = [
    Route(own, functools.partial(_offer, function), *bounds)
    for function, bounds, spellings in _TABLE
    for own in spellings
]
