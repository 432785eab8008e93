"""Names for the types in the public signatures."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar

#: An array of any supported framework, or nested lists. They share no base class or protocol.
Array: TypeAlias = Any
Trans: TypeAlias = Literal["N", "T", "C"]
Assume: TypeAlias = Literal["general", "positive_definite"]
Flags: TypeAlias = dict[str, Any]
Arrays: TypeAlias = tuple[Array, ...]
Function = TypeVar("Function", bound=Callable[..., Any])


def dtype_name(dtype: Any) -> str:
    """Such as "float32", for the dtype of any framework."""
    return str(dtype).rpartition(".")[2]
