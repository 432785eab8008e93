"""`Traced`: what a fused function has in place of NumPy's arrays and scalars.

Shapes, dtypes, layouts and errors come from NumPy itself, which first runs each operation on
placeholders: zeros that look like the operands.
"""

import operator
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

import numpy as np
import numpy.typing as npt

from lanewise import _core
from lanewise._frameworks import framework_of
from lanewise._operands import numeric
from lanewise._trace import promotion, session
from lanewise._trace.buffer import Buffer, Positions, Shift, broadcast, check_axes, reshaped
from lanewise._trace.conversions import Conversions
from lanewise._trace.methods import ArrayMethods, Flat
from lanewise._trace.promotion import Strength, Type
from lanewise._trace.session import refuse
from lanewise._types import Function

_items: promotion.Primitives = _core.items
_NUMBERS, _CONTAINERS = (int, float, complex), (list, tuple, dict)
CAPTURED = "a plain NumPy array, such as one that it closes over"


class Traced(ArrayMethods, Conversions):
    """An array of one item: a view of a buffer. It has values only if it is a constant."""

    __slots__ = (
        "__weakref__",
        "_read",
        "array",
        "buffer",
        "is_number",
        "is_scalar",
        "modulus_of",
        "shift",
    )
    #: What stands in for each ufunc, by name, and for each of NumPy's functions. Indexing is under
    #: `operator.getitem` and `operator.setitem`, what all ufuncs share is under `np.ufunc`, and the
    #: arithmetic of Python's numbers is under `operator`.
    ufuncs: ClassVar[dict[str, Callable[..., Any]]] = {}
    functions: ClassVar[dict[Any, Callable[..., Any]]] = {}

    def __init__(
        self,
        buffer: Buffer,
        array: npt.NDArray[Any],
        shift: Shift | None = None,
        is_scalar: bool = False,
    ) -> None:
        """`array` is a view of the buffer's memory, which a traced index may `shift`."""
        self.buffer, self.array, self.shift, self.is_scalar = buffer, array, shift, is_scalar
        #: Whether it stands for one of Python's own numbers.
        self.is_number = is_scalar and buffer.type.strength == Strength.PYTHON
        #: The buffer's item at the last read, and what was read.
        self._read: tuple[_core.Item | None, _core.Item] | None = None
        #: For the result of `abs`: the buffer's item when that was so, and the operand.
        self.modulus_of: tuple[_core.Item | None, Traced] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def ndim(self) -> int:
        return self.array.ndim

    @property
    def size(self) -> int:
        return self.array.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.dtype

    @property
    def is_constant(self) -> bool:
        return self.buffer.item is None and self.shift is None

    @property
    def placeholder(self) -> Any:
        """Zeros of this class, dtype, shape and layout. A constant gives its values."""
        array = self.array
        if not self.is_constant:
            array = _zeros_like(array, self.dtype)
        elif self.buffer.is_frozen:
            array = array.view()
            array.flags.writeable = False
        if not self.is_scalar:
            return array
        return array.item() if self.is_number else array[()]

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """So that `isinstance` and `np.isscalar` answer as they do for the real thing."""
        return type(self.placeholder) if self.is_scalar else np.ndarray

    def as_item(self, type: Type | None = None) -> _core.Item:
        """The present value."""
        own, buffer = self.type, self.buffer
        if self.is_constant:
            check_axes(self.shape)
            return promotion.convert_constant(self.array, own, type or own)
        if self._read is None or self._read[0] is not buffer.item or buffer.item is None:
            item = buffer.read(buffer.positions(self.array), self.shift, buffer.part(self.array))
            self._read = buffer.item, item
        return promotion.convert(self._read[1], own, type or own)

    def as_stored(self, type: Type) -> _core.Item:
        """The same, but an explicit float16 is rounded."""
        if type.name != "float16" or type.strength != Strength.EXPLICIT:
            return self.as_item(type)
        return _items.astype(self.as_item(self.type if self.type.kind == "f" else type), "float16")

    def cast(self, type: Type) -> "Traced":
        """A copy that is no constant."""
        return from_item(self.as_item(type), type, self.placeholder)

    def astype(
        self, dtype: Any, order: Any = "K", casting: Any = "unsafe", subok: bool = True,
        copy: bool = True,
    ) -> Any:  # fmt: skip
        given = self.placeholder
        given = np.asarray(given)[()] if self.is_scalar else given
        found = given.astype(dtype, order, casting, subok, copy)
        if self.is_constant:
            return _adopted(found, [self], {}, [np.dtype(dtype)])
        if found is given and not copy:
            return self
        type = promotion.explicit(dtype)
        source = self.cast(self.type.of_array)
        return from_item(source.as_stored(type), type, found)

    def read_only(self, owner: str) -> "Traced":
        """A copy that refuses writes. `owner` reads after "cannot write into"."""
        copy = self.copy("K")
        if not self.is_scalar:
            copy.buffer.owner = owner
        return copy  # type: ignore[no-any-return]

    def rearranged(self, function: Callable[[Any], Any], shift: Shift | None = None) -> Any:
        """Applies a NumPy function that only moves entries, and gives views where that does."""
        buffer = self.buffer
        if self.is_constant and shift is None:
            return evaluate(function, (self,), {})
        shift = self.shift if shift is None else shift.then(self.shift)
        positions = buffer.positions(self.array)
        found = function(self.array[()] if self.is_scalar else self.array)

        def one(array: Any, picked: Callable[[], Any]) -> Traced:
            if isinstance(array, np.ndarray) and np.may_share_memory(array, buffer.memory):
                return Traced(buffer, array, shift)
            item = buffer.read(np.asarray(picked()), shift, buffer.part(self.array))
            return from_item(item, self.type.of_array, array)

        if isinstance(found, (list, tuple)):
            parts = (one(x, lambda i=i: function(positions)[i]) for i, x in enumerate(found))  # type: ignore[misc]
            return type(found)(parts)
        return one(found, lambda: function(positions))

    def check_writable(self, is_constant_write: bool = False) -> None:
        if self.is_scalar:
            raise TypeError(f"'{self.__class__.__name__}' object does not support item assignment")
        owner = self.buffer.owner
        if not (owner or is_constant_write or self.buffer.session is session.current()):
            owner = "an array that an earlier call made"
        if not owner and self.buffer.is_frozen:
            refuse(
                "write, from inside a loop, a choice or a derivative, into an array from outside",
                "return the new value, or write into a copy",
            )
        if owner:
            refuse(
                f"write into {owner}",
                "make a copy first, with a = np.array(a), or write a = a + b for a += b",
            )
        if not self.array.flags.writeable:
            raise ValueError("assignment destination is read-only")

    def store(self, positions: Positions, shift: Shift | None, value: "Traced") -> None:
        """Writes a value, which broadcasts, at some of this array's positions."""
        buffer, part = self.buffer, self.buffer.part(self.array)
        check_axes(positions.shape)
        type = promotion.after_write(buffer.type, buffer.memory.dtype, value.type)
        item = value.as_stored(type if part is None else type.real)
        item = reshaped(item, item.shape[max(0, value.ndim - positions.ndim) :])
        shift = self.shift if shift is None else shift.then(self.shift)
        buffer.write(positions, shift, part, broadcast(item, positions.shape), type)

    def tolist(self) -> Any:
        if self.is_constant:
            return self.array.tolist()
        if self.ndim:
            return [x.tolist() for x in self]
        type = self.type
        if type.kind in "iu" and type.name != "uint64":
            type = promotion.INT64
        if type.strength == Strength.WEAK and type.name in ("int64", "float64", "complex128"):
            type = type._replace(strength=Strength.PYTHON)
        number = from_item(self.as_item(), type)
        number.is_number = True
        return number

    def view(self, *args: Any, **kwargs: Any) -> Any:
        if (args or kwargs) and not self.is_constant:
            advice = "convert it with astype, and fill a masked array first"  # np.ma takes views
            refuse("view a traced value as another type", advice)
        return self.rearranged(lambda x: x.view(*args, **kwargs))

    def __getitem__(self, key: Any) -> Any:
        return self.functions[operator.getitem](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.functions[operator.setitem](self, key, value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        return self.functions[np.ufunc](ufunc, method, operands, options)

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        return dispatch(function, args, kwargs)

    @classmethod
    def __torch_function__(
        cls, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if not varies((args, kwargs)):
            return function(*plain(args), **plain(kwargs or {}))
        raise ValueError(  # since PyTorch's operators would swallow a TypeError
            "a fused function cannot use PyTorch's functions or tensors; use NumPy's functions, "
            "and pass a tensor as an argument"
        )

    @property
    def type(self) -> Type:
        type = self.buffer.value_type
        return type if self.array.itemsize == self.buffer.memory.itemsize else type.real


def _zeros_like(array: npt.NDArray[Any], dtype: np.dtype[Any]) -> npt.NDArray[Any]:
    """Broadcast axes stay so, since they have no say in the layout of a ufunc's result."""
    distinct = array
    if array.size and 0 in array.strides:
        distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    zeros = np.empty_like(distinct, dtype)
    zeros.fill(0)
    return zeros if zeros.size == array.size else np.broadcast_to(zeros, array.shape)


def from_item(item: _core.Item, type: Type, like: Any = None) -> Traced:
    """A new array with the layout of `like`, or a scalar if that is one.

    Without `like` it is row-major, or a scalar if it has no axes.
    """
    is_array = isinstance(like, np.ndarray)
    memory = np.empty_like(like, type.dtype) if is_array else np.empty(item.shape, type.dtype)
    found = Traced(Buffer(memory, type, item), memory, None, not (is_array or item.shape))
    found._read = found.buffer.item, item
    return found


def leaves(value: Any) -> list[Any]:
    """What nested lists, tuples and dicts hold."""
    if not issubclass(type(value), _CONTAINERS):
        return [value.base if type(value) is Flat else value]
    found = []
    for each in value.values() if isinstance(value, dict) else value:
        found += leaves(each)
    return found


def holds_traced(value: Any) -> bool:
    return any(type(x) is Traced for x in leaves(value))


def varies(value: Any) -> bool:
    """Whether it holds a traced value that is no constant."""
    return any(type(x) is Traced and not x.is_constant for x in leaves(value))


def plain(value: Any) -> Any:
    """With placeholders for traced values, and so with the values of constants."""
    if type(value) in (Traced, Flat):
        return traced(value).placeholder
    if isinstance(value, dict):
        return {key: plain(x) for key, x in value.items()}
    if isinstance(value, (list, tuple)) and holds_traced(value):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return value


def rehearse(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Runs a NumPy function on placeholders, for the form of its result or for its error."""
    with np.errstate(all="ignore"):
        return function(*map(plain, args), **plain(kwargs))


def common_type(*operands: Traced, floating: bool = False) -> Type:
    dtype = np.result_type(*(x.placeholder for x in operands))
    if floating and dtype.kind not in "fc":
        dtype = np.dtype(float)
    return promotion.promoted((x.type for x in operands), dtype)


def traced(value: Any) -> Traced:
    """Any array, number or nested list. A plain array stays an alias, and is read-only."""
    if type(value) is Traced:
        return value
    if type(value) is Flat:
        return traced(value.copy())
    if type(value) in _NUMBERS:
        is_huge = isinstance(value, int) and not -(2**63) <= value < 2**64
        array = np.array(float(value) if is_huge else value)
        type_ = promotion.weak(array.dtype)._replace(strength=Strength.PYTHON)
        return Traced(Buffer(array, type_), array, None, True)
    if isinstance(value, (list, tuple)) and varies(value):
        return assembled(value)
    if framework := framework_of(value):
        refuse(
            f"close over an array of {framework}",
            "pass it as an argument, or make it a NumPy array",
        )
    array = np.asarray(numeric("fuse", "a constant", plain(value)))
    if not promotion.is_supported(array.dtype):  # bfloat16, or bytes in the other order
        array = array.astype(array.dtype.newbyteorder("=") if array.dtype.kind != "V" else "f")
    array = array.view()
    array.flags.writeable = False
    buffer = Buffer(array, promotion.weak(array.dtype), None, CAPTURED)
    return Traced(buffer, array, None, isinstance(value, (np.generic, bool)))


def assembled(nested: Any, dtype: Any = None) -> Traced:
    """What `np.array` makes of nested lists."""
    parts = [traced(x) for x in leaves(nested)]
    like = rehearse(np.array, nested, dtype)
    check_axes(like.shape)
    types = (x.type for x in parts)
    type = promotion.promoted(types, like.dtype) if dtype is None else promotion.explicit(dtype)
    read = Traced.as_item if dtype is None else Traced.as_stored
    joined = _items.concatenate([reshaped(read(x, type), (x.size,)) for x in parts], 0)
    return from_item(reshaped(joined, like.shape), type, like)


def evaluate(function: Callable[..., Any], args: Any, kwargs: Any, names_type: bool = True) -> Any:
    """Lets NumPy run a function of constants alone. New arrays become traced constants."""
    if varies((args, kwargs)):
        refuse(
            "make an array whose shape is a traced value",
            "pass the count with ndim=None, or make the longest and mask by np.arange(n) < count",
        )
    found = function(*map(plain, args), **plain(kwargs))
    operands = leaves((args, kwargs))
    named = [x for x in operands if names_type and type(x) is not Traced and _is_dtype(x)]
    return _adopted(found, operands, {}, named)


def _is_dtype(value: Any) -> bool:
    if isinstance(value, str):
        return value.startswith(("float", "complex")) or value in ("f", "d", "f4", "f8")
    return isinstance(value, (type, np.dtype))


def _adopted(found: Any, operands: list[Any], buffers: dict[int, Buffer], named: list[Any]) -> Any:
    if isinstance(found, (list, tuple)):
        parts = [_adopted(x, operands, buffers, named) for x in found]
        return getattr(type(found), "_make", type(found))(parts)
    if type(found) is not np.ndarray or not promotion.is_supported(found.dtype):
        return found
    if session.current() is None:
        return found
    type_ = promotion.explicit(found.dtype) if named else promotion.weak(found.dtype)
    for x in operands:
        if type(x) is Traced:
            memory = x.buffer.memory
            if found is x.array:
                return x
            if np.may_share_memory(found, memory):
                is_alike = found.dtype in (memory.dtype, memory.real.dtype)
                return Traced(x.buffer, found) if is_alike else found
            if memory.dtype == found.dtype and x.buffer.type.strength > type_.strength:
                type_ = x.buffer.type
        elif isinstance(x, np.ndarray):
            if found is x or np.may_share_memory(found, x):
                return found
        elif hasattr(x, "__array__") and not isinstance(x, (np.generic, type)):
            return found  # which may be that object's own array
    memory = found if found.base is None else found.base
    if type(memory) is not np.ndarray or memory.base is not None or memory.dtype != found.dtype:
        return found
    return Traced(buffers.setdefault(id(memory), Buffer(memory, type_)), found)


#: Those that take lists of arrays, which need not have one shape.
SEQUENCE_FUNCTIONS = frozenset(
    """block choose column_stack concatenate dstack einsum hstack lexsort multi_dot piecewise
    ravel_multi_index select stack vstack""".split()  # noqa: SIM905
)


def implements(*functions: Any) -> Callable[[Function], Function]:
    """Registers what stands in for NumPy's functions. None is one that this NumPy lacks."""

    def register(implementation: Function) -> Function:
        Traced.functions.update({x: implementation for x in functions if x is not None})
        return implementation

    return register


def refuse_unknown(what: str, *names: str) -> NoReturn:
    general = "write it with NumPy's other functions, or apply it outside the fused function"
    refuse(what, next((Traced.refusals[x] for x in names if x in Traced.refusals), general))


def dispatch(function: Any, args: Any, kwargs: Any) -> Any:
    """Calls one of NumPy's functions on arguments that hold traced values."""
    if not varies((args, kwargs)):
        return evaluate(function, args, kwargs)
    promotion.active_session()  # which raises if the value has escaped
    name = function.__name__
    if function not in Traced.functions:
        path = f"{function.__module__}.{name}".removeprefix("numpy.")
        refuse_unknown(f"use NumPy's {path}", path, name)
    if name not in SEQUENCE_FUNCTIONS:
        args = [_as_operand(x) for x in args]
        kwargs = {key: _as_operand(x) for key, x in kwargs.items()}
    try:
        return Traced.functions[function](*args, **kwargs)
    except TypeError as error:
        if error.__traceback__ is None or error.__traceback__.tb_next is not None:
            raise
        refuse(f"give NumPy's {name} these arguments", "leave out those that are optional")


def _as_operand(value: Any) -> Any:
    is_nested = type(value) in (list, tuple) and varies(value)
    return traced(value) if is_nested or type(value) is Flat else value
