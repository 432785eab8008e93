"""Finds the variables and attributes that a function's bytecode can read."""

import dis
import functools
from types import CodeType
from typing import NamedTuple

#: Instructions that read what their operands do not name.
_OPAQUE = frozenset(("IMPORT_NAME", "LOAD_BUILD_CLASS", "LOAD_NAME", "MATCH_CLASS"))


class Path(NamedTuple):
    """An expression such as ``self.model.dt``, as far as it only takes attributes."""

    is_global: bool
    variable: str
    attributes: tuple[str, ...] = ()


class Reads(NamedTuple):
    paths: tuple[Path, ...]
    #: Every attribute that is read, of anything.
    attributes: frozenset[str]
    is_opaque: bool


@functools.lru_cache(maxsize=1024)
def reads(code: CodeType) -> Reads:
    """Of this code, and of the functions and comprehensions within it."""
    paths: list[Path] = []
    attributes: set[str] = set()
    is_opaque = is_in_path = False
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        is_opaque |= operation in _OPAQUE
        if operation in ("LOAD_ATTR", "LOAD_METHOD"):
            attributes.add(name)
            if is_in_path:
                paths[-1] = paths[-1]._replace(attributes=(*paths[-1].attributes, name))
        elif "LOAD_FAST" in operation or operation in ("LOAD_DEREF", "LOAD_GLOBAL"):
            variables = name if isinstance(name, tuple) else (name,)  # 3.13 loads two at once
            paths += [Path(operation == "LOAD_GLOBAL", variable) for variable in variables]
            is_in_path = True
        elif operation != "EXTENDED_ARG":
            is_in_path = False
            if operation == "LOAD_SUPER_ATTR":
                attributes.add(name)
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            inner = reads(nested)
            paths += [x for x in inner.paths if x.is_global or x.variable in nested.co_freevars]
            attributes |= inner.attributes
            is_opaque |= inner.is_opaque
    return Reads(tuple(dict.fromkeys(paths)), frozenset(attributes), is_opaque)
