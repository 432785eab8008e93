"""Loops and choices."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise._errors import LinAlgError
from lanewise._trace import control, session, trees
from lanewise._trace.array import varies

__all__ = ["checked", "cond", "scan", "while_loop"]


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    carry: Any,
    xs: Any,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run ``carry, y = step(carry, x)`` along the first axis of `xs`, in a fused function.

    Returns the last carry, and each `y` stacked in the place of its `x`. The step is traced once,
    whatever the length. With `reverse` it starts from the end. Outside a fused function, it is
    plain Python.

    Shapes:
        The carry, `xs` and `y` are arrays, or nested tuples and dicts of them. `y` may be None, and
        so may `xs` if there is a `length`. The carry keeps its nesting, shapes and types.

    Failure:
        A step that fails in any trip fails the item.

    Derivative:
        That of the trips. Reverse mode keeps their carries, or checkpoints if those are many.

    >>> import lanewise as lw
    >>> @lw.fuse(ndim=1)
    ... def smoothed(xs):
    ...     return lw.scan(lambda mean, x: 2 * ((mean + x) / 2,), 0.0, xs)[1]
    >>> smoothed([[4.0, 6.0, 0.0], [8.0, 0.0, 2.0]])
    array([[2., 4., 2.],
           [4., 2., 2.]])
    """
    structure, sequences = trees.taken_apart(xs)
    lengths = {*([] if length is None else [_count("scan: length", length)])}
    for x in sequences:
        if not np.shape(x):
            raise ValueError(
                "scan: each array in xs must have an axis to run along, and a list is a container "
                "of such arrays; write np.array(xs)"
            )
        lengths.add(len(x))
    if len(lengths) != 1:
        raise ValueError(f"scan: xs and length must give one length, got {sorted(lengths)}")
    (length,) = lengths
    if session.current():
        return control.scan(step, carry, xs, length, bool(reverse))  # type: ignore[no-any-return]

    def one_step(carry: Any, slices: list[Any]) -> tuple[Any, Any]:
        following, y = trees.carry_and_y(step(_copy(carry), trees.put_together(structure, slices)))
        trees.matching("scan: the next carry", carry, following)
        return following, _copy(y)

    ys = [None] * length
    for t in reversed(range(length)) if reverse else range(length):
        carry, ys[t] = one_step(carry, [x[t] for x in sequences])
    if not length:  # one step on zeros tells the shapes
        with np.errstate(all="ignore"):
            ys = [one_step(carry, [np.zeros(x.shape[1:], x.dtype)[()] for x in sequences])[1]]
    parts = zip(*(trees.taken_apart(y)[1] for y in ys), strict=True)
    stacked = [np.stack(each)[:length] for each in parts]
    return _copy(carry), trees.put_together(trees.taken_apart(ys[0])[0], stacked)


def while_loop(
    condition: Callable[[Any], Any],
    body: Callable[[Any], Any],
    carry: Any,
    max_steps: int = 10_000,
    *,
    fails: bool = True,
) -> Any:
    """Run ``carry = body(carry)`` while ``condition(carry)`` holds, in a fused function.

    Each item stops by itself. Outside a fused function, it is plain Python.

    Shapes:
        The carry is an array, or nested tuples and dicts of them, and keeps its nesting, shapes
        and types. The condition gives one truth value.

    Failure:
        An item fails if a step does, or if the condition still holds after `max_steps`. With
        ``fails=False`` it just stops there.

    Derivative:
        That of the trips that the item made.

    >>> import lanewise as lw
    >>> @lw.fuse(ndim=0)
    ... def power_past_50(x):
    ...     return lw.while_loop(lambda y: y < 50, lambda y: y * x, 1.0)
    >>> power_past_50([3.0, 10.0])
    array([ 81., 100.])
    """
    max_steps = _count("while_loop: max_steps", max_steps)
    if session.current():
        return control.while_loop(condition, body, carry, max_steps, bool(fails))
    for made in range(max_steps + 1):
        if not _one("while_loop: the condition", condition(carry)) or (
            made == max_steps and not fails
        ):
            return _copy(carry)
        if made < max_steps:
            before, carry = carry, body(_copy(carry))
            trees.matching("while_loop: the next carry", before, carry)
    raise LinAlgError(f"while_loop: it has not stopped after {max_steps} steps", info=1)


def cond(
    predicate: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """Give ``if_true(*operands)`` or ``if_false(*operands)``, by item, in a fused function.

    An item runs only its own side. Where the other is too brief to be worth skipping, it is
    computed and dropped, which shows in no result.

    Shapes:
        The predicate is one truth value. The two results nest alike, and have the same shapes.

    Failure:
        Only on the item's own side.

    Derivative:
        That of the item's own side.

    >>> import numpy as np, lanewise as lw
    >>> @lw.fuse(ndim=2)
    ... def inverse_or_zero(a):
    ...     return lw.cond(lw.det(a) != 0, lw.inv, np.zeros_like, a)
    >>> inverse_or_zero([[[4.0]], [[0.0]]]).ravel()
    array([0.25, 0.  ])
    """
    if varies(_one("cond: the predicate", predicate)):
        return control.cond(predicate, (if_true, if_false), operands)
    return (if_true if predicate else if_false)(*operands)


def checked(value: Any, info: Any, causes: Sequence[str]) -> Any:
    """Return `value`, but fail the item unless the integer `info` is 0, in a fused function.

    The error says "the item", and then ``causes[info - 1]``.

    Shapes:
        The value is an array, or nested tuples and dicts of them.

    Failure:
        As a step whose own `info` is this one, or ``len(causes) + 1`` if it has no cause.

    Derivative:
        That of the value, or NaN.

    >>> import lanewise as lw
    >>> @lw.fuse(ndim=0)
    ... def period(length):
    ...     return lw.checked(2 * length**0.5, length <= 0, ["has no length"])
    >>> period([4.0, 0.0], return_info=True)
    (array([ 4., nan]), array([   0, 1001], dtype=int32))
    """
    if isinstance(causes, str) or not all(isinstance(x, str) for x in causes):
        raise TypeError(f"checked: causes must be a list of strings, got {causes!r}")
    if np.shape(info) or np.asarray(info).dtype.kind not in "biu":
        got = f"{np.asarray(info).dtype}{[*np.shape(info)]}"
        raise TypeError(f"checked: info must be one integer, got {got}")
    if session.current():
        return control.checked(value, info, [*causes])
    if info:
        cause = causes[int(info) - 1] if 0 < info <= len(causes) else "failed"
        raise LinAlgError(f"checked: the item {cause}", info=info)
    return value


def _count(what: str, value: Any) -> int:
    if varies(value):
        session.refuse(f"give {what} a traced value", "pass it with ndim=None")
    if not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be an integer, got {value!r}")
    if not 0 <= value < 2**31:
        raise ValueError(f"{what} must be from 0 to {2**31 - 1}, got {value}")
    return operator.index(value)


def _one(what: str, value: Any) -> Any:
    if value is None or np.size(value) != 1:
        got = "None" if value is None else f"shape {np.shape(value)}; use np.any or np.all"
        raise ValueError(f"{what} must be one truth value, got {got}")
    return value


def _copy(value: Any) -> Any:
    """A step may update its carry in place, which must change no other array."""
    structure, leaves = trees.taken_apart(value)
    return trees.put_together(
        structure, [x.copy() if isinstance(x, np.ndarray) else x for x in leaves]
    )
