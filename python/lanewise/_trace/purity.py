"""Which of other libraries' objects are known to give equal results for equal arguments."""

import logging
import sys
import types
from typing import Any

import numpy as np

#: Other libraries' code is the user's own, and is searched for what it captures.
_FOREIGN = sys.stdlib_module_names | {"cupy", "dask", "jax", "jaxlib", "paddle", "torch"}
_FOREIGN |= {"lanewise", "ml_dtypes", "numpy", "scipy"}
#: A module is pure if the longest of these that it lies within is.
_IS_PURE = dict.fromkeys(
    """_collections _functools _operator _warnings abc builtins cmath collections copy enum
    fractions itertools lanewise math ml_dtypes numbers numpy operator types typing warnings
    scipy._lib scipy.constants scipy.fft scipy.integrate scipy.interpolate scipy.linalg
    scipy.signal scipy.special""".split(),  # noqa: SIM905
    True,
) | dict.fromkeys(["lanewise._config", "numpy.ctypeslib", "numpy.random"], False)
#: Members of pure modules that read files, clocks, settings, or attributes by a computed name.
_IMPURE = frozenset(
    """DataSource __import__ attrgetter compile datetime64 dir eval exec fromfile fromregex
    genfromtxt get_printoptions getattr geterr globals hasattr hash id input load loadtxt locals
    memmap methodcaller open open_memmap vars""".split()  # noqa: SIM905
)
_HEAP_TYPE = 1 << 9  # Py_TPFLAGS_HEAPTYPE
_C_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, type(np.sum), type)
#: Objects of these types have no state that can enter a result.
_STATELESS = (
    *(*_C_METHODS, types.ClassMethodDescriptorType),
    *(np.dtype, np.finfo, np.iinfo, logging.Logger),
    *map(type, (np.r_, np.c_, np.s_, np.mgrid, np.ogrid)),
)


def is_foreign(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _FOREIGN


def is_users_class(kind: type) -> bool:
    """Whether the user wrote it in Python. An extension's instances have state that is hidden."""
    members = vars(kind)
    return (
        bool(kind.__flags__ & _HEAP_TYPE)
        and not is_foreign(str(kind.__module__))
        and getattr(members.get("__new__"), "__self__", None) is not kind
        and not any(type(x) in _C_METHODS and x.__objclass__ is kind for x in members.values())
    )


def home(function: types.FunctionType) -> str:
    """The module that defines it. `functools.wraps` overwrites `__module__`."""
    return str(function.__globals__.get("__name__"))


def _is_pure_module(module: str | None) -> bool:
    while module and module not in _IS_PURE:
        module = module.rpartition(".")[0]
    return _IS_PURE.get(module or "", False)


def is_pure(value: Any) -> bool:
    kind = type(value)
    if kind is np.ufunc:
        return not value.__name__.endswith("(vectorized)")  # as `frompyfunc` names its results
    if issubclass(kind, _STATELESS):
        return True
    if not (issubclass(kind, _FUNCTIONS) or kind.__name__ == "cython_function_or_method"):
        return False
    if kind is types.FunctionType and not _is_pure_module(home(value)):
        return False
    if kind is types.BuiltinFunctionType and not isinstance(
        value.__self__, (types.ModuleType, types.NoneType)
    ):
        return False  # a method, which is as pure as its object
    name = value.__qualname__
    is_closure = "<locals>" in name and not value.__module__.startswith("lanewise")
    return _is_pure_module(value.__module__) and name not in _IMPURE and not is_closure


def implied_attributes(function: Any) -> tuple[str, ...]:
    """Those that a pure function may read of its arguments, as `np.sum(x)` calls `x.sum`."""
    if function is type:
        return ("__class__",)
    return ("__repr__",) if function in (repr, str) else (getattr(function, "__name__", ""),)
