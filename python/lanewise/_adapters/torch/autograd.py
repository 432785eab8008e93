"""Hands the derivatives to autograd, forward mode and torch.func."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from lanewise import _derivatives
from lanewise._adapters import layout
from lanewise._adapters.torch.kernels import OPERATORS, Request
from lanewise._declarations import OPERATIONS
from lanewise._derivatives import Blank, Point
from lanewise._derivatives.algebra import Algebra
from lanewise._types import Array, Arrays, Flags, dtype_name

_is_transformed = torch._C._are_functorch_transforms_active


class _Algebra(Algebra):
    """In the spellings that both `vmap` and the older one behind `is_grads_batched` can map."""

    xp = torch

    def call(self, name: str, operands: Arrays, flags: Flags) -> Arrays:
        return apply(Request(name, flags), operands)

    def cast(self, x: Array, dtype: Any) -> Array:
        return x.to(dtype)

    def transpose(self, x: Array) -> Array:
        return x.transpose(-1, -2)

    def conj(self, x: Array) -> Array:
        if not x.is_complex():
            return x
        return x.conj() if _is_transformed() else x.conj_physical()

    def is_finite(self, x: Array) -> Array:
        return x - x == 0

    def broadcast(self, x: Array, shape: Sequence[int]) -> Array:
        return x.expand(shape)

    def concat(self, parts: list[Array], axis: int) -> Array:
        return torch.cat(parts, axis)

    def to_end(self, x: Array, axes: tuple[int, ...]) -> Array:
        return x.movedim(axes, tuple(range(-len(axes), 0)))


_ALGEBRA = _Algebra()


def _in_forward_mode() -> bool:
    """Blind to a level that a compiled graph entered."""
    return forward_ad._current_level >= 0


def is_tracked(operands: Arrays) -> bool:
    """Whether a call on these may be differentiated or mapped."""
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*operands):
        return True
    return _is_transformed() or _in_forward_mode()


def apply(request: Request, operands: Arrays) -> Arrays:
    """A differentiable call, in the layout that the rules take."""
    results: Arrays
    if _is_transformed():
        results = _Transformable.apply(request, *operands)
    elif any(_is_grad_batch(x) for x in operands):
        # Such a tensor hides its graph from a Function, though not from the operator's autograd.
        if any(_has_tangent(x) for x in operands):
            raise NotImplementedError(f"{request.name}: is_grads_batched has no forward mode")
        results = request.dispatch(operands)
    elif _should_save(request, operands[0]):
        saving = dataclasses.replace(request, flags=request.flags | {"save": True})
        results = _Function.apply(saving, *operands)
        results = (
            results[: len(OPERATIONS[request.name].results)] + results[-1:] * request.return_info
        )
    else:
        results = _Function.apply(request, *operands)
    return results


def _is_grad_batch(x: Array) -> bool:
    return x is not None and torch._C._functorch.is_legacy_batchedtensor(x)


def _has_tangent(x: Array) -> bool:
    return not (
        x is None or _is_grad_batch(x) or forward_ad.unpack_dual(x, level=0).tangent is None
    )


def _primal(x: Array) -> Array:
    return x if x is None or _is_grad_batch(x) else forward_ad.unpack_dual(x, level=0).primal


def _should_save(request: Request, first: Array) -> bool:
    """Not for an expanded matrix, whose factors would be stored once for each copy."""
    if not (
        torch.is_grad_enabled() and _derivatives.worth_saving(request.name, first, request.flags)
    ):
        return False
    return all(
        stride or size == 1 for stride, size in zip(first.stride(), first.shape, strict=True)
    )


def _remember(ctx: Any, request: Request, operands: Arrays, outputs: Arrays) -> None:
    """Keeps only what the derivatives read, so that the rest may be freed or changed in place."""
    count = len(OPERATIONS[request.name].results)
    arrays = (*operands, *outputs[:count])
    saved = outputs[count : len(outputs) - request.return_info]
    ctx.name, ctx.inputs = request.name, len(operands)
    ctx.flags = {key: value for key, value in request.flags.items() if key != "save"}
    ctx.blanks = [None if x is None else Blank(x.shape, x.dtype) for x in arrays]
    ctx.needs = tuple([x is not None and x.requires_grad for x in operands])
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*outputs[OPERATIONS[request.name].cotangents :])
    if any(ctx.needs):
        dtype = dtype_name(operands[0].dtype)
        reads = _derivatives.reads(request.name, ctx.needs, dtype, ctx.flags)
        kept = [x if read else None for x, read in zip(arrays, reads, strict=True)]
        ctx.save_for_backward(*kept, *saved)
    ctx.save_for_forward(*arrays)  # only until the call returns
    ctx.outputs = len(outputs)


def _point(ctx: Any, arrays: Arrays) -> Point:
    known = tuple([blank if x is None else x for blank, x in zip(ctx.blanks, arrays, strict=False)])
    return Point(ctx.name, known[: ctx.inputs], known[ctx.inputs :], ctx.flags)


def _pull_back(ctx: Any, outputs: Arrays) -> Arrays:
    gradients = outputs[: OPERATIONS[ctx.name].cotangents]
    some = next((g for g in gradients if g is not None), None)
    if some is None:
        return (None,) * len(ctx.needs)
    kept = ctx.saved_tensors
    differentiable = torch.is_grad_enabled() or _is_transformed() or _in_forward_mode()
    if differentiable or not OPERATIONS[ctx.name].has_derivative:
        return _derivatives.vjp(_ALGEBRA, _point(ctx, kept), gradients, ctx.needs)

    # The row takes each gradient's shape from its input, even one that it does not read.
    inputs = tuple(
        some.new_empty((), dtype=blank.dtype).expand(blank.shape) if need and x is None else x
        for x, blank, need in zip(kept, ctx.blanks, ctx.needs, strict=False)
    )
    arrays, saved = inputs + kept[ctx.inputs : len(ctx.blanks)], kept[len(ctx.blanks) :]
    request = Request(ctx.name + "_vjp", ctx.flags | {"needs": _derivatives.as_mask(ctx.needs)})
    found = request.dispatch(_derivatives.row_operands(ctx.name, arrays, saved, gradients))
    return _derivatives.scatter(found, ctx.needs)


class _Function(torch.autograd.Function):
    """For plain autograd, where a separate `setup_context` would cost more than a small solve."""

    @staticmethod
    def forward(ctx: Any, request: Request, *operands: Array) -> Arrays:
        outputs = request.dispatch(operands)
        _remember(ctx, request, operands, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Array) -> Arrays:
        return None, *_pull_back(ctx, gradients)

    @staticmethod
    def jvp(ctx: Any, _request: None, *tangents: Array) -> Arrays:
        # PyTorch turns forward mode off in here, which would drop the tangents of any outer `jvp`.
        # With it on again, this level's own tangents must be taken off instead.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = map(_primal, ctx.saved_tensors)
            at = _point(ctx, tuple(primals))
            found = _derivatives.jvp(_ALGEBRA, at, tangents)
            # Copied, since the tangent of a result must not be a view of another tensor.
            dense = [
                torch.zeros_like(x) if tangent is None else tangent.clone()
                for x, tangent in zip(at.results, found, strict=False)
            ]
        return *dense, *[None] * (ctx.outputs - len(dense))


class _Transformable(_Function):
    @staticmethod
    def forward(request: Request, *operands: Array) -> Arrays:  # type: ignore[override]
        return request.dispatch(operands)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Arrays) -> None:
        _remember(ctx, inputs[0], inputs[1:], output)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], request: Request, *operands: Array) -> Any:
        size = info.batch_size
        mapped = layout.mapped_operands(torch, request.name, operands, in_dims[1:], size)
        return layout.mapped_results(apply(dataclasses.replace(request, silent=True), mapped), size)


def _setup_operator(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.arguments = len(inputs)
    request, operands = Request.from_operator(*inputs)
    _remember(ctx, request, operands, output if isinstance(output, tuple) else (output,))


def _operator_backward(ctx: Any, *gradients: Array) -> Arrays:
    return None, None, *_pull_back(ctx, gradients), *[None] * (ctx.arguments - ctx.inputs - 2)


for _operator in OPERATORS.values():
    _operator.register_autograd(_operator_backward, setup_context=_setup_operator)
