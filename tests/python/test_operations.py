"""What holds for every row of the table."""

import numpy as np
import pytest

import lanewise as lw
from lanewise import _derivatives, _loops, _solvers
from table import DTYPES, FULL_DTYPES, ROWS, TABLE, assert_close

NOT_OPERATIONS = {
    "Fused",
    "LinAlgError",
    "available_backends",
    "fuse",
    "get_backend",
    "get_num_threads",
    "set_backend",
    "jax_targets",
    "patch",
    "set_num_threads",
    "show_config",
    *_derivatives.__all__,
    *_loops.__all__,
    *_solvers.__all__,
}

each_row = pytest.mark.parametrize("row", ROWS, ids=repr)
each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def test_every_operation_has_a_row():
    assert set(lw.__all__) - NOT_OPERATIONS == set(TABLE)


def test_each_public_name_is_documented():
    assert [name for name in lw.__all__ if not getattr(lw, name).__doc__] == []


@each_row
def test_the_signature_and_the_declaration_agree(row):
    arguments = set(row.parameters) - {"out", "return_info"}
    assert arguments == {*row.inputs, *row.declaration.flags}
    assert arguments == {*row.sample().operands, *row.choices}
    assert all(len(values) > 1 for values in row.choices.values())
    for name, default in row.declaration.flags.items():
        assert row.parameters[name].default in (default, row.parameters[name].empty)


@each_row
@each_dtype
def test_results_match_the_oracle(row, dtype):
    for sample in row.samples(dtype):
        before = sample.mapped(np.copy)
        results = sample.run()
        assert_close(results, sample.expected(), sample)
        assert all(result.flags.c_contiguous for result in results)
        np.testing.assert_equal(sample.operands, before.operands)


@each_row
@each_dtype
def test_result_types(row, dtype):
    types = {"same": dtype, "real": np.empty(0, dtype).real.dtype, "int32": np.int32}
    types["complex"] = np.result_type(dtype if dtype in FULL_DTYPES else np.float32, 1j)
    sample = row.sample(dtype)
    found = [result.dtype for result in sample.run()]
    assert found == [types[result.type] for result in row.declaration.results]
    assert [x.kind == "c" for x in found] == [np.iscomplexobj(x) for x in sample.expected()]


@each_row
@pytest.mark.parametrize("dtype", FULL_DTYPES, ids=str)
@pytest.mark.usefixtures("backend")
def test_every_back_end_agrees_with_lapack(row, dtype):
    """This holds the pivots to SciPy's too."""
    variants = row.variants()
    for turn, n in enumerate([1, 2, 4, 5, 8, 9, 16, 17, 32, 33, 64]):
        sample = row.sample(dtype, n=n, m=n + turn % 3, **variants[-turn % len(variants)])
        assert_close(sample.run(), sample.expected(), sample)


@each_row
def test_unread_entries_may_hold_nan(row):
    for sample in row.samples(np.complex64, n=5):
        np.testing.assert_equal(sample.with_nan_where_unread().run(), sample.run())


@pytest.mark.parametrize("row", [row for row in ROWS if row.has_out], ids=repr)
def test_out_receives_the_first_result_and_is_returned(row):
    for sample in row.samples():
        expected = sample.expected()
        out = np.full(np.shape(expected[0]), -99, sample.out_dtype)
        results = sample.run(out=out)
        assert results[0] is out
        assert_close(results, expected, sample)


@pytest.mark.parametrize("row", [row for row in ROWS if row.has_info], ids=repr)
def test_info_comes_last_with_the_shape_of_the_batch(row):
    for sample in row.samples():
        *results, info = sample.run(return_info=True)
        np.testing.assert_array_equal(info, np.zeros(sample.batch, np.int32), strict=True)
        np.testing.assert_equal(tuple(results), sample.run())


@each_row
def test_lists_are_arrays(row):
    sample = row.sample()
    np.testing.assert_equal(sample.mapped(np.ndarray.tolist).run(), sample.run())


@each_row
def test_thirty_two_batch_axes(row):
    sample = row.sample(batches=((), ()))
    deep = sample.mapped(lambda array: array.reshape((1,) * 32 + array.shape))
    for found, expected in zip(deep.run(), sample.run(), strict=True):
        assert found.shape == (1,) * 32 + expected.shape
        np.testing.assert_array_equal(found.reshape(expected.shape), expected)
