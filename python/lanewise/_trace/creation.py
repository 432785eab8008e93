"""Makes `np.zeros`, `np.array` and their like give traced arrays while a function is traced.

NumPy's protocols see only calls that have a traced array among their arguments. This module sees
the rest: calls on constants, whose results the user may go on to write traced values into, and
calls on lists that hold traced values.
"""

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np

from lanewise import _core
from lanewise._trace import (  # noqa: F401 - these fill the tables of Traced
    arithmetic,
    callers,
    indexing,
    products,
    rearranging,
    session,
)
from lanewise._trace.array import (
    Traced,
    assembled,
    dispatch,
    evaluate,
    holds_traced,
    traced,
    varies,
)
from lanewise._trace.library.scalars import STAND_INS
from lanewise._trace.promotion import is_supported

_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray)
_CONSTRUCTORS = (np.zeros, np.empty, np.arange, np.ndarray.copy)
#: Written in Python, so they cannot be intercepted, but the calls that they make can.
_WRAPPERS = {inspect.unwrap(x).__code__: x for x in (np.ones, np.full, np.eye, np.identity)}
_UFUNC_METHODS = (np.ufunc.reduce, np.ufunc.accumulate, np.ufunc.outer)
_PACKAGE = "lanewise._trace."


class _Thread(threading.local):
    #: How many modules were being imported when the trace began. None outside a trace.
    imports: int | None = None


_THREAD = _Thread()


@contextlib.contextmanager
def intercepted() -> Iterator[None]:
    _install()
    outer, _THREAD.imports = _THREAD.imports, callers.imports_under_way(sys._getframe())
    try:
        yield
    finally:
        _THREAD.imports = outer


@functools.cache
def _install() -> None:
    modules = (np, np.linalg, np.fft, np.lib.stride_tricks)
    public = [x for module in modules for x in vars(module).values()]
    dispatchers = [x for x in (*public, *Traced.functions) if type(x) is type(np.sum)]
    ufuncs = [x for x in public if type(x) is np.ufunc]
    _core.intercept(
        [*{*_CONVERSIONS, *_CONSTRUCTORS, *_UFUNC_METHODS, *dispatchers, *ufuncs}], _handle
    )
    _core.intercept([*STAND_INS], _handle_scalars)


def _handle_scalars(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
    frame = sys._getframe(1)
    if kwargs or _THREAD.imports is None or not session.is_users(frame):
        return NotImplemented
    if not (_takes_traced(frame, varies(args)) and callers.is_calling(frame, function)):
        return NotImplemented
    return STAND_INS[function](*args)


def _handle(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
    frame = sys._getframe(1)
    module = callers.module_of(frame)
    is_tracer = module.startswith(_PACKAGE) and not module.startswith(f"{_PACKAGE}library")
    if is_tracer or _THREAD.imports is None:
        return NotImplemented
    kwargs = kwargs or {}
    is_ufunc = type(function) is np.ufunc or function in _UFUNC_METHODS
    is_dispatched = is_ufunc or type(function) is type(np.sum)
    has_variables = varies((args, kwargs))
    if is_dispatched and has_variables:
        if not is_ufunc:
            return dispatch(function, args, kwargs) if _only_ours(args) else NotImplemented
        if not any(type(x) in (list, tuple) and varies(x) for x in args):
            return NotImplemented
        return function(*(traced(x) if varies(x) else x for x in args), **kwargs)

    called = function
    while frame.f_code in _WRAPPERS and frame.f_back is not None and not is_dispatched:
        called, frame = _WRAPPERS[frame.f_code], frame.f_back
    if not _takes_traced(frame, has_variables):
        return NotImplemented
    if not (callers.is_calling(frame, called) or (is_ufunc and callers.is_at_operator(frame))):
        return NotImplemented
    if function in _CONVERSIONS:
        return _convert(function, *args, **kwargs)
    if is_ufunc and holds_traced((args, kwargs)):
        return NotImplemented
    # np.eye passes on its default dtype, and np.full that of its value: the user named neither.
    dtype = kwargs.get("dtype", args[1] if len(args) > 1 else None)
    is_implied = called is not function and (dtype is float or isinstance(dtype, np.dtype))
    return evaluate(function, args, kwargs, not is_implied)


def _only_ours(args: tuple[Any, ...]) -> bool:
    """Whether no other type would be asked first how to run the function."""
    return not any(hasattr(type(x), "__array_function__") for x in args if not _is_array(x))


def _is_array(value: Any) -> bool:
    return type(value) is Traced or isinstance(value, np.ndarray)


def _takes_traced(frame: FrameType, has_variables: bool) -> bool:
    """The user's code does. A library does only where it could not go on otherwise."""
    module, current = callers.module_of(frame), session.current()
    package = module.partition(".")[0]
    if package in ("lanewise", "numpy", "scipy"):
        return has_variables or module.startswith(_PACKAGE)
    if current is None or not session.is_users(frame):
        return False
    if callers.imports_under_way(frame) != _THREAD.imports:
        return False
    function = getattr(current.function, "func", current.function)  # of a functools.partial
    home = str(getattr(function, "__module__", "")).partition(".")[0]
    return has_variables or package == home or not callers.is_installed(frame)


def _convert(function: Any, *args: Any, **kwargs: Any) -> Any:
    """`np.array`, `np.asarray` and their like."""
    if not varies((args, kwargs)):
        found = evaluate(function, args, kwargs)
        is_alias = type(found) is np.ndarray and is_supported(found.dtype)
        return traced(found) if is_alias else found
    value = args[0] if args else kwargs.pop("object" if function is np.array else "a")
    dtype = args[1] if len(args) > 1 else kwargs.pop("dtype", None)
    if type(value) is not Traced and isinstance(value, (list, tuple)):
        x = assembled(value, dtype)
    elif dtype is None:
        x = traced(value)
    else:
        x = traced(value).astype(dtype, copy=function is np.array and kwargs.get("copy", True))
    found = x.rearranged(lambda array: function(array, None, *args[2:], **kwargs))
    return x if found.array is x.array else found
