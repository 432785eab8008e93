"""The operators that graphs hold: `lanewise::call1` to `call4`, by their number of results.

With lists one would do, but `is_grads_batched` cannot loop over those.
"""

import functools
from typing import Any

import torch

from lanewise._adapters.convert import unwrapped
from lanewise._adapters.torch import autograd, kernels, profiling, shapes
from lanewise._adapters.torch.kernels import Request


def _run(*arguments: Any) -> Any:
    request, operands = Request.from_operator(*arguments)
    return unwrapped(request.run(operands))


def _differentiated(operator: Any, *arguments: Any) -> Any:
    """A Function calls back here with both modes off. It alone can see a tangent at any level."""
    request, operands = Request.from_operator(*arguments)
    needs_gradient = torch.is_grad_enabled() and torch._C._any_requires_grad(*operands)
    if (needs_gradient or torch._C._is_fwd_grad_enabled()) and not autograd.is_transformed():
        return unwrapped(autograd.apply_once(request, operands))
    with torch._C._AutoDispatchBelowAutograd():
        results = operator(*arguments)
    profiling.count_flops(request.name, operands, request.flags, kernels.as_tuple(results))
    return results


def _transformed(operator: Any, *arguments: Any) -> Any:
    if not autograd.is_functionalized():
        return unwrapped(autograd.apply(*Request.from_operator(*arguments)))
    return autograd.below_functionalize(operator, *arguments)


def _fake(*arguments: Any) -> Any:
    request, operands = Request.from_operator(*arguments)
    if "needs" in request.flags:
        results = [
            x.new_empty(x.shape) for i, x in enumerate(operands) if request.flags["needs"] >> i & 1
        ]
    else:
        results = [
            operands[0].new_empty(shape, dtype=getattr(torch, dtype))
            for shape, dtype in shapes.infer(
                request.name, operands, request.flags, request.return_info
            )
        ]
    return tuple(results) if len(results) > 1 else results[0]


def _define(library: torch.library.Library, count: int) -> None:
    """Not by `custom_op`, which imports Dynamo and drops tangents."""
    name = f"call{count}"
    inputs = ", ".join(f"Tensor? x{i}" for i in range(kernels.MOST_OPERANDS))
    schema = f"{name}(str name, str flags, {inputs}) -> ({', '.join(['Tensor'] * count)})"
    library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    operator = kernels.operator_for(count)
    library.impl(name, _run, "CompositeExplicitAutograd")
    library.impl(name, functools.partial(_differentiated, operator), "Autograd")
    library.impl(name, functools.partial(_transformed, operator), "FuncTorchDynamicLayerFrontMode")
    torch.library.register_fake(operator, _fake, lib=library)


_LIBRARY = torch.library.Library("lanewise", "FRAGMENT")
for _count in range(1, kernels.MOST_RESULTS + 1):
    _define(_LIBRARY, _count)
