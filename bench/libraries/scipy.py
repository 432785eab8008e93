"""SciPy, told the structure of its operands and spared its check for NaN."""

import warnings
from functools import partial

import scipy
from scipy import linalg

from bench.cases import EQUATIONS, Cell
from bench.libraries import Form
from bench.operands import NDArray

VERSION = scipy.__version__

#: Some functions loop over the batch in Python, and on larger batches lose by seconds.
_LARGEST_LOOP = 256

# Among a million random matrices some are ill-conditioned.
warnings.simplefilter("ignore", linalg.LinAlgWarning)


def _lu_factor(a: NDArray) -> tuple[NDArray, NDArray]:
    lu, pivots = linalg.lu_factor(a, check_finite=False)
    return lu, pivots + 1


def forms(cell: Cell) -> list[Form]:
    if cell.case.operation == "schur":  # for which it is the only peer
        return [lambda a: tuple(linalg.schur(a, check_finite=False))]
    if cell.case.operation in EQUATIONS:
        function = getattr(linalg, cell.case.operation)
        return [lambda *operands: function(*operands).real.astype(cell.dtype)]
    if cell.n <= 16 and (cell.batch or 1) > _LARGEST_LOOP:
        return []  # far behind the others here, and slow enough to lengthen the run
    solve = partial(linalg.solve, check_finite=False)
    table: dict[str, list[Form]] = {
        "inv": [partial(linalg.inv, assume_a="general", check_finite=False)],
        "solve": [partial(solve, assume_a="general")],
        "solve_positive_definite": [partial(solve, assume_a="positive definite")],
        "expm": [linalg.expm],
    }
    if (cell.batch or 1) <= _LARGEST_LOOP:
        table |= {
            "solve_triangular": [partial(linalg.solve_triangular, lower=True, check_finite=False)],
            "lu_factor": [_lu_factor],
            "cholesky": [partial(linalg.cholesky, lower=True, check_finite=False)],
            "det": [lambda a: linalg.det(a, check_finite=False).astype(a.dtype)],
            "eigh": [lambda a: tuple(linalg.eigh(a, driver="evd", check_finite=False))[::-1]],
            "eigvalsh": [partial(linalg.eigvalsh, driver="evd", check_finite=False)],
            "qr": [lambda a: tuple(linalg.qr(a, check_finite=False))],
            "svd": [lambda a: tuple(linalg.svd(a, check_finite=False))],
            "svdvals": [partial(linalg.svdvals, check_finite=False)],
            "polar": [lambda a: tuple(linalg.polar(a))],
            "lstsq": [
                lambda a, b: linalg.lstsq(a, b, lapack_driver="gelsy", check_finite=False)[0]
            ],
            "pinv": [partial(linalg.pinv, check_finite=False)],
        }
    return table.get(cell.case.operation, [])
