"""The state of the trace that this thread is recording."""

import contextlib
import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np
import numpy.typing as npt

from lanewise import _core

_LIBRARIES = frozenset(
    ("lanewise", "numpy", "scipy", "torch", "jax", "paddle", "cupy", "functools", "contextlib")
)
SERIALS = itertools.count()


class Constant(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    entries: bytes


class Session:
    """One run of the user's function on traced values."""

    def __init__(
        self, function: Callable[..., Any], precision: str, varying: frozenset[int] = frozenset()
    ) -> None:
        self.function, self.precision = function, precision
        self.real = "float64" if precision == "float64" else "float32"
        #: In the order of their making.
        self.constants: list[Constant] = []
        #: The arguments that stand for the constants numbered in `varying`, with their values.
        self.hidden: dict[Constant, tuple[_core.Item, npt.NDArray[Any]]] = {}
        self._varying = varying
        self.refusals: list[TypeError] = []
        #: Buffers with lower serial numbers were made outside the loop that is being traced.
        self.first_writable = 0

    def constant(self, value: npt.NDArray[Any]) -> _core.Item:
        """From an array of bool, int64, float64 or complex128."""
        key = Constant(value.shape, value.dtype, value.tobytes())
        self.constants.append(key)
        if len(self.constants) - 1 in self._varying:
            with contextlib.suppress(ValueError):  # a custom rule's trace takes no arguments
                return self._argument(key, value)
        item: _core.Item = _core.items.constant(value)
        return item

    def _argument(self, key: Constant, value: npt.NDArray[Any]) -> _core.Item:
        if key not in self.hidden:
            item = _core.items.argument("a captured value", value.shape, value.dtype.name)
            self.hidden[key] = item, np.ndarray.copy(value)
        # Reshaping raises if the item belongs to another trace.
        found: _core.Item = _core.items.reshape(self.hidden[key][0], value.shape)
        return found

    @contextlib.contextmanager
    def freezing(self) -> Iterator[None]:
        """Meanwhile, the arrays that exist now are read-only."""
        outer, self.first_writable = self.first_writable, next(SERIALS)
        try:
            yield
        finally:
            self.first_writable = outer

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        outer, _THREAD.session = _THREAD.session, self
        try:
            yield
        finally:
            _THREAD.session = outer


class _Thread(threading.local):
    session: Session | None = None


_THREAD = _Thread()


def current() -> Session | None:
    return _THREAD.session


def is_users(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES


def users_line() -> str:
    """The innermost "file:line" of the user's own code."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and not is_users(frame):
        frame = frame.f_back
    return "" if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"


def refuse(what: str, instead: str) -> NoReturn:
    error = TypeError(f"a fused function cannot {what}; {instead}")
    if _THREAD.session is not None:
        _THREAD.session.refusals.append(error)
    raise error
