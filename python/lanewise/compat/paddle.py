"""`paddle.linalg` on lanewise, for eager tensors.

A matrix that fails is left to Paddle, each of whose functions has its own exception for that.
"""

from typing import Any

import paddle
from paddle import linalg

import lanewise as lw
from lanewise._types import Array, Trans
from lanewise.compat._fallback import is_stack_of_vectors, own_attribute, require, stands_for

__all__ = linalg.__all__


def __getattr__(name: str) -> Any:
    return own_attribute(linalg, name)


def _take(first: Array, *rest: Array, out: Any = None, rank: int = 2) -> None:
    """Refuses static graphs, what Paddle would not promote, and an `out`, which it may resize."""
    require(out is None and paddle.in_dynamic_mode() and isinstance(first, paddle.Tensor))
    require(first.is_floating_point() or first.is_complex())
    for x in (first, *rest):
        require(isinstance(x, paddle.Tensor) and x.dtype == first.dtype and x.ndim >= rank)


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
    trans: Trans = "T" if transpose else "N"
    return lw.solve_triangular(x, y, upper=upper, trans=trans, unit_diagonal=unitriangular)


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
    return lw.lu_solve(lu, pivots, b, trans=trans)


@stands_for(linalg.cholesky)
def cholesky(x: Array, upper: bool = False, name: str | None = None) -> Array:
    _take(x)
    return lw.cholesky(x, upper=upper)


@stands_for(linalg.cholesky_solve)
def cholesky_solve(x: Array, y: Array, upper: bool = False, name: str | None = None) -> Array:
    _take(x, y)
    return lw.cholesky_solve(y, x, upper=upper)


@stands_for(linalg.det)
def det(x: Array, name: str | None = None) -> Array:
    _take(x)
    return lw.det(x)


@stands_for(linalg.slogdet)
def slogdet(x: Array, name: str | None = None) -> Array:
    _take(x)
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


def _reads_upper(x: Array, uplo: str) -> bool:
    """Refuses an eigenproblem off the CPU, and the lower case that Paddle does not take."""
    _take(x)
    require(x.place.is_cpu_place() and uplo in ("L", "U"))
    return uplo == "U"


@stands_for(linalg.eigh)
def eigh(x: Array, UPLO: str = "L", name: str | None = None) -> tuple[Array, ...]:
    return tuple(lw.eigh(x, upper=_reads_upper(x, UPLO)))


@stands_for(linalg.eigvalsh)
def eigvalsh(x: Array, UPLO: str = "L", name: str | None = None) -> Array:
    return lw.eigvalsh(x, upper=_reads_upper(x, UPLO))
