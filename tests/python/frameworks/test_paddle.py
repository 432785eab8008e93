"""What is particular to Paddle."""

import gc
import weakref
from types import SimpleNamespace

import numpy as np
import paddle
import pytest
from drivers import PADDLE

import lanewise as lw
from lanewise._adapters.paddle import _stream_on, _Tape


def test_grad_may_ask_about_some_operands_only():
    a, b = PADDLE.leaves([2 * np.eye(2), np.ones((2, 1))])
    x = lw.solve(a, b)
    for operand, expected in [(a, np.full((2, 2), -0.25)), (b, np.full((2, 1), 0.5))]:
        np.testing.assert_array_equal(paddle.grad(x, operand, retain_graph=True)[0], expected)


def test_a_gradient_penalty_trains():
    (a,) = PADDLE.leaves([np.diag([2.0, 3.0])])
    (gradient,) = paddle.grad(lw.det(a), a, create_graph=True)
    (gradient * gradient).sum().backward()
    np.testing.assert_allclose(a.grad, np.diag([4, 6]), atol=1e-15)


def test_a_retained_graph_serves_any_number_of_passes():
    a, b = PADDLE.leaves([2 * np.eye(2), np.ones(2)])
    loss = lw.solve(a, b).sum() + lw.slogdet(a)[1]
    expected = np.eye(2) / 2 - 0.25
    loss.backward(retain_graph=True)
    np.testing.assert_array_equal(paddle.grad(loss, a, retain_graph=True)[0], expected)
    loss.backward()
    np.testing.assert_array_equal(a.grad, 2 * expected)
    with pytest.raises(SystemError, match="retain_graph"):
        paddle.grad(loss, a)


def test_a_pass_that_failed_leaves_no_gradient_behind():
    (a,) = PADDLE.leaves([np.diag([1.0, 2.0])])
    w, v = lw.eigh(a)
    later = (w * 1) * 1
    handle = w.register_hook(lambda g: 1 / 0)
    with pytest.raises(Exception, match="division by zero"):
        (later.sum() + v[0, 1]).backward(retain_graph=True)
    handle.remove()
    np.testing.assert_array_equal(paddle.grad(w.sum(), a)[0], np.eye(2))


def test_hooks_and_grad_see_the_true_gradients_of_results_and_operands():
    (leaf,) = PADDLE.leaves([np.eye(2)])
    a, seen = leaf * 2, []
    inverse = lw.inv(a)
    for x in (a, inverse):
        x.register_hook(lambda g: seen.append(g.numpy()))
    loss = 3 * inverse.sum()
    loss.backward(retain_graph=True)
    np.testing.assert_array_equal(seen, [np.full((2, 2), 3), np.full((2, 2), -0.75)])
    np.testing.assert_array_equal(paddle.grad(loss, inverse)[0], np.full((2, 2), 3))
    np.testing.assert_array_equal(a, 2 * np.eye(2))


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_auto_cast_changes_nothing(level):
    (a,) = PADDLE.leaves([np.float32([[3, 1], [1, 2]])])
    with paddle.amp.auto_cast(level=level, dtype="bfloat16"):
        inside = lw.solve(a, a[0])
    found, expected = (paddle.grad(x, a)[0] for x in (inside, lw.solve(a, a[0])))
    np.testing.assert_array_equal(found, expected, strict=True)


def doubled_inverse(a):
    return 2 * lw.inv(a + 1)


def test_to_static_runs_the_call_between_its_graphs():
    function = paddle.jit.to_static(doubled_inverse, full_graph=False, backend=None)
    for scale in (1, 3):
        (a,) = PADDLE.leaves([scale * np.eye(2)])
        found, expected = function(a), doubled_inverse(a)
        np.testing.assert_array_equal(found, expected)
        np.testing.assert_array_equal(*(paddle.grad(x, a)[0] for x in (found, expected)))


def test_a_whole_static_graph_says_what_to_do():
    with pytest.raises(TypeError, match="full_graph=False"):
        paddle.jit.to_static(doubled_inverse, full_graph=True, backend=None)(paddle.eye(2))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    "function",
    [lw.solve, lambda a, b: lw.eigh(a, b=b), lw.fuse(lambda a, b: (a @ b, a - b), ndim=2)],
    ids=["one result", "one result of two", "fused"],
)
def test_backward_frees_the_operands_of_a_loss_that_is_kept(function, order):
    (leaf,) = PADDLE.leaves([np.diag([1.0, 3.0])])
    memory = np.eye(2)
    watched = weakref.ref(memory)
    results = function(
        leaf * 2,
        paddle.base.core.eager.Tensor(value=memory, place=paddle.CPUPlace(), zero_copy=True),
    )
    loss = results[0].square().sum()
    del memory
    if order == 2:
        loss = loss + paddle.grad(loss, leaf, create_graph=True)[0].square().sum()
    loss.backward(retain_graph=True)
    once = leaf.grad.numpy()
    assert watched() is not None
    loss.backward()
    del results
    assert watched() is None
    np.testing.assert_allclose(leaf.grad, 2 * once)


def test_hooks_may_keep_copies_of_what_is_saved():
    (a,) = PADDLE.leaves([2 * np.eye(2)])
    with paddle.autograd.saved_tensors_hooks(lambda x: x.numpy(), paddle.to_tensor):
        loss = lw.det(a)
    loss.backward()
    np.testing.assert_array_equal(a.grad, 2 * np.eye(2))


def test_a_graph_that_never_ran_backward_is_freed():
    def tapes():
        gc.collect()
        return sum(type(x) is _Tape for x in gc.get_objects())

    before = tapes()
    inverse = lw.inv(*PADDLE.leaves([np.eye(2)]))
    assert tapes() == before + 1
    del inverse
    assert tapes() == before


def test_pivots_and_info_stop_gradients():
    lu, pivots, info = lw.lu_factor(*PADDLE.leaves([np.eye(2)]), return_info=True)
    assert [x.stop_gradient for x in (lu, pivots, info)] == [False, True, True]


def test_reversed_views_work():
    v = paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]])[::-1, ::-1]
    np.testing.assert_array_equal(lw.matmul(v, v), [[22, 15], [10, 7]])


@pytest.fixture
def second_gpu(monkeypatch):
    """A tensor's place, with as much of a CUDA build as Paddle's own `current_stream` needs."""

    class CUDAPlace:
        def __init__(self, index):
            self.get_device_id = lambda: index

    def stream(index):
        return SimpleNamespace(cuda_stream=100 + index)

    monkeypatch.setattr(paddle, "CUDAPlace", CUDAPlace)
    monkeypatch.setitem(paddle.device.current_stream.__globals__, "Stream", SimpleNamespace)
    monkeypatch.setattr(paddle.device.core, "_get_current_stream", stream, raising=False)
    return SimpleNamespace(gpu_device_id=lambda: 1)


def test_the_stream_is_that_of_the_tensors_gpu(monkeypatch, second_gpu):
    monkeypatch.setattr(paddle, "is_compiled_with_cuda", lambda: True)
    assert _stream_on(second_gpu) == 101


def test_a_missing_stream_is_not_an_error_that_a_drop_in_hides(monkeypatch, second_gpu):
    monkeypatch.setattr(paddle, "is_compiled_with_cuda", lambda: False)
    with pytest.raises(RuntimeError, match="cannot find Paddle's stream"):
        _stream_on(second_gpu)
