"""The one operator that graphs hold, `lanewise::run`, and those of format 1 in terms of it."""

import json
from typing import Any

import torch

from lanewise import _core
from lanewise._adapters import layout
from lanewise._adapters.convert import described
from lanewise._adapters.torch import autograd, profiling, shapes
from lanewise._adapters.torch.kernels import Request
from lanewise._declarations import OPERATIONS, Operand
from lanewise._operands import unwrapped
from lanewise._programs import as_mask, call_of, present, result_blanks
from lanewise._types import Array, Arrays, Flags, dtype_name

#: These steps of the derivative rules have gained a last input since format 1.
_LONGER_SINCE_FORMAT_1 = ("split_modes", "join_modes", "quotient", "skew_sylvester")


def _run(*arguments: Any) -> list[Array]:
    request, operands = Request.from_operator(*arguments)
    return present(request.run(operands))


def _differentiated(*arguments: Any) -> Any:
    """A Function calls back here with both modes off. It alone can see a tangent at any level."""
    request, operands = Request.from_operator(*arguments)
    needs_gradient = torch.is_grad_enabled() and torch._C._any_requires_grad(*operands)
    if (needs_gradient or torch._C._is_fwd_grad_enabled()) and not autograd.is_transformed():
        return present(autograd.Function.apply(request, *operands))
    with torch._C._AutoDispatchBelowAutograd():
        results = _OPERATOR(*arguments)
    profiling.count_flops(request.program, operands, results)
    return results


def _transformed(*arguments: Any) -> Any:
    if autograd.is_functionalized():
        return autograd.below_functionalize(_OPERATOR, *arguments)
    return present(autograd.apply(*Request.from_operator(*arguments)))


def _fake(*arguments: Any) -> list[Array]:
    request, operands = Request.from_operator(*arguments)
    program = request.program
    if program.modes:
        return [x.new_empty(x.shape[:-1]) for x in present(result_blanks(program, operands))]
    types: Any
    if program.operation:
        types = shapes.infer(program, operands, request.return_info)
    else:
        broadcast = torch.broadcast_shapes if shapes.depend_on_data(operands) else None
        sizes = [x.shape for x in operands]
        types = layout.fused_results(program, sizes, request.return_info, broadcast)
    return [operands[0].new_empty(shape, dtype=getattr(torch, dtype)) for shape, dtype in types]


def _from_format_1(row: str, settings: str, *operands: Array) -> Any:
    """ "f_vjp" takes the inputs, results and cotangents of "f", and gives the gradients that the
    mask `needs` picks."""
    flags, return_info, silent = json.loads(settings)
    flags = {key: complex(*x) if isinstance(x, list) else x for key, x in flags.items()}
    name, needs = row.removesuffix("_vjp"), flags.pop("needs", 0)
    program, count = call_of(name, flags), len(OPERATIONS[name].inputs)
    if name in _LONGER_SINCE_FORMAT_1:
        operands = (*operands[: count - 1], None, *operands[count - 1 :])
    given = operands[:count]
    if needs:
        blanks = [autograd.blank_like(x) if needs >> i & 1 else None for i, x in enumerate(given)]
        results, cotangents = (
            (*operands, None, None)[count + i * program.result_count :][: program.result_count]
            for i in range(2)
        )
        inputs = _with_blanks(name, flags, given, cotangents)
        unread = as_mask([x is not y for x, y in zip(inputs, given, strict=True)])
        given, program = (
            (*inputs, *results, *cotangents, *blanks),
            program.derivative("vjp", unread),
        )
    request = Request(program, return_info, silent)
    return unwrapped((*present(request.through_operator(given)),))


def _with_blanks(name: str, flags: Flags, inputs: Arrays, cotangents: Arrays) -> Arrays:
    """Format 1 left out the inputs that a VJP does not read."""
    like, extent = present(cotangents)[0], shapes.extent_for((*inputs, *cotangents))
    dtype = dtype_name((like if inputs[0] is None else inputs[0]).dtype)
    sizes = _core.input_shapes(
        name, flags, described(inputs, extent), described(cotangents, extent)
    )

    def blank(operand: Operand, shape: list[int]) -> Array:
        lengths = [n if axis >= len(shape) - operand.rank else 1 for axis, n in enumerate(shape)]
        return like.new_empty((*lengths, 0), dtype=getattr(torch, operand.dtype(dtype)))

    triples = zip(inputs, OPERATIONS[name].inputs, sizes, strict=True)
    return tuple(x if x is not None or y.optional else blank(y, shape) for x, y, shape in triples)


# Not by `custom_op`, which imports Dynamo and drops tangents. Exported programs hold these schemas.
_LIBRARY = torch.library.Library("lanewise", "FRAGMENT")
_TAGS = (torch.Tag.pt2_compliant_tag,)
_LIBRARY.define(
    "run(str program, str given, bool return_info, bool silent, Tensor[] operands) -> Tensor[]",
    tags=_TAGS,
)
_OPERATOR = torch.ops.lanewise.run.default
_LIBRARY.impl("run", _run, "CompositeExplicitAutograd")
_LIBRARY.impl("run", _differentiated, "Autograd")
_LIBRARY.impl("run", _transformed, "FuncTorchDynamicLayerFrontMode")
torch.library.register_fake(_OPERATOR, _fake, lib=_LIBRARY)

for _count in range(1, 5):
    _inputs = ", ".join(f"Tensor? x{i}" for i in range(8))
    _results = ", ".join(["Tensor"] * _count)
    _LIBRARY.define(f"call{_count}(str name, str flags, {_inputs}) -> ({_results})", tags=_TAGS)
    for _key in ("CompositeImplicitAutograd", "FuncTorchDynamicLayerFrontMode"):
        _LIBRARY.impl(f"call{_count}", _from_format_1, _key)
