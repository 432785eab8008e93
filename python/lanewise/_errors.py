"""Exceptions."""

import functools
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import numpy.typing as npt

from lanewise._types import Function


class LinAlgError(np.linalg.LinAlgError):
    """Some matrices of a batch failed: they are singular, say, or not positive definite.

    Attributes:
        index: The batch index of the first matrix that failed.
        info: What ``return_info=True`` would have given, as a NumPy array. ``info[index]`` says
            where or why the first one failed.
    """

    __module__ = "lanewise"

    def __init__(self, message: str, index: Sequence[int] = (), info: npt.ArrayLike = 0) -> None:
        super().__init__(message)
        self.index = tuple(index)
        self.info: npt.NDArray[np.int32] = np.array(info, np.int32)

    @classmethod
    def _from_report(
        cls, message: str, index: Sequence[int], batch_shape: Sequence[int], info: bytes
    ) -> "LinAlgError":
        return cls(message, index, np.frombuffer(info, np.int32).reshape(batch_shape))


def refuses_lower(function: Function) -> Function:
    """For a function with the flag `upper`, where SciPy and JAX have its opposite."""

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        if "lower" in kwargs:
            raise TypeError(
                f"{function.__name__}: there is no flag lower; "
                f"write upper={not kwargs['lower']} for lower={kwargs['lower']}"
            )
        return function(*args, **kwargs)

    return cast(Function, checked)
