"""Decides whether a timed result is right, in float64, on matrices spread over the batch."""

import math
from collections.abc import Callable, Sequence

import ml_dtypes
import numpy as np
import scipy.linalg

from bench.cases import EQUATIONS, Case, Cell, Trans
from bench.fused import FUSED
from bench.fused.algebra import NUMPY
from bench.libraries import as_tuple
from bench.loops import LOOPS
from bench.operands import NDArray
from bench.programs import PROGRAMS, SWITCHED

#: LAPACK's own threshold, in units of the dtype's epsilon.
LIMIT = 30


class WrongResultError(Exception):
    pass


def check(cell: Cell, operands: Sequence[NDArray], results: Sequence[NDArray]) -> None:
    """`results` are the operation's own, followed in a backward pass by each operand's gradient."""
    may_be_complex = cell.case.operation in ("eig", "eigvals")
    if (results[0].real if may_be_complex else results[0]).dtype != operands[0].dtype:
        raise WrongResultError(f"the result is {results[0].dtype}")
    if not all(np.isfinite(result).all() for result in results):
        raise WrongResultError("the result is not finite")

    case, eps = cell.case, float(ml_dtypes.finfo(operands[0].dtype).eps)
    count = len(case.operands)
    for index in np.unique(
        np.linspace(0, (cell.batch or 1) - 1, 6 if cell.n <= 64 else 2, dtype=int)
    ):
        inputs = [_widen(x[index] if x.ndim == 3 else x) for x in operands]
        outputs = [_widen(x if cell.batch is None else x[index]) for x in results]
        errors = [_residual(case, inputs[:count], outputs)]
        if cell.mode != "forward" and case.operation in _BY_OWN_FACTORS:
            errors.append(_BY_OWN_FACTORS[case.operation](inputs[count], *outputs))
        elif cell.mode != "forward" and case.operation in FUSED:
            errors.append(
                _program_gradient_error(case, inputs[:count], inputs[count], outputs[-count:])
            )
        elif cell.mode != "forward":
            errors.append(_gradient_error(case, inputs[:count], inputs[count], outputs[-count:]))
        if not np.max(errors) < LIMIT * eps:
            raise WrongResultError(f"matrix {index} is off by {np.max(errors) / eps:.3g} eps")


def _widen(x: NDArray) -> NDArray:
    return x if x.dtype.kind == "i" else x.astype(complex if x.dtype.kind == "c" else float)


def _op(x: NDArray, trans: Trans) -> NDArray:
    return x if trans == "N" else x.T if trans == "T" else x.conj().T


def _unit_lower(a: NDArray) -> NDArray:
    return np.tril(a, -1) + np.eye(len(a))


def _from_factors(lu: NDArray) -> NDArray:
    """If every step swapped with the last row."""
    return np.roll(_unit_lower(lu) @ np.triu(lu), -1, axis=0)


def _mismatch(a: NDArray, b: NDArray, product: NDArray) -> float:
    """‖a b - product‖ / (‖a‖ ‖b‖), seen through a random vector so that it costs only n²."""
    probe = np.random.default_rng(0).choice([-1.0, 1.0], b.shape[1])
    error = np.linalg.norm(a @ (b @ probe) - product @ probe)
    return float(error / (np.linalg.norm(a) * np.linalg.norm(b)))


def _drift(q: NDArray) -> float:
    """From orthonormal columns."""
    return float(np.linalg.norm(q.conj().T @ q - np.eye(len(q))) / len(q))


def _distance(found: NDArray, right: NDArray) -> float:
    return float(np.linalg.norm(found - right) / np.linalg.norm(right))


def _run_program(case: Case, *inputs: NDArray) -> list[NDArray]:
    """The NumPy form, on a batch of one."""
    batch = [x if kind.shared else x[None] for kind, x in zip(case.operands, inputs, strict=True)]
    if case.operation in FUSED:
        results = FUSED[case.operation].run(np, NUMPY, *batch)
    elif case.operation in LOOPS:
        results = LOOPS[case.operation].of_batch(*batch)
    elif case.operation in SWITCHED:
        results = SWITCHED[case.operation].run(np, np.linalg, *batch)
    else:
        results = PROGRAMS[case.operation].native(np, np.linalg.solve, *batch)
    return [x[0] for x in as_tuple(results)]


def _residual(case: Case, inputs: list[NDArray], outputs: list[NDArray]) -> float:
    if own := getattr(case.program, "error", None):
        return float(own(inputs, outputs))
    if case.program:
        pairs = zip(_run_program(case, *inputs), outputs, strict=False)
        return max(_distance(x, right) for right, x in pairs)
    a, b, x = inputs[0], inputs[-1], outputs[0]
    match case.operation:
        case "matmul":
            a, b = _op(a, case.trans_a), _op(b, case.trans_b)
            # The error of a plain sum grows with its length, and some peers use one on long rows.
            return _mismatch(a, b, x) * math.sqrt(min(len(b), 4096))
        case "inv":
            return min(_mismatch(a, x, np.eye(len(a))), _mismatch(x, a, np.eye(len(a))))
        case "lu_factor":
            rows = np.arange(len(a))
            for row, pivot in enumerate(outputs[1] - 1):
                rows[row], rows[pivot] = rows[pivot], rows[row]
            return _mismatch(_unit_lower(x), np.triu(x), a[rows])
        case "lu_then_solves":
            return _mismatch(a, np.hstack(outputs), np.hstack(inputs[1:]))
        case "cholesky":
            return _mismatch(x, x.conj().T, a)
        case "cholesky_solve":
            return _mismatch(np.tril(a) @ np.tril(a).T, x, b)
        case "lu_solve":
            return _mismatch(_from_factors(a), x, b)
        case "solve_unit_triangular":
            return _mismatch(_unit_lower(a), x, b)
        case "det":
            return float(abs(x / np.linalg.det(a) - 1) / np.linalg.cond(a, 1))
        case "eigh":
            return max(_mismatch(a, x, x * outputs[1]), _drift(x))
        case "eigvalsh":
            return float(np.abs(x - np.linalg.eigvalsh(a)).max() / np.linalg.norm(a))
        case "eig":
            lengths = np.linalg.norm(x, axis=0)
            return max(_mismatch(a, x, x * outputs[1]), _distance(lengths, np.ones(len(a))))
        case name if name in EQUATIONS:
            return _cancellation(name, x, *inputs)
        case "eigvals":
            return _spectrum_error(a, x)
        case "schur":
            z, t = outputs[1], np.triu(x, -1)
            links = np.diag(t, -1) != 0
            is_reduced = not (links[1:] & links[:-1]).any()
            return max(_mismatch(z, t, a @ z), _drift(z), 0 if is_reduced else math.inf)
        case "qr":
            return max(_mismatch(x, np.triu(outputs[1]), a), _drift(x))
        case "svd":
            return max(_mismatch(x * outputs[1], outputs[2], a), _drift(x), _drift(outputs[2]))
        case "svdvals":
            return _distance(x, np.linalg.svdvals(a))
        case "polar":
            p = outputs[1]
            spectrum = _distance(np.linalg.eigvalsh(p)[::-1], np.linalg.svdvals(a))
            return max(_mismatch(x, p, a), _drift(x), _distance(p.T, p), spectrum)
        case "lstsq":
            size = np.linalg.norm(a) * np.linalg.norm(x) + np.linalg.norm(b)
            return float(np.linalg.norm(a.T @ (a @ x - b)) / (np.linalg.norm(a) * size))
        case "pinv":
            return _distance(x, np.linalg.pinv(a)) / float(np.linalg.cond(a))
        case "expm":
            return _distance(x, scipy.linalg.expm(a)) / float(np.linalg.norm(a, 1))
        case _:
            return _mismatch(a, x, b)


def _cancellation(name: str, x: NDArray, a: NDArray, *rest: NDArray) -> float:
    """What is left of an equation's terms, over n times their size."""
    if name in ("sqrtm", "logm"):
        terms = [x @ x if name == "sqrtm" else scipy.linalg.expm(x), -a]
    elif name.endswith("are"):
        b, q, r = rest
        is_discrete = "discrete" in name
        gain = np.linalg.solve(*((r + b.T @ x @ b, b.T @ x @ a) if is_discrete else (r, b.T @ x)))
        closed = a - b @ gain
        terms = [closed.T @ x @ closed, -x] if is_discrete else [closed.T @ x, x @ closed]
        terms += [q, gain.T @ r @ gain]
        terms.append(0 * x if np.linalg.eigvalsh(x)[0] > 0 else x * np.inf)
    elif name == "solve_discrete_lyapunov":
        terms = [a @ x @ a.T, -x, rest[0]]
    else:
        terms = [a @ x, x @ (rest[0] if len(rest) == 2 else a.T), -rest[-1]]
    return float(np.linalg.norm(sum(terms)) / sum(map(np.linalg.norm, terms)) / len(a))


def _spectrum_error(a: NDArray, found: NDArray) -> float:
    """How far each eigenvalue is from the nearest that was found, over its condition number."""
    w, v = np.linalg.eig(a)
    errors = np.abs(w[:, None] - found).min(1) / np.linalg.norm(np.linalg.inv(v), axis=1)
    return float(errors.max() / np.linalg.norm(a))


def _over_gaps(w: NDArray) -> NDArray:
    return np.asarray(1 / (w - w[:, None] + np.diag(np.full(len(w), np.inf))))


def _eigh_gradient_error(incoming: NDArray, v: NDArray, w: NDArray, gradient: NDArray) -> float:
    over_gaps = _over_gaps(w)
    error = v @ (over_gaps * (v.T @ incoming)) @ v.T - gradient
    return float(np.linalg.norm(error + error.T) / (2 * np.linalg.norm(over_gaps)))


def _svd_gradient_error(
    incoming: NDArray, u: NDArray, s: NDArray, vh: NDArray, gradient: NDArray
) -> float:
    """The gaps between squares cancel, so libraries that square and those that do not differ."""
    turn = u.T @ incoming
    return min(
        float(
            np.linalg.norm(u @ (weights * (turn - turn.T)) @ vh - gradient)
            / np.linalg.norm(weights)
        )
        for weights in (_over_gaps(s * s) * s, _over_gaps(s) / (s[:, None] + s) * s)
    )


def _qr_gradient_error(incoming: NDArray, q: NDArray, r: NDArray, gradient: NDArray) -> float:
    turn = q.T @ incoming
    error = gradient @ r.T - q @ np.tril(turn - turn.T)
    return float(
        np.linalg.norm(error)
        / (np.linalg.norm(gradient) * np.linalg.norm(r) + np.linalg.norm(turn))
    )


def _cholesky_gradient_error(incoming: NDArray, l: NDArray, gradient: NDArray) -> float:
    below = np.tril(l.T @ incoming)
    error = l.T @ (gradient + gradient.T) @ l - below - np.tril(below, -1).T
    return float(np.linalg.norm(error) / (np.linalg.norm(l) ** 2 * np.linalg.norm(gradient)))


#: These start from the library's own factors: it chooses their signs, or they are not analytic.
_BY_OWN_FACTORS: dict[str, Callable[..., float]] = {
    "cholesky": _cholesky_gradient_error,
    "eigh": _eigh_gradient_error,
    "svd": _svd_gradient_error,
    "qr": _qr_gradient_error,
}


def _program_gradient_error(
    case: Case, inputs: list[NDArray], incoming: NDArray, gradients: list[NDArray]
) -> float:
    """What is left of the distance to a central difference, beyond that one's own error."""
    rng, step, own_error = np.random.default_rng(0), 1e-6, 1e-7
    directions = [rng.choice([-1.0, 1.0], x.shape) for x in inputs]
    for operand, direction in zip(case.operands, directions, strict=True):
        if operand.kind == "positive_definite":  # the libraries read different triangles
            direction += direction.T
    above, below = (
        _run_program(case, *(x + sign * step * d for x, d in zip(inputs, directions, strict=True)))[
            0
        ]
        for sign in (1, -1)
    )
    expected = np.vdot(incoming, above - below) / (2 * step)
    found = sum(np.vdot(g, d) for g, d in zip(gradients, directions, strict=True))
    size = sum(
        np.linalg.norm(g) * np.linalg.norm(d) for g, d in zip(gradients, directions, strict=True)
    )
    return max(0.0, float(abs(found - expected) / size) - own_error)


def _gradient_error(
    case: Case, inputs: list[NDArray], incoming: NDArray, gradients: list[NDArray]
) -> float:
    """Compares with a complex-step derivative along a random direction, exact to rounding."""
    analytic: dict[str, Callable[..., NDArray]] = {
        "matmul": lambda a, b: _op(a, case.trans_a) @ _op(b, case.trans_b),
        "inv": np.linalg.inv,
        "lqr": lambda b, a: _run_program(case, b, a)[0],
        "solve": np.linalg.solve,
        "solve_triangular": np.linalg.solve,
        "solve_unit_triangular": lambda a, b: np.linalg.solve(_unit_lower(a), b),
        "cholesky_solve": lambda factor, b: np.linalg.solve(factor @ factor.T, b),
        "lu_solve": lambda lu, b: np.linalg.solve(_from_factors(lu), b),
        "lu_factor": lambda a: scipy.linalg.lu_factor(a)[0],
    }
    rng, step = np.random.default_rng(0), 1e-30
    directions = [rng.choice([-1.0, 1.0], x.shape) for x in inputs]
    if case.operands[0].kind == "lower":
        directions[0] = np.tril(directions[0])
    moved = [x + 1j * step * d for x, d in zip(inputs, directions, strict=True)]
    expected = np.vdot(incoming, analytic[case.operation](*moved).imag / step)
    found = sum(np.vdot(g, d) for g, d in zip(gradients, directions, strict=True))
    condition = 1 if case.operation in ("matmul", "lqr") else np.linalg.cond(inputs[0], 1)
    return float(abs(found - expected) / (condition * sum(map(np.linalg.norm, gradients))))
