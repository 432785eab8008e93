"""Bad arguments get an error that names the cause, and the caller's arrays stay as they were."""

import re

import numpy as np
import pytest

import lanewise as lw
from table import ROWS, TABLE

each_row = pytest.mark.parametrize("row", ROWS, ids=repr)
each_row_with_out = pytest.mark.parametrize("row", [row for row in ROWS if row.has_out], ids=repr)


def assert_refused(sample, error, pattern, **arguments):
    arguments = sample.operands | sample.flags | arguments
    arrays = [value for value in arguments.values() if isinstance(value, np.ndarray)]
    before = [array.tobytes() for array in arrays]
    with pytest.raises(error, match=rf"^{sample.row.name}: .*{pattern}"):
        sample.row.function(**arguments)
    assert [array.tobytes() for array in arrays] == before


@each_row
def test_a_scalar_is_no_matrix(row):
    sample = row.sample()
    for name, array in sample.operands.items():
        assert_refused(sample, ValueError, rf"{name}\b.*\(\)", **{name: np.ones((), array.dtype)})


def takes_any_shape(row):
    return [x.core for x in row.declaration.inputs] == ["mn"]


@pytest.mark.parametrize("row", [row for row in ROWS if not takes_any_shape(row)], ids=repr)
def test_lengths_that_do_not_match(row):
    sample = row.sample()
    shape = (2, 2, 3) if row.name == "lstsq" else (2, 3, 2)
    assert_refused(sample, ValueError, re.escape(str(shape)), **{sample.first: np.ones(shape)})


@pytest.mark.parametrize("row", [row for row in ROWS if len(row.sample().operands) > 1], ids=repr)
def test_batches_that_do_not_broadcast(row):
    arguments = {row.sample().first: np.ones((5, 3, 3))}
    assert_refused(row.sample(), ValueError, r"broadcast.*\(5, 3, 3\)", **arguments)


@each_row
@pytest.mark.parametrize("dtype", [str, object, "datetime64[s]", np.longdouble, np.clongdouble])
def test_unsupported_types(row, dtype):
    sample = row.sample()
    for name, array in sample.operands.items():
        assert_refused(sample, TypeError, name, **{name: np.zeros(array.shape, dtype)})


@each_row
def test_none_and_ragged_lists(row):
    sample = row.sample()
    for name in sample.operands:
        assert_refused(sample, TypeError, name, **{name: None})
        assert_refused(sample, ValueError, name, **{name: [[1, 2], [3]]})


@each_row
@pytest.mark.parametrize("value", ["X", None, [1, 2]])
def test_flags_with_no_meaning(row, value):
    sample = row.sample()
    for flag in sample.flags:
        is_number = row.parameters[flag].annotation in (float, complex, float | None)
        if value is not row.parameters[flag].default:
            assert_refused(sample, TypeError if is_number else ValueError, flag, **{flag: value})


@each_row_with_out
def test_an_unusable_out(row):
    sample = row.sample()
    shape, dtype = sample.run()[0].shape, sample.out_dtype
    read_only = np.ones(shape, dtype)
    read_only.flags.writeable = False
    repeated = np.lib.stride_tricks.as_strided(np.ones(1, dtype), shape, [0] * len(shape))
    assert_refused(sample, ValueError, "out is read-only", out=read_only)
    assert_refused(sample, ValueError, "out must have shape", out=np.ones((1, *shape), dtype))
    assert_refused(sample, ValueError, "out .*share memory", out=repeated)
    assert_refused(sample, TypeError, f"out must be {dtype}", out=np.ones(shape, np.float32))
    assert_refused(sample, TypeError, f"out must be {dtype}", out=np.ones(shape, np.int64))
    assert_refused(sample, TypeError, "out must be a NumPy array", out=np.ones(shape).tolist())


@pytest.mark.parametrize("name", ["lu_unpack", "lu_solve"])
@pytest.mark.parametrize(
    "pivots", [[0, 1], [1, 1], [1, 5], [-1, 2], [2**32 + 1, 2], [2 - 2**32, 2], [1]], ids=str
)
@pytest.mark.usefixtures("backend")
def test_pivots_that_are_not_lapacks(name, pivots):
    pattern = "pivots must .*1-based" if len(pivots) == 2 else "pivots must have shape"
    assert_refused(TABLE[name].sample(n=2), ValueError, pattern, pivots=np.array(pivots))


def test_pivots_of_any_integer_type_and_no_other():
    sample = TABLE["lu_solve"].sample()
    pivots = sample.operands["pivots"]
    for dtype in ("int8", "uint8", "uint32", "int64", "uint64", ">i4"):
        np.testing.assert_equal(
            sample.with_operands(pivots=pivots.astype(dtype)).run(), sample.run()
        )
    assert_refused(sample, TypeError, "pivots", pivots=pivots.astype(float))


@pytest.mark.parametrize("length", [2**28, 2**29 + 2**28])
def test_a_result_too_large_to_allocate(length):
    column = np.broadcast_to(1.0, (4, length, 1))
    with pytest.raises(MemoryError):
        lw.matmul(column, column, trans_b="T")


def test_too_many_axes():
    with pytest.raises(ValueError, match="32 batch axes"):
        lw.inv(np.ones((1,) * 40))


def test_settings():
    with pytest.raises(ValueError, match="at least 1"):
        lw.set_num_threads(0)
    with pytest.raises(TypeError):
        lw.set_num_threads(1.5)
    with pytest.raises(ValueError, match=r"abacus.*reference"):
        lw.set_backend("abacus")


def test_more_rows_than_a_pivot_can_name():
    with pytest.raises(ValueError, match="lu_factor: a has more rows than int32"):
        lw.lu_factor(np.broadcast_to(np.float32(1), (2**31, 1)))
