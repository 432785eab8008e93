"""Derivatives of functions of one item."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise._frameworks import framework_of
from lanewise._fuse import Fused, ndim_of
from lanewise._trace import control, session, trees
from lanewise._trace.captures import Wrapper

__all__ = [
    "grad",
    "hessian",
    "implicit_root",
    "jacobian",
    "jvp",
    "stop_gradient",
    "value_and_grad",
    "with_derivative",
]

Function = Callable[..., Any]
Argnums = int | Sequence[int]


class _Derivative(Wrapper):
    """Outside a fused function, it takes its arguments as one item."""

    def __init__(self, kind: str, function: Function, argnums: Argnums) -> None:
        if not callable(function):
            raise TypeError(f"{kind}: it takes a function, got {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.__name__ = f"{kind}({getattr(function, '__name__', 'function')})"
        self._kind, self._has_many = kind, isinstance(argnums, Sequence)
        self._argnums = [*map(operator.index, argnums if self._has_many else [argnums])]  # type: ignore[arg-type]
        self._fused: dict[str, Fused] = {}

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        count = len(arguments)
        places = sorted({i % count for i in self._argnums if -count <= i < count})
        if len(places) != len(self._argnums) or not places:
            raise ValueError(
                f"{self.__name__}: argnums must name different ones of its {count} positional "
                f"arguments, got {self._argnums}"
            )
        if not session.current():
            return self._on_one_item(arguments, named, places)

        def of_moving(moving: Any) -> Any:
            given = list(arguments)
            for i, x in zip(self._argnums, moving if self._has_many else [moving], strict=True):
                given[i] = x
            found = self.__wrapped__(*given, **named)
            if self._kind != "jacobian":
                _check_real_number(self.__name__, found)
            return found

        moving = tuple(arguments[i] for i in self._argnums)
        value, found = control.value_and_jacobian(
            of_moving, moving if self._has_many else moving[0]
        )
        return (value, found) if self._kind == "value_and_grad" else found

    def _on_one_item(
        self, arguments: Sequence[Any], named: dict[str, Any], moving: list[int]
    ) -> Any:
        ndim = tuple(own_ndim(x, i in moving) for i, x in enumerate(arguments))
        if named:
            return Fused(functools.partial(self, **named), ndim)(*arguments)
        if repr(ndim) not in self._fused:
            self._fused[repr(ndim)] = Fused(self, ndim)
        return self._fused[repr(ndim)](*arguments)


def _check_real_number(name: str, value: Any) -> None:
    is_nested = value is None or isinstance(value, (tuple, list, dict))
    if is_nested or np.ndim(value) or np.iscomplexobj(value):
        got = type(value).__name__ if is_nested else f"{np.result_type(value)}{[*np.shape(value)]}"
        raise TypeError(f"{name}: the function must give one real number, got {got}; use jacobian")


def own_ndim(value: Any, moves: bool) -> trees.Ndim:
    """With no batch. A count or a flag stays untraced, unless it is to be differentiated."""
    if isinstance(value, dict):
        return {key: own_ndim(x, moves) for key, x in value.items()}
    if isinstance(value, tuple):
        return tuple(own_ndim(x, moves) for x in value)
    is_array = isinstance(value, (float, complex, list)) or hasattr(value, "ndim")
    return np.ndim(value) if is_array or (moves and isinstance(value, int)) else None


def _derivative(kind: str, function: Function, argnums: Argnums) -> Function:
    found = _Derivative(kind, function, argnums)
    return Fused(found, ndim_of(function)) if isinstance(function, Fused) else found


def grad(function: Function, argnums: Argnums = 0) -> Function:
    """Return the gradient of a function that gives one real number.

    That of a fused function is fused too. That of any other takes one item, inside a fused function
    or outside. A complex gradient is ∂/∂re + i ∂/∂im.

    Shapes:
        Those of argument `argnums`, which may be nested. Several `argnums` give a tuple.

    Failure:
        That of the function.

    Derivative:
        Of any order.

    >>> import lanewise as lw
    >>> energy = lw.fuse(lambda x: x @ x / 2, ndim=1)
    >>> lw.grad(energy)([[1.0, 2.0], [3.0, 4.0]])
    array([[1., 2.],
           [3., 4.]])
    """
    return _derivative("grad", function, argnums)


def value_and_grad(function: Function, argnums: Argnums = 0) -> Function:
    """Return a function that gives the value and then its `grad`, in one pass.

    >>> import lanewise as lw
    >>> lw.value_and_grad(lw.fuse(lambda x: x**3, ndim=0))([1.0, 2.0])
    (array([1., 8.]), array([ 3., 12.]))
    """
    return _derivative("value_and_grad", function, argnums)


def jacobian(function: Function, argnums: Argnums = 0) -> Function:
    """Return the Jacobian of a function, under the terms of `grad`.

    It takes a pass for each column, or in reverse for each row if there are fewer. The passes share
    the function's own steps and factorisations. The result or the argument may be complex, but not
    both.

    Shapes:
        The result's, followed by the argument's. It nests as the result does, and then as the
        argument does.

    >>> import numpy as np, lanewise as lw
    >>> lw.jacobian(lambda x: x * x[0])(np.array([2.0, 3.0]))
    array([[4., 0.],
           [3., 2.]])
    """
    return _derivative("jacobian", function, argnums)


def hessian(function: Function, argnums: Argnums = 0) -> Function:
    """Return the `jacobian` of the Jacobian, with respect to real arguments.

    >>> import numpy as np, lanewise as lw
    >>> lw.hessian(lambda x: x[0] ** 2 * x[1])(np.array([2.0, 3.0]))
    array([[6., 4.],
           [4., 0.]])
    """
    return jacobian(jacobian(function, argnums), argnums)


def jvp(function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """Return ``function(*primals)``, and its derivative along `tangents`.

    A fused function takes batches, and any other one item.

    Shapes:
        The tangents are like the primals. One of None leaves its argument constant.

    >>> import lanewise as lw
    >>> lw.jvp(lw.fuse(lambda x: x**3, ndim=0), ([1.0, 2.0],), (1.0,))
    (array([1., 8.]), array([ 3., 12.]))
    """
    if not isinstance(primals, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise TypeError("jvp: primals and tangents must be tuples, with an entry for each argument")
    primals, tangents = tuple(primals), tuple(tangents)
    if not isinstance(function, Fused):
        if session.current():
            return _jvp(function, primals, tangents)
        ndim = own_ndim(primals, True)
        return Fused(functools.partial(_jvp, function), (ndim, ndim))(primals, tangents)  # type: ignore[no-any-return]
    if "_jvp" not in vars(function):
        both = (ndim_of(function),) * 2
        vars(function)["_jvp"] = Fused(functools.partial(_jvp, function), both)
    return vars(function)["_jvp"](primals, tangents)  # type: ignore[no-any-return]


def _jvp(function: Function, primals: Any, tangents: Any) -> tuple[Any, Any]:
    """An argument whose tangent is None is passed on as it is."""
    if len(primals) != len(tangents):
        raise ValueError(f"jvp: got {len(primals)} primals, but {len(tangents)} tangents")

    def of_moving(moving: Any) -> Any:
        return function(*(x if y is None else y for x, y in zip(primals, moving, strict=True)))

    moving = tuple(None if d is None else x for x, d in zip(primals, tangents, strict=True))
    return control.jvp(of_moving, moving, tangents)


def stop_gradient(x: Any) -> Any:
    """Return `x`, which may be nested, as a constant to every derivative.

    >>> import lanewise as lw
    >>> lw.grad(lambda x: x * lw.stop_gradient(x))(3.0)
    array(3.)
    """
    if session.current():
        return control.stop_gradient(x)
    structure, leaves = trees.taken_apart(x)
    return trees.put_together(structure, [*map(_detached, leaves)])


def with_derivative(value: Any, surrogate: Any) -> Any:
    """Return `value` with the derivatives of `surrogate`, in a fused function.

    What only the surrogate needs is computed only for a derivative.

    Shapes:
        The two nest alike, and have the same shapes.

    >>> import numpy as np, lanewise as lw
    >>> lw.value_and_grad(lambda x: lw.with_derivative(np.round(x), x) ** 2)(2.75)
    (array(9.), array(6.))
    """
    if session.current():
        return control.with_derivative(value, surrogate)
    ndim = own_ndim(value, True)
    return Fused(with_derivative, (ndim, ndim))(value, surrogate)


def implicit_root(function: Function, x: Any) -> Any:
    """Return `x`, a root of `function`, with the derivatives of the implicit function theorem.

    They are with respect to the traced values that the function closes over, and replace those of
    whatever found `x`. The function runs only for a derivative. It is for use in a fused function.

    Shapes:
        `x` is a real array of up to 1,024 entries, and the function gives as many.

    Derivative:
        Of any order. NaN where the function's Jacobian is singular.

    >>> import lanewise as lw
    >>> lw.grad(lambda a: lw.implicit_root(lambda x: x * x - a, 2.0))(4.0)
    array(0.25)
    """
    return control.implicit_root(function, x) if session.current() else x


def _detached(x: Any) -> Any:
    if framework_of(x) == "jax":
        import jax

        return jax.lax.stop_gradient(x)
    return x.detach() if framework_of(x) in ("torch", "paddle") else x
