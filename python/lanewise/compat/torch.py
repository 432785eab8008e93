"""`torch.linalg` on lanewise, with `torch.lu_unpack`, `cholesky_solve` and `logdet`."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor, linalg, return_types
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

import lanewise as lw
from lanewise._adapters.torch.autograd import is_tracked, is_transformed
from lanewise._adapters.torch.kernels import are_plain
from lanewise._types import Array
from lanewise.compat import _derived, _signs
from lanewise.compat._fallback import (
    is_stack_of_vectors,
    is_traced,
    is_upper,
    names_of,
    own_attribute,
    require,
    stands_for,
)

__all__ = [*names_of(linalg), "cholesky_solve", "logdet", "lu_unpack"]  # noqa: PLE0604

#: Any other subclass may have its own idea of each function, as a DTensor has.
_TYPES = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)
_LinAlgError = own_attribute(linalg, "LinAlgError")
_stands_for = functools.partial(stands_for, on_failure=lambda error: _LinAlgError(str(error)))
_types: Any = return_types


def __getattr__(name: str) -> Any:
    return own_attribute(linalg, name)


def _take(first: Array, *rest: Array, out: Any, rank: int = 2, traced: bool = True) -> None:
    """Refuses what PyTorch would not promote, and an `out`, which PyTorch may resize.

    Without `traced` it refuses the values of a fused function too, which have no Tensor methods.
    """
    if type(first) not in _TYPES:
        require(traced and out is None and is_traced(first, *rest))
        return
    require(out is None and (first.is_floating_point() or first.is_complex()))
    for x in (first, *rest):
        require(type(x) in _TYPES and x.dtype == first.dtype and x.ndim >= rank)


def _take_on_cpu(
    first: Array, *rest: Array, out: Any = None, rank: int = 2, traced: bool = False
) -> None:
    _take(first, *rest, out=out, rank=rank, traced=traced)
    require(type(first) not in _TYPES or first.is_cpu)


def _is_eager(A: Array) -> bool:
    """Whether its batch and its values can be seen."""
    return not (torch.compiler.is_compiling() or is_transformed()) and are_plain((A,))


def _may_be_differentiated(A: Array) -> bool:
    return torch.compiler.is_compiling() or is_tracked((A,))


def _on_batch_of(A: Array, found: Array) -> Array:
    """PyTorch's `info` and `rank` have the batch shape of A alone."""
    batch = A.shape[:-2]
    require(0 not in found.shape or found.shape == batch)
    return found[(0,) * (found.ndim - len(batch)) + tuple([slice(size) for size in batch])]


def _solve(A: Array, B: Array, left: bool, out: Any, return_info: bool) -> Array:
    _take(A, B, out=out, rank=1)
    vector = is_stack_of_vectors(A, B)
    require(left or not vector)
    return lw.solve(A, B, left=left, vector=vector, return_info=return_info)


def _no_info(A: Array) -> Array:
    shape = A.shape[:-2]
    return A.new_zeros(shape, dtype=torch.int32) if type(A) in _TYPES else np.zeros(shape, np.int32)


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
    return _types.linalg_solve_ex((x, _on_batch_of(A, info)))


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
    _take(A, out=out, traced=False)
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
    _take(LU_data, out=out, traced=False)
    require(unpack_data and unpack_pivots and type(LU_pivots) in _TYPES)
    p, lower, upper = lw.lu_unpack(LU_data, LU_pivots)
    return _types.lu_unpack((p.detach(), lower, upper))


@_stands_for(linalg.lu_solve)
def lu_solve(
    LU: Array, pivots: Array, B: Array, *, left: bool = True, adjoint: bool = False, out: Any = None
) -> Array:
    _take(LU, B, out=out)
    require(type(pivots) in _TYPES or is_traced(LU, B))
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


@_stands_for(torch.logdet)
def logdet(input: Array) -> Array:
    _take(input, out=None, traced=False)
    sign, logabsdet = lw.slogdet(input)
    if input.is_complex():
        return sign.log() + logabsdet
    return torch.where(sign == -1, torch.nan, logabsdet)


@_stands_for(linalg.matrix_power)
def matrix_power(input: Array, n: int, *, out: Any = None) -> Array:
    _take(input, out=out)
    return _derived.power(input, n)


@_stands_for(linalg.matmul)
def matmul(input: Array, other: Array, *, out: Any = None) -> Array:
    _take(input, other, out=out, rank=1)
    return lw.matmul(input, other)


@stands_for(linalg.eigh)
def eigh(input: Array, UPLO: str = "L", *, out: Any = None) -> Any:
    _take_on_cpu(input, out=out, traced=True)
    return _types.linalg_eigh(
        tuple(_signs.eigh(lambda a: linalg.eigh(a, UPLO), input, upper=is_upper(UPLO)))
    )


@stands_for(linalg.eigvalsh)
def eigvalsh(input: Array, UPLO: str = "L", *, out: Any = None) -> Array:
    _take_on_cpu(input, out=out, traced=True)
    return lw.eigvalsh(input, upper=is_upper(UPLO))


@stands_for(linalg.eig)
def eig(input: Array, *, out: Any = None) -> Any:
    _take_on_cpu(input, out=out, traced=True)
    return _types.linalg_eig(tuple(lw.eig(input)))


@stands_for(linalg.eigvals)
def eigvals(input: Array, *, out: Any = None) -> Array:
    _take_on_cpu(input, out=out, traced=True)
    return lw.eigvals(input)


@stands_for(linalg.qr)
def qr(A: Array, mode: Any = "reduced", *, out: Any = None) -> Any:
    _take_on_cpu(A, out=out)

    def own(a: Array) -> Any:
        return linalg.qr(a, mode).R if mode == "r" else linalg.qr(a, mode)

    # PyTorch takes no half type, and has no derivative of R alone.
    may_ask = A.itemsize > 2 and not (mode == "r" and _may_be_differentiated(A))
    factors = _signs.qr(own, A, mode, may_ask and _is_eager(A))
    return _types.linalg_qr((A.new_empty(0), *factors) if mode == "r" else tuple(factors))


@stands_for(linalg.svd)
def svd(A: Array, full_matrices: bool = True, *, driver: str | None = None, out: Any = None) -> Any:
    _take_on_cpu(A, out=out)
    require(driver is None)
    # PyTorch differentiates the full matrices of a rectangle, by ignoring the extra vectors.
    if full_matrices and A.shape[-2] != A.shape[-1]:
        require(not _may_be_differentiated(A))
    own = functools.partial(linalg.svd, full_matrices=full_matrices)
    return _types.linalg_svd(tuple(_signs.svd(torch, own, A, full_matrices, _is_eager(A))))


@stands_for(linalg.svdvals)
def svdvals(A: Array, *, driver: str | None = None, out: Any = None) -> Array:
    _take_on_cpu(A, out=out, traced=True)
    require(driver is None)
    return lw.svdvals(A)


def _eps(A: Array) -> float:
    """For the default cut-off. A half type, which only lanewise takes, is rounded once in all."""
    if A.itemsize > 2:
        return torch.finfo(A.dtype).eps
    return torch.finfo(torch.float32).eps + torch.finfo(A.dtype).eps / max(1, *A.shape[-2:])


def _relative_cut_off(A: Array, atol: Any, rtol: Any, hermitian: bool) -> Any:
    """Refuses an absolute one."""
    require(atol is None or (isinstance(atol, (int, float)) and atol == 0))
    return _derived.cut_off(A, rtol, _eps(A), hermitian, _is_eager(A))


@stands_for(linalg.pinv)
def pinv(
    input: Array,
    rcond: Any = None,
    hermitian: bool = False,
    *,
    atol: Any = None,
    rtol: Any = None,
    out: Any = None,
) -> Array:
    _take_on_cpu(input, out=out)
    require(rcond is None or (atol is None and rtol is None))
    # PyTorch's gradient is that of a general matrix, and ours is Hermitian.
    require(not (hermitian and _may_be_differentiated(input)))
    rtol = _relative_cut_off(input, atol, rtol if rcond is None else rcond, hermitian)
    return lw.pinv(input, rtol=rtol, hermitian=hermitian)


@stands_for(linalg.matrix_rank)
def matrix_rank(
    input: Array, *, atol: Any = None, rtol: Any = None, hermitian: bool = False, out: Any = None
) -> Array:
    _take_on_cpu(input, out=out)
    rtol = _relative_cut_off(input, atol, rtol, hermitian)
    return lw.matrix_rank(input, rtol=rtol, hermitian=hermitian).long()


@stands_for(linalg.lstsq)
def lstsq(
    input: Array,
    b: Array,
    rcond: float | None = None,
    *,
    driver: str | None = None,
    out: Any = None,
) -> Any:
    _take_on_cpu(input, b, out=out, rank=1)
    vector = is_stack_of_vectors(input, b)
    require(input.ndim >= 2 and b.ndim == input.ndim - vector)
    x: Any
    x, residuals, rank, s = _derived.least_squares(
        input, b[..., None] if vector else b, rcond, _eps(input), driver, _is_eager(input)
    )
    none = x.real.new_empty(0)
    return _types.linalg_lstsq(
        (
            x[..., 0] if vector else x,
            none if residuals is None else residuals,
            (none if rank is None else _on_batch_of(input, rank)).long(),
            none if s is None else s.detach(),
        )
    )


@stands_for(linalg.matrix_exp)
def matrix_exp(input: Array) -> Array:
    _take_on_cpu(input, traced=True)
    return lw.expm(input)


@stands_for(linalg.matrix_norm)
def matrix_norm(
    input: Array,
    ord: Any = "fro",
    dim: Any = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> Array:
    _take_on_cpu(input, out=out)
    require(dtype is None)
    return _derived.spectral_norm(torch, input, ord, dim, keepdim)


@stands_for(linalg.norm)
def norm(
    input: Array,
    ord: Any = None,
    dim: Any = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> Array:
    _take_on_cpu(input, out=out)
    require(dtype is None and (input.ndim == 2 if dim is None else isinstance(dim, (tuple, list))))
    return _derived.spectral_norm(torch, input, ord, (0, 1) if dim is None else dim, keepdim)


@stands_for(linalg.cond)
def cond(input: Array, p: Any = None, *, out: Any = None) -> Array:
    _take_on_cpu(input, out=out)

    def norm_of(a: Array) -> Array:  # PyTorch's nuclear norm would raise for a failed inverse
        return lw.svdvals(a, return_info=True)[0].sum(-1) if p == "nuc" else matrix_norm(a, p)

    ratio = _derived.condition(torch, input, p, norm_of)
    require(p != "nuc" or not _is_eager(input) or bool(input.isfinite().all()))
    return ratio if p in (None, 2, -2) else ratio.nan_to_num(torch.inf, torch.inf)
