"""What each operation should give, by NumPy and SciPy. The signatures are lanewise's."""

import numpy as np
import scipy.linalg


def transpose(a):
    return np.swapaxes(a, -1, -2)


def op(a, trans):
    if a.ndim < 2 or trans == "N":
        return a
    return transpose(a if trans == "T" else a.conj())


def triangle(a, upper):
    return np.triu(a) if upper else np.tril(a)


def hermitian(a, upper=False):
    """The matrix that one triangle stands for."""
    half = np.triu(a, 1) if upper else np.tril(a, -1)
    return half + op(half, "C") + np.where(np.eye(a.shape[-1], dtype=bool), a.real, 0)


def _assumed(a, assume):
    return a if assume == "general" else hermitian(a)


def _unit(a):
    return np.where(np.eye(*a.shape[-2:], dtype=bool), 1, a)


def matmul(a, b, add=0, trans_a="N", trans_b="N", alpha=1):
    return alpha * (op(a, trans_a) @ op(b, trans_b)) + add


def matvec(a, x, add=0, trans="N", alpha=1):
    return alpha * (op(a, trans) @ x[..., None])[..., 0] + add


def inv(a, assume="general"):
    return np.linalg.inv(_assumed(a, assume))


def solve(a, b, assume="general", trans="N", left=True, vector=False):
    a = op(_assumed(a, assume), trans)
    if vector or b.ndim == 1:
        return np.linalg.solve(a if left else transpose(a), b[..., None])[..., 0]
    return np.linalg.solve(a, b) if left else transpose(np.linalg.solve(transpose(a), transpose(b)))


def solve_triangular(a, b, upper, unit_diagonal=False, **flags):
    return solve(triangle(_unit(a) if unit_diagonal else a, upper), b, **flags)


def lu_factor(a, pivot=True):
    steps = min(a.shape[-2:])
    lu = a.copy()
    pivots = np.ones((*a.shape[:-2], 1), np.int32) + np.arange(steps, dtype=np.int32)
    if not pivot:
        for k in range(steps):
            lu[..., k + 1 :, k] /= lu[..., k, k, None]
            lu[..., k + 1 :, k + 1 :] -= lu[..., k + 1 :, k, None] * lu[..., None, k, k + 1 :]
    elif steps > 0:
        getrf = scipy.linalg.get_lapack_funcs("getrf", dtype=a.dtype)
        for index in np.ndindex(a.shape[:-2]):
            lu[index], from_zero, _ = getrf(a[index])
            pivots[index] = from_zero + 1
    return lu, pivots


def lu_unpack(lu, pivots):
    batch = np.broadcast_shapes(lu.shape[:-2], pivots.shape[:-1])
    lu = np.broadcast_to(lu, (*batch, *lu.shape[-2:]))
    rows, steps = lu.shape[-2], pivots.shape[-1]
    p = np.tile(np.eye(rows, dtype=lu.dtype), (*batch, 1, 1))
    for (*index, k), row in np.ndenumerate(np.broadcast_to(pivots, (*batch, steps))):
        matrix = p[tuple(index)]
        matrix[:, [k, row - 1]] = matrix[:, [row - 1, k]]
    return p, np.tril(_unit(lu[..., :steps])), np.triu(lu[..., :steps, :])


def lu_solve(lu, pivots, b, **flags):
    p, lower, upper = lu_unpack(lu, pivots)
    return solve(p @ lower @ upper, b, **flags)


def cholesky(a, upper=False):
    return op(np.linalg.cholesky(hermitian(a, upper)), "C" if upper else "N")


def cholesky_solve(factor, b, upper=False, **flags):
    lower = op(triangle(factor, upper), "C" if upper else "N")
    return solve(lower @ op(lower, "C"), b, **flags)


def det(a, assume="general"):
    return np.linalg.det(_assumed(a, assume))


def slogdet(a, assume="general"):
    return tuple(np.linalg.slogdet(_assumed(a, assume)))


def rcond(a):
    if a.size == 0:
        return np.ones(a.shape[:-2])
    return 1 / np.linalg.cond(a, 1).real


def _turns(v):
    """What the sign rule multiplies each column by."""
    largest = np.take_along_axis(v, abs(v).argmax(axis=-2, keepdims=True), axis=-2)
    return abs(largest) / largest


def eigh(a, b=None, upper=False):
    pencil = np.broadcast_arrays(*(hermitian(x, upper) for x in (a, b) if x is not None))
    v = np.empty_like(pencil[0])
    w = np.empty(v.shape[:-1])
    if v.size == 0:
        return w, v
    for index in np.ndindex(v.shape[:-2]):
        pair = (x[index] for x in pencil)
        w[index], v[index] = scipy.linalg.eigh(*pair, driver="evd" if b is None else "gvd")
    return w, v * _turns(v)


def eigvalsh(a, b=None, upper=False):
    return np.linalg.eigvalsh(hermitian(a, upper)) if b is None else eigh(a, b, upper)[0]


def eig(a):
    w, v = (x.astype(complex) for x in np.linalg.eig(a))
    if a.size == 0:
        return w, v
    order = np.argsort(w)
    v = np.take_along_axis(v, order[..., None, :], -1)
    return np.take_along_axis(w, order, -1), v * _turns(v)


def _one_by_one(function, shaped_as=0):
    """SciPy's, with broadcasting, empty matrices, and one type for all operands."""

    def batched(**operands):
        arrays = [x.astype(np.result_type(*operands.values())) for x in operands.values()]
        batch = np.broadcast_shapes(*(x.shape[:-2] for x in arrays))
        arrays = [np.broadcast_to(x, batch + x.shape[-2:]) for x in arrays]
        found = np.empty_like(arrays[shaped_as])
        for i in np.ndindex(batch) if found.size else ():
            found[i] = function(*(x[i] for x in arrays))
        return found

    return batched


def _riccati(function):
    def solved(a, b, q, r):
        b, r = (b, r) if b.size else (0 * a, np.eye(len(a)))
        return function(a, b, hermitian(q), hermitian(r))

    return _one_by_one(solved)


sqrtm, logm = _one_by_one(scipy.linalg.sqrtm), _one_by_one(scipy.linalg.logm)
solve_sylvester = _one_by_one(scipy.linalg.solve_sylvester, 2)
solve_continuous_lyapunov = _one_by_one(scipy.linalg.solve_continuous_lyapunov)
solve_discrete_lyapunov = _one_by_one(scipy.linalg.solve_discrete_lyapunov)
solve_continuous_are = _riccati(scipy.linalg.solve_continuous_are)
solve_discrete_are = _riccati(scipy.linalg.solve_discrete_are)


def eigvals(a):
    return eig(a)[0]


def schur(a, output="real"):
    return tuple(scipy.linalg.schur(a, output)) if a.size else (a, a)


def qr(a, mode="reduced", signs="nonnegative"):
    q, r = np.linalg.qr(a, "reduced" if mode == "r" else mode)
    if signs == "nonnegative":
        turns = np.sign(np.diagonal(r, 0, -2, -1))
        q, r = q * turns[..., None, :], r / turns[..., None]
    return r if mode == "r" else (q, r)


def svd(a, full_matrices=False, rotation=False):
    u, s, vh = np.linalg.svd(a, full_matrices)
    if a.size == 0:
        return u, s, vh
    turns = _turns(op(vh, "C"))
    u, vh = u * turns, vh * op(turns, "C")
    for vectors in (u, transpose(vh)) if rotation else ():
        sign = np.sign(np.linalg.det(vectors))
        vectors[..., -1] *= sign[..., None]
        s[..., -1] *= sign
    return u, s, vh


def svdvals(a):
    return np.linalg.svdvals(a)


def polar(a, rotation=False):
    u, s, vh = svd(a, rotation=rotation)
    return u @ vh, op(vh, "C") * s[..., None, :] @ vh


def pinv(a, rtol=None, hermitian=False):
    return np.linalg.pinv(a, hermitian=hermitian, rtol=rtol)


def matrix_rank(a, rtol=None, hermitian=False):
    return np.asarray(np.linalg.matrix_rank(a, hermitian=hermitian, rtol=rtol))


def lstsq(a, b, rtol=None, assume="general", vector=False):
    if vector or b.ndim == 1:
        x, residuals, rank = lstsq(a, b[..., None], rtol, assume)
        return x[..., 0], residuals[..., 0], rank
    rtol = rtol if assume == "general" else 0
    x = pinv(a, rtol) @ b
    return x, (abs(b - a @ x) ** 2).sum(-2), np.broadcast_to(matrix_rank(a, rtol), x.shape[:-2])


def expm(a):
    """SciPy's is off by up to a hundred eps at norms just below that at which it squares."""
    return np.linalg.matrix_power(scipy.linalg.expm(a / 4), 4) if a.size else a
