"""Nested and untraced arguments, methods, pickling, and one fused function within another."""

import dataclasses
import gc
import operator
import pickle
import weakref
from typing import Any, NamedTuple

import jax
import numpy as np
import pytest
import torch

import lanewise as lw
from processes import run_python

RNG = np.random.default_rng(0)
A, X = RNG.normal(size=(5, 3, 3)), RNG.normal(size=(5, 3))
AX = np.einsum("bij,bj->bi", A, X)


class State(NamedTuple):
    x: Any
    p: Any


@lw.fuse(ndim=((1, 2), {"gain": 0, "count": None}))
def advance(state, options):
    x = state.x
    for _ in range(options["count"]):
        x = options["gain"] * state.p @ x
    return {"state": State(x, state.p.T), "sums": [x.sum(), (state.p.sum(),)]}


def check_advanced(found):
    assert (list(found), type(found["state"])) == (["state", "sums"], State)
    total, (other,) = found["sums"]
    assert (type(found["sums"]), type(found["sums"][1])) == (list, tuple)
    expected = [2 * AX, A.swapaxes(1, 2), 2 * AX.sum(1), A.sum((1, 2))]
    for x, right in zip([*found["state"], total, other], expected, strict=True):
        np.testing.assert_allclose(x, right, 1e-5)  # JAX computes in float32


def compiled(function, **options):
    torch._dynamo.reset()
    return torch.compile(function, backend="aot_eager", fullgraph=True, **options)


def test_containers_go_in_and_out():
    def call(x, p):
        return advance(State(x, p), {"count": 1, "gain": 2.0})

    for function, array in [
        (call, np.array),
        (compiled(call), torch.tensor),
        (compiled(call, dynamic=True), torch.tensor),
        (jax.jit(call), np.array),
        (lw.fuse(call, ndim=(1, 2)), np.array),
    ]:
        found = function(array(X), array(A))
        check_advanced({key: found[key] for key in ("state", "sums")})


def test_an_integer_covers_a_dict_or_a_named_tuple_but_a_plain_tuple_is_an_array():
    total = lw.fuse(lambda d, s, t: d["a"] + d["b"]["c"] + s.x + s.p + t, ndim=1)
    found = total({"a": X, "b": {"c": X}}, State(X, [1, 2, 3]), (1, 2, 3))
    np.testing.assert_allclose(found, 3 * X + [2, 4, 6])
    by_name = lw.fuse(lambda s: s.p @ s.x, ndim=[{"p": 2, "x": 1}])
    np.testing.assert_allclose(by_name(State(X, A)), AX)


def test_items_have_up_to_four_axes():
    x = RNG.normal(size=(5, 2, 3, 2, 3))
    np.testing.assert_allclose(lw.fuse(lambda x: x.sum((0, 2)), ndim=4)(x), x.sum((1, 3)))


def test_info_comes_last_in_a_flat_tuple_and_beside_anything_else():
    def call(pack):
        return lw.fuse(lambda a: pack(lw.det(lw.inv(a))), ndim=2)([[0.5]], return_info=True)

    assert call(lambda y: y) == call(lambda y: (y,)) == (2, 0)
    assert call(lambda y: (y, y)) == call(lambda y: State(y, y)) == (2, 2, 0)
    assert call(lambda y: [y]) == ([2], 0)
    assert call(lambda y: (y, {"y": y})) == ((2, {"y": 2}), 0)


def test_each_trace_has_its_own_structure():
    fused = lw.fuse(lambda x: (x,) if len(x) == 3 else x, ndim=1)
    assert [type(fused(x)) for x in (X, X[:, :2]) * 2] == [tuple, np.ndarray] * 2


@dataclasses.dataclass
class Options:
    gain: float


def test_untraced_arguments_are_told_apart_and_traced_once():
    log = []
    fused = lw.fuse(lambda x, read, k: log.append(0) or x * read(k), ndim=(0, None, None))

    def calls():
        return [
            *(fused(1.0, lambda k: np.copysign(1, k), k) for k in (0.0, -0.0)),
            *(fused(1.0, lambda k: len(str(k)), k) for k in (1, 1.0, True, None, (1,), (1.0,))),
            *(fused(1.0, sum, k) for k in ([1, 2], [1, 3], np.ones(5))),
            *(fused(1.0, lambda k: k.gain, Options(k)) for k in (7, 8)),
        ]

    assert calls() == [1, -1, 1, 3, 4, 4, 4, 6, 3, 4, 5, 7, 8]
    log.clear()
    assert calls() == [1, -1, 1, 3, 4, 4, 4, 6, 3, 4, 5, 7, 8]
    assert log == []


def test_untraced_arguments_in_a_compiled_graph():
    fused = lw.fuse(lambda x, read, k: x * read(k), ndim=(0, None, None))
    graph, one = compiled(lambda *xs: fused(*xs)), torch.ones(())
    assert [graph(one, float, k) for k in (2, 3, 4.5, 5.5)] == [2, 3, 4.5, 5.5]
    graph, options = compiled(lambda *xs: fused(*xs)), Options(2)
    reads = [lambda k, n=n: k.gain * n for n in (1, 2)]
    assert [graph(one, read, options) for read in reads] == [2, 4]
    options.gain = 5
    assert [graph(one, reads[0], k) for k in (options, Options(6))] == [5, 6]


def test_none_is_passed_on():
    fused = lw.fuse(lambda x, w=None: x if w is None else w * x, ndim=0)
    assert (fused(2.0), fused(2.0, 3.0), fused(2.0, w=None)) == (2, 6, 2)


class Spring:
    def __init__(self, k):
        self.k, self.owner = k, [self]

    def plain(self, x):
        return -self.k * x

    @lw.fuse(ndim=(1, 0))
    def force(self, x, rest=0.0):
        return self.plain(x - rest) * len(self.owner)


def test_methods():
    soft, stiff = Spring(1), Spring(9)
    for fused in (soft.force, lw.fuse(soft.plain, ndim=1), compiled(lambda x: soft.force(x))):
        for soft.k in (1, 2, 3):
            np.testing.assert_array_equal(fused(torch.tensor(X)), -soft.k * X)
    np.testing.assert_array_equal(stiff.force(X, rest=1), -9 * (X - 1))
    np.testing.assert_array_equal(Spring.force(stiff, X), -9 * X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stiff.force))(X), -9 * X)


def test_a_method_keeps_no_instance_alive():
    spring = Spring(2)
    spring.force(X)
    reference = weakref.ref(spring)
    del spring
    gc.collect()
    assert reference() is None


def test_a_modules_method_is_compiled_and_exported():
    class Module(torch.nn.Module):
        k = 2

        @lw.fuse(ndim=1)
        def scaled(self, x):
            return {"y": self.k * x}

        def forward(self, x):
            return self.scaled(x)["y"]

    module, x = Module(), torch.tensor(X)
    graph = compiled(module)
    for module.k in (2, 3, 4):
        torch.testing.assert_close(graph(x), module.k * x)
    for strict in (False, True):
        exported = torch.export.export(module, (x,), strict=strict).module()
        torch.testing.assert_close(exported(x), 4 * x)


@lw.fuse(ndim=(1, 0))
def shifted(x, by=1.0):
    """Adds."""
    return x + by


def test_it_is_called_as_the_function_itself():
    assert (shifted.__name__, shifted.__doc__) == ("shifted", "Adds.")
    np.testing.assert_array_equal([shifted(X), shifted(by=2, x=X)], [X + 1, X + 2])


def test_it_pickles():
    assert pickle.loads(pickle.dumps(shifted)) is shifted
    assert pickle.loads(pickle.dumps(Spring.force)) is Spring.force
    assert pickle.loads(pickle.dumps(lw.fuse(operator.add, ndim=0)))(1, 2) == 3
    script = """
import pickle, lanewise as lw
@lw.fuse(ndim=0)
def twice(x): return 2 * x
print(pickle.loads(pickle.dumps(twice))(2.0))
"""
    assert run_python("-c", script).strip() == "4.0"


def test_one_within_another_broadcasts_as_it_would_outside():
    outer = lw.fuse(lambda a, x: (shifted(x), shifted(a, x), x * shifted([1, 2, 3])), ndim=(2, 1))
    for found, right in zip(outer(A, X), (X + 1, A + X[..., None], X * [2, 3, 4]), strict=True):
        np.testing.assert_array_equal(found, right)


def test_one_within_another_has_its_own_arguments_and_results():
    same, double = lw.fuse(lambda x: x, ndim=1), lw.fuse(lambda x: operator.imul(x, 2), ndim=1)

    def function(x):
        y = x + 0
        same(y)[0] = 9
        return y

    np.testing.assert_array_equal(lw.fuse(function, ndim=1)(X), X)
    with pytest.raises((TypeError, ValueError), match="an argument"):
        lw.fuse(lambda x: double(x + 0), ndim=1)(X)


def test_one_within_another_can_recover_from_its_failure():
    inverse = lw.fuse(lambda a: {"inverse": lw.inv(a)}, ndim=2)

    @lw.fuse(ndim=3)
    def recovered(pair):
        found, info = inverse(pair, return_info=True)
        return np.where(info[:, None, None] == 0, found["inverse"], -1), info

    found, info = recovered([[[2.0]], [[0.0]]])
    assert (found.ravel().tolist(), info.tolist(), info.dtype) == ([0.5, -1], [0, 1001], np.int32)


@pytest.mark.parametrize(
    ("attempt", "error", "text"),
    [
        (lambda: lw.fuse(operator.add, ndim=(1, 5)), ValueError, "must be from 0 to 4"),
        (lambda: lw.fuse(operator.add, ndim=(1,)), ValueError, "ndim has 1 entries"),
        (lambda: lw.fuse(operator.add, ndim="ab"), TypeError, "must be an integer"),
        (lambda: lw.fuse(lambda *x: sum(x), ndim=2), ValueError, "for each argument, in a tuple"),
        (lambda: lw.fuse(operator.add, ndim=None), ValueError, "for at least one argument"),
        (lambda: lw.fuse(abs, ndim={"x": 1}), TypeError, r"write ndim=\({'x': 1},\)"),
        (lambda: lw.fuse(lambda a, x: x, ndim=2)(A), TypeError, "missing a required argument: 'x'"),
        (lambda: lw.fuse(lambda a, x: x, ndim=2)(A, X[0]), ValueError, "x must have at least 2"),
        (lambda: lw.fuse(lambda a, x: x, ndim=0)(A, X), ValueError, r"x has shape \(5, 3\)"),
        (lambda: lw.fuse(lambda x: x, ndim=0)("a"), TypeError, "x must be boolean, integer or"),
        (lambda: lw.fuse(lambda x: x, ndim=0)({}), TypeError, "one argument must be an array"),
        (lambda: lw.fuse(lambda x: None, ndim=1)(X), TypeError, "must return arrays.*NoneType"),
        (lambda: lw.fuse(lambda x: (), ndim=1)(X), ValueError, "must return something"),
        (lambda: advance(X, {}), TypeError, r"state must be a tuple or dict.*got ndarray"),
        (lambda: advance((X, A, A), {}), ValueError, r"state has the entries \[0, 1, 2\]"),
        (lambda: advance((X, A), {"gain": 1}), ValueError, r"options has the entries \['gain'\]"),
        (lambda: advance(State(X, 1), {"gain": 1, "count": 1}), ValueError, "state.p must have"),
        (lambda: lw.fuse(lambda x: x, ndim=1).explain(), ValueError, "has not been called yet"),
        (lambda: shifted.explain(X, target="tpu"), ValueError, "must be 'cpu', 'cuda' or"),
    ],
)
def test_a_bad_call_is_refused(attempt, error, text):
    with pytest.raises(error, match=text):
        attempt()
