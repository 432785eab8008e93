"""What Python and other libraries get when they ask a traced array for its values."""

import operator
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

import numpy as np
import numpy.typing as npt

from lanewise._trace.session import refuse


class Conversions:
    """A mixin. A constant gives its values, and any other array says what to write instead."""

    __slots__ = ()
    #: What to write in place of a function, ufunc or attribute that cannot be traced, by name.
    refusals: ClassVar[dict[str, str]] = {}
    array: npt.NDArray[Any]

    def __getattr__(self, name: str) -> Any:
        if name in ("itemsize", "nbytes", "strides", "device"):
            return getattr(self.placeholder, name)
        if name == "flags" or (self.is_constant and not name.startswith("__") and name != "resize"):
            return getattr(self.array, name)
        is_ndarrays = hasattr(np.ndarray, name) and (name[0] != "_" or name in self.refusals)
        if not is_ndarrays:
            raise AttributeError(f"a traced array has no attribute {name!r}")
        instead = self.refusals.get(name, "return the array, and use that on the result")
        raise AttributeError(f"a fused function cannot use an array's {name}; {instead}")

    def __repr__(self) -> str:
        return repr(self.array) if self.is_constant else f"Traced({self.dtype}{list(self.shape)})"

    def __format__(self, specification: str) -> str:
        return format(self.array, specification) if self.is_constant else repr(self)

    def _values(self, what: str, instead: str) -> npt.NDArray[Any]:
        return self.array if self.is_constant else refuse(what, instead)

    def _number(self) -> npt.NDArray[Any]:
        return self._values(
            "turn a traced value into a Python number, or store one in a plain NumPy array",
            "use NumPy's or scipy.special's ufuncs, np.array([...]) for np.fromiter, and "
            "np.array(a) for a copy of a that can hold traced values",
        )

    def __bool__(self) -> bool:
        values = self._values(
            "branch on a traced value, which differs from item to item",
            "write np.where(condition, a, b), lw.cond, lw.while_loop, np.any, np.all or np.sort, "
            "and & or | for and or or",
        )
        return bool(values)

    def __float__(self) -> float:
        return float(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __index__(self) -> int:
        values = self._values(
            "count, slice or index a list by a traced value",
            "write np.array(a)[i] for a[i], and a[i + np.arange(n)] for a[i : i + n]",
        )
        return operator.index(values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        values = self._values(
            "give a traced value to a plain NumPy array or to another library",
            "write a = np.array(a) before a[i], a[...] = x or a.dot(x), and use NumPy's functions",
        )
        return values.astype(values.dtype if dtype is None else dtype, copy=bool(copy))

    def __reduce__(self) -> Any:
        return self._values("pickle a traced value", "return it").__reduce__()

    @property
    def __jax_array__(self) -> Callable[[], NoReturn]:
        if self.is_constant:
            raise AttributeError("__jax_array__")
        return lambda: refuse(
            "use JAX's functions or arrays",
            "use NumPy's functions, and pass an array as an argument",
        )
