"""`paddle.linalg` on lanewise, for eager tensors.

A matrix that fails is left to Paddle, each of whose functions has its own exception for that.
"""

import functools
from collections.abc import Callable
from typing import Any

import paddle
from paddle import linalg

import lanewise as lw
from lanewise._errors import LinAlgError
from lanewise._types import Array, Trans
from lanewise.compat import _derived, _signs
from lanewise.compat._fallback import (
    is_stack_of_vectors,
    is_traced,
    names_of,
    own_attribute,
    require,
    stands_for,
)

__all__ = names_of(linalg)  # noqa: PLE0605


def __getattr__(name: str) -> Any:
    return own_attribute(linalg, name)


def _take(first: Array, *rest: Array, out: Any = None, rank: int = 2, traced: bool = True) -> None:
    """Refuses static graphs, what Paddle would not promote, and an `out`, which it may resize.

    Without `traced` it refuses the values of a fused function too, which have no Tensor methods.
    """
    if not isinstance(first, paddle.Tensor):
        require(traced and out is None and is_traced(first, *rest))
        return
    require(out is None and paddle.in_dynamic_mode())
    require(first.is_floating_point() or first.is_complex())
    for x in (first, *rest):
        require(isinstance(x, paddle.Tensor) and x.dtype == first.dtype and x.ndim >= rank)


def _past_failures(own: Callable[[], Any], ours: Any, *operands: Array, **flags: Any) -> Array:
    """Unless Paddle raises, only what fails is NaN. Its gradients of the rest might be wrong."""
    try:
        return ours(*operands, **flags)
    except LinAlgError:
        own()
    return ours(*operands, **flags, return_info=True)[0]


@stands_for(linalg.solve)
def solve(
    x: Array, y: Array, left: bool = True, name: str | None = None, *, out: Any = None
) -> Array:
    _take(x, y, out=out, rank=1)
    require(left or y.ndim >= x.ndim)
    return lw.solve(x, y, left=left, vector=is_stack_of_vectors(x, y))


@stands_for(linalg.inv)
def inv(x: Array, name: str | None = None) -> Array:
    _take(x)
    return lw.inv(x)


@stands_for(linalg.triangular_solve)
def triangular_solve(
    x: Array,
    y: Array,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Array:
    _take(x, y)
    own = functools.partial(linalg.triangular_solve, x, y, upper, transpose, unitriangular)
    trans: Trans = "T" if transpose else "N"
    return _past_failures(
        own, lw.solve_triangular, x, y, upper=upper, trans=trans, unit_diagonal=unitriangular
    )


@stands_for(linalg.lu)
def lu(
    x: Array, pivot: bool = True, get_infos: bool = False, name: str | None = None
) -> tuple[Array, ...]:
    _take(x)
    return lw.lu_factor(x, pivot=pivot, return_info=get_infos)


@stands_for(linalg.lu_unpack)
def lu_unpack(
    x: Array,
    y: Array,
    unpack_ludata: bool = True,
    unpack_pivots: bool = True,
    name: str | None = None,
) -> tuple[Array, ...]:
    _take(x)
    require(unpack_ludata and unpack_pivots)
    return lw.lu_unpack(x, y)


@stands_for(linalg.lu_solve)
def lu_solve(
    b: Array, lu: Array, pivots: Array, trans: Trans = "N", name: str | None = None
) -> Array:
    _take(b, lu)
    own = functools.partial(linalg.lu_solve, b, lu, pivots, trans)
    return _past_failures(own, lw.lu_solve, lu, pivots, b, trans=trans)


@stands_for(linalg.cholesky)
def cholesky(x: Array, upper: bool = False, name: str | None = None) -> Array:
    _take(x)
    return lw.cholesky(x, upper=upper)


@stands_for(linalg.cholesky_solve)
def cholesky_solve(x: Array, y: Array, upper: bool = False, name: str | None = None) -> Array:
    _take(x, y)
    own = functools.partial(linalg.cholesky_solve, x, y, upper)
    return _past_failures(own, lw.cholesky_solve, y, x, upper=upper)


@stands_for(linalg.det)
def det(x: Array, name: str | None = None) -> Array:
    _take(x)
    return lw.det(x)


@stands_for(linalg.slogdet)
def slogdet(x: Array, name: str | None = None) -> Array:
    _take(x, traced=False)
    sign, logabsdet = lw.slogdet(x)
    return paddle.stack([sign, logabsdet.astype(sign.dtype)])


@stands_for(linalg.matmul)
def matmul(
    x: Array,
    y: Array,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
    *,
    out: Any = None,
) -> Array:
    _take(x, y, out=out, rank=1)
    return lw.matmul(x, y, trans_a="T" if transpose_x else "N", trans_b="T" if transpose_y else "N")


@stands_for(linalg.matrix_power)
def matrix_power(x: Array, n: int, name: str | None = None) -> Array:
    _take(x)
    return _derived.power(x, n)


def _take_on_cpu(first: Array, *rest: Array, out: Any = None, traced: bool = False) -> None:
    _take(first, *rest, out=out, traced=traced)
    require(not isinstance(first, paddle.Tensor) or first.place.is_cpu_place())


def _reads_upper(x: Array, uplo: str) -> bool:
    """Refuses the lower case that Paddle does not take."""
    _take_on_cpu(x, traced=True)
    require(uplo in ("L", "U"))
    return uplo == "U"


@stands_for(linalg.eigh)
def eigh(x: Array, UPLO: Any = "L", name: str | None = None) -> tuple[Array, ...]:
    return tuple(_signs.eigh(lambda a: linalg.eigh(a, UPLO), x, upper=_reads_upper(x, UPLO)))


@stands_for(linalg.eigvalsh)
def eigvalsh(x: Array, UPLO: Any = "L", name: str | None = None) -> Array:
    own = functools.partial(linalg.eigvalsh, x, UPLO)
    return _past_failures(own, lw.eigvalsh, x, upper=_reads_upper(x, UPLO))


@stands_for(linalg.eig)
def eig(x: Array, name: str | None = None) -> tuple[Array, ...]:
    _take_on_cpu(x, traced=True)
    return tuple(lw.eig(x))


@stands_for(linalg.eigvals)
def eigvals(x: Array, name: str | None = None) -> Array:
    _take_on_cpu(x, traced=True)
    return lw.eigvals(x)


def _is_tracked(x: Array) -> bool:
    return not x.stop_gradient and paddle.is_grad_enabled()


def _has_derivative(x: Array, has_extra_vectors: bool) -> bool:
    """Or needs none. Paddle differentiates vectors that complete a basis by ignoring them."""
    return not (has_extra_vectors and _is_tracked(x))


@stands_for(linalg.qr)
def qr(x: Array, mode: Any = "reduced", name: str | None = None) -> Any:
    _take_on_cpu(x)
    require(_has_derivative(x, mode == "complete" and x.shape[-2] > x.shape[-1]))
    # Paddle's own backward pass crashes if the loss leaves out a factor.
    factors = _signs.qr(lambda a: linalg.qr(a, mode), x, mode, may_ask=not _is_tracked(x))
    return factors[0] if mode == "r" else tuple(factors)


@stands_for(linalg.svd)
def svd(
    x: Array, full_matrices: bool = False, name: str | None = None, *, out: Any = None
) -> tuple[Array, ...]:
    _take_on_cpu(x, out=out)
    require(_has_derivative(x, full_matrices and x.shape[-2] != x.shape[-1]))
    return tuple(_signs.svd(paddle, lambda a: linalg.svd(a, full_matrices), x, full_matrices))


@stands_for(linalg.svdvals)
def svdvals(x: Array, name: str | None = None) -> Array:
    _take_on_cpu(x, traced=True)
    return lw.svdvals(x)


@stands_for(linalg.pinv)
def pinv(x: Array, rcond: float = 1e-15, hermitian: bool = False, name: str | None = None) -> Array:
    _take_on_cpu(x)
    require(rcond is not None)
    # Paddle's complex results and Hermitian gradients are wrong, so it is not asked about those.
    may_ask = not (hermitian or x.is_complex())
    rcond = _derived.cut_off(x, rcond, paddle.finfo(x.dtype).eps, hermitian, may_ask)
    own = functools.partial(linalg.pinv, x, rcond, hermitian)
    return _past_failures(own, lw.pinv, x, rtol=rcond, hermitian=hermitian)


@stands_for(linalg.matrix_rank)
def matrix_rank(
    x: Array,
    tol: Any = None,
    hermitian: bool = False,
    atol: Any = None,
    rtol: Any = None,
    name: str | None = None,
) -> Array:
    _take_on_cpu(x)
    require(tol is None and atol is None)
    rtol = _derived.cut_off(x, rtol, paddle.finfo(x.dtype).eps, hermitian)
    return lw.matrix_rank(x, rtol=rtol, hermitian=hermitian).astype(paddle.int64)


@stands_for(linalg.lstsq)
def lstsq(
    x: Array,
    y: Array,
    rcond: float | None = None,
    driver: str | None = None,
    name: str | None = None,
) -> tuple[Array, ...]:
    _take_on_cpu(x, y)
    require(x.shape[:-2] == y.shape[:-2] and x.dtype in (paddle.float32, paddle.float64))
    eps = 1e-7 if x.dtype == paddle.float32 else 1e-15  # as in Paddle's default
    results = _derived.least_squares(x, y, rcond, eps, driver)
    dtypes = x.dtype, x.dtype, paddle.int32, x.dtype
    return tuple(
        paddle.empty([0], dtype) if found is None else found
        for found, dtype in zip(results, dtypes, strict=True)
    )


@stands_for(linalg.matrix_exp)
def matrix_exp(x: Array, name: str | None = None) -> Array:
    _take_on_cpu(x, traced=True)
    return lw.expm(x)


@stands_for(linalg.matrix_norm)
def matrix_norm(
    x: Array,
    p: Any = "fro",
    axis: Any = [-2, -1],  # noqa: B006
    keepdim: bool = False,
    name: str | None = None,
) -> Array:
    _take_on_cpu(x)
    return _derived.spectral_norm(paddle, x, p, axis, keepdim)


@stands_for(linalg.norm)
def norm(
    x: Array,
    p: Any = None,
    axis: Any = None,
    keepdim: bool = False,
    out: Any = None,
    dtype: Any = None,
    name: str | None = None,
) -> Array:
    _take_on_cpu(x, out=out)
    require(dtype is None and isinstance(axis, (tuple, list)))
    return _derived.spectral_norm(paddle, x, p, axis, keepdim)


@stands_for(linalg.cond)
def cond(x: Array, p: Any = None, name: str | None = None) -> Array:
    _take_on_cpu(x)
    ratio = _derived.condition(paddle, x, p, lambda a: matrix_norm(a, p))
    require(not ratio.isnan().any())
    return ratio
