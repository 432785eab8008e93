"""Wrappers that give a drop-in function what else PyTorch's own has: its results' strides, the
tensors that may be changed before `backward`, and its gradients at equal values."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from lanewise._adapters.torch.kernels import SHORTCUT
from lanewise._routes import bare
from lanewise.compat._fallback import require
from lanewise.compat._signs import replaced

Function = Callable[..., Any]


def is_tracked(*tensors: Tensor) -> bool:
    return torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors)


def with_strides(x: Tensor, strides: Sequence[int]) -> Tensor:
    return x if x.stride() == strides else x.new_empty_strided(x.shape, strides).copy_(x)


def by_columns(function: Function, *places: int) -> Function:
    """Makes the result column-major, or those at these places of a tuple."""

    def column_major(x: Tensor) -> Tensor:
        if x.ndim < 2 or x.mT.is_contiguous():
            return x
        return with_strides(x, torch.empty(x.mT.shape, device="meta").mT.stride())

    def laid_out(*args: Any, **kwargs: Any) -> Any:
        SHORTCUT.make_column_major(True)  # which nearly always saves the copy
        try:
            found = bare(function)(*args, **kwargs)
        finally:
            SHORTCUT.make_column_major(False)
        if not places:
            return column_major(found)
        return type(found)([column_major(x) if i in places else x for i, x in enumerate(found)])

    return laid_out


def by_side(function: Function, *places: int) -> Function:
    """PyTorch solves from the right by way of the transposes, which leaves the result row-major."""
    from_left = by_columns(function, *places)

    def laid_out(*args: Any, left: bool = True, **kwargs: Any) -> Any:
        return (from_left if left else bare(function))(*args, left=left, **kwargs)

    return laid_out


def on_a_copy(function: Function) -> Function:
    """Where our backward pass reads the operand and PyTorch's does not, so that it may change."""

    def copying(A: Tensor, *args: Any, **kwargs: Any) -> Any:
        return bare(function)(A.clone() if is_tracked(A) else A, *args, **kwargs)

    return copying


def as_factor(x: Tensor, other: Tensor) -> Tensor:
    """PyTorch's product keeps a copy of a factor whose batch it cannot view as one axis."""
    if not is_tracked(other) or x.ndim <= 2:
        return x
    if x.shape[:-2] == other.shape[:-2]:
        return x if x.ndim == 3 or x.is_contiguous() else x.clone()
    return x if other.ndim <= 2 and x.is_contiguous() else x.clone()


def real_if_tracked(function: Function) -> Function:
    """PyTorch's complex gradients of these follow other conventions."""

    def guarded(A: Tensor, *args: Any, **kwargs: Any) -> Any:
        require(not (A.is_complex() and is_tracked(A)))
        return bare(function)(A, *args, **kwargs)

    return guarded


def _has_ties(values: Tensor, zero_too: bool) -> Tensor:
    """Twice the 32 eps of the largest within which our gradients take sorted values as equal.

    Rounding splits the general problem's complex values by more: a defective pair by about √eps.
    """
    if values.is_complex():
        rounding = values.abs().amax(-1, keepdim=True) * (16 * torch.finfo(values.dtype).eps ** 0.5)
        neighbours = (values[..., None] - values[..., None, :]).abs() <= rounding[..., None]
        return torch.gt(neighbours.sum((-2, -1)), values.shape[-1])
    first, last = values[..., :1].abs(), values[..., -1:].abs()
    rounding = torch.maximum(first, last) * (64 * torch.finfo(values.dtype).eps)
    gaps = values.diff(append=torch.zeros_like(last) if zero_too else None)
    return (gaps.abs() <= rounding).any(-1)


def own_at_ties(function: Function, own: Function, place: int | None, singular: bool) -> Function:
    """PyTorch takes the matrices with equal values, or a singular value of zero, where its gradient
    is arbitrary but may be finite, and ours NaN. `place` is that of the values in the results."""

    def guarded(A: Tensor, *args: Any, **kwargs: Any) -> Any:
        if not is_tracked(A):
            return bare(function)(A, *args, **kwargs)
        alias = A.view_as(A)
        found = bare(function)(alias, *args, **kwargs)
        values = found if place is None else found[place]
        tied = _has_ties(values.detach(), singular)
        if not tied.any():
            return found
        # Our second derivatives there are NaN even if nothing uses the results.
        alias.register_hook(lambda g: g if g is None else g.masked_fill(tied[..., None, None], 0))
        if place is None:
            return replaced([found], tied, lambda a: [own(a, *args, **kwargs)], A)[0]
        return type(found)(replaced(found, tied, lambda a: own(a, *args, **kwargs), A))

    return real_if_tracked(guarded)


def unless_repeated(function: Function) -> Function:
    """For results with signs of our own. A reentrant checkpoint runs its code in a Function's
    forward pass, which turns forward mode off, and again during `backward`, perhaps unpatched."""

    def guarded(*args: Any, **kwargs: Any) -> Any:
        require(torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())
        require(torch._C._current_graph_task_id() == -1)
        return function(*args, **kwargs)

    return guarded
