"""Fused functions."""

import functools
import inspect
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, overload

from lanewise._dispatch import TRACED, adapter_for, common_framework
from lanewise._fuse import numpy_functions  # noqa: F401 - fills the tables of Traced
from lanewise._fuse.tracing import inline, trace
from lanewise._routine import Traces
from lanewise._types import Array, Arrays


class Fused:
    """What `fuse` returns. Call it as the function itself, and with ``return_info`` if you like."""

    __module__ = "lanewise"

    def __init__(self, function: Callable[..., Any], ndim: int | Sequence[int]) -> None:
        functools.update_wrapper(self, function, updated=())
        name = getattr(function, "__name__", "fused function")
        self._function, self._signature = function, inspect.signature(function)
        names, ranks = _arguments(name, self._signature, ndim)
        self._traces = Traces(name, names, ranks, functools.partial(trace, name, names, function))

    def __call__(self, *arguments: Array, return_info: bool = False, **named: Array) -> Any:
        traces = self._traces
        if named or len(arguments) != len(traces.ranks):
            arguments = self._in_order(arguments, named)
        framework = common_framework(traces.name, arguments)
        if framework == TRACED:
            return inline(traces, self._function, arguments, return_info)
        results = adapter_for(framework).call_fused(traces, arguments, bool(return_info))
        return results[0] if len(results) == 1 and not traces.gives_tuple else tuple(results)

    def explain(self, *arguments: Array, **named: Array) -> None:
        """Print the steps, their shapes and how they run, for these arguments or the last ones."""
        if arguments or named:
            self(*arguments, **named, return_info=True)
        routine = self._traces.latest
        if routine is None:
            raise ValueError(
                f"{self._traces.name}: it has not been called yet; pass explain its arguments"
            )
        places = (
            str(getattr(x, "device", getattr(x, "place", ""))).lower()
            for x in (*arguments, *named.values())
        )
        print(
            routine.core.explain(
                not any(word in x for x in places for word in ("cuda", "gpu", "rocm"))
            )
        )

    def _in_order(self, arguments: Arrays, named: dict[str, Array]) -> Arrays:
        traces = self._traces
        try:
            bound = self._signature.bind(*arguments, **named)
        except TypeError as error:
            raise TypeError(f"{traces.name}: {error}") from None
        given = len(bound.arguments) if bound.kwargs else len(bound.args)
        bound.apply_defaults()
        count = len(traces.ranks)
        if given > count or len(bound.args) < count or not set(named) <= set(traces.names):
            raise TypeError(f"{traces.name}: it takes the {count} arguments that ndim describes")
        return bound.args[:count]

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if it was decorated in place, since that name no longer finds the function."""
        module, name = self._function.__module__, getattr(self._function, "__qualname__", "")
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is self:
            return name
        return Fused, (self._function, self._traces.ranks)


def _arguments(
    function: str, signature: inspect.Signature, ndim: int | Sequence[int]
) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The name and the rank of each."""
    parameters = signature.parameters.values()
    named = [x for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    try:
        ranks = tuple(
            map(operator.index, ndim if isinstance(ndim, Sequence) else [ndim] * len(named))
        )
    except TypeError:
        raise TypeError(f"fuse: ndim must be an integer for each argument, got {ndim!r}") from None
    if not ranks or not set(ranks) <= {0, 1, 2}:
        raise ValueError(f"fuse: ndim must be 0, 1 or 2 for each argument, got {ndim!r}")
    try:
        signature.bind(*ranks)
    except TypeError:
        raise ValueError(
            f"fuse: ndim has {len(ranks)} entries, which does not fit {function}{signature}"
        ) from None
    names = (named[i].name if i < len(named) else f"argument {i}" for i in range(len(ranks)))
    return tuple(names), ranks


@overload
def fuse(function: Callable[..., Any], *, ndim: int | Sequence[int]) -> Fused: ...
@overload
def fuse(*, ndim: int | Sequence[int]) -> Callable[[Callable[..., Any]], Fused]: ...
def fuse(
    function: Callable[..., Any] | None = None, *, ndim: int | Sequence[int]
) -> Fused | Callable[[Callable[..., Any]], Fused]:
    """Turn a function of one item, in NumPy's notation, into one pass over a whole batch.

    The function is traced once for each set of item shapes and types, and returns one array or a
    tuple of them. The result takes every framework's arrays.

    Shapes:
        The last ``ndim[i]`` axes of argument i are its item, and the others broadcast.

    Failure:
        The first step that fails in an item makes all its floating-point results NaN. `info` is
        1000 times that step's number, plus the step's own.

    Derivative:
        Those of its steps, which are fused too.

    >>> import lanewise as lw
    >>> @lw.fuse(ndim=(2, 1))
    ... def energy(a, x):
    ...     return x @ lw.solve(a, x) / 2
    >>> energy([[2, 0], [0, 4]], [[2, 0], [2, 4]])
    array([1., 3.])
    """
    return functools.partial(Fused, ndim=ndim) if function is None else Fused(function, ndim)
