from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

_Descriptions: TypeAlias = Sequence[tuple[Sequence[int], str] | None]

version: str

def set_num_threads(count: int, /) -> None: ...
def get_num_threads() -> int: ...
def backends() -> list[str]: ...
def find_openmp(library: str, /) -> bool: ...
def blas() -> str: ...
def load_backend(path: str, /) -> None: ...
def get_backend() -> str: ...
def set_backend(name: str, /) -> None: ...
def declarations() -> dict[str, tuple[Any, ...]]: ...
def input_shapes(
    name: str, flags: dict[str, Any], inputs: _Descriptions, cotangents: _Descriptions, /
) -> list[list[int]]: ...
def lift(
    name: str, operands: _Descriptions, flags: dict[str, Any], /
) -> tuple[dict[str, Any], list[str], list[str]]:
    """The flags once vectors are matrices, and the letters of each input's and result's axes."""

def call(
    name: str, operands: tuple[Any, ...], flags: dict[str, Any], out: Any, return_info: object, /
) -> Any:
    """The results, for NumPy's arrays or an open `Shortcut`'s; or None if an adapter must."""

def run_numpy(
    program: Program, operands: tuple[Any, ...], out: Any, return_info: bool, threads: int = 0
) -> Any:
    """A tuple of results; or None, with nothing done, if an array cannot be addressed."""

def run_dlpack(
    program: Program,
    operands: tuple[Any, ...],
    out: Any,
    return_info: bool,
    silent: bool,
    to_dlpack: Callable[[Any], Any],
    empty: Callable[[tuple[int, ...], str], Any],
    stream: int = 0,
    conjugated: Sequence[bool] = (),
    openmp: bool = False,
) -> tuple[Any, ...]:
    """The results, from `empty`. A blank may be a pair of a shape and the name of a type."""

class Shortcut:
    """Runs calls on eager tensors that need no conversion, and returns None for all others.

    `framework` has these attributes:
        xp: The module that names the dtypes.
        types: The tensor types, exactly. The first has DLPack's exchange table.
        obstacles: Functions without arguments. A true result declines the call.
        is_unusual: The same for a tensor.
        is_conjugated: Whether a tensor is a conjugate view. It may be None.
        empty: Makes a tensor from a shape, a dtype and the number of a GPU, or None for the CPU.
        is_capturing: Whether a graph is being captured on a GPU. None declines all GPU tensors.
        tracked_if, is_recording: A call needs autograd if a tensor has this attribute with this
            value, and the function is true.
        torch_library: None, or the path in which to find PyTorch's OpenMP and its stable ABI.
        thread_limit: None, or what returns the framework's own number of threads.
    """

    def __init__(self, framework: object, /) -> None: ...
    @staticmethod
    def make_column_major(makes: bool, /) -> None:
        """Whether the matrices that this thread's calls on PyTorch's tensors return are so."""

    def limit_threads(self, limits: bool, /) -> None:
        """Whether calls keep to `thread_limit`."""

    def open(self, record: Callable[[str, tuple[Any, ...], dict[str, Any], bool], Any], /) -> None:
        """Lets `call` take it. `record` then gets the calls that need autograd."""

    def run(
        self, program: Program, operands: tuple[Any, ...], return_info: bool, silent: bool, /
    ) -> tuple[Any, ...] | None:
        """Records nothing. A blank is a pair of a shape and a dtype."""

def open_detour(
    function: object,
    to: Callable[..., Any],
    framework: Shortcut | None,
    fewest_matrices: int,
    fewest_entries: int,
    longest_side: int,
    /,
) -> None:
    """Offers a built-in function's calls on such stacks to another, which may be NotImplemented."""

def close_detour(function: object, /) -> None: ...
def intercept(
    functions: Iterable[object], handler: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any], /
) -> None:
    """Offers a tracing thread's calls to a handler, which declines with NotImplemented."""

def guards_hold(steps: list[Any], roots: Any, /) -> bool: ...
def xla_handler(platform: str, backend: str, /) -> Any:
    """On a GPU it first loads the file `backend`. Absent from a build without XLA's header."""

class Item:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...

#: The primitives: see include/lanewise/item.h and bindings/items.cc.
items: Any

class Program:
    """See src/program/program.h."""

    @staticmethod
    def call(name: str, flags: dict[str, Any], /) -> Program: ...
    @staticmethod
    def load(text: str, /) -> Program: ...
    @property
    def text(self) -> str: ...
    @property
    def hash(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def operation(self) -> str:
        """Empty for a fused function and its derivatives."""

    @property
    def flags(self) -> dict[str, Any]: ...
    @property
    def modes(self) -> list[str]:
        """ "jvp" or "vjp" for each derivative that was taken."""

    @property
    def blanks(self) -> list[bool]:
        """Which operands are blanks."""

    @property
    def result_count(self) -> int: ...
    @property
    def tangent_count(self) -> int:
        """Of a JVP."""

    def ports(self, of_results: bool, /) -> list[tuple[tuple[int, ...], str]]:
        """The item shapes and types of a fused function's arguments, or of its results."""

    def derivative(self, mode: str, blanks: int, /) -> Program: ...
    def transposed(self) -> Program: ...
    def reads(self, moving: int, dtype: str, /) -> list[bool]: ...
    def infer(
        self, operands: _Descriptions, return_info: bool, /
    ) -> list[tuple[tuple[int, ...], str]]: ...
    def item_ranks(self, operands: _Descriptions, /) -> list[int]: ...
    def check_derivative(self, operands: _Descriptions, /) -> None: ...
    def explain(self, target: str) -> str: ...

def trace(
    name: str,
    real: str,
    arguments: Sequence[tuple[str, Sequence[int], str]],
    function: Callable[[list[Item]], Sequence[tuple[Item, str]]],
    /,
) -> Program: ...
