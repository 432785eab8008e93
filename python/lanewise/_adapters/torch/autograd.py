"""Hands the derivatives to autograd, forward mode and torch.func."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._functorch.autograd_function import custom_function_call
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch.autograd import forward_ad
from torch.utils._pytree import tree_map_only

from lanewise._adapters import layout
from lanewise._adapters.torch import shapes
from lanewise._adapters.torch.kernels import PLAIN_TYPES, SHORTCUT, Request, in_forward_mode
from lanewise._operands import unwrapped
from lanewise._programs import (
    Residuals,
    is_single_call,
    residuals_for,
    residuals_of_call,
    saving,
    without_saved,
)
from lanewise._types import Array, Arrays, Flags, dtype_name

is_transformed = torch._C._are_functorch_transforms_active


def is_tracked(operands: Arrays) -> bool:
    """Whether a call on these may be differentiated or mapped."""
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*operands):
        return True
    return is_transformed() or in_forward_mode()


def apply(request: Request, operands: Arrays) -> Arrays:
    """A differentiable call. A single call is in the lifted layout, unless tensors are plain."""
    if is_transformed() and not is_functionalized():
        return tuple(_Transformable.apply(request, *operands))
    if is_transformed() or torch._C._is_tracing():  # neither can record a Function
        return request.through_operator(operands)
    if any(map(_is_grad_batch, operands)):
        return _over_grad_batch(request, operands)
    program = request.program
    saves = saving(program, operands[0]) if _may_save(operands[0]) else program
    results: Arrays = Function.apply(Request(saves, request.return_info, request.silent), *operands)
    return results if saves is program else without_saved(program, results, request.return_info)


def record(name: str, operands: Arrays, flags: Flags, return_info: bool) -> Any:
    """For the shortcut's tensors, in any layout."""
    first, needs = operands[0], tuple([x is not None and x.requires_grad for x in operands])
    residuals = residuals_of_call(name, needs, first.dtype, *flags.items())
    program = residuals.program
    if residuals.can_save and first.ndim and saving(program, first) is not program:
        return unwrapped(apply(Request(program, return_info, False), operands))
    found = _apply_directly((residuals, return_info), *operands)
    return found[0] if len(found) == 1 else found


def blank_like(x: Array) -> Array:
    return x.new_empty((*x.shape, 0))


def is_functionalized() -> bool:
    functorch = torch._C._functorch
    return functorch.peek_interpreter_stack().key() == functorch.TransformType.Functionalize


def below_functionalize(operator: Any, *arguments: Any) -> Any:
    """Passes a call on to the next transform, since our operators change no operand."""
    interpreter: Any = retrieve_current_functorch_interpreter()
    api: Any = torch._subclasses.functional_tensor.FunctorchFunctionalizeAPI(interpreter)
    # What the pullback of `vjp` saved is still wrapped for a transform that has ended.
    alive = tree_map_only(torch.Tensor, torch._C._functorch.unwrap_if_dead, arguments)
    inner = api.unwrap_tensors(alive)
    with api.redispatch_to_next():
        return api.wrap_tensors(operator(*inner))


def let_functionalize_pass(function: Any) -> Any:
    """PyTorch has no rule for a Function inside `grad` or `jvp` inside `functionalize`. This adds
    one for this Function alone."""
    rules, key = (
        custom_function_call.functorch_table,
        torch._C._functorch.TransformType.Functionalize,
    )
    for_others = rules[key]

    def rule(interpreter: Any, called: Any, *arguments: Any) -> Any:
        if called is function:
            return below_functionalize(function.apply, *arguments)
        return for_others(interpreter, called, *arguments)

    rules[key] = rule
    return function


def _is_grad_batch(x: Array) -> bool:
    return x is not None and torch._C._functorch.is_legacy_batchedtensor(x)


def _over_grad_batch(request: Request, operands: Arrays, level: int = 1) -> Arrays:
    """For the older vmap behind `is_grads_batched`, whose tensors hide their graph from a Function.

    It has no way to ask a tensor for its levels, but expands one along a level that it lacks.
    """

    def peeled(x: Array, size: int) -> Array:
        return torch._remove_batch_dim(x, level, size, 0)

    if not any(map(_is_grad_batch, operands)):
        return apply(request, operands)
    has_level = [_is_grad_batch(x) and len(peeled(x, 1)) == len(peeled(x, 2)) for x in operands]
    if not any(has_level):
        return _over_grad_batch(request, operands, level + 1)
    given = tuple(peeled(x, 1) if has else x for x, has in zip(operands, has_level, strict=True))
    axes = [0 if has else None for has in has_level]
    run = functools.partial(_over_grad_batch, level=level + 1)
    found = zip(*_mapped(request, run, given, axes, len(given[axes.index(0)])), strict=True)
    return tuple(x if axis is None else torch._add_batch_dim(x, 0, level) for x, axis in found)


def _mapped(
    request: Request,
    run: Callable[[Request, Arrays], Arrays],
    operands: Arrays,
    axes: Sequence[int | None],
    size: Any,
) -> tuple[Arrays, tuple[int | None, ...]]:
    program, padding = request.program, None
    pairs = zip(operands, axes, strict=True)
    operands = tuple(x if axis is None else x.movedim(axis, 0) for x, axis in pairs)
    if not is_single_call(program):  # so its operands' batch axes may be of any count
        extent = shapes.extent_for(operands)
        own = [
            None
            if x is None
            else ([*map(extent, x.shape[axis is not None :])], dtype_name(x.dtype))
            for x, axis in zip(operands, axes, strict=True)
        ]
        ranks = [
            len(x[0]) - n if x else 0 for x, n in zip(own, program.item_ranks(own), strict=True)
        ]
        padding = [max(ranks) - rank for rank in ranks]
    silent = functools.partial(run, dataclasses.replace(request, silent=True))
    return layout.mapped(program, silent, operands, axes, size, torch, padding)


def _primal_of(x: Array) -> Array:
    return x if x is None or _is_grad_batch(x) else forward_ad.unpack_dual(x, level=0).primal


def _may_save(first: Array) -> bool:
    """Not for an expanded matrix, whose factors would be stored once for each copy; nor if asking
    would fix a size that an exported program is to leave open."""
    if type(first) not in PLAIN_TYPES and shapes.must_stay_open(first.shape):
        return False
    pairs = zip(first.stride(), first.shape, strict=True)
    return torch.is_grad_enabled() and first.ndim and all(stride or n == 1 for stride, n in pairs)


def _remember(ctx: Any, residuals: Residuals, operands: Arrays, outputs: Arrays) -> None:
    """Of an operand that is not kept, a pair of its shape and type stands for its blank."""
    ctx.tape = residuals, [None if x is None else (x.shape, x.dtype) for x in operands]
    ctx.save_for_backward(*residuals.keep((*operands, *outputs, None)))
    ctx.save_for_forward(*operands, *outputs)  # only until the call returns
    ctx.set_materialize_grads(False)
    if len(outputs) > residuals.shown:
        ctx.mark_non_differentiable(*outputs[residuals.shown :])


def _remember_request(ctx: Any, request: Request, operands: Arrays, outputs: Arrays) -> None:
    needs = tuple([x is not None and x.requires_grad for x in operands])
    _remember(ctx, residuals_for(request.program, needs, operands[0].dtype), operands, outputs)


class Function(torch.autograd.Function):
    """For plain autograd, where a separate `setup_context` would cost more than a small solve."""

    @staticmethod
    def forward(ctx: Any, request: Request, *operands: Array) -> Arrays:
        outputs = request.dispatch(operands)
        _remember_request(ctx, request, operands, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Array) -> Arrays:
        residuals, blanks = ctx.tape
        for some in gradients:
            if some is not None:
                break
        else:
            return (None,) * (1 + len(blanks))
        given = [*ctx.saved_tensors]
        for i in residuals.unread:
            given[i] = blanks[i]
        given += (*gradients, None, None)[: residuals.result_count]
        given += residuals.wanted((*blanks, None))
        found = (
            None if torch.is_grad_enabled() else SHORTCUT.run(residuals.vjp, (*given,), False, True)
        )
        if found is None:
            # Not by `new_empty`, whose blanks a vmap over the gradients would give another axis.
            empty = functools.partial(torch.empty, device=some.device)
            operands = [empty((*x[0], 0), dtype=x[1]) if type(x) is tuple else x for x in given]
            found = apply(Request(residuals.vjp), tuple(operands))
        return None, *found

    @staticmethod
    def jvp(ctx: Any, _request: None, *tangents: Array) -> Arrays:
        residuals = ctx.tape[0]
        program, count = residuals.program, residuals.result_count
        # PyTorch turns forward mode off in here, which would drop the tangents of any outer `jvp`.
        # With it on again, this level's own tangents must be taken off instead.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [*map(_primal_of, ctx.saved_tensors)]
            operands, outputs = primals[: len(tangents)], primals[len(tangents) :]
            results = (*outputs[: residuals.shown], *[None] * count)[:count]
            moves = [x is not None and (x.is_floating_point() or x.is_complex()) for x in results]
            if not any(moves):
                return (None,) * len(outputs)
            blanks = [blank_like(x) if has else None for x, has in zip(results, moves, strict=True)]
            known = results if is_single_call(program) else ()
            given = (*operands, *known, *tangents, *blanks)
            found = apply(Request(program.derivative("jvp", 0)), given)
        return (*found, None)[: len(outputs)]


class _Direct(Function):
    """For the shortcut, where on one small matrix each line of Python shows."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Residuals, bool], *operands: Array) -> Arrays:  # type: ignore[override]
        residuals, return_info = call
        outputs = SHORTCUT.run(residuals.program, operands, return_info, False)
        outputs = outputs or Request(residuals.program, return_info, False).run(operands)
        _remember(ctx, residuals, operands, outputs)
        return outputs


_apply_directly = super(torch.autograd.Function, _Direct).apply


@let_functionalize_pass
class _Transformable(Function):
    @staticmethod
    def forward(request: Request, *operands: Array) -> Arrays:  # type: ignore[override]
        return request.dispatch(operands)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Arrays) -> None:
        _remember_request(ctx, inputs[0], inputs[1:], output)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], request: Request, *operands: Array) -> Any:
        return _mapped(request, apply, operands, in_dims[1:], info.batch_size)
