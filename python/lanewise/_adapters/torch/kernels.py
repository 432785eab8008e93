"""Runs kernels on tensors: directly where they hold plain memory, else through an operator."""

import dataclasses
import itertools
import json
from typing import Any

import torch

from lanewise import _core, _cuda
from lanewise._adapters.convert import described
from lanewise._adapters.layout import batch_rank
from lanewise._declarations import operand_count
from lanewise._types import Array, Arrays, Flags, dtype_name

_to_dlpack = torch._C._to_dlpack
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
# Exported programs hold the operators' schemas, so these are fixed.
_MOST_OPERANDS, _MOST_RESULTS = 8, 4
_OPENMP = _core.find_openmp(torch._C.__file__)


@dataclasses.dataclass(slots=True)
class Request:
    """All of a call but its tensors."""

    name: str
    flags: Flags
    return_info: bool = False
    silent: bool = True

    def run(self, operands: Arrays, out: Array | None = None) -> Arrays:
        """For plain tensors. Records nothing for autograd."""
        conjugated = 0
        for i, x in enumerate(operands):
            if x is None:
                continue
            if not is_addressable(x):
                x = _addressable_copy(x.detach())
                operands = (*operands[:i], x, *operands[i + 1 :])
            conjugated |= x.is_conj() << i
            device = x.device

        def empty(shape: tuple[int, ...], dtype: str) -> Array:
            return torch.empty(shape, dtype=getattr(torch, dtype), device=device)

        head = self.name, operands, self.flags, out, self.return_info
        if device.type == "cpu":
            return _core.run_dlpack(*head, self.silent, _to_dlpack, empty, 0, conjugated, _OPENMP)
        if device.type != "cuda":
            raise ValueError(f"{self.name}: tensors must be on a CPU or a CUDA GPU, got {device}")
        _cuda.load()
        with torch.cuda.device(device):
            silent = self.silent or torch.cuda.is_current_stream_capturing()
            stream = torch.cuda.current_stream().cuda_stream
            return _core.run_dlpack(*head, silent, _to_dlpack, empty, stream, conjugated)

    def dispatch(self, operands: Arrays) -> Arrays:
        """For any tensors, in the layout that the rules take."""
        if are_plain(operands):
            return self.run(operands)
        operator, arguments = self.as_operator(operands)
        results = operator(*arguments)
        return results if isinstance(results, tuple) else (results,)

    def as_operator(self, operands: Arrays) -> tuple[Any, tuple[Any, ...]]:
        count = len(_core.infer(self.name, described(operands, hint), self.flags, self.return_info))
        text = json.dumps([self.flags, self.return_info, self.silent], default=_complex_parts)
        padding = (None,) * (_MOST_OPERANDS - len(operands))
        return OPERATORS[count], (self.name, text, *operands, *padding)

    @classmethod
    def from_operator(cls, name: str, text: str, *padded: Array) -> tuple["Request", Arrays]:
        flags, return_info, silent = json.loads(text)
        flags = {key: complex(*x) if isinstance(x, list) else x for key, x in flags.items()}
        return cls(name, flags, return_info, silent), padded[: operand_count(name)]


def _complex_parts(number: complex) -> list[float]:
    return [number.real, number.imag]


def are_plain(tensors: Arrays) -> bool:
    """Whether each is dense memory, and nothing is tracing or intercepting calls."""
    for x in tensors:
        if x is not None and not (
            type(x) in _PLAIN_TYPES
            and torch._C._has_storage(x)
            and not (x.is_meta or x.is_nested or torch._is_functional_tensor(x))
        ):
            return False
    return not (torch._C._len_torch_dispatch_stack() or torch._C._is_tracing())


def is_addressable(x: Array) -> bool:
    return not (x.is_neg() or x._is_zerotensor() or x.data_ptr() % x.element_size())


def _addressable_copy(x: Array) -> Array:
    if x._is_zerotensor():
        return torch.zeros((), dtype=x.dtype, device=x.device).expand(x.shape)
    if x.data_ptr() % x.element_size():  # as bytes, since PyTorch's own loops may crash on it
        layout = x.storage_offset(), x.shape, x.stride()
        moved = x.new_empty(0).set_(x.untyped_storage().clone(), *layout)
        moved = moved.conj() if x.is_conj() else moved
        x = torch._neg_view(moved) if x.is_neg() else moved
    return distinct(x).resolve_neg().expand(x.shape)


def distinct(x: Array) -> Array:
    """The tensor with each broadcast axis cut to length 1."""
    return x[tuple(slice(None) if stride else slice(1) for stride in x.stride())]


def hint(size: Any) -> int:
    """A size's present value, got without making a compiled graph depend on it."""
    if isinstance(size, torch.SymInt):
        return 2 if size.node.hint is None else int(size.node.hint)
    return int(size)


def _run(*arguments: Any) -> Any:
    request, operands = Request.from_operator(*arguments)
    results = request.run(operands)
    return results if len(results) > 1 else results[0]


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


def _define(count: int) -> Any:
    """With lists one operator would do, but `is_grads_batched` cannot loop over those."""
    inputs = ", ".join(f"Tensor? x{i}" for i in range(_MOST_OPERANDS))
    outputs = ", ".join(["Tensor"] * count)
    schema = f"(str name, str flags, {inputs}) -> ({outputs})"
    operator = torch.library.custom_op(
        f"lanewise::call{count}", _run, mutates_args=(), schema=schema
    )
    operator.register_fake(_fake)
    return operator


#: By the number of results.
OPERATORS = {count: _define(count) for count in range(1, _MOST_RESULTS + 1)}
