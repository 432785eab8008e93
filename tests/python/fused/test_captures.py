"""Captured values are current at every call, and a function is traced again only if need be."""

import collections
import dataclasses
import enum
import functools
import gc
import itertools
import logging
import math
import os
import random
import threading
import types
import weakref

import numpy as np
import pytest
import scipy.spatial
import scipy.special
import torch

import lanewise as lw

X = np.arange(6.0).reshape(2, 3)

#: Each defines f(x), which multiplies by 2. After the dashes comes what makes that 3.
GUARDED = """
k = 2
f = lambda x: x * k
--- k = 3

k = np.array([2.0])
f = lambda x: x * k
--- k[0] = 3

def make(k):
    def change():
        nonlocal k
        k = 3
    return (lambda x: sum([x * k for _ in range(1)])), change
f, change = make(2)
--- change()

def helper(x, k=2): return x * k
f = lambda x: helper(x)
--- helper.__defaults__ = (3,)

def helper(x, *, k=2): return x * k
f = lambda x: helper(x)
--- helper.__kwdefaults__["k"] = 3

helper = lambda x: 2 * x
f = lambda x: helper(x)
--- helper.__code__ = (lambda x: 3 * x).__code__

def f(x): return x * f.k
f.k = 2
--- f.k = 3

f = lambda x: x * abs(-2)
--- abs = lambda _: 3

settings = {"gains": [1, (0, np.array(2.0))]}
f = lambda x: x * settings["gains"][1][1]
--- settings["gains"][1][1][...] = 3

terms = [1, 1]
f = lambda x: x * sum(terms)
--- terms.append(1)

seen = {1, 2}
f = lambda x: x * len(seen)
--- seen.add(5)

order = collections.OrderedDict(a=2, b=3)
f = lambda x: x * next(iter(order.values()))
--- order.move_to_end("a")

table = {"k": 2}
get = table.get
f = lambda x: x * get("k")
--- table["k"] = 3

module = types.ModuleType("settings")
exec("k = 2\\ndef scaled(x): return x * k", vars(module))
f = lambda x: module.scaled(x)
--- module.k = 3

o = types.SimpleNamespace(inner=types.SimpleNamespace(k=2))
read = lambda p: p.inner.k
f = lambda x: x * read(o)
--- o.inner.k = 3

class C:
    k = 2
    def scaled(self, x): return x * self.k
o = C()
f = o.scaled
--- o.k = 3

class C:
    k = 2
    @classmethod
    def scaled(cls, x): return x * cls.k
class D(C): pass
f = lambda x: D.scaled(x)
--- C.k = 3

class C:
    __slots__ = ("_k",)
    k = property(lambda self: self._k)
o = C()
o._k = 2
f = lambda x: x * o.k
--- o._k = 3

class C:
    def __rmul__(self, x): return x * self.k
    def __call__(self, x): return x * (1 * self)
f = C()
f.k = 2
--- f.k = 3

class C:
    def __getattr__(self, name): return self.table[name]
o = C()
o.table = {"k": 2}
f = lambda x: x * o.k
--- o.table["k"] = 3

class C:
    def gain(self): return self.k
class D(C):
    def gain(self): return super().gain()
o = D()
o.k = 2
f = lambda x: x * o.gain()
--- o.k = 3

class C:
    def __init__(self): self.k = k
k = 2
f = lambda x: x * C().k
--- k = 3

class C:
    def sum(self, **_): return k
o, k = C(), 2
total = np.sum
f = lambda x: x * total(o)
--- k = 3

class C: pass
a, b = C(), C()
f = lambda x: x * (3 if a is b else 2)
--- b = a

@dataclasses.dataclass
class C:
    k: float
o = C(2)
f = lambda x: x * (2 if o == usual else 3)
usual = o
--- o = C(3)

class C: pass
o = C()
o.k, o.unused = 2, np.random.default_rng(0)
f = lambda x: x * (lambda p: p.k)(o)
--- o.k = 3

o = collections.namedtuple("P", "k")(np.array(2.0))
f = lambda x: x * o.k
--- o.k[...] = 3

Mode = enum.Enum("Mode", {"SLOW": 2, "FAST": 3})
mode = Mode.SLOW
f = lambda x: x * (mode.value if mode is not Mode.FAST else 3)
--- mode = Mode.FAST

k = np.array(2.0)
g = functools.partial(np.multiply, k)
f = lambda x: g(x)
--- k[...] = 3

k = 2
inner = lw.fuse(lambda x: x * k, ndim=0)
f = lambda x: inner(x)
--- k = 3

class C(torch.nn.Module):
    k = 2
    @lw.fuse(ndim=0)
    def inner(self, x): return x * self.k
    def outer(self, x): return self.inner(x)
o = C()
f = o.outer
--- o.k = 3

k = 2
def logged(function):
    @functools.wraps(function)
    def wrapper(*args): return function(*args)
    return wrapper
f = logged(lambda x: x * k * math.cos(0) * scipy.special.gamma(1))
--- k = 3
"""
OPAQUE = """
o = types.SimpleNamespace(k=2)
f = lambda x: x * getattr(o, "k")
--- o.k = 3

class C: pass
o = C()
o.k = 2
f = lambda x: x * o.__dict__["k"]
--- o.k = 3

k = 2
f = lambda x: x * eval("k")
--- k = 3

k = 2
f = lambda x: x * globals()["k"]
--- k = 3

os.environ["GAIN"] = "2"
f = lambda x: x * float(os.environ.get("GAIN"))
--- os.environ["GAIN"] = "3"

path.write_text("2")
f = lambda x: x * np.loadtxt(path)
--- path.write_text("3")

k = 2
gain = functools.cache(lambda: k)
f = lambda x: x * gain()
--- k = 3; gain.cache_clear()

k = 2
gain = np.vectorize(lambda _: k)
f = lambda x: x * gain(0)
--- k = 3

k = 2
g = np.errstate(all="ignore")(lambda x: x * k)
f = lambda x: g(x)
--- k = 3

k = torch.tensor(2.0)
f = lambda x: x * k.item()
--- k += 1

k = scipy.spatial.cKDTree([[2.0]])
f = lambda x: x * k.data[0]
--- k = scipy.spatial.cKDTree([[3.0]])

k = bytearray([2])
f = lambda x: x * k[0]
--- k[0] = 3

o = threading.local()
o.k = 2
f = lambda x: x * o.k
--- o.k = 3

class C: pass
o = C()
o.k = 2
def f(x):
    match o:
        case C(k=k): return x * k
--- o.k = 3
"""
MODULES = (collections, dataclasses, enum, functools, math, os, scipy, threading, torch, types)


@pytest.fixture
def runs(monkeypatch):
    """An entry for each time that any function is traced."""
    log, trace = [], lw._core.trace
    monkeypatch.setattr(lw._core, "trace", lambda *xs: log.append(xs[0]) or trace(*xs))
    return log


def cases(text, is_guarded):
    pairs = [x.split("--- ") for x in text.strip().split("\n\n")]
    return [pytest.param(*pair, is_guarded, id=pair[1]) for pair in pairs]


@pytest.mark.parametrize(
    ("definition", "change", "is_guarded"), cases(GUARDED, True) + cases(OPAQUE, False)
)
def test_a_change_is_seen(definition, change, is_guarded, runs, tmp_path, monkeypatch):
    monkeypatch.setenv("GAIN", "")
    scope = {"__name__": "user", "np": np, "lw": lw, "path": tmp_path / "gain"}
    exec(definition, scope := scope | {module.__name__: module for module in MODULES})
    fused = lw.fuse(scope["f"], ndim=[1])
    for gain in (2, 3):
        np.testing.assert_array_equal(fused(X), gain * X)
        runs.clear()
        np.testing.assert_array_equal(fused(X), gain * X)
        assert len(runs) == (0 if is_guarded else 1)
        exec(change, scope)


def test_numbers_are_compared_by_type_and_bits(runs):
    k = 0.0
    fused = lw.fuse(lambda x: x + np.copysign(1, k) * (2 if isinstance(k, int) else 1), ndim=0)
    found = []
    for k in (0.0, -0.0, 0, math.nan):  # noqa: B007
        found.append(fused(0.0))
    assert found == [1, -1, 2, 1]
    runs.clear()
    k = float("nan")
    assert (fused(0.0), runs) == (1, [])


def program_of(fused):
    return fused._cache.latest.program


def test_a_loop_over_a_captured_number_has_two_programs():
    dt, programs = 0.0, []
    step = lw.fuse(lambda x: np.array([[1, dt], [0, 1]]) @ x + 2 * dt * np.ones(2), ndim=1)
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    for dt in np.linspace(0.1, 0.9, 30).tolist():
        y = step(x)
        torch.testing.assert_close(y, torch.tensor([1 + 4 * dt, 2 + 2 * dt]))
        torch.testing.assert_close(torch.autograd.grad(y[0], x)[0], torch.tensor([1, dt]))
        programs.append(program_of(step))
    assert len(set(map(id, programs))) == 2


@pytest.mark.parametrize("values", [(2**60 + 1, 2**60 + 3, 5), (1j, 2j, 3j), (True, False, True)])
def test_hidden_arguments_of_every_kind(values):
    k = None
    fused = lw.fuse(lambda i: i + k, ndim=0)
    for k in values:
        assert fused(np.arange(2)).tolist() == [k, k + 1]


def test_many_changing_constants_stay_constants():
    dt = 0.0
    fused = lw.fuse(lambda x: sum(x * (i * dt) for i in range(100)), ndim=0)
    for dt in (1.0, 2.0, 4.0):
        assert fused(1.0) == 4950 * dt


def test_a_gradient_is_that_of_the_values_at_the_call():
    k = np.zeros(1)
    fused, x, results = lw.fuse(lambda x: x * k[0], ndim=0), torch.ones((), requires_grad=True), []
    for k[0] in (1, 2, 3):
        results.append(fused(x))
    assert [torch.autograd.grad(y, x)[0] for y in results] == [1, 2, 3]


def test_a_side_effect_that_leaves_the_trace_alone_is_harmless(runs):
    log, state, logger = [], types.SimpleNamespace(calls=0, table=None), logging.getLogger("f")

    def function(x):
        log.append(x.shape)
        logger.debug("tracing")
        state.calls += x.shape == (3,)
        if state.table is None:
            state.table = np.arange(3)
        return x + state.table[1]

    fused = lw.fuse(function, ndim=1)
    for _ in range(2):
        fused(X), fused(X[:, :2])
    runs.clear()
    np.testing.assert_array_equal(fused(X), X + 1)
    np.testing.assert_array_equal(fused(X[:, :2]), X[:, :2] + 1)
    assert runs == []


RNG, COUNTER, PAST = np.random.default_rng(0), itertools.count(), []


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + RNG.normal(),
        lambda x: x + (RNG.random() < 1e-9),
        lambda x: x + (np.random.random() < 1e-9),  # noqa: NPY002
        lambda x: x + (random.gauss(0, 1) > 9),
        lambda x: x + np.random.default_rng().normal(),
        lambda x: x + next(COUNTER),
        lambda x: PAST.append(0) or x + len(PAST),
    ],
)
def test_a_function_that_differs_from_run_to_run_is_refused(function):
    fused = lw.fuse(function, ndim=0)
    for _ in range(2):
        with pytest.raises(ValueError, match=r"differ from run to run.*pass them as an argument"):
            fused(1.0)


def test_random_numbers_from_a_fixed_seed_are_constants():
    fused = lw.fuse(lambda x: x + np.random.default_rng(1).normal(), ndim=0)
    assert fused(0.0) == fused(0.0) == np.random.default_rng(1).normal()


@pytest.mark.parametrize("then_fails", [False, True])
def test_a_write_to_a_captured_array_is_refused_and_undone(then_fails):
    state = np.arange(4.0)
    half = state[:2]

    def function(x):
        half[0] += 5
        return x + state[4 * then_fails]

    with pytest.raises(ValueError, match=r"write to a captured array(?s:.*)half\[0\] \+= 5"):
        lw.fuse(function, ndim=0)(1.0)
    assert (state.tolist(), state.flags.writeable, half.flags.writeable) == ([0, 1, 2, 3], 1, 1)


def test_a_write_that_ignores_the_read_only_flag_is_undone_too():
    counts = np.zeros(2)
    with pytest.raises(ValueError, match="write to a captured array"):
        lw.fuse(lambda x: np.add.at(counts, [0], 1) or x, ndim=0)(1.0)
    assert counts.tolist() == [0, 0]


def test_threads_share_a_function():
    fused, wrong = lw.fuse(lambda x, p: x * p["k"] + len(x), ndim=(1, None)), []

    def work(k):
        for n in range(1, 40):
            if fused(np.ones(n % 5 + 1), {"k": k + n})[0] != k + n + n % 5 + 1:
                wrong.append((k, n))

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    [x.start() for x in threads], [x.join() for x in threads]
    assert wrong == []


def test_the_cache_is_bounded_and_goes_with_the_function():
    table = np.ones(3)
    fused = lw.fuse(lambda x, n, table=table: x * table + n, ndim=(1, None))
    for n in range(200):
        fused(X, n)
    assert len(fused._cache._entries) == len(fused._cache._programs) == 128
    references = [*map(weakref.ref, (fused._cache, table))]
    del fused, table
    gc.collect()
    assert [x() for x in references] == [None, None]


def compiled(function, **options):
    torch._dynamo.reset()
    return torch.compile(function, **{"backend": "aot_eager", "fullgraph": True} | options)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_a_compiled_graph_sees_changes_and_is_not_compiled_for_each(backend):
    p = types.SimpleNamespace(dt=0.0, shift=np.zeros(3), is_negated=False)
    fused = lw.fuse(lambda x: (-x if p.is_negated else x) * p.dt + p.shift, ndim=1)
    graph, x = compiled(lambda x: fused(x) + fused(0 * x), backend=backend), torch.tensor(X)
    for turn in range(12):
        p.dt, p.shift[1] = turn + 0.5, turn + 1
        with torch.compiler.set_stance("fail_on_recompile" if turn > 1 else "default"):
            np.testing.assert_array_equal(graph(x), X * p.dt + 2 * p.shift)
    p.is_negated = True
    np.testing.assert_array_equal(graph(x), -X * p.dt + 2 * p.shift)


@pytest.mark.filterwarnings("ignore:Dynamo")
def test_a_call_on_numpy_arrays_in_compiled_code_leaves_the_graph():
    p = types.SimpleNamespace(k=0.0)
    fused = lw.fuse(lambda x: np.array([x[0] * p.k, x[1]]), ndim=1)
    function = compiled(lambda x, y: (fused(x), y + 1), backend="eager", fullgraph=False)
    for p.k in (2.0, 3.0):
        assert function(np.ones(2), torch.ones(1))[0].tolist() == [p.k, 1]


GAIN = 1.0


@pytest.mark.parametrize("kind", ["attribute", "entry", "cell", "global", "array"])
def test_compiled_code_that_changes_a_captured_value_leaves_the_graph(kind):
    p, table, k, array = types.SimpleNamespace(k=1.0), {"k": 1.0}, 1.0, np.ones(1)
    fused = lw.fuse(lambda x: x * p.k * table["k"] * k * GAIN * array, ndim=1)

    def function(x, gain):
        global GAIN
        nonlocal k
        if kind == "attribute":
            p.k = gain
        elif kind == "entry":
            table["k"] = gain
        elif kind == "cell":
            k = gain
        elif kind == "global":
            GAIN = gain
        else:
            array[0] = gain
        return fused(x)

    with pytest.raises(Exception, match="captures a value that the compiled code changes"):
        compiled(function)(torch.tensor(X), 2.0)
    graph = compiled(function, fullgraph=False)
    for gain in (2.0, 3.0, 1.0):
        np.testing.assert_array_equal(graph(torch.tensor(X), gain), gain * X)
