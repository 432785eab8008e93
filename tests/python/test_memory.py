"""Memory beyond the results does not grow with the batch, and offsets have 64 bits."""

import contextlib
import resource
import sys

import numpy as np
import pytest

import lanewise as lw
from processes import heap_bytes, memory_bytes, peak_growth, run_alone
from table import ROWS, TABLE, assert_close

MB = 2**20
#: Two threads' scratch, and the rounding of results up to huge pages.
SCRATCH = 24 * MB
#: Makes the C library return large blocks at once, so that each call's peak is its own.
EXACT_PEAKS = {"MALLOC_MMAP_THRESHOLD_": "65536", "LANEWISE_NUM_THREADS": "2"}


def assert_needs_only_scratch(call, label):
    results, growth = peak_growth(call)
    beyond = growth - sum(result.nbytes for result in results)
    assert beyond < SCRATCH, f"{label} took {beyond / MB:.0f} MB beyond its results"
    return results


def run_long_batches():
    _, growth = peak_growth(lambda: np.ones(2 * SCRATCH, np.uint8).sum())
    assert growth > SCRATCH, "the measure is blind"
    for row in ROWS:
        for dtype, n, variant, shared in [
            ("f8", 4, 0, False),
            ("f2", 24, -1, False),
            ("f8", 9, 0, True),
        ]:
            count = 2 * SCRATCH // (n * n * np.dtype(dtype).itemsize)
            few = row.sample(dtype, n=n, k=n, batches=((1,), (1,)), **row.variants()[variant])
            sample = few.mapped(lambda x, count=count: x.repeat(count, axis=0) if x.ndim > 1 else x)
            if shared:
                first = sample.operands[sample.first]
                sample = sample.with_operands(
                    **{sample.first: np.broadcast_to(first[0], first.shape)}
                )
            assert_needs_only_scratch(sample.run, sample)


def run_long_loops():
    """To keep each trip's carry would take 200 MB or more."""

    def scanned(x):
        return lw.scan(lambda c, _: (np.sin(c) + x, None), x, None, 2_000_000)[0].sum()

    def repeated(x):
        def body(carry):
            return np.sin(carry[0]) + x, carry[1] + 1

        return lw.while_loop(lambda c: c[1] < 300, body, (x, 0), 2**31 - 1)[0].sum()

    for function, count in (scanned, 1), (repeated, 100_000):
        x, slope = np.ones((count, 2)), lw.grad(lw.fuse(function, ndim=1))
        (found,) = assert_needs_only_scratch(lambda x=x, slope=slope: [slope(x)], function.__name__)
        np.testing.assert_allclose(found, 1 / (1 - np.cos(1.9345632107520243)))  # the fixed point's


def test_the_gradient_of_a_loop_needs_memory_for_neither_the_batch_nor_the_trips():
    run_alone(run_long_loops, **EXACT_PEAKS)


def test_scratch_does_not_grow_with_the_batch():
    run_alone(run_long_batches, **EXACT_PEAKS)


def share_one_operand():
    sample = TABLE["solve"].sample(n=256, k=1, batches=((), (20_000,)))
    (x,) = assert_needs_only_scratch(sample.run, sample)
    assert_close(x[..., 0] @ sample.operands["a"].T, sample.operands["b"][..., 0], sample)

    a = np.ones((2048, 8, 1, 256), np.float32)
    b = np.ones((8, 256, 256), np.float32) * np.arange(8, dtype=np.float32)[:, None, None]
    (c,) = assert_needs_only_scratch(lambda: [lw.matmul(a, b)], "matmul")
    assert (c == 256 * b[:, :1]).all()

    integers = np.broadcast_to(np.eye(16, dtype=np.int64), (50_000, 16, 16))
    assert_needs_only_scratch(lambda: [lw.det(integers)], "a broadcast that needs converting")


def test_a_shared_operand_is_not_copied():
    run_alone(share_one_operand, **EXACT_PEAKS)


def stream_through_files(folder):
    shape = (8 * SCRATCH // 128, 4, 4)
    a = np.lib.format.open_memmap(f"{folder}/a.npy", "w+", np.float64, shape)
    out = np.lib.format.open_memmap(f"{folder}/out.npy", "w+", np.float64, shape)
    a[:] = 4 * np.eye(4)
    lw.inv(a[:100_000], out=out[:100_000])  # starts the threads
    limit = memory_bytes("VmData") + SCRATCH  # mapped files do not count towards this one
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    lw.inv(a, out=out)
    assert (out[::1001] == np.eye(4) / 4).all()
    with pytest.raises(MemoryError):
        lw.inv(a)


def test_memory_mapped_arrays_stream_without_a_heap_copy(tmp_path):
    run_alone(stream_through_files, str(tmp_path), **EXACT_PEAKS)


def exceed_a_memory_cap():
    sample = TABLE["solve"].sample(n=8, batches=((5000,), (5000,)))
    expected = sample.run()
    limit = memory_bytes("VmSize") + 256 * MB
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    for row in ROWS:
        huge = row.sample(batches=((), ())).mapped(lambda x: np.broadcast_to(x, (2**30, *x.shape)))
        with pytest.raises(MemoryError):
            huge.run()
    with pytest.raises(MemoryError):  # the result is one number; the scratch is what cannot fit
        lw.det(np.broadcast_to(1.0, (2**15, 2**15)))
    lw.set_num_threads(500)  # their stacks do not fit either
    with contextlib.suppress(MemoryError):
        np.testing.assert_equal(
            sample.mapped(lambda x: x.repeat(20, axis=0)).run()[0][::20], expected[0]
        )
    lw.set_num_threads(1)
    np.testing.assert_equal(sample.mapped(lambda x: x[:9]).run()[0], expected[0][:9])


def test_what_cannot_be_allocated_is_refused_and_harms_nothing():
    run_alone(exceed_a_memory_cap)


def make_small_calls(count):
    samples = [row.sample(n=2) for row in ROWS]
    singular = np.zeros((2, 2))
    out = np.empty((2, 2))

    def one_round():
        for sample in samples:
            sample.run()
        lw.inv(singular, return_info=True, out=out)
        lw.det([[1, 2], [3, 4]])
        with contextlib.suppress(lw.LinAlgError):
            lw.inv(singular)
        with contextlib.suppress(ValueError):
            lw.solve(singular, out, trans="X")

    def footprint(rounds):
        for _ in range(rounds):
            one_round()
        held = [singular, out, out.dtype, *samples[0].operands.values()]
        return heap_bytes(), sys.getallocatedblocks(), [*map(sys.getrefcount, held)]

    rounds = count // (len(samples) + 4)
    heap, blocks, references = footprint(2000)
    heap_after, blocks_after, references_after = footprint(rounds)
    assert references_after == references
    assert blocks_after - blocks < rounds / 10
    assert heap_after - heap < 8 * rounds, heap_after - heap  # a quarter of the smallest block each


def test_a_million_small_calls_leak_nothing():
    run_alone(make_small_calls, 1_000_000)


def count_fresh_pages():
    a = np.ones((1 << 16, 4, 4))

    def faults():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        results = [lw.matmul(a, a) for _ in range(3)]
        assert results[2][-1, 3, 3] == 4
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    print(min(faults() for _ in range(5)))


def test_results_reuse_freed_pages_unless_malloc_was_told_otherwise():
    # With huge pages, 24 MB take as few as 12 faults.
    assert int(run_alone(count_fresh_pages).stdout) < 6
    assert int(run_alone(count_fresh_pages, MALLOC_TRIM_THRESHOLD_="0").stdout) >= 12


def pass_two_to_the_31(count):
    """Only one large array is alive at a time."""
    scales = (2.0 ** (np.arange(count) % 7)).astype(np.float32)
    a = np.zeros((count, 16, 16), np.float32)
    np.einsum("bii->bi", a)[:] = scales[:, None]
    ones = np.ones(16, np.float32)
    assert (lw.solve(a, ones) == 1 / scales[:, None]).all()
    assert (lw.matvec(a, ones) == scales[:, None]).all()
    assert (lw.det(a) == scales**16).all()
    del a
    shared = np.broadcast_to(np.eye(16, dtype=np.float32), (count, 16, 16))
    out = lw.matmul(shared, shared[0], add=scales[:, None, None])
    assert (out[:, 15, 14] == scales).all()
    assert (lw.inv(shared, out=out)[:, 15, 14:] == [0, 1]).all()
    assert (lw.lu_factor(shared, out=out[::-1])[1][:, 15] == 16).all()


@pytest.mark.slow
@pytest.mark.parametrize("count", [2_100_000, 8_400_000], ids=["bytes", "elements"])
def test_offsets_past_two_to_the_31(count):
    run_alone(pass_two_to_the_31, count)
