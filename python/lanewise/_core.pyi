from collections.abc import Callable, Sequence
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
def infer(
    name: str, operands: _Descriptions, flags: dict[str, Any], return_info: bool, /
) -> list[tuple[tuple[int, ...], str]]:
    """The shapes and types of the results, from those of the operands."""

def lift(
    name: str, operands: _Descriptions, flags: dict[str, Any], /
) -> tuple[dict[str, Any], list[str], list[str]]:
    """The flags once vectors are matrices, and the letters of each input's and result's axes."""

def record(
    name: str,
    operands: _Descriptions,
    flags: dict[str, Any],
    moving: Sequence[bool],
    cotangents: Sequence[bool] | None,
    kept: bool,
    /,
) -> tuple[list[Any], list[Any], list[Any]]:
    """The nodes, steps and outputs of a call's tangents or, with `cotangents`, its gradients."""

def call(
    name: str, operands: tuple[Any, ...], flags: dict[str, Any], out: Any, return_info: object, /
) -> Any:
    """The results, by `run_numpy` or an open `Shortcut`; or None if an adapter must do the work."""

def run_numpy(
    name: str, operands: tuple[Any, ...], flags: dict[str, Any], out: Any, return_info: bool
) -> Any:
    """The results; or None, with nothing done, if an operand or `out` first needs converting."""

def run_dlpack(
    name: str,
    operands: tuple[Any, ...],
    flags: dict[str, Any],
    out: Any,
    return_info: bool,
    silent: bool,
    to_dlpack: Callable[[Any], Any],
    empty: Callable[[tuple[int, ...], str], Any],
    stream: int = 0,
    conjugated: int = 0,
    openmp: bool = False,
) -> tuple[Any, ...]:
    """The results, from `empty`. `conjugated` is a mask of the operands to read as conjugates."""

class Shortcut:
    """Runs calls on eager CPU tensors that need no conversion, and returns None for all others.

    `framework` has these attributes:
        xp: The module that names the dtypes.
        types: The tensor types, exactly. The first has DLPack's exchange table.
        obstacles: Functions without arguments. A true result declines the call.
        is_unusual: The same for a tensor.
        is_conjugated: Whether a tensor is a conjugate view. It may be None.
        empty: Makes a tensor from a shape and a dtype.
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
        self,
        name: str,
        operands: tuple[Any, ...],
        flags: dict[str, Any],
        return_info: bool,
        silent: bool,
        /,
    ) -> tuple[Any, ...] | None:
        """Records nothing. In a `_vjp` row, an input that is not read may be a `Blank`."""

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
def xla_handler(platform: str, backend: str, /) -> Any:
    """On a GPU it first loads the file `backend`. Absent from a build without XLA's header."""

class Item:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    def at(self, axis: int, position: int, /) -> Item: ...
    def sliced(self, axis: int, start: int, count: int, step: int, /) -> Item: ...
    def reshaped(self, shape: Sequence[int], /) -> Item: ...
    def broadcast_to(self, shape: Sequence[int], /) -> Item: ...

#: The functions of include/lanewise/item.h, by NumPy's names.
items: Any

def constant(values: Any, /) -> Item: ...
def call_on_items(
    name: str, operands: Sequence[Item | None], flags: dict[str, Any], place: str, /
) -> list[Item]: ...

class Routine:
    #: Each result's item shape and type, and the argument to whose batch it is summed, or -1.
    @property
    def results(self) -> list[tuple[tuple[int, ...], str, int]]: ...
    def tangents(self, moving: Sequence[bool], /) -> Routine: ...
    def gradients(self, moving: Sequence[bool], seeded: Sequence[bool], /) -> Routine: ...
    def explain(self, on_cpu: bool, /) -> str: ...
    def publish(self, key: str, /) -> None: ...
    def run(
        self,
        operands: Sequence[Any],
        return_info: bool,
        silent: bool,
        to_dlpack: Callable[[Any], Any] | None,
        empty: Callable[[tuple[int, ...], str], Any],
        stream: int = 0,
        conjugated: Sequence[bool] = (),
        openmp: bool = False,
        threads: int = 0,
    ) -> tuple[Any, ...]: ...

def trace(
    name: str,
    arguments: Sequence[tuple[str, Sequence[int], str]],
    function: Callable[[list[Item]], list[Item]],
    /,
) -> Routine: ...
