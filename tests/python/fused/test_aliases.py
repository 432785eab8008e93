"""Views, writes, indices and new arrays in a fused function act as they do in NumPy."""

import functools
import threading

import numpy as np
import pytest
import scipy.linalg
import torch
from item_scripts import ARGUMENTS, TABLE, assert_as_numpy, fused, lines
from scipy.spatial.transform import Rotation

import lanewise as lw

X = ARGUMENTS["x"]

VIEWS = """
b = a.copy(); [row.__itruediv__(row.sum()) for row in b]; b
y = x.copy(); w = y; v = y[::-2]; y += s; v *= 2; y, w, v
b = a + 0; t = b.T; t[1] = 7; b.reshape(2, 6)[1, :2] = s; b, t
b = a.T + 0; b.ravel()[1] = 0; b.T.ravel()[2] = 0; b.ravel("K")[5] = 1; b
b = np.exp(a.T); b.reshape(-1, order="F")[3] = s; b, b.flatten("A"), b.flags.f_contiguous
b = a.copy(); d = b.diagonal(1); b *= 2; d, np.broadcast_to(b[0], (2, 4))
b = a.copy(); p, q = np.split(b, [1], 1); q -= p; np.flip(b)[0, 0] = s; b
b = a.copy(); np.moveaxis(b[None], 0, 2)[1] = 0; np.rot90(b)[0] += 1; np.squeeze(b[:1])[0] = 5; b
b = np.broadcast_to(a, (2, 3, 4)) * 2; b.ravel()[1:] = s; b
y = x.copy(); w = np.lib.stride_tricks.sliding_window_view(y, 2); y[1] = 0; w
y = x.copy(); y[1:] = y[:-1]; y[::-1] += y; y
y = x.copy(); y[0], y[1] = y[1], y[0]; y
b = a.copy(); b[0], b[1] = b[1], b[0]; b
y = x.copy(); first = y[0]; first += 1; view = y[1, ...]; view += 1; y, first, view
t = s; t += 1; u = np.array(s); v = u; u += 1; s, t, v
w = z.copy(); w.real = x; w.imag[0] = s; r = w.real; w *= 1j; w, r, w[0].imag, x.imag
b = a.copy(); b.flat[::5] = x[:2]; b.T.flat[1] = 9; b, a.T.flat[2:7], sum(a.flat)
y = x.copy(); np.asarray(y)[0] = 1; np.array(y)[1] = 2; y.astype(float, copy=False)[2] = 3; y
y = x.copy(); copy.copy(y)[0] = 1; copy.deepcopy([y])[0][1] = 2; y.view()[2] = 3; y.conj()[3] = 4; y
y = x.copy(); np.atleast_2d(y)[0, 1] = 0; y[[0]][0] = 9; np.roll(y, 1)[0] = 9; y
np.shares_memory(a, a.T[0]), np.shares_memory(x, x + 0), *np.broadcast_arrays(x, TABLE, s)
"""

WRITES = """
y = x.copy(); np.add(y, 1, out=y); np.sqrt(y, out=y, where=y > 1); y
y = np.zeros(4); np.sum(a, 0, out=y); np.clip(y, 0, 1, out=y); np.cumsum(y, out=y); y
y = x.copy(); np.divmod(x, 0.3, out=(None, y)); y
b = np.zeros((2, 4)); np.stack([x, 2 * x], out=b); b[:, :2] @= b[:, 2:].copy(); b
y = x.copy(); y[:2].fill(s); np.copyto(y, -x, where=x > 0); np.putmask(y, x < -1, [1, 2]); y
b = a.copy(); np.fill_diagonal(b, x[:2]); b.put([1, -1], s); np.put(b, k, x); b
b = a.copy(); b[[0, 0, 2], [1, 1, 3]] = x[:3]; b[np.ix_([1, 2], [0, 2])] += 1; b[TABLE > 9] = s; b
y = x.copy(); np.add.at(y, k, 1); np.multiply.at(y, [0, 0], s); np.maximum.at(y, k, k); y
n = k.copy(); np.negative.at(n, k); np.add.at(n, [0, 0], i); n[1] = 2.5 * s; n
y = x.copy(); v = y[:2]; y.sort(); v
b = np.empty((3, 3)); lw.inv(a[:, 1:], out=b.T); b
"""

INDICES = """
a[1, -1], a[..., 1], a[1:, None, 0], a[[2, 0]], a[:, [[1, 1], [0, 3]]], x[2:2], x[True], x[[]]
a[np.array([True, False, True])], a[np.triu_indices(3)], a[np.arange(3), ::-1], a[None, [0], 1]
np.flip(m=x), np.r_[s, x], np.minimum.reduce([x, 2 * x]), a.flat[k]
np.roll(a, 1), np.repeat(a, [1, 0, 2], 0), np.tile(x, (2, 2)), np.delete(a, 1, 1), np.resize(x, 7)
x[i], a[i], a[:, i], a[i, i], a[i][i], a[::-1, ::-1][i, 1:], a.T[i], (2 * a.T)[i], z.imag[i]
x[k], a[k, k], a[k[:, None], k], a[k, 1:], a[[0, 1], i], a[None][0, :, k], x[[i, 0]]
np.take(TABLE, i, 1), np.asarray(TABLE[:, ::2])[i], np.arange(5)[k], np.take([1.0, 2, 3], k)
a.take(5 * k, mode="wrap"), a.take(5 * k, 1, mode="clip"), np.take_along_axis(a, k[:3, None], 1)
y = x.copy(); y[i] = s; y[k] = k; y[i] += 1; y
b = a.copy(); row = b[i]; row *= 2; b[i][i] = 0; b[1] += 1; b, row
b = np.zeros((3, 4)); row = b[i]; b[1] = 5; first = row + 0; b[k[:2], 1:] = a[:2, 1:]; b, first
m = np.zeros(4, bool); m[i] = True; y = np.ones(4); y[k] = s; m, y
b = a.copy(); np.put_along_axis(b, k[:3, None], s, 1); b
"""

MASKS = """
y = x.copy(); y[y < 0] = 0; y[x > 1] *= s; y
y = np.zeros(4); m = x > 0; y[m] = np.log(x[m]) + x[x > 0]; y[~m] = 1 - x[~m]; y
b = a.copy(); b[x[:3] > 0] = x; b[:, x > 0] += a[:, :1]; b[a[:, 0] > 0, 1] = s; b[a > 1] = 1; b
x[x > 0].sum(), np.prod(a[a > 0]), a[a > 0].mean(), a[:, x > 0].sum(1), (x[x > 0] > 1).any()
a[a < 0].max(), np.min(a[a > 0] * 2), k[k >= k[0]].min(), a[x[:3] > 0].sum(0)
"""

BUILDING = """
np.array([[np.cos(s), -s], [s, 1]]), np.asarray([x, 2 * x]), np.array([x], ndmin=3)
j = np.zeros((4, 2)); j[:, 0] = x; j[1, 1] = s; j
f = np.eye(3); f[0, 1] = s; g = np.identity(2); g *= s; o = np.ones(4); o += x; f, g, o
np.full(3, s), np.full((2, 4), x), np.full_like(x, s), np.full(2, i), np.ones_like(k)
y = np.zeros_like(x); y[0] = s; w = np.arange(4.0); w[1] = s; y, w
d = np.diag([1.0, 2]); d[0] = s; d, np.diag([s, 1])
y = np.linspace(0, 1, 4) * 2; y -= x; t = 2 * TABLE; t += a; y, t
t = TABLE.copy(); t[0] = x; u = np.array(TABLE); u[1] = x; t, u, TABLE + 0 * s
b = np.zeros((2, 4), order="F"); row = b[1]; b[0] = 1; b.T[:, 1] = x; b, row
np.sum([s, x[0]]), np.exp([s, 1]), np.dot(TABLE, [s, 1, 2, s]), np.linalg.norm([s, 1]), x + [s] * 4
np.concatenate([[s], x, [1]]), np.stack([[s, 1], [2, s]]), np.where([s > 0, True], 1.0, [2, s])
np.array([*x.tolist(), x.item(1), x[:1].item()]), round(s), round(s, 1), *divmod(x, 0.3)
c = np.arange(3); x[c[1]] * math.sqrt(c[2]) * (2 in c) * len(range(c.max())) * float(c[1:2].sum())
isinstance(x, np.ndarray), np.isscalar(s), isinstance(s, float), np.isscalar(x), np.iterable(s)
isinstance(s, np.ndarray), isinstance(x[0, ...], np.ndarray), isinstance(i, np.integer)
"""


@pytest.mark.parametrize("text", [VIEWS, WRITES, INDICES, MASKS, BUILDING], ids=range(5))
def test_scripts_mean_what_they_do_in_numpy(text):
    for script in lines(text):
        assert_as_numpy(script)


@pytest.mark.parametrize(
    ("script", "error", "advice"),
    [
        ("x[0] = 1; x", TypeError, r"write into an argument.*np.array\(a\)"),
        ("v = a.T[0]; v += 1; v", TypeError, "write into an argument"),
        ("np.exp(x, out=x)", TypeError, "write into an argument"),
        ("t = TABLE; t += a; t", TypeError, r"write into a plain NumPy array.*np.array\(a\)"),
        ("np.asarray(TABLE)[0] = 1; x", TypeError, "write into a plain NumPy array"),
        ("TABLE[0] = x; x", TypeError, r"a = np.array\(a\) before"),
        ("TABLE[i]", TypeError, r"a = np.array\(a\) before a\[i\]"),
        ("(a + 0).diagonal()[0] = 1; x", ValueError, "read-only"),
        ("s[...] = 1; x", TypeError, "does not support item assignment"),
        ("n = k.copy(); n += s; n", TypeError, "Cannot cast ufunc 'add' output"),
        ("y = x.copy(); y[:3] = x; y", ValueError, "could not broadcast"),
        ("x[i : i + 2]", TypeError, r"a\[i \+ np.arange\(n\)\]"),
        ("x[s]", IndexError, "only integers"),
        ("x[x > 0]", TypeError, "length differs from item to item"),
        ("np.sort(x[x > 0])", TypeError, "length differs from item to item.*np.where"),
        ("x[x > 0] + x", TypeError, "length differs from item to item"),
        ("np.roll(x, i)", TypeError, "compute the indices"),
        ("np.arange(i)", TypeError, "whose shape is a traced value"),
        ("x.view(np.int64)", TypeError, "astype"),
    ],
)
def test_what_cannot_be_done_is_refused(script, error, advice):
    before = TABLE.copy()
    with pytest.raises(error, match=advice):
        fused(script)(*ARGUMENTS.values())
    np.testing.assert_array_equal(TABLE, before)


def written(x, i):
    y = x.copy()
    y[i] = 0
    return y


@pytest.mark.parametrize("function", [lambda x, i: x[i], written, lambda x, i: np.arange(4)[i] * x])
def test_an_index_out_of_range_fails_its_item_alone(function):
    i = np.array([3, 4, -4, -5, 2**62, 0])
    found, info = lw.fuse(function, ndim=(1, 0))(X, i, return_info=True)
    failed = np.array([0, 1, 0, 1, 1, 0], bool)
    np.testing.assert_array_equal(info != 0, failed)
    assert np.isnan(found[failed]).all()
    np.testing.assert_array_equal(found[2], function(X[2], -4))


def test_a_dropped_index_is_no_failure_and_a_kept_one_has_no_gradient():
    x, i = torch.tensor(X[:2], requires_grad=True), torch.tensor([1, 4])
    guarded = lw.fuse(lambda x, i: np.where(i < 4, x[i], 0), ndim=(1, 0))
    (slopes,) = torch.autograd.grad(guarded(x, i).sum(), x)
    assert slopes.tolist() == [[0, 1, 0, 0], [0, 0, 0, 0]]
    found, _ = lw.fuse(lambda x, i: x[i], ndim=(1, 0))(x, i, return_info=True)
    assert torch.autograd.grad(found.sum(), x)[0][1].isnan().any()


def test_masks_that_differ_fail_the_item():
    def move(x):
        y = x.copy()
        y[x > 0] = x[x > 1]
        return y

    _, info = lw.fuse(move, ndim=1)([[2.0, -1], [2, 0.5]], return_info=True)
    assert (info != 0).tolist() == [False, True]


def test_writes_have_derivatives():
    def function(x, i):
        y = np.zeros((2, 4))
        y[0] = x * x
        y[1, i] = y[0, 0]
        y[y > 0.3] *= x[1]
        y[0, [1, 1]] = x[2:]
        return y

    x = torch.tensor(X[:2], requires_grad=True)
    run = functools.partial(lw.fuse(function, ndim=(1, 0)), i=torch.tensor([1, -1]))
    assert torch.autograd.gradcheck(run, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(run, x)


def test_other_libraries_see_the_values_of_constants():
    def function(x):
        noise = np.random.default_rng(0).normal(np.zeros(4), size=4) + np.empty(0).sum()
        turn = Rotation.from_rotvec(np.array([0, 0, 1.0])).as_matrix()
        size = torch.tensor(np.arange(3.0)).sum().item()
        return scipy.linalg.expm(np.eye(4)) @ x + noise + turn[0, 0] + size + lw.det(np.eye(2))

    np.testing.assert_allclose(lw.fuse(function, ndim=1)(X), [*map(function, X)], 1e-14)


def test_a_constant_outlives_its_trace_and_is_then_read_only():
    weights = functools.cache(lambda: np.arange(4.0))
    for scale in (1, 2):
        found = lw.fuse(lambda x, scale=scale: scale * weights() @ x, ndim=(1,))(X)
        np.testing.assert_allclose(found, scale * X @ [0, 1, 2, 3])
    assert (weights() + 1).tolist() == [1, 2, 3, 4]
    with pytest.raises(TypeError, match="write into an array that an earlier call made"):
        lw.fuse(lambda x: np.add(x, 1, out=weights()), ndim=1)(X)


def test_other_threads_and_imported_modules_get_plain_arrays():
    made = {}

    def function(x):
        thread = threading.Thread(target=lambda: made.update(thread=np.zeros(2)))
        thread.start()
        thread.join()
        exec("made['module'] = np.zeros(2)", {"np": np, "made": made})
        made["own"] = np.zeros(2 if made else 3)
        return x

    lw.fuse(function, ndim=1)(X)
    assert {key: type(x) is np.ndarray for key, x in made.items()} == {
        "thread": True,
        "module": True,
        "own": False,
    }
