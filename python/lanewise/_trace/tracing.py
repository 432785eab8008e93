"""Calls the user's function on traced values."""

import linecache
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any, NamedTuple, Protocol

from lanewise import _core
from lanewise._trace import callers, calls, creation, library, trees  # noqa: F401 - library fills tables
from lanewise._trace.array import Traced, from_item, traced
from lanewise._trace.boundary import argument, result
from lanewise._trace.promotion import INT32
from lanewise._trace.session import Constant, Session, is_users
from lanewise._trace.trees import Structure
from lanewise._traces import Argument, Callee, Trace
from lanewise._types import Arrays


class NestedCallee(Callee, Protocol):
    #: How the arrays and the untraced values nest into the function's arguments.
    structure: Structure
    untraced: tuple[Any, ...]


class Recording(NamedTuple):
    trace: Trace
    constants: list[Constant]
    #: The numbers of the constants that are hidden arguments.
    varying: frozenset[int]

    def repeats(self, other: "Recording") -> bool:
        is_same_program = self.trace.program.hash == other.trace.program.hash
        return is_same_program and all(
            x.tobytes() == y.tobytes()
            for x, y in zip(self.trace.hidden, other.trace.hidden, strict=True)
        )


def record(
    function: Callable[..., Any],
    callee: NestedCallee,
    precision: str,
    arguments: Sequence[Argument],
    varying: frozenset[int],
) -> Recording:
    session = Session(function, precision, varying)
    structure: Structure = None
    dtypes: tuple[str, ...] = ()

    def run(items: list[_core.Item]) -> list[tuple[_core.Item, str]]:
        nonlocal structure, dtypes
        with session.active(), creation.intercepted():
            structure, results = _call(function, callee, list(map(argument, items, arguments)))
            described = list(map(result, results))
        _raise_if_swallowed(session.refusals)
        dtypes = tuple(dtype for _, _, dtype in described)
        return [(item, stored) for item, stored, _ in described]

    inputs = [(name, x.shape, x.dtype) for name, x in zip(callee.names, arguments, strict=True)]
    try:
        program = _core.trace(callee.name, session.real, inputs, run)
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        _point_at_source(callee.name, function, error)
        raise
    hidden = tuple(value for _, value in session.hidden.values())
    return Recording(Trace(program, hidden, dtypes, structure), session.constants, varying)


def _call(
    function: Callable[..., Any], callee: NestedCallee, arrays: Sequence[Traced]
) -> tuple[Structure, list[Traced]]:
    found = function(*trees.unflatten(callee.structure, iter(arrays), callee.untraced))
    results: list[Any] = []
    structure = trees.flatten(found, results)
    if not results:
        raise ValueError(f"{callee.name}: it must return something")
    for x in results:
        if not (isinstance(x, (int, float, complex)) or hasattr(type(x), "__array__")):
            raise TypeError(
                f"{callee.name}: it must return arrays, or tuples, lists and dicts of them, got "
                f"{type(x).__name__}"
            )
    return structure, list(map(traced, results))


def _raise_if_swallowed(refusals: list[TypeError]) -> None:
    """The user's ``except`` would run for every item, where with real values it need not.

    A traceback starts at the frame that caught it. Libraries probe their arguments in this way.
    """
    for error in refusals:
        frame = error.__traceback__ and error.__traceback__.tb_frame
        if frame and is_users(frame) and not callers.is_installed(frame):
            raise error


def _point_at_source(name: str, function: Callable[..., Any], error: Exception) -> None:
    """Adds the innermost line of the user's own to the message, or else the function's first."""
    code = getattr(function, "__code__", None)
    place = (code.co_filename, code.co_firstlineno) if code else None
    entry: TracebackType | None = error.__traceback__
    advice = ""
    while entry is not None:
        if callers.module_of(entry.tb_frame).startswith("scipy.linalg"):
            advice = "\nscipy.linalg cannot be traced; import lanewise.compat.scipy in its place"
        if is_users(entry.tb_frame):
            place = entry.tb_frame.f_code.co_filename, entry.tb_lineno
        entry = entry.tb_next
    if place is None:
        return
    source = linecache.getline(*place).strip()
    where = f"while tracing {name}, at {place[0]}:{place[1]}{': ' * bool(source)}{source}{advice}"
    if error.args != (str(error),):  # it composes its own message, as AxisError does
        vars(error).setdefault("__notes__", []).append(where)
        return
    is_reworded = isinstance(error.__cause__, TypeError)  # by NumPy, from one of our refusals
    error.args = (f"{error.__cause__ if is_reworded else error}\n{where}",)


def inline(
    function: Callable[..., Any], callee: NestedCallee, arrays: Arrays, return_info: bool
) -> tuple[Structure, list[Traced]]:
    """One fused function within another. Axes beyond its items' are a batch, which unrolls."""
    values = list(map(traced, arrays))
    for name, x, rank in zip(callee.names, values, callee.ranks, strict=True):
        if x.ndim < rank:
            raise ValueError(
                f"{callee.name}: {name} must have at least {rank} axes, got shape {x.shape}"
            )
    structure: Structure = None

    def on_item(*items: Traced) -> list[Traced]:
        nonlocal structure
        structure, results = _call(function, callee, [x.read_only("an argument") for x in items])
        return [x.copy() for x in results]

    def with_info(*items: Traced) -> list[Traced]:
        results: list[Traced] = []

        def run() -> list[_core.Item]:
            results.extend(on_item(*items))
            return [x.as_item() for x in results]

        *found, info = _core.items.with_info(run)
        wide = _core.items.astype(info, "int64")
        return [*map(from_item, found, (x.type for x in results)), from_item(wide, INT32)]

    results = calls.unrolled(with_info if return_info else on_item, values, callee.ranks)
    return structure, results
