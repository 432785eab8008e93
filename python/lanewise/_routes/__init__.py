"""Which of a framework's functions `lanewise.patch` takes over, and for which stacks."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lanewise._errors import LinAlgError


class Route(NamedTuple):
    own: Callable[..., Any]
    #: NotImplemented leaves the call to `own`.
    ours: Callable[..., Any]
    #: Outside these bounds the framework is as fast, by the benchmark's suites for the patch.
    fewest_matrices: int
    #: Of all the matrices together.
    fewest_entries: int
    longest_side: int


def bare(function: Callable[..., Any]) -> Callable[..., Any]:
    """A drop-in function without its own way back, and any other as it is."""
    return getattr(function, "__wrapped__", function)


def attempt(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The framework deals with every failure."""
    try:
        return bare(function)(*args, **kwargs)
    except (LinAlgError, TypeError, ValueError):
        return NotImplemented
