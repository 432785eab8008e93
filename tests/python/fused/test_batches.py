"""How a fused function goes over a batch: bits, layouts, types, failures, sums and memory."""

import threading

import ml_dtypes
import numpy as np
import pytest
import torch
from random_programs import item_by_item

import lanewise as lw
from processes import run_python


def update(a, x, r):
    gain = lw.solve(a @ a.conj().T + r, a, assume="positive_definite")
    return np.tanh(x + gain @ x), r.T @ r - gain @ a, lw.svdvals(a)[0]


RANKS = (2, 1, 2)
fused = lw.fuse(update, ndim=RANKS)
#: Orders that run in tiles, and call by call.
each_path = pytest.mark.parametrize("n", [3, 26])


def arguments(batch, n, dtype=np.float64):
    rng = np.random.default_rng(0)
    a, x = rng.normal(size=(*batch, n, n)) / n, rng.normal(size=(*batch, n))
    if np.dtype(dtype).kind == "c":
        a = a + 1j * a.mT
    return a.astype(dtype), x.astype(dtype), (np.eye(n) + 0.1).astype(dtype)


def assert_same(found, expected):
    for x, y in zip(found, expected, strict=True):
        np.testing.assert_array_equal(x, y, strict=True)


@each_path
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.usefixtures("backend")
def test_an_item_has_the_same_bits_at_any_batch_size_place_and_thread_count(n, dtype, set_threads):
    count = 3001 if n == 3 else 70
    a, x, r = arguments([count], n, dtype)
    whole = fused(a, x, r)
    for part in (slice(1, None), slice(5, 38), slice(None, None, -3), 17):
        assert_same(fused(a[part], x[part], r), [y[part] for y in whole])
    assert_same(fused(a, x, np.tile(r, (count, 1, 1))), whole)
    for threads in (1, 5):
        set_threads(threads)
        assert_same(fused(a, x, r), whole)


@each_path
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_any_layout_and_broadcast_is_read_as_it_lies(n, dtype):
    a, x, r = arguments([3, 70 if n == 3 else 2], n, dtype)
    for given in [
        (a.mT, x[..., ::-1], r),
        (a[:, :1], x[0], r),
        (a.swapaxes(0, 1), x[:, 0], r[::-1, ::-1]),
        (a[:, ::2], x[:, 1::2], r),
    ]:
        for found, expected in zip(fused(*given), item_by_item(update, RANKS, given), strict=True):
            np.testing.assert_allclose(found, expected, 1e-12, 1e-13)


@each_path
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_types_are_rounded_once(n, dtype):
    given = arguments([40], n, dtype)
    assert_same(
        fused(*given), [y.astype(dtype) for y in fused(*(x.astype(np.float32) for x in given))]
    )


def test_arguments_promote_but_real_ones_stay_real():
    both = lw.fuse(lambda x, y: (x * np.float64(2), y), ndim=0)
    single, double = np.ones(2, np.float32), np.ones(2)
    for x, y, types in [
        (single, 1.0, "ff"),
        (single, np.arange(2), "fl"),
        (single, double, "dd"),
        (single, 1j, "fF"),
        (double, single * 1j, "dD"),
        ([1, 2], True, "d?"),
        (single.astype(np.float16), single, "ff"),
    ]:
        for _ in range(2):  # the second call finds the first one's trace
            assert "".join(result.dtype.char for result in both(x, y)) == types


@each_path
def test_an_empty_batch_gives_empty_results_and_gradients_of_zero(n):
    a, x, r = (torch.tensor(v, requires_grad=True) for v in arguments([0], n))
    found = fused(a, x, r)
    assert [y.shape for y in found] == [(0, n), (0, n, n), (0,)]
    assert torch.autograd.grad(found[0].sum(), r)[0].tolist() == np.zeros((n, n)).tolist()


def two_ways_to_fail(a, b):
    return lw.inv(a), lw.cholesky(b), 2 * a, a > 0


@each_path
@pytest.mark.usefixtures("backend")
def test_the_first_step_that_fails_fails_the_whole_item_and_no_other(n):
    checked = lw.fuse(two_ways_to_fail, ndim=2)
    a, b = np.tile(np.eye(n), (2, 2, 50, 1, 1))
    a[1, 3, 2, 2] = a[1, 40, 1, 1] = 0
    b[0, 7, 0, 0] = b[1, 3, 0, 0] = -1
    *results, _, info = checked(a, b, return_info=True)
    assert {i: info[i] for i in zip(*info.nonzero(), strict=True)} == {
        (0, 7): 2001,
        (1, 3): 1003,
        (1, 40): 1002,
    }
    for y, right in zip(results, (1, 1, 2), strict=True):
        assert np.isnan(y[info != 0]).all()
        assert (y[info == 0] == right * np.eye(n)).all()

    line = two_ways_to_fail.__code__.co_firstlineno + 1
    step = f"step 2, cholesky at .*test_batches.py:{line}"
    text = rf"\(0, 7\) is not positive definite.*{step} \(3 of 100"
    with pytest.raises(lw.LinAlgError, match=text) as raised:
        checked(a, b)
    np.testing.assert_array_equal(raised.value.info, info)
    assert (checked(a[0], b[0, 7], return_info=True)[-1] == 2001).all()
    assert not checked(a[0], b[0, 0], return_info=True)[-1].any()


def test_a_composed_operation_fails_as_its_single_call_does():
    a, b = (
        np.array([np.eye(2), np.diag([1, -1]), np.full((2, 2), np.nan)]),
        np.eye(2) * [[[1]], [[-1]], [[1]]],
    )
    for function in (
        lambda a, b, **o: lw.sqrtmh(a, **o),
        lambda a, b, **o: lw.eigvalsh(a, b=b, **o),
    ):
        own = function(a, b, return_info=True)[1]
        assert own[1:].all()
        assert lw.fuse(function, ndim=2)(a, b, return_info=True)[1].tolist() == [
            0,
            *(1000 + own[1:]),
        ]


def test_pivots_go_out_and_come_back_in_and_bad_ones_are_refused():
    a, x, _ = arguments([9], 4)
    lu, pivots = lw.fuse(lambda a: lw.lu_factor(a), ndim=2)(a)
    assert_same((lu, pivots), lw.lu_factor(a))
    solve = lw.fuse(lambda lu, pivots, x: lw.lu_solve(lu, pivots, x), ndim=(2, 1, 1))
    assert_same([solve(lu, pivots, x)], [lw.lu_solve(lu, pivots, x, vector=True)])
    with pytest.raises(ValueError, match="pivots must be LAPACK's"):
        solve(lu, pivots - 1, x)
    with pytest.raises(TypeError, match="pivots must be integers"):
        solve(lu, pivots + 0.5, x)


def gradients(function, given):
    leaves = [torch.tensor(x, requires_grad=True) for x in given]
    return torch.autograd.grad(sum(y.real.sum() for y in function(*leaves)), leaves)


@pytest.mark.parametrize(
    ("n", "count", "dtype"),
    [(3, 60_001, np.float64), (3, 77, np.complex128), (26, 500, np.float64)],
)
def test_a_shared_operand_gets_the_sum_in_one_order_on_any_threads(n, count, dtype, set_threads):
    a, x, r = arguments([2, count], n, dtype)
    given = a[0], x[:, :1], r
    found = gradients(fused, given)
    each = gradients(
        fused,
        (
            np.broadcast_to(a[0], a.shape),
            np.broadcast_to(given[1], x.shape),
            np.broadcast_to(r, a.shape),
        ),
    )
    torch.testing.assert_close(
        found,
        (each[0].sum(0), each[1].sum(1, keepdim=True), each[2].sum((0, 1))),
        rtol=1e-11,
        atol=1e-11,
    )
    for threads in (1, 3):
        set_threads(threads)
        assert_same(gradients(fused, given), found)


def test_a_long_sum_keeps_its_digits():
    scale = torch.ones((), requires_grad=True)
    lw.fuse(lambda x, s: x * s, ndim=0)(torch.full([10**7], 0.1), scale).sum().backward()
    assert scale.grad.item() == pytest.approx(1e6, rel=1e-6)


@each_path
def test_a_failed_item_that_is_masked_adds_nothing_to_a_gradient(n):
    a = torch.tensor(np.array([np.eye(n), np.zeros((n, n))]), requires_grad=True)
    b = torch.ones(n, dtype=a.dtype, requires_grad=True)
    x, info = lw.fuse(lambda a, b: np.sin(lw.solve(a, b)), ndim=(2, 1))(a, b, return_info=True)
    x[info == 0].sum().backward()
    assert (b.grad.tolist(), a.grad[1].abs().sum().item()) == (pytest.approx([np.cos(1)] * n), 0)


def test_a_step_with_no_derivative_may_decide_a_choice_but_not_a_value():
    a = torch.eye(2, dtype=torch.float64, requires_grad=True)
    lw.fuse(lambda a: np.where(lw.rcond(a) > 0.1, 3 * a, 0), ndim=2)(a).sum().backward()
    assert (a.grad == 3).all()
    with pytest.raises(NotImplementedError, match="rcond: it has no derivative"):
        lw.fuse(lambda a: lw.rcond(a), ndim=2)(a).backward()


def test_many_threads_may_call_at_once_from_the_first_call():
    fresh, given, found = lw.fuse(update, ndim=RANKS), arguments([2000], 3), {}

    def work(i):
        found[i] = [fresh(given[0], given[1], given[2] + i) for _ in range(5)][-1]

    threads = [threading.Thread(target=work, args=(i,)) for i in range(6)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    for i in range(6):
        assert_same(found[i], fused(given[0], given[1], given[2] + i))


@pytest.mark.parametrize(("n", "count"), [(8, 400_000), (32, 25_000)])
def test_no_intermediate_of_the_batchs_size_is_allocated(n, count):
    """Each would be 100 MB."""
    script = f"""
import resource, numpy as np, lanewise as lw
f = lw.fuse(lambda x: lw.solve(np.outer(x, x) + np.eye({n}), np.exp(np.diag(x))).sum(), ndim=1)
x = np.ones(({count}, {n}), np.float32)
f(x[:99])
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
f(x)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""
    assert int(run_python("-c", script)) < 30_000
