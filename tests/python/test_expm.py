"""The exponential of stiff and of non-normal matrices, beside SciPy's and a 40-digit one."""

import functools

import mpmath
import numpy as np
import pytest
import scipy.linalg

import lanewise as lw

pytestmark = pytest.mark.usefixtures("backend")
#: A matrix in each lane, and one at a time.
each_order = pytest.mark.parametrize("n", [0, 40])


def expm_within(a, n):
    """As the leading block of a larger matrix."""
    return lw.expm(np.pad(a, (0, n)))[: len(a), : len(a)]


@each_order
def test_a_stiff_markov_chain_reaches_its_equilibrium(n):
    found = expm_within(1e6 * np.array([[-1, 1], [3, -3]]), n)
    np.testing.assert_allclose(found, [[0.75, 0.25]] * 2, rtol=4e6 * 2.0**-52)


@each_order
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_huge_entry_beside_the_diagonal_does_not_drown_it(n, turn):
    found = turn(expm_within(turn([[1, 1e18], [0, -1]]), n))
    np.testing.assert_allclose(found, [[np.e, 1e18 * np.sinh(1)], [0, 1 / np.e]], rtol=2.0**-49)


def hard_exponents():
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.standard_normal((4, 4))).Q
    noise = rng.standard_normal((4, 4))
    rates = 10.0 ** rng.uniform(-3, 3, (4, 4))
    scales = 8.0 ** np.arange(4)
    return {
        "a hump": np.array([[-49.0, 24], [-64, 31]]),
        "a decay chain": np.diag([-1e-3, -1, -1e3, -1e6]) + np.diag([1e-3, 1, 1e3], -1),
        "a generator": rates - np.diag(rates.sum(axis=1)),
        "a Jordan block": -np.eye(4) + 1e4 * np.eye(4, k=1),
        "a turned triangle": turn @ (np.triu(30 * noise, 1) - np.diag([1, 2, 3, 4])) @ turn.T,
        "badly scaled": noise * scales / scales[:, None],
        "a fast rotation": 50 * (noise - noise.T),
        "powers that cancel": 100 * np.array([[1.0, -1], [1, -1]]),
        "nearly defective": np.array([[1 + 1e-7, 1], [1e-14, 1 - 1e-7]]),
    }


@functools.cache
def multiples_and_their_exponentials(name, dtype):
    """One matrix's error is much a matter of luck, so several stand for each."""
    factors = np.linspace(0.7, 1.3, 9) * (1 + 0.01j if dtype[0] == "c" else 1)
    stack = np.asarray(factors[:, None, None] * hard_exponents()[name], dtype)
    with mpmath.workdps(40):
        return stack, np.array(
            [mpmath.expm(mpmath.matrix(a.tolist())).tolist() for a in stack], complex
        )


@each_order
@pytest.mark.parametrize("name", hard_exponents())
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_it_is_as_accurate_as_scipys(name, dtype, n):
    stack, exact = multiples_and_their_exponentials(name, dtype)

    def typical_error(expm):
        errors = np.linalg.norm([expm(a) for a in stack] - exact, 1, (1, 2))
        return np.median(errors / np.linalg.norm(exact, 1, (1, 2)))

    # In float32, SciPy's decay chain is NaN.
    allowed = 4 * np.fmax(typical_error(scipy.linalg.expm), np.finfo(dtype).eps)
    assert typical_error(lambda a: expm_within(a, n)) < allowed


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("n", [2, 3, 7, 40])
def test_each_matrix_of_a_batch_has_its_own_scale_and_its_own_bits(dtype, n):
    a = np.random.default_rng(n).standard_normal((21, n, n))
    a -= a.mT.copy() / 2  # which keeps the exponential in range
    norms = np.logspace(-8, 2, 21)
    a = (a * (norms / np.linalg.norm(a, 1, (1, 2)))[:, None, None]).astype(dtype)
    found = lw.expm(a)
    np.testing.assert_array_equal(found, [lw.expm(each) for each in a])
    expected = scipy.linalg.expm(a.astype(complex))
    errors = np.linalg.norm(found - expected, 1, (1, 2)) / np.linalg.norm(expected, 1, (1, 2))
    assert (errors < 8 * np.finfo(dtype).eps * (1 + norms)).all(), errors


@each_order
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_ends_of_the_range(dtype, n):
    huge, tiny = np.finfo(dtype).max / 4, np.finfo(dtype).smallest_normal
    decaying = np.array([[-huge, huge / 2], [huge / 4, -huge]], dtype)
    np.testing.assert_array_equal(expm_within(decaying, n), np.zeros((2, 2)))
    assert not np.isfinite(expm_within(-decaying, n)).any()
    for entry in (huge, tiny * 64):
        nilpotent = np.array([[0, entry], [0, 0]], dtype)
        np.testing.assert_allclose(expm_within(nilpotent, n), np.eye(2) + nilpotent, rtol=1e-6)
