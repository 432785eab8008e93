"""`numpy.linalg` and the modules of `lanewise.compat`, in a fused function."""

import numpy as np
import paddle
import pytest
import scipy.linalg
import torch
from expressions import VARIABLES, check, check_all, function_of, listed

import lanewise as lw
from lanewise.compat import numpy as compat_numpy
from lanewise.compat import paddle as compat_paddle
from lanewise.compat import scipy as compat_scipy
from lanewise.compat import torch as compat_torch

RNG = np.random.default_rng(0)
IS_OLD = np.lib.NumpyVersion(np.__version__) < "2.0.0"

EXPRESSIONS = listed("""
la.solve(m, v); la.solve(m, a); la.solve(np.stack([m, n]), t); la.solve(c, m)
la.solve(np.eye(3) + 1, v); la.inv(m); la.inv([[s, 9], [9, u]]); la.inv(np.stack([m, p])); la.det(m)
la.det(t[..., 1:]); la.det(c); la.det(np.outer(i, j)[:2, :2] + np.eye(2, dtype=int)); la.slogdet(m)
la.slogdet(c).sign; la.cholesky(p); la.eigvalsh(m); la.eigvalsh(m, "u"); la.eigh(p).eigenvalues
abs(la.eigh(p, UPLO="U").eigenvectors); la.eigvalsh(c); la.qr(m); la.qr(a).R; la.qr(a.T + 3)
la.qr(a.T + 3, "complete"); la.qr(a.T + 3, "r"); la.qr(np.vstack([m, n]), "complete")
la.qr(np.vstack([c, m]), "complete"); la.qr(t + 3).Q; la.svd(a).S; [abs(e) for e in la.svd(a)]
[abs(e) for e in la.svd(a.T, False)]; abs(la.svd(c[:2]).Vh); abs(la.svd(t).Vh)
la.svd(a, compute_uv=False); la.svd(m, hermitian=True).S; abs(la.svd(a.T).U); la.pinv(a)
la.pinv(a, 0.4); la.pinv(m, hermitian=True); la.pinv(a, q); la.pinv(t, [0.1, 0.5]); la.pinv(c)
la.pinv(a, 1e-20); la.pinv(a, 1.5); la.matrix_rank(a); la.matrix_rank(np.outer(v, x))
la.matrix_rank(v); la.matrix_rank(a, 1.1); la.matrix_rank(t, q); la.matrix_rank(m, hermitian=True)
la.lstsq(a.T, b[0], None); la.lstsq(a, m, None); la.lstsq(a.T, b.T, -1); la.lstsq(m, v, 0.6)
la.lstsq(np.vander(np.arange(5), 2), x, None); la.matrix_power(m, 0); la.matrix_power(m, 1)
la.matrix_power(m, 5); la.matrix_power(m, -2); la.matrix_power(np.outer(i, j), 3)
la.multi_dot([v, m, n, a]); la.multi_dot([m, n, v]); la.cond(m); la.cond(a, -2); la.cond(m, 1)
la.cond(m, "fro"); la.cond(m, -np.inf); la.cond(np.stack([m, n]), "nuc"); la.cond(0 * m)
la.cond(0 * m, 1); la.tensorinv(np.kron(m[:2, :2], n[:2, :2]).reshape(2, 2, 4))
la.tensorsolve(np.kron(m[:2, :2], n[:2, :2]).reshape(2, 2, 4), a[:2, :2]); la.norm(a, 2)
la.norm(a, -2); la.norm(a, "nuc"); la.norm(t, 2, (2, 0), True)
""")
NORMS = listed("""
la.norm(x); la.norm(a); la.norm(t); la.norm(s); la.norm(i); la.norm(z); la.norm(a, axis=0)
la.norm([s, u]); la.norm(x, 1); la.norm(x, np.inf); la.norm(x, -np.inf); la.norm(x, 0)
la.norm(x, 3); la.norm(x, -1); la.norm(a, 1); la.norm(a, -1); la.norm(a, "fro")
la.norm(a, -np.inf, keepdims=True); la.norm(z, 0); la.norm(t, axis=(0, 2))
la.norm(t, np.inf, (2, 1)); la.norm(a, 1, -1, True); la.norm(t, keepdims=True)
""")
OF_NUMPY_2 = listed("""
la.cholesky(p, upper=True); la.svdvals(a); la.pinv(a, rtol=None); la.pinv(a, rtol=0.4)
la.cross(v, w); la.matrix_rank(a, rtol=0.4); la.vector_norm(t)
la.vector_norm(t, axis=(0, 1), ord=1, keepdims=True); la.matrix_norm(t); la.matrix_norm(a, ord=2)
la.diagonal(t); la.trace(t, offset=1); la.outer(v, x); la.matmul(m, a); la.matrix_transpose(t)
la.tensordot(a, b); la.vecdot(a, b, axis=0); la.vecdot(z, z)
""")
#: These are sorted and complex, whatever NumPy's are.
SPECTRA = listed("""
la.eigvals(m) means np.sort(la.eigvals(m) + 0j); la.eig(c).eigenvalues means np.sort(la.eigvals(c))
la.eig(t[..., 1:]) means lw.eig(t[..., 1:]); np.roots(h) means np.sort(np.roots(h) + 0j)
np.roots([2, s, 1j]) means np.sort(np.roots([2, s, 1j])); np.roots(h[:1]); np.poly(m); np.poly(c)
lw.schur(m); lw.schur(m, output="complex"); lw.eigvals(m.astype(np.float32))
""")
RUNNABLE = EXPRESSIONS if IS_OLD else EXPRESSIONS + OF_NUMPY_2


@pytest.mark.parametrize("single", [False, True], ids=["float64", "float32"])
def test_numpys_defaults_and_results(single):
    check_all(RUNNABLE, single=single, finite=True)
    check_all(NORMS, single=single)
    check_all(SPECTRA, single=single, finite=True)


def test_the_drop_in_module_and_the_patch_change_nothing():
    texts = [f"{text.replace('la.', 'ours.')} means {text}" for text in RUNNABLE]
    check_all(texts, finite=True, ours=compat_numpy)
    a = RNG.normal(size=(70, 4, 4))
    with lw.patch("numpy"):
        found = lw.fuse(lambda x: np.linalg.svd(np.linalg.inv(x)).S, ndim=2)(a)
    np.testing.assert_allclose(found, 1 / np.linalg.svd(a).S[:, ::-1])


@pytest.mark.parametrize("shape", [(8, 9), (2, 5), (5, 2), (4, 3)])
@pytest.mark.parametrize("rank", [1, 9])
def test_the_full_matrices_of_an_svd_are_orthogonal(shape, rank):
    a = RNG.normal(size=(6, shape[0], rank)) @ RNG.normal(size=(6, rank, shape[1]))
    u, s, vh = lw.fuse(lambda x: tuple(np.linalg.svd(x)), ndim=2)(a)
    expected = np.eye(*shape) * np.pad(s, [(0, 0), (0, shape[1] - s.shape[1])])[:, None]
    np.testing.assert_allclose(u.swapaxes(1, 2) @ a @ vh.swapaxes(1, 2), expected, atol=1e-12)
    for basis in (u, vh):
        np.testing.assert_allclose(
            basis @ basis.swapaxes(1, 2) - np.eye(len(basis[0])), 0, atol=1e-13
        )


@pytest.mark.parametrize(
    "text",
    listed("""
la.svd(a)[2][-1] ** 2; la.svd(a.T).U ** 2; la.qr(a.T, "complete").Q; la.svd(a[:2]).S
la.svd(a[:2]).Vh[:2] ** 2; la.qr(a[:2].T, "complete").Q[:, :2]; la.qr(a[:2].T, "complete").R
la.lstsq(a.T, b[0], None)[:2]; la.pinv(a, q / 100); la.cond(m, 1); la.norm(a, 3, 1)
la.eig(m)[:]; np.roots(h); np.poly(m)
"""),
)
def test_derivatives_to_second_order(text):
    function, arguments, ranks = function_of(text)
    leaves = [torch.tensor(x[0], requires_grad=True) for x in arguments]
    fused = lw.fuse(function, ndim=ranks)
    assert torch.autograd.gradcheck(fused, leaves, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(fused, leaves, fast_mode=True)


@pytest.mark.parametrize("text", ["la.svd(a[:2]).Vh[-1, 0]", 'la.qr(a[:2].T, "complete").Q[0, 2]'])
def test_an_arbitrary_completion_has_a_derivative_of_nan(text):
    a = torch.tensor(VARIABLES["a"][0], requires_grad=True)
    found = lw.fuse(function_of(text)[0], ndim=2)(a)
    assert found.isfinite()
    assert torch.autograd.grad(found, a)[0][:2].isnan().all()


@pytest.mark.parametrize("scale", [np.float32(1), np.float64(1)], ids=["alone", "widened"])
def test_default_cut_offs_come_from_the_operands_own_type(scale):
    u, v = RNG.normal(size=(2, 20, 4))
    a = u[:, :, None] * v[:, None]

    def function(x, s):
        la = np.linalg
        return la.pinv(x) * s, la.lstsq(x, x[:, 0])[0], la.matrix_rank(x), la.lstsq(x[:, :2], x)[1]

    inverse, x, rank, residuals = lw.fuse(function, ndim=(2, 0))(a.astype("f"), np.full(20, scale))
    np.testing.assert_allclose(inverse, np.linalg.pinv(a, 1e-9), atol=1e-5)
    np.testing.assert_allclose(x, (inverse @ a)[..., 0], atol=1e-5)
    assert (rank == 1).all()
    assert np.isnan(residuals).all()


def test_an_explicit_cut_off_below_single_precision_is_kept():
    check("la.pinv(np.diag(h[:2]) * [1, 1e-9], 1e-12)", single=True)


@pytest.mark.parametrize(
    "text",
    listed("""
la.inv(a); la.det(v); la.solve(a, v); la.eigh(m, "x"); la.qr(m, "x"); la.lstsq(a, x); la.norm(t, 1)
la.norm(a, 3); la.norm(x, "fro"); la.matrix_power(a, 2); la.matrix_power(m, 0.5); la.svd(v)
la.eig(a); np.roots(a); np.poly(a)
"""),
)
def test_a_mistake_raises_what_it_does_in_numpy(text):
    function, arguments, ranks = function_of(text)
    with pytest.raises((TypeError, ValueError)) as raised:
        function(*(x[0] for x in arguments))
    with pytest.raises(raised.type):
        lw.fuse(function, ndim=ranks)(*arguments)


SCIPY = listed("""
la.solve(m, v); la.solve(m, a, transposed=True); la.solve(p + np.tril(m, -1), v, assume_a="pos")
la.inv(m); la.det(m); la.solve_triangular(m, v); la.solve_triangular(m, a, "T", True)
la.lu_factor(m); la.lu_solve(la.lu_factor(m), v, 1); la.lu(a + 0.1 * h[:4]); la.lu(m, True)
la.lu(m[::-1], p_indices=True); la.cholesky(p); la.cholesky(p, lower=True)
la.cho_solve(la.cho_factor(p), v); la.eigvalsh(m, p); la.cho_solve(la.cho_factor(p, True), a)
la.eigh(m, lower=False)[0]; abs(la.eigh(p, p @ p)[1]); la.eigh(m, eigvals_only=True); la.qr(a.T + 3)
la.qr(a.T + 3, mode="economic"); la.qr(a.T + 3, mode="r"); [abs(e) for e in la.svd(a)]
la.svd(a, compute_uv=False); la.svdvals(a); la.polar(m); la.polar(m, "left"); la.lstsq(a.T, b[0])
la.lstsq(a.T, b.T); la.lstsq(a, v)[::2]; la.pinv(a); la.pinvh(m, lower=False)
la.pinv(a, atol=0.7, rtol=0.1, return_rank=True); la.pinvh(p, return_rank=True); la.expm(m / 4)
la.solve([[s, 9], [9, u]], [1, 2]); la.solve(np.eye(3) + 1, v); la.inv(m, check_finite=False)
""")


def test_scipys_conventions():
    texts = [f"{x.replace('la.', 'ours.')} means {x.replace('la.', 'theirs.')}" for x in SCIPY]
    check_all(texts, finite=True, ours=compat_scipy, theirs=scipy.linalg)


def test_scipys_check_finite_fails_the_item():
    fused = lw.fuse(lambda a: compat_scipy.det(a), ndim=2)
    with pytest.raises(lw.LinAlgError, match="check_finite"):
        fused(np.diag([1, np.inf]))


TENSORS = {
    "torch": """
la.solve(m, v); la.solve(m, n, left=False); la.solve_ex(m, a); la.inv(m)
la.inv_ex(m, check_errors=True); la.solve_triangular(m, a, upper=True); la.cholesky(p, upper=True)
la.cholesky_ex(p); la.det(m); la.slogdet(m); la.matrix_power(m, -3); la.matmul(m, v)
la.eigh(m, "U").eigenvalues; la.eigvalsh(m); la.svdvals(a); la.matrix_exp(p)
""",
    "paddle": """
la.solve(m, v); la.inv(m); la.triangular_solve(m, a, transpose=True); la.lu(m); la.cholesky(p)
la.lu_unpack(*la.lu(m)); la.lu_solve(a, *la.lu(m)); la.cholesky_solve(a, la.cholesky(p)); la.det(m)
la.matmul(a, b, transpose_y=True); la.matrix_power(m, 3); la.eigh(m)[0]; la.eigvalsh(m, "U")
la.svdvals(a)
""",
}


@pytest.mark.parametrize(
    ("name", "ours", "theirs", "tensor"),
    [
        ("torch", compat_torch, torch.linalg, torch.tensor),
        ("paddle", compat_paddle, paddle.linalg, paddle.to_tensor),
    ],
    ids=list(TENSORS),
)
def test_the_tensor_libraries_conventions(name, ours, theirs, tensor):
    for text in listed(TENSORS[name]):
        function, arguments, ranks = function_of(f"np.atleast_1d(0), {text}", la=ours)
        items = [x[0] for x in arguments]
        found = lw.fuse(lambda *xs, f=function: as_tuple(f(*xs)[1]), ndim=ranks)(*items)
        expected = as_tuple(function_of(text, la=theirs)[0](*map(tensor, items)))
        for x, y in zip(found, expected, strict=True):
            np.testing.assert_allclose(x, y.numpy(), 1e-9, 1e-12, err_msg=text)
            assert (x.shape, x.dtype) == (y.numpy().shape, y.numpy().dtype), text


def as_tuple(value):
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (compat_torch.svd, "np.linalg.svd"),
        (compat_torch.lu_factor_ex, "lanewise.lu_factor"),
        (compat_torch.logdet, "np.linalg.slogdet"),
        (compat_torch.cond, "np.linalg.cond"),
        (compat_paddle.pinv, "np.linalg.pinv"),
        (compat_paddle.slogdet, "np.linalg.slogdet"),
        (lambda a: compat_scipy.qr(a, pivoting=True), "np.linalg.qr"),
    ],
)
def test_a_refused_stand_in_names_the_function_to_write(function, advice):
    with pytest.raises(TypeError, match=f"write {advice}"):
        lw.fuse(lambda a: function(a), ndim=2)(VARIABLES["p"])
    lw.fuse(lambda a: tuple(as_tuple(eval(advice, {"np": np, "lanewise": lw})(a))), ndim=2)(
        VARIABLES["p"]
    )
