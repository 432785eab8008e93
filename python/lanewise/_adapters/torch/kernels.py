"""Runs kernels on tensors: directly where they hold plain memory, else through an operator."""

import dataclasses
from types import SimpleNamespace

import torch
from torch.autograd import forward_ad

from lanewise import _core, _gpu
from lanewise._adapters.torch import profiling
from lanewise._programs import present, result_blanks, scatter
from lanewise._types import Array, Arrays

_to_dlpack = torch._C._to_dlpack
PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
OPENMP = _core.find_openmp(torch._C.__file__)


def in_forward_mode() -> bool:
    """Blind to a level that a compiled graph entered."""
    return forward_ad._current_level >= 0


def _is_capturing(gpu: int) -> bool:
    with torch.cuda.device(gpu):
        return torch.cuda.is_current_stream_capturing()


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
        empty=lambda shape, dtype, gpu: torch.empty(
            shape, dtype=dtype, device="cpu" if gpu is None else torch.device("cuda", gpu)
        ),
        is_capturing=_is_capturing,
        tracked_if=("requires_grad", True),
        is_recording=torch.is_grad_enabled,
        torch_library=torch._C.__file__,
        thread_limit=torch.get_num_threads,
    )
)


@dataclasses.dataclass(slots=True)
class Request:
    """All of a call but its tensors."""

    program: _core.Program
    return_info: bool = False
    silent: bool = True

    def run(self, operands: Arrays, out: Array | None = None) -> Arrays:
        """For plain tensors. Records nothing for autograd."""
        if not profiling.is_profiling():
            return self._run(operands, out)
        with profiling.span(self.program.name, operands):
            return self._run(operands, out)

    def _run(self, operands: Arrays, out: Array | None) -> Arrays:
        operands = addressable(operands)
        conjugated = [x is not None and x.is_conj() for x in operands]
        device = next(x for x in operands if x is not None).device

        def empty(shape: tuple[int, ...], dtype: str) -> Array:
            return torch.empty(shape, dtype=getattr(torch, dtype), device=device)

        def run(silent: bool, stream: int) -> Arrays:
            head = self.program, operands, out, self.return_info, silent
            return _core.run_dlpack(*head, _to_dlpack, empty, stream, conjugated, OPENMP)

        if device.type == "cpu":
            return run(self.silent, 0)
        if device.type != "cuda":
            raise ValueError(
                f"{self.program.name}: tensors must be on a CPU or a GPU, got {device}"
            )
        _gpu.load("hip" if torch.version.hip else "cuda")  # PyTorch calls both devices "cuda"
        with torch.cuda.device(device):
            silent = self.silent or _is_capturing(device.index)
            return run(silent, torch.cuda.current_stream().cuda_stream)

    def dispatch(self, operands: Arrays) -> Arrays:
        """For any tensors. Unless they are plain, a single call's are in the lifted layout."""
        results = SHORTCUT.run(self.program, operands, self.return_info, self.silent)
        if results is not None:
            return results
        return self.run(operands) if are_plain(operands) else self.through_operator(operands)

    def through_operator(self, operands: Arrays) -> Arrays:
        given = "".join("0" if x is None else "1" for x in operands)
        settings = self.program.text, given, self.return_info, self.silent
        found = torch.ops.lanewise.run.default(*settings, present(operands))
        if not self.program.modes:
            return tuple(found)
        return scatter(found, [x is not None for x in result_blanks(self.program, operands)])

    @classmethod
    def from_operator(
        cls, text: str, given: str, return_info: bool, silent: bool, tensors: list[Array]
    ) -> tuple["Request", Arrays]:
        if given.count("1") != len(tensors):
            raise ValueError(f"lanewise: got {len(tensors)} operands for the places {given!r}")
        request = cls(_core.Program.load(text), return_info, silent)
        return request, scatter(tensors, [x == "1" for x in given])


def addressable(operands: Arrays) -> Arrays:
    return tuple(
        [x if x is None or is_addressable(x) else _addressable_copy(x.detach()) for x in operands]
    )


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
