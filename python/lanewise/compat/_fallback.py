"""Sends to the framework's own function whatever lanewise refuses."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn, cast

import numpy as np

from lanewise._errors import LinAlgError
from lanewise._frameworks import framework_of
from lanewise._trace import session
from lanewise._trace.array import Traced, varies
from lanewise._types import Array, Function


def own_attribute(module: ModuleType, name: str) -> Any:
    """For a module's `__getattr__`. Names such as `__path__` must not leak through."""
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(module, name)


def names_of(module: ModuleType) -> list[str]:
    """Those that `import *` takes from it."""
    return list(getattr(module, "__all__", [x for x in vars(module) if not x.startswith("_")]))


class _DeclinedError(TypeError):
    pass


def require(condition: bool) -> None:
    """Refuses the call unless the condition holds."""
    if not condition:
        raise _DeclinedError("lanewise leaves this call to the framework")


def is_stack_of_vectors(a: Array, b: Array) -> bool:
    """How PyTorch and Paddle guess what `b` is."""
    return bool(b.ndim == 1 or b.shape == a.shape[:-1])


def is_upper(uplo: str) -> bool:
    """NumPy's and PyTorch's `UPLO`."""
    require(uplo in ("L", "l", "U", "u"))
    return uplo in ("U", "u")


def is_lazy(x: Array) -> bool:
    return type(x) is not np.ndarray and framework_of(x) == "dask.array"


def is_traced(*operands: Array) -> bool:
    """Whether one is a value of a fused function, whose entries cannot be looked at."""
    return Traced in map(type, operands)


def heeds_errstate(ours: Function) -> Function:
    """Refuses a call in which NumPy might report a floating-point error. An overflow or an invalid
    operation shows in the first result, but an underflow need not."""

    @functools.wraps(ours)
    def checked(*args: Any, **kwargs: Any) -> Any:
        ignores_underflow = np.geterr()["under"] == "ignore"
        with np.errstate(all="ignore"):
            results = ours(*args, **kwargs)
        first = results[0] if isinstance(results, tuple) else results
        if type(first) is not Traced and not is_lazy(first):
            require(ignores_underflow and np.isfinite(np.asarray(first)).all())
        return results

    return cast(Function, checked)


#: What a fused function can use in place of a stand-in whose name neither NumPy nor lanewise has.
_COUNTERPARTS = {
    "cho_factor": "cholesky",
    "cho_solve": "cholesky_solve",
    "logdet": "slogdet",
    "lu": "lu_factor",
    "matrix_exp": "expm",
    "pinvh": "pinv",
    "triangular_solve": "solve_triangular",
}


def _refuse_traced(function: Callable[..., Any]) -> NoReturn:
    name = _COUNTERPARTS.get(function.__name__, function.__name__.removesuffix("_ex"))
    owner = "np.linalg" if hasattr(np.linalg, name) else "lanewise"
    session.refuse(
        f"make this call of {function.__module__}.{function.__name__}", f"write {owner}.{name}"
    )


def stands_for(
    own: Callable[..., Any], on_failure: Callable[[LinAlgError], Exception] | None = None
) -> Callable[[Function], Function]:
    """After a refusal `own` gives the result, or else the error that its users expect.

    `on_failure` makes the exception for a matrix that failed. Without it, `own` decides.
    Only NumPy's functions can take over the values of a fused function.
    """

    def decorate(ours: Function) -> Function:
        own_traces = ours.__module__ == "lanewise.compat.numpy"

        @functools.wraps(ours)
        def function(*args: Any, **kwargs: Any) -> Any:
            try:
                return ours(*args, **kwargs)
            except LinAlgError as error:
                if on_failure is not None:
                    raise on_failure(error) from None
            except (TypeError, ValueError) as error:
                if not own_traces and session.current() and varies((args, kwargs)):
                    if not isinstance(error, _DeclinedError):
                        raise
                    _refuse_traced(ours)
            return own(*args, **kwargs)

        return cast(Function, function)

    return decorate
