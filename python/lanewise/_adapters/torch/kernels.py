"""Runs kernels on tensors: directly where they hold plain memory, else through an operator."""

import dataclasses
import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch.autograd import forward_ad

from lanewise import _core, _gpu
from lanewise._adapters.convert import described
from lanewise._adapters.torch import profiling, shapes
from lanewise._declarations import OPERATIONS, operand_count
from lanewise._types import Array, Arrays, Flags

_to_dlpack = torch._C._to_dlpack
PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
# Exported programs hold the operators' schemas, so these are fixed.
MOST_OPERANDS, MOST_RESULTS = 8, 4
#: The calls of format 1 state no count of operands, and lack the last input of these steps.
_LONGER_SINCE_FORMAT_1 = ("split_modes", "join_modes", "quotient", "skew_sylvester")
OPENMP = _core.find_openmp(torch._C.__file__)


def in_forward_mode() -> bool:
    """Blind to a level that a compiled graph entered."""
    return forward_ad._current_level >= 0


#: Whether something is transforming, tracing or intercepting calls, or changing their types.
INTERCEPTORS = (
    torch._C._are_functorch_transforms_active,
    torch._C._len_torch_dispatch_stack,
    torch._C._is_torch_function_mode_enabled,
    torch._C._is_tracing,
    torch._C._is_any_autocast_enabled,
    in_forward_mode,
)
SHORTCUT = _core.Shortcut(
    SimpleNamespace(
        xp=torch,
        types=PLAIN_TYPES,
        obstacles=(*INTERCEPTORS, profiling.is_profiling),
        is_unusual=torch.Tensor.is_neg,
        is_conjugated=torch.Tensor.is_conj,
        empty=lambda shape, dtype: torch.empty(shape, dtype=dtype, device="cpu"),
        tracked_if=("requires_grad", True),
        is_recording=torch.is_grad_enabled,
        torch_library=torch._C.__file__,
        thread_limit=torch.get_num_threads,
    )
)


@dataclasses.dataclass(slots=True)
class Request:
    """All of a call but its tensors."""

    name: str
    flags: Flags
    return_info: bool = False
    silent: bool = True

    def run(self, operands: Arrays, out: Array | None = None) -> Arrays:
        """For plain tensors. Records nothing for autograd."""
        if not profiling.is_profiling():
            return self._run(operands, out)
        with profiling.span(self.name, operands):
            return self._run(operands, out)

    def _run(self, operands: Arrays, out: Array | None) -> Arrays:
        operands = addressable(operands)
        conjugated = sum(x.is_conj() << i for i, x in enumerate(operands) if x is not None)
        head = self.name, operands, self.flags, out, self.return_info
        return on_device(
            self.name,
            next(x for x in operands if x is not None).device,
            self.silent,
            lambda how: _core.run_dlpack(*head, *how, conjugated, OPENMP),
        )

    def dispatch(self, operands: Arrays) -> Arrays:
        """For any tensors. Unless they are plain, they have the layout that the rules take."""
        results = SHORTCUT.run(self.name, operands, self.flags, self.return_info, self.silent)
        if results is not None:
            return results
        if are_plain(operands):
            return self.run(operands)
        operator, arguments = self.as_operator(operands)
        return as_tuple(operator(*arguments))

    def as_operator(self, operands: Arrays) -> tuple[Any, tuple[Any, ...]]:
        count = len(
            _core.infer(
                self.name,
                described(operands, shapes.extent_for(operands)),
                self.flags,
                self.return_info,
            )
        )
        settings = [self.flags, self.return_info, self.silent, len(operands)]
        text = json.dumps(settings, default=_complex_parts)
        padding = (None,) * (MOST_OPERANDS - len(operands))
        return operator_for(count), (self.name, text, *operands, *padding)

    @classmethod
    def from_operator(cls, name: str, text: str, *padded: Array) -> tuple["Request", Arrays]:
        flags, return_info, silent, *count = json.loads(text)
        if not count and (step := name.removesuffix("_vjp")) in _LONGER_SINCE_FORMAT_1:
            last = len(OPERATIONS[step].inputs) - 1
            padded = (*padded[:last], None, *padded[last:])
        flags = {key: complex(*x) if isinstance(x, list) else x for key, x in flags.items()}
        return cls(name, flags, return_info, silent), padded[: operand_count(name)]


def on_device(
    name: str, device: Any, silent: bool, run: Callable[[tuple[bool, Any, Any, int]], Arrays]
) -> Arrays:
    """Calls `run((silent, to_dlpack, empty, stream))` with the device current."""

    def empty(shape: tuple[int, ...], dtype: str) -> Array:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=device)

    if device.type == "cpu":
        return run((silent, _to_dlpack, empty, 0))
    if device.type != "cuda":
        raise ValueError(f"{name}: tensors must be on a CPU or a GPU, got {device}")
    _gpu.load("hip" if torch.version.hip else "cuda")  # PyTorch calls both devices "cuda"
    with torch.cuda.device(device):
        silent = silent or torch.cuda.is_current_stream_capturing()
        return run((silent, _to_dlpack, empty, torch.cuda.current_stream().cuda_stream))


def addressable(operands: Arrays) -> Arrays:
    return tuple(
        [x if x is None or is_addressable(x) else _addressable_copy(x.detach()) for x in operands]
    )


def operator_for(count: int) -> Any:
    """By the number of results."""
    return getattr(torch.ops.lanewise, f"call{count}").default


def as_tuple(results: Any) -> Arrays:
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


def _complex_parts(number: complex) -> list[float]:
    return [number.real, number.imag]


def are_plain(tensors: Arrays) -> bool:
    """Whether each is dense memory, and nothing is tracing or intercepting calls."""
    for x in tensors:
        if x is not None and not (
            type(x) in PLAIN_TYPES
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
