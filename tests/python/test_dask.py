"""Dask arrays: lazy results that equal NumPy's, on threads and on a cluster of processes."""

import itertools
import os
import re
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from distributed import Client

import lanewise as lw
from lanewise.compat import numpy as linalg
from processes import TIMEOUT, run_alone, run_python
from table import ROWS, TABLE, as_tuple, assert_close


def split(x):
    """Chunks of two along every axis, so matrices are split and odd lengths end unequally."""
    return da.from_array(x, chunks=2)


def stack(count=10, n=3):
    return np.random.default_rng(0).standard_normal((count, n, n))


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_every_operation_is_lazy_and_agrees_with_numpy(row):
    extra = {"return_info": True} if row.has_info else {}
    uneven = row.sample(batches=((3, 1), (2,)))
    samples = list(row.samples(np.complex64))
    # Graphs are slow to build. The last samples are those with 1-D operands.
    for turn, sample in enumerate([uneven, *samples[3:-2:17], *samples[-2:]]):
        # In every other call, all operands but the first stay NumPy arrays.
        first = {sample.first: split(sample.operands[sample.first])}
        lazy = sample.with_operands(**first) if turn % 2 else sample.mapped(split)
        results, expected = lazy.run(**extra), sample.run(**extra)
        assert all(isinstance(x, da.Array) for x in results)
        assert [(x.shape, x.dtype) for x in results] == [(x.shape, x.dtype) for x in expected]
        assert_close(dask.compute(*results, scheduler="synchronous"), expected, sample)


def test_nothing_is_computed_until_it_is_asked_for():
    a = da.from_delayed(dask.delayed(lambda: 1 / 0)(), (4, 3, 3), float)
    inverse = lw.inv(a)
    with pytest.raises(ZeroDivisionError):
        inverse.compute()


def test_operands_that_are_chunked_differently_keep_every_boundary():
    sample = TABLE["solve"].sample(batches=((10,), (10,)))
    a = da.from_array(sample.operands["a"], chunks=((3, 7), (1, 2), 3))
    b = da.from_array(sample.operands["b"], chunks=((5, 1, 4), 3, 1))
    x = lw.solve(a, b)
    assert x.chunks == ((3, 2, 1, 4), (3,), (2,))
    assert_close(x.compute(), sample.expected(), sample)


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32"])
def test_types_promote_as_in_numpy(dtype):
    a = np.arange(12).reshape(3, 2, 2).astype(dtype)
    found, expected = lw.matmul(split(a), a, add=0.5), lw.matmul(a, a, add=0.5)
    assert found.dtype == expected.dtype
    np.testing.assert_array_equal(found.compute(), expected, strict=True)


def test_empty_axes():
    assert lw.solve(split(np.ones((0, 3, 3))), np.ones(3)).compute().shape == (0, 3)
    np.testing.assert_array_equal(lw.det(split(np.ones((3, 0, 0)))).compute(), [1, 1, 1])


def test_a_failure_names_its_index_in_the_whole_array():
    a = stack(35).reshape(5, 7, 3, 3)
    a[3, 4, :, 1] = 0
    with pytest.raises(lw.LinAlgError, match=r"solve: .* index \(3, 4\) .* pivot 2") as caught:
        lw.solve(split(a), np.ones(3)).compute()
    assert caught.value.index == (3, 4)

    x, info = dask.compute(*lw.solve(split(a), np.ones(3), return_info=True))
    assert np.argwhere(info).tolist() == [[3, 4]]
    np.testing.assert_array_equal(np.isnan(x).any(-1), info == 2)


def test_bad_input_is_refused_at_the_call():
    a = split(stack())
    with pytest.raises(ValueError, match=r"solve: .*\(10, 4, 1\)"):
        lw.solve(a, np.ones((10, 4, 1)))
    with pytest.raises(ValueError, match="out cannot be used with Dask"):
        lw.inv(a, out=stack())
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        lw.qr(a[0][a[0, :, 0] > 0])
    with pytest.raises(TypeError, match="must be boolean, integer or"):
        lw.inv(split(np.full((2, 2), "x")))


def never(*shape):
    return da.from_delayed(dask.delayed(lambda: 1 / 0)(), shape, float)


def test_a_batch_of_unknown_length_stays_lazy():
    a, b = stack(), np.arange(30.0).reshape(10, 3)
    a[6, :, 2] = 0
    chosen = np.arange(10) % 4 != 1
    lazy_a, lazy_b = (da.from_array(x, chunks=4)[da.from_array(chosen, chunks=4)] for x in (a, b))
    found = dask.compute(*lw.solve(lazy_a, lazy_b, vector=True, return_info=True))
    np.testing.assert_equal(found, lw.solve(a[chosen], b[chosen], vector=True, return_info=True))
    np.testing.assert_array_equal(lw.matmul(lazy_a, a[0]).compute(), lw.matmul(a[chosen], a[0]))
    with pytest.raises(lw.LinAlgError, match="of a chunk is singular"):
        lw.inv(lazy_a).compute()
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        lw.matmul(lazy_a, da.from_array(a, chunks=5)[da.from_array(chosen, chunks=5)])
    lw.inv(never(4, 3, 3)[never(4) > 0])


@pytest.mark.parametrize("kept", [[0, 0, 0, 1, 1, 1], [1, 1, 1, 1, 0, 0]])
def test_operands_that_were_filtered_differently_raise_when_computed(kept):
    """A chunk of length 1 would broadcast."""

    def filtered(x, mask):
        return da.from_array(x, (3, *x.shape[1:]))[da.from_array(np.array(mask, bool), 3)]

    long, rows = da.ones((300, 3), chunks=100), stack(6)[:, 0]
    for first, second in itertools.permutations([[1, 0, 0, 1, 1, 1], kept]):
        a, b = filtered(stack(6), first), filtered(stack(6), second)
        tall = filtered(np.ones((6, 300)), first).rechunk({1: 100})
        for lazy in (
            lw.solve(a, b),
            lw.matmul(b, a),
            lw.fuse(lambda a, b: a + b, ndim=2)(a, b),
            lw.matmul(filtered(rows, first), np.eye(3), add=filtered(rows, second)),
            lw.matmul(tall, long, add=filtered(rows, second)),
        ):
            with pytest.raises(ValueError, match="do not line up; filter the operands alike"):
                lazy.compute(scheduler="synchronous")


def compute_with_query_planning():
    assert da.Array is not da.core.Array
    for row in ROWS:
        for sample in (row.sample(batches=((3, 1), (2,))), [*row.samples()][-1]):
            found = [x.compute(scheduler="synchronous") for x in sample.mapped(split).run()]
            assert_close(tuple(found), sample.expected(), sample)
    a, long = stack(), np.ones((300, 3))
    lu, pivots = lw.lu_factor(a)
    for function in (
        lambda x: lw.lu_solve(x(lu), pivots.astype(np.int64), np.broadcast_to(a[0], a.shape)),
        lambda x: lw.fuse(lambda a, b: a @ b > 0, ndim=2)(x(a), a[0]),
        lambda x: lw.inv(x(a[:0])),
        lambda x: lw.matmul(x(long), long, trans_a="T", add=x(np.rint(a))),
    ):
        np.testing.assert_array_equal(function(split).compute(), function(np.asarray))


def test_query_planning():
    run_alone(compute_with_query_planning, DASK_ARRAY__QUERY_PLANNING="True")


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64"])
def test_a_long_inner_axis_is_summed_chunk_by_chunk(dtype):
    x = np.random.default_rng(0).integers(-2, 3, (2, 1000, 3)).astype(dtype)
    largest = []

    def measure(key, result, *_):
        largest.append(getattr(result, "size", 0))

    lazy = da.from_array(x, chunks=(1, 100, 3))
    products = [
        lambda x: lw.matmul(x, x, trans_a="C", alpha=2, add=np.eye(3, dtype=dtype)),
        lambda x: lw.matvec(x, x[..., 0], trans="T"),
        lambda x: lw.matmul(x, x[0, :3]),
    ]
    for product in products:
        with Callback(posttask=measure):
            found = dask.compute(*product(lazy).to_delayed(False).ravel(), optimize_graph=False)
        assert max(largest + [part.size for part in found]) <= 300
        np.testing.assert_array_equal(product(lazy).compute(), product(x), strict=True)


def test_a_product_may_have_an_inner_axis_of_unknown_length():
    x = np.random.default_rng(0).integers(-2, 3, (50, 3)) * 1.0
    lazy = da.from_array(x, chunks=(7, 3))
    found, rows = lazy[lazy[:, 0] > 0], x[x[:, 0] > 0]
    np.testing.assert_array_equal(lw.matmul(found, found, trans_a="T").compute(), rows.T @ rows)


DROP_IN_CALLS = {
    **dict.fromkeys(["inv", "cholesky", "det", "slogdet", "eigvalsh", "svdvals", "pinv"], ()),
    **dict.fromkeys(["eigh", "qr", "svd", "matrix_rank", "cond"], ()),
    **dict.fromkeys(["solve", "matmul"], (np.eye(3, dtype=np.float32),)),
    "matrix_power": (-3,),
    "norm": (2, (1, 2)),
}


@pytest.mark.parametrize(("name", "arguments"), DROP_IN_CALLS.items())
def test_the_numpy_drop_in_is_lazy_too(name, arguments):
    function, a = getattr(linalg, name), np.float32(stack() @ stack().swapaxes(1, 2))
    function(never(4, 3, 3), *arguments)
    found, expected = function(split(a), *arguments), function(a, *arguments)
    for x, y in zip(as_tuple(found), as_tuple(expected), strict=True):
        np.testing.assert_array_equal(x.compute(), y, strict=True)


def count_threads_around_calls():
    def threads():
        return len(os.listdir("/proc/self/task"))

    lw.set_num_threads(4)
    a = stack(4000, 24)
    before = threads()
    lw.inv(da.from_array(a, chunks=(2000, -1, -1))).compute(scheduler="synchronous")
    assert threads() == before
    lw.inv(a, out=a)
    assert threads() > before or lw.get_backend() == "reference"


def test_a_chunk_starts_no_threads_of_its_own():
    run_alone(count_threads_around_calls)


def test_a_cluster_survives_a_killed_worker_and_reports_failures(tmp_path):
    def die_once(block, block_id=None):
        if block_id[0] == 7 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    a, b = stack(1000, 5), np.arange(5.0)
    a[777, :, 3] = 0
    chunked = da.from_array(a, chunks=(90, 2, 5))
    # The survivor may spend all of this on trying to reach the killed worker.
    patient = {"distributed.comm.timeouts.connect": TIMEOUT // 5}
    with (
        dask.config.set(patient),
        Client(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as client,
    ):
        x, info = lw.solve(chunked, b, return_info=True)
        futures = client.compute([x.map_blocks(die_once, meta=b[:0, None]), info])
        found = [future.result(TIMEOUT) for future in futures]
        with pytest.raises(lw.LinAlgError, match=r"index \(777,\)") as caught:
            client.compute(lw.inv(chunked)).result(TIMEOUT)

    assert (tmp_path / "died").exists()
    assert caught.value.index == (777,)
    for result, expected in zip(found, lw.solve(a, b, return_info=True), strict=True):
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("mib", [20, pytest.param(2048, marks=pytest.mark.slow)])
def test_the_zarr_example_solves_its_stack(mib):
    output = run_python("examples/zarr_solve.py", "--mib", mib)
    assert "100% Completed" in output
    assert float(re.search(r"residual: (\S+)", output)[1]) < 30 * np.finfo(float).eps
