"""Products and contractions."""

import itertools
import math
import operator
import string
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise._trace.array import implements, plain
from lanewise._trace.library.support import as_array, into, like, promoted, reuse
from lanewise._types import Array

reuse(np, "outer tensordot")
reuse(np.linalg, "cross matmul multi_dot outer tensordot trace vecdot")


@implements(np.dot)
def dot(a: Array, b: Array, out: Array | None = None) -> Array:
    a, b = np.asarray(a), np.asarray(b)  # so that a Python integer widens a narrow one
    if not (a.ndim and b.ndim):
        return into(out, a * b)
    if max(a.ndim, b.ndim) <= 2:
        return into(out, a @ b)
    return into(out, np.tensordot(a, b, (-1, max(b.ndim - 2, 0))))


@implements(np.inner)
def inner(a: Array, b: Array, /) -> Array:
    return dot(a, np.swapaxes(b, -1, -2) if np.ndim(a) and np.ndim(b) > 1 else b)


@implements(np.vdot)
def vdot(a: Array, b: Array, /) -> Array:
    a = np.ravel(a)
    return (a.conj() if a.dtype.kind == "c" else a) @ np.ravel(b)


@implements(np.trace)
def trace(
    a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Array:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype, out)


@implements(np.kron)
def kron(a: Array, b: Array) -> Array:
    ndim = max(np.ndim(a), np.ndim(b))
    left, right = ((1,) * (ndim - np.ndim(x)) + np.shape(x) for x in (a, b))
    interleaved = [i + side for i in range(ndim) for side in (0, ndim)]
    products = np.outer(a, b).reshape(left + right).transpose(interleaved)
    return products.reshape([*map(operator.mul, left, right)])[()]


@implements(np.cross)
def cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(as_array(a), axisa, -1), np.moveaxis(as_array(b), axisb, -1)
    if not {a.shape[-1], b.shape[-1]} <= {2, 3}:
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    a, b = (x if x.shape[-1] == 3 else np.insert(x, 2, 0, -1) for x in (a, b))

    def rolled(v: Array) -> Array:
        return np.concatenate([v[..., 1:], v[..., :1]], -1)

    return np.moveaxis(rolled(a * rolled(b) - rolled(a) * b), -1, axisc)


#: An index of `einsum`: a letter, or for an axis under the ellipsis its place from the right.
Label = str | int


class _Term(NamedTuple):
    array: Array
    labels: list[Label]

    def grouped(self, *groups: Sequence[Label]) -> Array:
        """With one axis for each group of labels."""
        lengths = self.lengths()
        moved = np.transpose(self.array, [self.labels.index(i) for group in groups for i in group])
        return moved.reshape([math.prod(lengths[i] for i in group) for group in groups])

    def lengths(self) -> dict[Label, int]:
        return dict(zip(self.labels, self.array.shape, strict=True))


def _labels(subscripts: str, spare: int) -> list[Label]:
    """The ellipsis, if there is one, stands for `spare` axes."""
    before, ellipsis, after = subscripts.partition("...")
    return [*before, *range(-spare if ellipsis else 0, 0), *after]


def _parse(arguments: Sequence[Any]) -> tuple[list[_Term], list[Label]]:
    if isinstance(arguments[0], str):
        text, operands = arguments[0].replace(" ", ""), arguments[1:]
    else:  # each operand is followed by a list of numbers, and the result's may come last
        letters = string.ascii_uppercase + string.ascii_lowercase

        def spelled(numbers: Any) -> str:
            return "".join("..." if i is ... else letters[i] for i in numbers)

        text, operands = ",".join(map(spelled, arguments[1::2])), arguments[:-1:2]
        text += f"->{spelled(arguments[-1])}" if len(arguments) % 2 else ""
    inputs, arrow, output = text.partition("->")
    terms = [
        _Term(x, _labels(subscripts, x.ndim - len(subscripts) + len("...")))
        for x, subscripts in zip(map(as_array, operands), inputs.split(","), strict=True)
    ]
    if not arrow:
        output = "..." + "".join(sorted(i for i in inputs if i.isalpha() and inputs.count(i) == 1))
    spare = {i for term in terms for i in term.labels if isinstance(i, int)}
    return terms, _labels(output, len(spare))


def _without_repeats(term: _Term) -> _Term:
    for i, j in itertools.combinations(range(len(term.labels)), 2):
        if term.labels[i] == term.labels[j]:
            others = [label for k, label in enumerate(term.labels) if k not in (i, j)]
            diagonal = np.diagonal(term.array, 0, i, j)
            return _without_repeats(_Term(diagonal, [*others, term.labels[i]]))
    return term


def _summed(term: _Term, needed: Collection[Label]) -> _Term:
    axes = tuple(k for k, label in enumerate(term.labels) if label not in needed)
    if not axes:
        return term
    total = like(term.array, np.sum(term.array, axes))
    return _Term(total, [label for label in term.labels if label in needed])


def _contracted(a: _Term, b: _Term, needed: Collection[Label]) -> _Term:
    """As a stack of matrix products."""
    a, b = _summed(a, [*needed, *b.labels]), _summed(b, [*needed, *a.labels])
    batch = [i for i in a.labels if i in b.labels and i in needed]
    within = [i for i in a.labels if i not in needed]
    rows, columns = ([i for i in x.labels if i not in y.labels] for x, y in ((a, b), (b, a)))
    left, right = a.grouped(batch, rows, within), b.grouped(batch, within, columns)
    if not within:
        product = left * right
    elif len(left) == 1:
        product = left[0] @ right[0]
    elif left.shape[1] > 1 and right.shape[2] > 1:
        product = left @ right
    else:  # one pass over the stack, where matmul would record a step for each matrix
        product = like(left, np.sum(left[..., None] * right[:, None], 2))
    labels, lengths = batch + rows + columns, a.lengths() | b.lengths()
    return _Term(product.reshape([lengths[i] for i in labels]), labels)


def _contract_a_pair(terms: list[_Term], output: list[Label]) -> list[_Term]:
    """Greedily, the pair whose product is smallest."""
    lengths = {i: n for term in terms for i, n in term.lengths().items()}

    def others(pair: tuple[int, int]) -> list[_Term]:
        return [term for k, term in enumerate(terms) if k not in pair]

    def needed(pair: tuple[int, int]) -> set[Label]:
        return {*output, *(i for term in others(pair) for i in term.labels)}

    def size(pair: tuple[int, int]) -> int:
        kept = needed(pair) & {i for k in pair for i in terms[k].labels}
        return math.prod(lengths[i] for i in kept)

    i, j = pair = min(itertools.combinations(range(len(terms)), 2), key=size)
    return [_contracted(terms[i], terms[j], needed(pair)), *others(pair)]


@implements(np.einsum)
def einsum(*arguments: Any, out: Any = None, optimize: Any = False, **options: Any) -> Array:
    shape = np.einsum(*plain(arguments), optimize=len(arguments) > 4, **options).shape
    terms, output = _parse(arguments)
    arrays = [term.array for term in terms]
    dtype = options.get("dtype")
    if dtype is not None:
        arrays = [x.astype(dtype) for x in arrays]
    elif len(arrays) > 1:
        arrays = promoted(*(np.asarray(x) for x in arrays))
    terms = [_without_repeats(_Term(x, term.labels)) for x, term in zip(arrays, terms, strict=True)]
    # An axis of length 1 broadcasts, and so need not be there at all.
    terms = [
        _Term(np.squeeze(x), [i for i, n in zip(labels, x.shape, strict=True) if n != 1])
        for x, labels in terms
    ]
    while len(terms) > 1:
        terms = _contract_a_pair(terms, output)
    last = _summed(terms[0], output)
    found = last.grouped(*([i] for i in output if i in last.labels))
    return into(out, found.reshape(shape)[()])


@implements(np.einsum_path)
def einsum_path(*arguments: Any, **options: Any) -> Any:
    return np.einsum_path(*plain(arguments), **options)
