"""Indexing by a traced mask, which selects a different number of entries in each item."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from lanewise import _core
from lanewise._trace import session
from lanewise._trace.array import Traced, from_item, traced


def refuse_selection(*_args: Any, **_kwargs: Any) -> NoReturn:
    session.refuse(
        "use x[mask] in this way, since its length differs from item to item",
        "keep the shape with np.where(mask, x, 0), or give where=mask to a reduction",
    )


def _reduction(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: self.reduced(function, *args, **kwargs)


class Selection(NDArrayOperatorsMixin):
    """``x[mask]``. It keeps every entry, and can be computed with, reduced or written back."""

    def __init__(self, values: Traced, mask: Traced, trailing: int) -> None:
        """The mask's axes are followed by `trailing` others in `values`."""
        self.values, self.mask, self.trailing = values, mask, trailing

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def where(self) -> Any:
        """The mask, as it broadcasts to the values."""
        return self.mask.reshape(self.mask.shape + (1,) * self.trailing)

    def aligned(self, operand: Any) -> Any:
        """An operand, as it broadcasts to the values."""
        if isinstance(operand, Selection):
            if (operand.mask.shape, operand.trailing) != (self.mask.shape, self.trailing):
                refuse_selection()
            return operand.under(self.mask)
        x = traced(operand)
        axis = x.ndim - self.trailing - 1
        if axis < 0:
            return x
        if x.shape[axis] != 1:
            refuse_selection()
        return x.reshape(x.shape[:axis] + (1,) * self.mask.ndim + x.shape[axis + 1 :])

    def under(self, mask: Traced) -> Traced:
        """The values, if the other mask is the same, which only the run may be able to tell."""
        if mask.as_item() == self.mask.as_item():
            return self.values
        cause = "combines entries that two different masks select"
        is_same = traced(np.all(mask == self.mask)).as_item()
        item = _core.items.require(self.values.as_item(), is_same, cause, session.users_line())
        return from_item(item, self.values.type)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        (out, *others) = options.pop("out", (None,))
        if method != "__call__" or ufunc.signature or ufunc.nout > 1 or others or options:
            refuse_selection()
        values = [self.aligned(x) for x in operands]
        if out is None:
            return Selection(ufunc(*values), self.mask, self.trailing)
        if not isinstance(out, Selection):
            refuse_selection()
        ufunc(*values, out=out.values)
        return out

    def reduced(self, function: Callable[..., Any], axis: Any = None, **options: Any) -> Any:
        first = self.values.ndim - self.trailing - self.mask.ndim
        if axis is not None:
            if axis not in (first, -self.trailing - 1) or options.get("keepdims"):
                refuse_selection()
            axis = tuple(range(first, first + self.mask.ndim))
        where = np.broadcast_to(self.where, self.values.shape)
        if function not in (np.max, np.min) or "initial" in options:
            return function(self.values, axis, where=where, **options)
        if self.dtype.kind in "fc":
            filler = -np.inf if function is np.max else np.inf
        else:
            filler = self.values.min() if function is np.max else self.values.max()
        found = function(np.where(where, self.values, filler), axis, **options)
        cause, place = "takes the extreme of no entries", session.users_line()
        item = _core.items.require(found.as_item(), self.mask.any().as_item(), cause, place)
        return from_item(item, found.type)

    sum, prod, mean, std, var = map(_reduction, (np.sum, np.prod, np.mean, np.std, np.var))
    max, min, any, all = map(_reduction, (np.max, np.min, np.any, np.all))

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.where, np.clip, np.real, np.imag) and not kwargs:
            values = function(*(x if x is None else self.aligned(x) for x in args))
            return Selection(values, self.mask, self.trailing)
        if not args or args[0] is not self:
            refuse_selection()
        return getattr(self, function.__name__, refuse_selection)(*args[1:], **kwargs)

    shape = size = property(refuse_selection)
    __array__ = __len__ = __getitem__ = __setitem__ = __bool__ = __float__ = refuse_selection
