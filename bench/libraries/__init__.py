"""One module per library, imported only in the process that times it.

`forms(cell)` lists the library's ways to compute a cell; the fastest counts. A library with arrays
of its own also has `prepare(form, operands, mode)` and `to_numpy(array)`. One that a runner
holds to a count of threads has `set_num_threads(count)`.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from bench.cases import Trans

#: Takes the operands, and returns one array or a tuple of them. Pivots are 1-based.
#: Eigenvectors come before their values, since the first result receives the gradient.
Form: TypeAlias = Callable[..., Any]


class Trial(NamedTuple):
    """A form that is ready to run on a library's own arrays."""

    call: Callable[[], Any]
    operands: Sequence[Any]
    clock: Callable[[], float] = time.perf_counter


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple) else (results,)


def polar_by_svd(svd: Form, a: Any) -> tuple[Any, Any]:
    u, s, vh = svd(a)
    return u @ vh, vh.mT * s[..., None, :] @ vh


def op(x: Any, trans: Trans) -> Any:
    return x if trans == "N" else x.mT if trans == "T" else x.conj().mT
