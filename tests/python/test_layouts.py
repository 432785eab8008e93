"""Any shape, layout and mix of types gives what NumPy and SciPy give."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import lanewise as lw
from table import DTYPES, ROWS, TABLE, assert_close


def fortran(array):
    return array.copy(order="F")


def column_major(array):
    return array.swapaxes(-1, -2).copy().swapaxes(-1, -2) if array.ndim > 1 else array.copy()


def backwards(array):
    reverse = (*[slice(None, None, -1)] * array.ndim, ...)
    return array[reverse].copy()[reverse]


def stepped(array):
    return np.stack([array, np.zeros_like(array)], axis=-1)[..., 0]


def unaligned(array):
    """A field of a packed record, so that neither its start nor its strides are aligned."""
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


def byte_swapped(array):
    swappable = array.dtype != ml_dtypes.bfloat16
    return array.astype(array.dtype.newbyteorder() if swappable else array.dtype)


def read_only(array):
    return np.broadcast_to(array, array.shape)


WRITABLE = [np.copy, fortran, column_major, backwards, stepped, unaligned, byte_swapped]
LAYOUTS = [*WRITABLE, read_only]
lengths = st.one_of(st.integers(0, 5), st.integers(1, 20), st.integers(21, 70))


@st.composite
def samples(draw, row):
    batches = draw(mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=3))
    return row.sample(
        draw(st.sampled_from(DTYPES)),
        m=draw(lengths),
        n=draw(lengths),
        k=draw(lengths),
        batches=batches.input_shapes,
        seed=draw(st.integers(0, 99)),
        **draw(st.sampled_from(row.variants())),
    )


@pytest.mark.parametrize("row", ROWS, ids=repr)
@given(data=st.data())
def test_shapes_strides_and_types(row, data):
    sample = data.draw(samples(row))
    expected = sample.expected()
    laid_out = sample.mapped(lambda array: data.draw(st.sampled_from(LAYOUTS))(array))
    extra = {}
    if row.has_out and data.draw(st.booleans()):
        layout = data.draw(st.sampled_from(WRITABLE))
        extra["out"] = layout(np.full(np.shape(expected[0]), np.nan, sample.out_dtype))
    results = laid_out.run(**extra)
    assert results[0] is extra.get("out", results[0])
    assert_close(results, expected, sample)


@pytest.mark.parametrize("row", [row for row in ROWS if row.has_out], ids=repr)
@given(data=st.data())
def test_out_may_overlap_an_input_anywhere(row, data):
    sample = row.sample(
        n=data.draw(st.integers(1, 20)), **data.draw(st.sampled_from(row.variants()))
    )
    expected = sample.expected()
    name = data.draw(st.sampled_from([name for name in sample.operands if name != "pivots"]))
    operand, count = sample.operands[name], expected[0].size
    size = count * (2 if sample.out_dtype.kind == "c" else 1)
    memory = np.concatenate([np.zeros(size), operand.ravel(), np.zeros(size)])
    start = data.draw(st.integers(1, size + operand.size - 1))
    out = memory[start : start + size].view(sample.out_dtype)[:count][
        :: data.draw(st.sampled_from([1, -1]))
    ]
    shared = sample.with_operands(**{name: memory[size:-size].reshape(operand.shape)})
    assert_close(shared.run(out=out.reshape(expected[0].shape)), expected, sample)


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_zero_strides_on_the_batch(row):
    sample = row.sample(batches=((), ())).mapped(lambda x: np.broadcast_to(x, (3, 7, *x.shape)))
    assert_close(sample.run(), sample.expected(), sample)


def test_overlapping_windows_and_constant_matrices():
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(30.0).reshape(5, 6), (3, 3))
    twos = np.broadcast_to(2.0, (3, 4))
    np.testing.assert_array_equal(lw.matmul(windows, windows), windows @ windows)
    np.testing.assert_array_equal(lw.matmul(windows, twos), windows @ twos)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64])
def test_products_keep_their_bits_in_a_batch_that_outgrows_the_cache(backend, dtype):
    """Only such a batch takes the loops that fetch ahead."""
    rng = np.random.default_rng(0)
    for m, k, n in [
        (16, 16, 16),
        (22, 22, 22),
        (37, 41, 29),
        (64, 6, 64),
        (4, 64, 64),
        (64, 64, 64),
    ]:
        count = 2**19 // (m * k + k * n + m * n)
        a, b = rng.uniform(-1, 1, (count, m, k)), rng.uniform(-1, 1, (count, k, n))
        if dtype is np.complex64:
            a, b = a + 1j * a[::-1], b + 1j * b[::-1]
        a, b = a.astype(dtype), b.astype(dtype)
        for right in [b, column_major(b), backwards(b)]:
            one_by_one = [lw.matmul(x, y) for x, y in zip(a, right, strict=True)]
            np.testing.assert_array_equal(lw.matmul(a, right), one_by_one)
        # A shared factor may be summed in another order, but sums of small integers are exact.
        a, shared = np.round(2 * a), np.round(2 * b[0])
        np.testing.assert_array_equal(lw.matmul(a, shared), a @ shared)


def test_memory_mapped_input_and_out(tmp_path):
    sample = TABLE["inv"].sample()
    np.save(tmp_path / "a.npy", sample.operands["a"])
    out = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", shape=(2, 3, 3), dtype=np.float64)
    lw.inv(np.load(tmp_path / "a.npy", mmap_mode="r"), out=out).flush()
    assert_close(np.load(tmp_path / "x.npy"), sample.expected(), sample)


@pytest.mark.parametrize("layout", [unaligned, byte_swapped])
def test_an_out_that_needs_staging_is_filled_after_a_failure(layout):
    out = layout(np.zeros((2, 1, 1)))
    with pytest.raises(lw.LinAlgError):
        lw.inv([[[0.0]], [[4.0]]], out=out)
    np.testing.assert_array_equal(out.ravel(), [np.nan, 0.25])


NUMERIC = ["bool", "int8", "uint16", "int32", "int64", "f2", "f4", "f8", "c8", "c16"]


@pytest.mark.parametrize("first", NUMERIC)
def test_types_promote_as_in_numpy_and_integers_become_float64(first):
    for second in NUMERIC:
        common = np.result_type(first, second)
        expected = np.ones(2, common if common.kind in "fc" else np.float64)
        found = lw.solve(np.eye(2, dtype=first), np.ones(2, second))
        np.testing.assert_array_equal(found, expected, strict=True)


def test_python_scalars_widen_nothing():
    a = np.eye(2, dtype=np.float32)
    np.testing.assert_array_equal(lw.matmul(a, a, alpha=2.0, add=1.0), 2 * a + 1, strict=True)
    np.testing.assert_array_equal(lw.matmul(a, a, alpha=1j), 1j * a, strict=True)
    np.testing.assert_array_equal(lw.matmul(a, a, add=1j), a + 1j, strict=True)
