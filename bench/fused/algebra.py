"""The calls in which the libraries differ."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Call = Callable[..., Any]


def _product(a: Any, b: Any, add: Any = None) -> Any:
    return a @ b if add is None else a @ b + add


class Algebra(NamedTuple):
    #: A NumPy array in the type of the second argument.
    constant: Call
    inv: Call
    det: Call
    svd: Call
    cholesky: Call
    solve_lower: Call
    solve_definite: Call
    #: a b, plus the keyword `add`.
    product: Call = _product


NUMPY = Algebra(
    lambda value, like: value.astype(like.dtype),
    np.linalg.inv,
    np.linalg.det,
    np.linalg.svd,
    np.linalg.cholesky,
    np.linalg.solve,
    np.linalg.solve,
)
