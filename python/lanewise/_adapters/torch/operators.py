"""The operators that graphs hold: `lanewise::call1` to `call4`, by their number of results.

With lists one would do, but `is_grads_batched` cannot loop over those.
"""

import functools
import itertools
from typing import Any

import torch

from lanewise import _core
from lanewise._adapters.convert import unwrapped
from lanewise._adapters.layout import batch_rank
from lanewise._adapters.torch import autograd, kernels, profiling
from lanewise._adapters.torch.kernels import Request, hint
from lanewise._types import Array, Arrays, dtype_name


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
            for shape, dtype in _infer_symbolic(request, operands)
        ]
    return tuple(results) if len(results) > 1 else results[0]


def _infer_symbolic(request: Request, operands: Arrays) -> list[tuple[list[Any], str]]:
    """Infers with a distinct integer for each size, and maps the results' sizes back."""
    rank = batch_rank(request.name, operands)
    given = [x for x in operands if x is not None]
    matrix = [size for x in given for size in x.shape[rank:]]
    for first, second in itertools.combinations(matrix, 2):
        bool(first < second or first == second)  # holds the graph to the order that the hints have
    sizes = {hint(size): size for size in matrix}
    unused = (number for number in itertools.count(2) if number not in sizes)
    batch = []
    for size in torch.broadcast_shapes(*(x.shape[:rank] for x in given)):
        batch.append(next(unused))
        sizes[batch[-1]] = size

    def stand_in(x: Array) -> tuple[list[int], str]:
        leading = [1 if hint(size) == 1 else batch[i] for i, size in enumerate(x.shape[:rank])]
        return leading + [hint(size) for size in x.shape[rank:]], dtype_name(x.dtype)

    stand_ins = [None if x is None else stand_in(x) for x in operands]
    specs = _core.infer(request.name, stand_ins, request.flags, request.return_info)
    return [([sizes.get(size, size) for size in shape], dtype) for shape, dtype in specs]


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
