"""What every framework's arrays may rely on: types, constants, failure and `out`."""

import itertools

import numpy as np
import pytest
from drivers import JAX, PADDLE, TORCH, each_eager_framework, each_framework
from problems import each_row, hardest

import lanewise as lw
from table import DTYPES, ROWS, TABLE, assert_close

SINGULAR_SECOND = np.array([[[2, 0], [0, 4]], [[3, 6], [1.5, 3]], [[1, 0], [0, 8]]])


@each_framework
@each_row
def test_results_are_the_frameworks_arrays_with_numpys_bits(framework, row):
    samples = [hardest(row, dtype) for dtype in DTYPES]
    for sample in samples[1::2] if framework is JAX else [*samples, *row.samples(np.complex64)]:
        extra = {"return_info": True} if row.has_info else {}
        found = sample.mapped(framework.array).run(**extra)
        for result, expected in zip(found, sample.run(**extra), strict=True):
            assert isinstance(result, framework.array_type)
            np.testing.assert_array_equal(
                framework.numpy(result), expected, repr(sample), strict=True
            )


@each_eager_framework
@each_row
def test_tracked_calls_give_the_same_results(framework, row):
    for sample in row.samples():
        tracked = sample.mapped(lambda x: framework.array(x, tracked=x.dtype.kind == "f"))
        assert_close(tuple(map(framework.numpy, tracked.run())), sample.expected(), sample)


@pytest.mark.parametrize("row", [row for row in ROWS if row.may_be_1d], ids=repr)
def test_jax_takes_1d_operands(row):
    for sample in list(row.samples())[-2 * len(row.may_be_1d) :]:
        assert_close(sample.mapped(JAX.array).run(), sample.expected(), sample)


@each_eager_framework
@each_row
def test_strided_views_are_read_in_place(framework, row):
    sample = hardest(row)

    def strided(x):
        padded = framework.array(np.repeat(np.swapaxes(x, 0, -1), 2, axis=-1))
        return framework.xp.swapaxes(padded[..., 1::2], 0, -1)

    found = sample.mapped(strided).run()
    assert all(x.is_contiguous() for x in found)
    assert_close(tuple(map(framework.numpy, found)), sample.expected(), sample)


@each_framework
@pytest.mark.parametrize(
    "constant",
    [
        [[0.1, 0], [0, 0.1]],
        np.diag([0.1, 0.1])[::-1, ::-1],
        np.diag([0.1, 0.1]).astype(">f8"),
        np.broadcast_to(np.diag([0.1, 0.1]), (3, 2, 2)),
    ],
    ids=["list", "reversed", "swapped", "broadcast"],
)
def test_a_constant_may_stand_on_either_side(framework, constant):
    x = framework.array(np.eye(2))
    for product in (lw.matmul(constant, x), lw.matmul(x, constant)):
        np.testing.assert_array_equal(
            framework.numpy(product), np.array(constant, float), strict=True
        )


@each_framework
@pytest.mark.parametrize(
    ("first", "second", "extra", "expected"),
    [
        ("float32", "float64", {}, "float64"),
        ("float16", "float32", {}, "float32"),
        ("float64", "complex64", {}, "complex128"),
        ("int64", "float32", {}, "float32"),
        ("float32", "float32", {"add": 0.5}, "float32"),
        ("float32", "float32", {"add": 1j}, "complex64"),
        ("float16", "float16", {"alpha": 1j}, "complex64"),
        ("float64", "float64", {"alpha": np.float32(2)}, "float64"),
        ("int32", "bool", {}, None),
    ],
)
def test_types_promote_by_the_frameworks_rule(framework, first, second, extra, expected):
    a, b = (framework.array(np.eye(2, dtype=dtype)) for dtype in (first, second))
    default = "float64" if framework is JAX else "float32"
    wanted = (extra.get("alpha", 1) * np.eye(2) + extra.get("add", 0)).astype(expected or default)
    np.testing.assert_array_equal(framework.numpy(lw.matmul(a, b, **extra)), wanted, strict=True)


@each_framework
def test_a_promoted_operand_gets_a_gradient_of_its_own_type(framework):
    primals = [np.eye(2, dtype=np.float32), np.ones(2)]
    ga, gb = framework.vjp(lw.solve, primals, [np.ones(2)])
    np.testing.assert_array_equal(ga, -np.ones((2, 2), np.float32), strict=True)
    np.testing.assert_array_equal(gb, np.ones(2), strict=True)


@pytest.mark.parametrize(("one", "other"), list(itertools.permutations([TORCH, JAX, PADDLE], 2)))
def test_mixed_frameworks_are_both_named(one, other):
    with pytest.raises(TypeError, match=f"solve: cannot mix arrays of {one} and {other}"):
        lw.solve(one.array(np.eye(2)), other.array(np.eye(2)))


@each_framework
@pytest.mark.parametrize(
    ("b", "flags", "error", "message"),
    [
        (np.ones(3), {}, ValueError, r"solve: b must have shape \(\.\.\., 2\).*got shape \(3,\)"),
        (np.ones(2), {"trans": "X"}, ValueError, "solve: trans must be 'N', 'T' or 'C'"),
        (np.ones(2), {"left": None}, ValueError, "solve: left must be"),
        (np.array(["a", "b"]), {}, TypeError, "solve: b must be boolean, integer or one of"),
        ([[1, 2], [3]], {}, ValueError, "solve: b is not a rectangular array"),
        (None, {}, TypeError, "solve: b must be boolean, integer or one of"),
    ],
)
def test_bad_input_names_its_cause(framework, b, flags, error, message):
    with pytest.raises(error, match=message):
        lw.solve(framework.array(np.eye(2)), b, **flags)
    with pytest.raises(error, match=message):
        framework.vjp(lambda a: lw.solve(a, b, **flags), [np.eye(2)], [np.ones(2)])


@each_framework
def test_an_array_is_refused_as_alpha_since_it_would_get_no_gradient(framework):
    a = framework.array(np.eye(2))
    with pytest.raises(TypeError, match="matmul: alpha must be a number"):
        lw.matmul(a, a, alpha=a[0, 0])


@each_framework
def test_info_reports_each_failure(framework):
    inverse, info = map(framework.numpy, lw.inv(framework.array(SINGULAR_SECOND), return_info=True))
    np.testing.assert_array_equal(info, np.array([0, 2, 0], np.int32), strict=True)
    np.testing.assert_array_equal(inverse[:, 1, 1], [0.25, np.nan, 0.125])


@each_eager_framework
@pytest.mark.parametrize("tracked", [False, True])
def test_a_failure_raises_where_it_can(framework, tracked):
    with pytest.raises(lw.LinAlgError, match=r"solve: .* index \(1,\)") as caught:
        lw.solve(framework.array(SINGULAR_SECOND, tracked), [1, 1])
    np.testing.assert_array_equal(caught.value.info, [0, 2, 0])


@each_framework
@pytest.mark.parametrize("pivots", [[0, 1], [1, 5], [1, 2**32 + 2]])
def test_bad_pivots_raise_or_give_nan(framework, pivots):
    arguments = [framework.array(np.array(x)) for x in (np.eye(2), pivots, np.ones(2))]
    if framework is JAX:
        x, info = lw.lu_solve(*arguments, return_info=True)
        assert (np.isnan(x).all(), info) == (True, -1)
    else:
        with pytest.raises(ValueError, match="1-based"):
            lw.lu_solve(*arguments)
    with pytest.raises(TypeError, match="lu_unpack: pivots must be integers"):
        lw.lu_unpack(arguments[0], arguments[2])


@each_eager_framework
@pytest.mark.parametrize("row", [row for row in ROWS if row.has_out], ids=repr)
def test_out_may_have_any_layout(framework, row):
    sample = hardest(row)
    expected = sample.expected()
    buffer = framework.array(np.full((*expected[0].shape, 2), -1, sample.out_dtype))
    out = buffer[..., 0]
    assert sample.mapped(framework.array).run(out=out)[0] is out
    assert_close(framework.numpy(buffer)[..., 0], expected[0], sample)
    assert (framework.numpy(buffer)[..., 1] == -1).all()


@each_eager_framework
def test_out_may_be_an_input_and_holds_the_results_after_a_failure(framework):
    a = framework.array(SINGULAR_SECOND)
    with pytest.raises(lw.LinAlgError):
        lw.inv(a, out=a)
    np.testing.assert_array_equal(framework.numpy(a)[:, 1, 1], [0.25, np.nan, 0.125])


@each_eager_framework
def test_a_wrong_out_is_refused_and_left_as_it_was(framework):
    a, out = framework.array(np.eye(2)), framework.array(np.zeros((2, 2)))
    for operand, target, error, message in [
        (framework.array(np.eye(2), True), out, ValueError, "cannot be used where a gradient"),
        (a, framework.array(np.eye(2), True), ValueError, "cannot be used where a gradient"),
        (a, out[:1], ValueError, r"must have shape \(2, 2\)"),
        (a, framework.array(np.eye(2, dtype=np.float32)), TypeError, "must be .*float64"),
        (a, np.eye(2), TypeError, f"must be an array of {framework}.*numpy"),
        (np.eye(2), out, TypeError, "must be a NumPy array"),
    ]:
        with pytest.raises(error, match=f"inv: out {message}"):
            lw.inv(operand, out=target)
    assert not framework.numpy(out).any()


def test_jax_refuses_out():
    a = JAX.array(np.eye(2))
    with pytest.raises(TypeError, match=r"inv: out .* immutable"):
        lw.inv(a, out=a)


@each_eager_framework
@pytest.mark.parametrize("changed", ["a", "x", "a by out"])
def test_changing_what_a_gradient_needs_is_an_error(framework, changed):
    leaf = framework.array(TABLE["inv"].sample().operands["a"], True)
    a = leaf * 1
    x = lw.solve(a, np.ones((2, 3, 1)))
    with framework.xp.no_grad():
        lw.inv(a, out=a) if changed == "a by out" else {"a": a, "x": x}[changed].add_(leaf[..., :1])
    with pytest.raises((RuntimeError, OSError), match=r"in.?place"):
        x.sum().backward()


@each_eager_framework
def test_what_a_gradient_does_not_need_may_be_changed(framework):
    leaf = framework.array(np.eye(2), True)
    a = leaf * 1
    product = lw.matmul(a, 3 * np.eye(2))
    for x in (a, product):
        x.add_(framework.array(np.ones((2, 2))))
    product.sum().backward()
    np.testing.assert_array_equal(framework.numpy(leaf.grad), np.full((2, 2), 3))
