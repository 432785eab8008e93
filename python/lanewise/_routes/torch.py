"""`torch.linalg`, the products, and their other spellings, on plain eager CPU tensors."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, linalg

import lanewise as lw
from lanewise._adapters.torch.kernels import INTERCEPTORS, SHORTCUT
from lanewise._routes import Route, attempt, bare
from lanewise._routes.torch_likeness import (
    as_factor,
    by_columns,
    by_side,
    is_tracked,
    on_a_copy,
    own_at_ties,
    real_if_tracked,
    unless_repeated,
    with_strides,
)
from lanewise._types import Array
from lanewise.compat import torch as ours
from lanewise.compat._derived import rounding_level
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
    # A checkpoint pairs saved tensors with those of a second run by their order. We save others
    # than PyTorch, and the patch may begin or end between the runs.
    if torch._C._autograd._top_saved_tensors_default_hooks(True) is not None:
        return NotImplemented
    return attempt(function, first, *args, **kwargs) if first.dtype in _DTYPES else NotImplemented


# These are narrower than the drop-in's, which may differ from PyTorch in small ways.


def _matmul(input: Tensor, other: Tensor) -> Array:
    ours._take(input, other, out=None, rank=1)
    return lw.matmul(as_factor(input, other), as_factor(other, input))


def _bmm(input: Tensor, mat2: Tensor) -> Array:
    require(isinstance(mat2, Tensor) and input.ndim == mat2.ndim == 3 and len(input) == len(mat2))
    return _matmul(input, mat2)


def _matrix_power(input: Tensor, n: int) -> Array:
    if n == -1:
        return _inv(input)
    return bare(ours.matrix_power)(as_factor(input, input), n)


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
    B = B.clone() if is_tracked(LU) else B  # PyTorch's backward pass does not read it
    return lw.lu_solve(LU, pivots, B, left=left, trans="C" if adjoint else "N")


def _solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Array:
    ours._take(A, B, out=None)
    return lw.solve_triangular(A, B, upper=upper, left=left, unit_diagonal=unitriangular)


def _cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Array:
    ours._take(input, input2, out=None)
    require(not is_tracked(input2))  # PyTorch gives the triangle that it never read a gradient
    return lw.cholesky_solve(input2, input, upper=upper)


_eigh = unless_repeated(by_columns(own_at_ties(ours.eigh, linalg.eigh, 0, False), 1))
_eigvalsh = on_a_copy(own_at_ties(ours.eigvalsh, linalg.eigvalsh, None, False))
_eig = unless_repeated(by_columns(on_a_copy(own_at_ties(ours.eig, linalg.eig, 0, False)), 1))
_eigvals = unless_repeated(on_a_copy(own_at_ties(ours.eigvals, linalg.eigvals, None, False)))
_linalg_svd = unless_repeated(by_columns(own_at_ties(ours.svd, linalg.svd, 1, True), 0, 2))
_svdvals = on_a_copy(own_at_ties(ours.svdvals, linalg.svdvals, None, True))
_inv = by_columns(ours.inv)


def _qr(A: Tensor, mode: str = "reduced") -> Any:
    # PyTorch raises in `backward` for R alone, and for the complete Q of a tall matrix.
    has_derivative = mode == "reduced" or (mode == "complete" and A.shape[-2] <= A.shape[-1])
    require(has_derivative or not is_tracked(A))
    return bare(ours.qr)(A, mode)


def _svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Any:
    require(compute_uv)
    u, s, vh = _linalg_svd(input, full_matrices=not some)
    return _types.svd((u, s, vh.mH))


def _slogdet(input: Tensor) -> Any:
    return _types.slogdet(lw.slogdet(input))


def _require_no_cut_if_tracked(A: Tensor, rtol: Any) -> None:
    """PyTorch's gradient takes what was cut for zero, which it is only if the cut is rounding."""
    if rtol is not None and is_tracked(A) and rtol > rounding_level(A, ours._eps(A)):
        require(bool((lw.matrix_rank(A.detach(), rtol=rtol) == min(A.shape[-2:])).all()))


def _pinv(input: Tensor, rcond: Any = None, *args: Any, rtol: Any = None, **kwargs: Any) -> Array:
    _require_no_cut_if_tracked(input, rtol if rcond is None else rcond)
    return bare(ours.pinv)(input, rcond, *args, rtol=rtol, **kwargs)


def _pinverse(input: Tensor, rcond: float = 1e-15) -> Array:
    require(rcond is not None)
    return _pinv(input, rcond)


def _lstsq(input: Tensor, b: Tensor, rcond: Any = None, **kwargs: Any) -> Any:
    _require_no_cut_if_tracked(input, rcond)
    x, *rest = bare(ours.lstsq)(input, b, rcond, **kwargs)
    # LAPACK leaves each solution at the top of a column that is long enough for b as well.
    batch = input.ndim - 2
    columns = torch.empty(
        *x.shape[:batch], *x.shape[batch + 1 :], max(input.shape[-2:]), device="meta"
    )
    return _types.linalg_lstsq((with_strides(x, columns.movedim(-1, batch).stride()), *rest))


#: The fewest matrices, the fewest entries and the longest side.
_PRODUCT, _SUBSTITUTION = (32, 1 << 17, 16), (256, 1 << 13, 256)
_SOLVER, _DECOMPOSITION = (32, 1 << 13, 256), (8, 1 << 9, 256)
#: PyTorch's signs and order are not ours, so these take every batch or none.
_SIGNED = (1, 1, 256)
#: Our function, its bounds, and PyTorch's spellings.
_TABLE: list[tuple[Callable[..., Any], tuple[int, int, int], list[Any]]] = [
    (_matmul, _PRODUCT, [torch.matmul, linalg.matmul, Tensor.matmul, Tensor.__matmul__]),
    (_bmm, _PRODUCT, [torch.bmm, Tensor.bmm]),
    (_matrix_power, _PRODUCT, [linalg.matrix_power, torch.matrix_power, Tensor.matrix_power]),
    (by_side(ours.solve), _SOLVER, [linalg.solve]),
    (by_side(_checked(ours.solve_ex), 0), _SOLVER, [linalg.solve_ex]),
    (_inv, _SOLVER, [linalg.inv, torch.inverse, Tensor.inverse]),
    (by_columns(_checked(ours.inv_ex), 0), _SOLVER, [linalg.inv_ex]),
    (by_columns(_solve_triangular), _SUBSTITUTION, [linalg.solve_triangular]),
    (by_columns(_lu_factor, 0), _SOLVER, [linalg.lu_factor]),
    (by_columns(_lu_factor_ex, 0), _SOLVER, [linalg.lu_factor_ex]),
    (_lu, _SOLVER, [linalg.lu]),
    (by_side(_lu_solve), _SUBSTITUTION, [linalg.lu_solve]),
    (by_columns(real_if_tracked(ours.cholesky)), _SOLVER, [linalg.cholesky]),
    (by_columns(real_if_tracked(_checked(ours.cholesky_ex)), 0), _SOLVER, [linalg.cholesky_ex]),
    (by_columns(_cholesky_solve), _SUBSTITUTION, [torch.cholesky_solve, Tensor.cholesky_solve]),
    (ours.det, _SOLVER, [linalg.det, torch.det, Tensor.det]),
    (ours.slogdet, _SOLVER, [linalg.slogdet]),
    (_slogdet, _SOLVER, [torch.slogdet, Tensor.slogdet]),
    (ours.logdet, _SOLVER, [torch.logdet, Tensor.logdet]),
    (_eigh, _SIGNED, [linalg.eigh]),
    (_eigvalsh, _DECOMPOSITION, [linalg.eigvalsh]),
    (_eig, _SIGNED, [linalg.eig]),
    (_eigvals, _SIGNED, [linalg.eigvals]),
    (_linalg_svd, _SIGNED, [linalg.svd]),
    (_svd, _SIGNED, [torch.svd, Tensor.svd]),
    (_svdvals, _DECOMPOSITION, [linalg.svdvals]),
    (by_columns(real_if_tracked(_qr), 0, 1), _DECOMPOSITION, [linalg.qr]),
    (_pinv, _DECOMPOSITION, [linalg.pinv]),
    (_pinverse, _DECOMPOSITION, [torch.pinverse, Tensor.pinverse]),
    (_lstsq, _DECOMPOSITION, [linalg.lstsq]),
    (ours.matrix_rank, _DECOMPOSITION, [linalg.matrix_rank]),
    (ours.matrix_exp, _DECOMPOSITION, [linalg.matrix_exp, torch.matrix_exp, Tensor.matrix_exp]),
]
ROUTES = [
    Route(own, functools.partial(_offer, function), *bounds)
    for function, bounds, spellings in _TABLE
    for own in spellings
]
