"""`paddle.linalg` on lanewise, for eager tensors."""

import functools
from typing import Any

import paddle
from paddle import linalg

import lanewise as lw
from lanewise._types import Array, Trans
from lanewise.compat._fallback import is_stack_of_vectors, own_attribute, require, stands_for

__all__ = linalg.__all__

# Each of Paddle's functions has an exception of its own for a matrix that fails.
_stands_for = functools.partial(stands_for, on_failure=lambda _error: None)


def __getattr__(name: str) -> Any:
    return own_attribute(linalg, name)


def _take(first: Array, *rest: Array, out: Any = None, rank: int = 2) -> None:
    """Refuses static graphs, what Paddle would not promote, and an `out`, which it may resize."""
    require(out is None and paddle.in_dynamic_mode() and isinstance(first, paddle.Tensor))
    require(first.is_floating_point() or first.is_complex())
    for x in (first, *rest):
        require(isinstance(x, paddle.Tensor) and x.dtype == first.dtype and x.ndim >= rank)


@_stands_for(linalg.solve)
def solve(
    x: Array, y: Array, left: bool = True, name: str | None = None, *, out: Any = None
) -> Array:
    _take(x, y, out=out, rank=1)
    require(left or y.ndim >= x.ndim)
    return lw.solve(x, y, left=left, vector=is_stack_of_vectors(x, y))


@_stands_for(linalg.inv)
def inv(x: Array, name: str | None = None) -> Array:
    _take(x)
    return lw.inv(x)


@_stands_for(linalg.triangular_solve)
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


@_stands_for(linalg.lu)
def lu(
    x: Array, pivot: bool = True, get_infos: bool = False, name: str | None = None
) -> tuple[Array, ...]:
    _take(x)
    return lw.lu_factor(x, pivot=pivot, return_info=get_infos)


@_stands_for(linalg.lu_unpack)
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


@_stands_for(linalg.lu_solve)
def lu_solve(
    b: Array, lu: Array, pivots: Array, trans: Trans = "N", name: str | None = None
) -> Array:
    _take(b, lu)
    return lw.lu_solve(lu, pivots, b, trans=trans)


@_stands_for(linalg.cholesky)
def cholesky(x: Array, upper: bool = False, name: str | None = None) -> Array:
    _take(x)
    return lw.cholesky(x, upper=upper)


@_stands_for(linalg.cholesky_solve)
def cholesky_solve(x: Array, y: Array, upper: bool = False, name: str | None = None) -> Array:
    _take(x, y)
    return lw.cholesky_solve(y, x, upper=upper)


@_stands_for(linalg.det)
def det(x: Array, name: str | None = None) -> Array:
    _take(x)
    return lw.det(x)


@_stands_for(linalg.slogdet)
def slogdet(x: Array, name: str | None = None) -> Array:
    _take(x)
    sign, logabsdet = lw.slogdet(x)
    return paddle.stack([sign, logabsdet.astype(sign.dtype)])


@_stands_for(linalg.matmul)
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


@_stands_for(linalg.eigh)
def eigh(x: Array, UPLO: str = "L", name: str | None = None) -> tuple[Array, ...]:
    _take(x)
    require(x.place.is_cpu_place() and UPLO in ("L", "U"))
    return tuple(lw.eigh(x, upper=UPLO == "U"))


@_stands_for(linalg.eigvalsh)
def eigvalsh(x: Array, UPLO: str = "L", name: str | None = None) -> Array:
    _take(x)
    require(x.place.is_cpu_place() and UPLO in ("L", "U"))
    return lw.eigvalsh(x, upper=UPLO == "U")
