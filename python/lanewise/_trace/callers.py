"""Tells who called one of NumPy's functions, from the innermost Python frame."""

import dis
import functools
import itertools
import os
import sysconfig
from collections import ChainMap
from types import BuiltinMethodType, CodeType, FrameType, MethodDescriptorType
from typing import Any

_STANDARD_LIBRARY = os.path.join(sysconfig.get_path("stdlib"), "")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_PADDING = ("EXTENDED_ARG", "PUSH_NULL")


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def is_installed(frame: FrameType) -> bool:
    """Whether the code belongs to Python or to an installed package."""
    path = frame.f_code.co_filename
    is_package = "site-packages" in path or "dist-packages" in path
    return is_package or path.startswith((_STANDARD_LIBRARY, "<frozen"))


def imports_under_way(frame: FrameType | None) -> int:
    """How many modules' bodies are on the stack."""
    count = 0
    while frame is not None:
        count += frame.f_code.co_name == "<module>"
        frame = frame.f_back
    return count


def is_at_operator(frame: FrameType) -> bool:
    instructions = _instructions(frame.f_code)
    return instructions[_index(frame.f_code, frame.f_lasti)].opname.startswith(("BINARY", "UNARY"))


def is_calling(frame: FrameType, function: Any) -> bool:
    """Whether the frame's own code names the function in the call that it is making.

    Compiled code has no frame, so its calls seem to be its caller's. NumPy's random generators
    call `np.empty`, and would crash on anything but a real array.
    """
    variable, *attributes = _callee(frame.f_code, frame.f_lasti)
    value = ChainMap[str, Any](frame.f_locals, frame.f_globals, frame.f_builtins).get(variable)
    for name in attributes:
        value = getattr(value, name, None)
    if isinstance(function, MethodDescriptorType) and isinstance(value, BuiltinMethodType):
        is_same_name = value.__name__ == function.__name__
        return is_same_name and isinstance(value.__self__, function.__objclass__)
    return value is function


@functools.lru_cache(maxsize=256)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [*dis.get_instructions(code)]


@functools.lru_cache(maxsize=4096)
def _index(code: CodeType, offset: int) -> int:
    return sum(x.offset <= offset for x in _instructions(code)) - 1


@functools.lru_cache(maxsize=4096)
def _callee(code: CodeType, offset: int) -> tuple[str, ...]:
    """The names in the ``a.b.c`` that is called at this offset, or one empty name."""
    instructions, end = _instructions(code), _index(code, offset)
    end += instructions[end].opname == "PRECALL"
    if not instructions[end].opname.startswith("CALL"):
        return ("",)
    # From the start of the expression to the end of the call, the stack grows by the result alone.
    growth, from_offset = 0, dict[int, int]()
    for start in range(end, -1, -1):
        x = instructions[start]
        jumps = x.opcode in (*dis.hasjrel, *dis.hasjabs) and x.argval in from_offset
        rest = from_offset[x.argval] if jumps else growth
        growth = from_offset[x.offset] = rest + dis.stack_effect(x.opcode, x.arg, jump=jumps)
        if growth + (x.opname == "STORE_FAST_LOAD_FAST") >= 1:
            break
    first, *others = (x for x in instructions[start : end + 1] if x.opname not in _PADDING)
    # Python 3.13 merges a load with the load or store before it.
    variable = (
        first.argval[-1] if isinstance(first.argval, tuple) and first.argval else first.argval
    )
    if "LOAD" not in first.opname or not isinstance(variable, str):
        return ("",)
    attributes = itertools.takewhile(lambda x: x.opname in _ATTRIBUTE_LOADS, others)
    return (variable, *(x.argval for x in attributes))
