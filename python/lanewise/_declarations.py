"""What each operation declares in C++. The adapters know no more of them than this."""

from typing import NamedTuple

from lanewise import _core
from lanewise._types import Flags


class Operand(NamedTuple):
    name: str
    #: A letter for its rows and one for its columns, or "." for an axis that it lacks.
    core: str
    #: "same", "real", "complex" or "int32", under the default flags.
    type: str
    optional: bool
    #: It broadcasts to the first result, matrix axes included.
    broadcasts: bool
    saved: bool
    #: "general", "hermitian" or "lower", under the default flags.
    structure: str
    may_be_1d: bool

    @property
    def rank(self) -> int:
        return 2 - self.core.count(".")

    @property
    def is_integer(self) -> bool:
        return self.type == "int32"

    def dtype(self, of_call: str) -> str:
        """The name of its element type, given the call's."""
        if self.type == "real":
            return {"complex64": "float32", "complex128": "float64"}.get(of_call, of_call)
        if self.type == "complex":
            return "complex128" if of_call in ("float64", "complex128") else "complex64"
        return "int32" if self.is_integer else of_call


class Operation:
    def __init__(self, name: str) -> None:
        inputs, outputs, flags, is_product, has_derivative = _DECLARED[name]
        self.inputs = tuple(map(Operand._make, inputs))
        self.results = tuple(x for x in map(Operand._make, outputs) if not x.saved)
        #: How many arrays the flag `save` appends to the results.
        self.saved = len(outputs) - len(self.results)
        #: How many of the results are floating-point. They come first.
        self.cotangents = sum(not x.is_integer for x in self.results)
        #: With their defaults.
        self.flags: Flags = flags
        self.is_product: bool = is_product
        self.has_derivative: bool = has_derivative


_DECLARED = _core.declarations()
OPERATIONS = {name: Operation(name) for name in _DECLARED}
