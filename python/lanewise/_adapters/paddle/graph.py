"""Gives tensors a backward function, out of Paddle's own nodes and hooks.

A PyLayer would be simpler, but the first `backward` frees it whatever `retain_graph` says, and
`paddle.grad` then crashes on it. So the graph runs through scalars that stand in for the tensors:

    input -> link -> sum of links -> sine -> port -> result

A link is a view of an input and a result is a view of its port, but each holds other data by then.
A port's hook takes the result's gradient and passes on a mark. A link's hook trades what arrives
for the input's gradient. Marks sum to a mask of the results that had one, and the sine makes that
sum differentiable exactly if `create_graph` is set, which a hook could not otherwise tell.
Paddle runs no hook on an empty tensor, so one of those is joined by a plain sum or expansion.

Nor can a hook see `retain_graph`. But without it Paddle frees the sine's argument, so that lies in
a NumPy array, at whose end the backward function is dropped, and the operands with it. It is not
lent by DLPack, whose deleters Paddle runs under a lock that freeing an operand may need again.
"""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import paddle

from lanewise._types import Array, Arrays

# The stubs of these two are incomplete, and some are wrong.
ops: Any = paddle._C_ops
core: Any = paddle.base.core

PullBack = Callable[[Arrays, bool], Arrays]
_REAL = (paddle.float32, paddle.float64)
#: By rank, the transposition that only makes a view.
_IN_ORDER = [[*range(rank)] for rank in range(16)]
#: The bits that a float32 holds.
_MOST_MARKS = 24
_NO_AMP = core.AmpLevel.O0
_CPU = paddle.CPUPlace()


def attach(inputs: Sequence[Array], results: Arrays, pull_back: PullBack) -> list[Array]:
    """The results, tracked. `pull_back` also learns whether it must be differentiable."""
    if core._get_amp_attrs()._amp_level != _NO_AMP:
        with paddle.amp.auto_cast(enable=False):
            return attach(inputs, results, pull_back)
    if len(results) > _MOST_MARKS:
        raise ValueError(
            f"lanewise: Paddle can differentiate a call of at most {_MOST_MARKS} results"
        )
    place = inputs[0].place
    device = place.gpu_device_id() if place.is_gpu_place() else None
    junction = _Junction(len(results), pull_back)
    dtype = inputs[0].dtype
    common = dtype if dtype in _REAL else paddle.float32
    total: Any = None
    for i, x in enumerate(inputs):
        shape, dtype = x.shape, x.dtype
        if 0 in shape:
            link = ops.cast(x, common).sum()
        else:
            link = ops.transpose(x, _IN_ORDER[len(shape)])
            _scalar(0, dtype, device)._share_underline_tensor_to(link)
            link._register_grad_hook(functools.partial(junction.leave, i, shape))
            link = link if dtype == common else ops.cast(link, common)
        total = link if total is None else ops.add(total, link)
    watched = _move_to_numpy(total)
    tracked = []
    for j, y in enumerate(results):
        port, shape, dtype = ops.sin(total), y.shape, y.dtype
        if 0 in shape:
            junction.may_be_unmarked = True
            _scalar(0, common, device)._share_underline_tensor_to(port)
            tracked.append(ops.cast(port.expand(shape), dtype))
            continue
        port = port if dtype == common else ops.cast(port, dtype)
        y._share_underline_tensor_to(port)
        mark = _scalar(1 << j, dtype, device)
        port._register_grad_hook(functools.partial(junction.enter, j, mark))
        tracked.append(ops.transpose(port, _IN_ORDER[len(shape)]))
    del total, link
    if (zero := watched()) is not None:  # unless `saved_tensors_hooks` kept a copy, or nothing
        weakref.finalize(zero, junction.release)
    return tracked


def _move_to_numpy(scalar: Array) -> "weakref.ref[Any]":
    """Gives a real scalar the memory of a zero that nothing else holds."""
    zero = np.zeros((), np.float32 if scalar.dtype == paddle.float32 else np.float64)
    lent = ops.empty([], scalar.dtype, _CPU)
    lent.get_tensor().set(zero, _CPU, zero_copy=True)
    lent._share_underline_tensor_to(scalar)
    return weakref.ref(zero)


class _Junction:
    """Between the two kinds of hook, in one backward pass."""

    def __init__(self, results: int, pull_back: PullBack) -> None:
        self._results = results
        self._pull_back: PullBack | None = pull_back
        #: The same during a pass, in which `release` may come between a port and the links.
        self._running: Any = None
        #: Whether a pass may miss a port. One that failed may then have left a gradient there.
        self.may_be_unmarked = results > 1
        self._incoming: dict[int, Array] = {}
        self._outgoing: dict[int, Array] = {}

    def release(self) -> None:
        self._pull_back = None

    def enter(self, result: int, mark: Array, gradient: Array) -> Array:
        self._incoming[result], self._running = gradient, self._pull_back
        return mark

    def leave(self, input: int, shape: Sequence[int], marks: Array) -> Array:
        live = int(marks.item().real) if self.may_be_unmarked else 1
        if not live:
            return ops.full(shape, 0, marks.dtype, marks.place)
        if self._incoming:
            incoming, self._incoming = self._incoming, {}
            pull_back, self._running = self._running, None
            gradients = [incoming[j] if live >> j & 1 else None for j in range(self._results)]
            self._outgoing = dict(enumerate(pull_back(tuple(gradients), not marks.is_leaf)))
        return self._outgoing.pop(input)


@functools.cache
def _scalar(value: int, dtype: Any, gpu: int | None) -> Array:
    return ops.full([], value, dtype, _CPU if gpu is None else paddle.CUDAPlace(gpu))
