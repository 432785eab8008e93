"""A fused program as an expert writes it for Dr.Jit or Numba: a statement for each scalar step.

The program runs once on arrays of `Scalar`, which record it. As a person would, they leave out a
constant's zeros and ones, share reciprocals and contract products into sums. The algebra takes the
usual short cuts, which lanewise may not: cofactors, a fixed count of sweeps, and no checks.
"""

import functools
import itertools
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bench.fused.algebra import Algebra, Call
from bench.libraries import as_tuple
from bench.operands import NDArray

#: The fewest Jacobi sweeps that converge on the benchmark's data, whose values are well apart.
_SWEEPS = {"float32": 2, "float64": 3}

Term: TypeAlias = "Scalar | float"


class Scalar:
    """The value of `expression`, whose fields are `operands`."""

    _serials = itertools.count()

    def __init__(self, expression: str, *operands: Term) -> None:
        self.expression, self.operands, self.serial = expression, operands, next(self._serials)

    def __add__(self, other: Term) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        for product, addend in (other, self), (self, other):
            if isinstance(product, Scalar) and product.expression == "{} * {}" and addend != 0:
                return _step("fma({}, {}, {})", *product.operands, addend)
        return self if other == 0 else _step("{} + {}", self, other)

    def __mul__(self, other: Term) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if isinstance(other, Scalar):  # in one order, so that a Gram matrix is computed by half
            return _step("{} * {}", *sorted((self, other), key=lambda x: x.serial))
        return 0.0 if other == 0 else self if other == 1 else _step("{} * {}", self, other)

    def __neg__(self) -> Any:
        if self.expression == "{} * {}":
            return _step("{} * {}", self.operands[0], -self.operands[1])
        return _step("-{}", self)

    def __sub__(self, other: Term) -> Any:
        return self + -other

    def __rsub__(self, other: Term) -> Any:
        return -self + other

    def __truediv__(self, other: Term) -> Any:
        return self * (1 / other)

    def __rtruediv__(self, other: Term) -> Any:
        return _step("{} / {}", 1.0, self) * other

    __radd__, __rmul__ = __add__, __mul__


_step = functools.cache(Scalar)


def _function(name: str, arity: int = 1) -> Any:
    call = f"{name}({', '.join(['{}'] * arity)})"
    return np.frompyfunc(functools.partial(_step, call), arity, 1)


_XP = SimpleNamespace(
    sqrt=_function("sqrt"),
    rsqrt=_function("rsqrt"),
    exp=_function("exp"),
    log=_function("log"),
    copysign=_function("copysign", 2),
    clip=lambda x, low, high: _function("minimum", 2)(x, high),
    concatenate=np.concatenate,
    diagonal=np.diagonal,
)


def _cofactors(a: NDArray) -> NDArray:
    after, last = [1, 2, 0], [2, 0, 1]
    return np.asarray(a[after][:, after] * a[last][:, last] - a[after][:, last] * a[last][:, after])


def _det(a: NDArray) -> Any:
    return a[0] @ _cofactors(a)[0]


def _inv(a: NDArray) -> NDArray:
    return np.asarray(_cofactors(a).T / _det(a))


def _cholesky(a: NDArray) -> NDArray:
    l = np.tril(a)
    for j in range(len(a)):
        for k in range(j):
            l[j:, j] -= l[j:, k] * l[j, k]
        l[j, j] = _XP.sqrt(l[j, j])
        l[j + 1 :, j] /= l[j, j]
    return l


def _solve_lower(l: NDArray, b: NDArray) -> NDArray:
    x = b.copy()
    for j in range(len(l)):
        x[j] /= l[j, j]
        x[j + 1 :] -= l[j + 1 :, j, None] * x[j]
    return x


def _solve_definite(a: NDArray, b: NDArray) -> NDArray:
    """By L D Lᵀ, which takes no roots."""
    a, x = a.copy(), b.copy()
    for j in range(len(a)):
        multipliers = a[j + 1 :, j, None] / a[j, j]
        a[j + 1 :, j + 1 :] -= multipliers * a[j + 1 :, j]
        x[j + 1 :] -= multipliers * x[j]
    return _solve_lower(a[::-1, ::-1].T, x[::-1])[::-1]


def _svd(sweeps: int, a: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """One-sided Jacobi on the columns of [a; I]. The values come in any order."""
    n = len(a)
    both = np.concatenate([a, np.eye(n)])
    for p, q in [*itertools.combinations(range(n), 2)] * sweeps:
        x, y = both[:n, p], both[:n, q]
        gap, coupling = y @ y - x @ x, 2 * (x @ y)
        scale = _XP.copysign(_XP.rsqrt(gap * gap + coupling * coupling), gap)
        cos_squared = 0.5 + 0.5 * gap * scale
        secant = _XP.rsqrt(cos_squared)
        cos, sin = cos_squared * secant, 0.5 * coupling * scale * secant
        both[:, [p, q]] = both[:, [p, q]] @ np.array([[cos, sin], [-sin, cos]])
    s = _XP.sqrt((both[:n] * both[:n]).sum(0))
    return both[:n] / s, s, both[n:].T


def _on_a_batch_of_one(function: Call) -> Call:
    """The batch axis keeps a sum an array, where NumPy would return the bare `Scalar`."""

    def batched(*stacks: NDArray) -> Any:
        found = function(*(stack[0] for stack in stacks))
        return tuple(x[None] for x in found) if isinstance(found, tuple) else np.array([found])

    return batched


class Unrolled(NamedTuple):
    #: Python, from x0, x1 and so on, the operands' entries. They call fma and `_XP`'s functions.
    statements: list[str]
    #: For each result, the names of its entries.
    results: list[NDArray]


def unrolled(program: ModuleType | SimpleNamespace, dtype: str) -> Unrolled:
    """Numbers appear as `real(0.5)`."""
    svd = functools.partial(_svd, _SWEEPS[dtype])
    calls: list[Call] = [_inv, _det, svd, _cholesky, _solve_lower, _solve_definite]
    la = Algebra(lambda value, like: value, *map(_on_a_batch_of_one, calls))
    entries = (Scalar(f"x{i}") for i in itertools.count())
    operands = [
        np.fromiter(entries, object, x.rows * x.cols).reshape(1, x.rows, x.cols)
        for x in program.OPERANDS
    ]
    results = as_tuple(program.run(_XP, la, *operands))
    _step.cache_clear()

    live: set[Scalar] = set()
    pending = [x for result in results for x in result.flat]
    while pending:
        if isinstance(x := pending.pop(), Scalar) and x not in live:
            live.add(x)
            pending += x.operands

    def name(x: Term) -> str:
        return f"t{x.serial}" if isinstance(x, Scalar) else f"real({float(x)})"

    statements = [
        f"{name(x)} = {x.expression.format(*map(name, x.operands))}"
        for x in sorted(live, key=lambda x: x.serial)
    ]
    return Unrolled(statements, [np.vectorize(name, [object])(result[0]) for result in results])
