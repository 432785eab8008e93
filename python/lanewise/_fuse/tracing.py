"""Calls the user's function on traced values."""

import linecache
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._fuse.traced import Traced, is_users, traced
from lanewise._routine import Description, Routine, Traces
from lanewise._types import Arrays


def trace(
    name: str, names: Sequence[str], function: Callable[..., Any], items: Sequence[Description]
) -> Routine:
    returned: list[Any] = []

    def record(arguments: list[_core.Item]) -> list[_core.Item]:
        found = function(*map(Traced, arguments))
        results = _results(name, found)
        returned.extend([tuple(x.is_truth for x in results), isinstance(found, tuple)])
        return [x.item for x in results]

    try:
        core = _core.trace(
            name, [(key, *item) for key, item in zip(names, items, strict=True)], record
        )
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        _point_at_source(name, error)
        raise
    return Routine(name, core, tuple(len(shape) for shape, _ in items), *returned)


def _results(name: str, found: Any) -> list[Traced]:
    parts = found if isinstance(found, tuple) else (found,)
    for part in parts:
        if not isinstance(part, (Traced, np.ndarray, np.generic, int, float, complex)):
            raise TypeError(
                f"{name}: it must return an array or a flat tuple of them, got "
                f"{type(part).__name__}; np.stack makes one array of a list"
            )
    return [traced(part) for part in parts]


def _point_at_source(name: str, error: Exception) -> None:
    """Adds the innermost line of the user's own to the message."""
    place: tuple[str, int] | None = None
    entry: TracebackType | None = error.__traceback__
    while entry is not None:
        if is_users(entry.tb_frame):
            place = entry.tb_frame.f_code.co_filename, entry.tb_lineno
        entry = entry.tb_next
    if place and len(error.args) == 1 and isinstance(error.args[0], str):
        if isinstance(error.__cause__, TypeError):  # NumPy's words for one of our refusals
            error.args = error.__cause__.args
        source = linecache.getline(*place).strip()
        where = f"{place[0]}:{place[1]}{': ' * bool(source)}{source}"
        error.args = (f"{error.args[0]}\nwhile tracing {name}, at {where}",)


def inline(
    traces: Traces, function: Callable[..., Any], arguments: Arrays, return_info: bool
) -> Any:
    """One fused function within another. Axes beyond its items' are a batch, which unrolls."""
    if return_info:
        raise TypeError(
            f"{traces.name}: within a fused function, pass return_info to the outermost call"
        )
    values = [traced(x) for x in arguments]
    spare = [x.ndim - rank for x, rank in zip(values, traces.ranks, strict=True)]
    for name, x, rank in zip(traces.names, values, traces.ranks, strict=True):
        if x.ndim < rank:
            raise ValueError(
                f"{traces.name}: {name} must have at least {rank} axes, got shape {x.shape}"
            )
    if not any(spare):
        return function(*values)
    leads = [count == max(spare) for count in spare]
    (length,) = np.broadcast_shapes(
        *(x.shape[:1] for x, has_axis in zip(values, leads, strict=True) if has_axis)
    )
    each = [
        inline(
            traces,
            function,
            tuple(
                x[i % len(x)] if has_axis else x for x, has_axis in zip(values, leads, strict=True)
            ),
            False,
        )
        for i in range(length)
    ]
    if isinstance(each[0], tuple):
        return tuple(traced(list(parts)) for parts in zip(*each, strict=True))
    return traced(each)
