"""What can be timed: each case is an operation on operands of given kinds and shapes."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Literal, NamedTuple, TypeAlias

from bench.fused import FUSED
from bench.loops import LOOPS
from bench.operands import NDArray, Operand
from bench.programs import PROGRAMS, SWITCHED

Mode: TypeAlias = Literal["forward", "backward", "training"]
Trans: TypeAlias = Literal["N", "T", "C"]

ELEMENTS_PER_BATCH = 1 << 20
#: SciPy has each under the same name.
EQUATIONS = (
    "sqrtm",
    "logm",
    "solve_sylvester",
    "solve_continuous_lyapunov",
    "solve_discrete_lyapunov",
    "solve_continuous_are",
    "solve_discrete_are",
)
#: These take a quarter of that, since the peers need seconds for it.
DECOMPOSITIONS = (
    *("eigh", "eigvalsh", "eig", "eigvals", "schur"),
    *("qr", "svd", "svdvals", "polar", "lstsq", "pinv", "expm"),
)


@dataclass(frozen=True)
class Case:
    operation: str
    operands: tuple[Operand, ...]
    trans_a: Trans = "N"
    trans_b: Trans = "N"

    @property
    def program(self) -> ModuleType | None:
        return PROGRAMS.get(self.operation) or (FUSED | LOOPS).get(self.operation)

    @property
    def largest(self) -> Operand:
        batched = (operand for operand in self.operands if not operand.shared)
        return max(batched, key=lambda operand: operand.rows * operand.cols)

    @property
    def full_batch(self) -> int:
        if self.program:
            return int(self.program.BATCH)
        if self.operation in EQUATIONS:  # SciPy takes up to a millisecond for each
            return max(1, min(2000, 2**16 // self.largest.rows**2))
        elements = ELEMENTS_PER_BATCH // (4 if self.operation in DECOMPOSITIONS else 1)
        return max(1, elements // (self.largest.rows * self.largest.cols))

    @property
    def result(self) -> Operand:
        """The shape of the first result, which is also that of its incoming gradient."""
        if self.operation in FUSED:
            declared: Operand = FUSED[self.operation].RESULT
            return declared
        a, b = self.operands[0], self.operands[-1]
        return Operand(
            a.rows if self.trans_a == "N" else a.cols, b.cols if self.trans_b == "N" else b.rows
        )

    def flops(self, mode: Mode) -> float:
        """The leading terms of the real arithmetic for one matrix."""
        a, k = self.operands[0], self.result.cols
        cube, sweep = a.rows**3, a.rows * a.cols * k
        forward, backward = {
            "matmul": (2 * sweep, 4 * sweep),
            "inv": (2 * cube, 4 * cube),
            "solve": (2 * cube / 3 + 2 * sweep, 4 * sweep),
            "solve_triangular": (sweep, 2 * sweep),
            "solve_unit_triangular": (sweep, 2 * sweep),
            "lu_factor": (2 * cube / 3, 4 * cube / 3),
            "lu_then_solves": (2 * cube / 3 + 2 * sweep * (len(self.operands) - 1), 0),
            "cholesky": (cube / 3, 7 * cube / 3),
            "cholesky_solve": (2 * sweep, 4 * sweep),
            "lu_solve": (2 * sweep, 4 * sweep),
            "solve_positive_definite": (cube / 3 + 2 * sweep, 0),
            "det": (2 * cube / 3, 0),
            "eigh": (14 * cube / 3, 6 * cube),
            "eigvalsh": (4 * cube / 3, 0),
            "eig": (80 * cube / 3, 0),
            "eigvals": (10 * cube, 0),
            "schur": (25 * cube, 0),
            **{x: ((250 if x.endswith("are") else 35) * cube, 0) for x in EQUATIONS},
            "qr": (8 * cube / 3, 5 * cube),
            "svd": (8 * cube, 6 * cube),
            "svdvals": (8 * cube / 3, 0),
            "polar": (11 * cube, 0),
            "lstsq": (10 * a.cols**3 / 3, 0),
            "pinv": (26 * a.cols**3 / 3, 0),
            "expm": (32 * cube / 3, 0),
        }[self.operation]
        return forward if mode == "forward" else forward + backward


def _system(operation: str, a: Operand, columns: int) -> Case:
    return Case(operation, (a, Operand(a.rows, columns)))


def _equation(name: str, n: int) -> Case:
    a, m = Operand(n, n, "near_identity"), max(n // 2, 1)
    if name.endswith("are"):
        weights = (Operand(k, k, "positive_definite") for k in (n, m))
        return Case(name, (Operand(n, n, scale=0.5), Operand(n, m), *weights))
    a = Operand(n, n, scale=0.2) if name == "solve_discrete_lyapunov" else a
    return Case(name, {"sqrtm": (a,), "logm": (a,), "solve_sylvester": (a, a, a)}.get(name, (a, a)))


def _product(a: Operand, b: Operand, trans_a: Trans = "N", trans_b: Trans = "N") -> Case:
    return Case("matmul", (a, b), trans_a, trans_b)


#: Cases that exist at every size n.
SQUARE: dict[str, Callable[[int], Case]] = {
    "inv": lambda n: Case("inv", (Operand(n, n),)),
    "solve": lambda n: _system("solve", Operand(n, n), 1),
    "lu_factor": lambda n: Case("lu_factor", (Operand(n, n),)),
    "solve_triangular": lambda n: _system("solve_triangular", Operand(n, n, "lower"), 1),
    "matmul": lambda n: _product(Operand(n, n), Operand(n, n)),
    "cholesky": lambda n: Case("cholesky", (Operand(n, n, "positive_definite"),)),
    "solve, positive definite": lambda n: _system(
        "solve_positive_definite", Operand(n, n, "positive_definite"), 1
    ),
    "lu_solve": lambda n: _system("lu_solve", Operand(n, n, "positive_definite"), 1),
    "cholesky_solve": lambda n: _system("cholesky_solve", Operand(n, n, "lower"), 1),
    "det": lambda n: Case("det", (Operand(n, n),)),
    "eigh": lambda n: Case("eigh", (Operand(n, n, "hermitian"),)),
    "eigvalsh": lambda n: Case("eigvalsh", (Operand(n, n, "hermitian"),)),
    "eig": lambda n: Case("eig", (Operand(n, n),)),
    "eigvals": lambda n: Case("eigvals", (Operand(n, n),)),
    "schur": lambda n: Case("schur", (Operand(n, n),)),
    **{name: functools.partial(_equation, name) for name in EQUATIONS},
    "qr": lambda n: Case("qr", (Operand(n, n),)),
    "svd": lambda n: Case("svd", (Operand(n, n),)),
    "svdvals": lambda n: Case("svdvals", (Operand(n, n),)),
    "polar": lambda n: Case("polar", (Operand(n, n),)),
    "lstsq, 2n x n": lambda n: _system("lstsq", Operand(2 * n, n), 1),
    "pinv, 2n x n": lambda n: Case("pinv", (Operand(2 * n, n),)),
    "expm": lambda n: Case("expm", (Operand(n, n),)),
    "solve, n columns": lambda n: _system("solve", Operand(n, n), n),
    "solve_triangular, n columns": lambda n: _system("solve_triangular", Operand(n, n, "lower"), n),
}

#: The calls that real programs spend their time on.
SHAPES: dict[str, Case] = {
    "Kalman: constant 6x6 @ 6x6": _product(Operand(6, 6, shared=True), Operand(6, 6)),
    "Kalman: constant 3x6 @ 6x6": _product(Operand(3, 6, shared=True), Operand(6, 6)),
    "Kalman: 6x6 @ constant (6x6)ᵀ": _product(Operand(6, 6), Operand(6, 6, shared=True), "N", "T"),
    "Kalman: (3x6)ᵀ @ 3x6": _product(Operand(3, 6), Operand(3, 6), "T"),
    "Kalman: 3x3 solve, 6 columns": _system("solve", Operand(3, 3), 6),
    "elements: (6x12)ᵀ @ 6x12": _product(Operand(6, 12), Operand(6, 12), "T"),
    "elements: constant 6x6 @ 6x12": _product(Operand(6, 6, shared=True), Operand(6, 12)),
    "elements: 3x3 inverse": SQUARE["inv"](3),
    "elements: 3x3 determinant": SQUARE["det"](3),
    "least squares: 32x32 positive definite solve": SQUARE["solve, positive definite"](32),
    "least squares: (48x32)ᵀ @ 48x32": _product(Operand(48, 32), Operand(48, 32), "T"),
    "least squares: (48x32)ᵀ @ vector": _product(Operand(48, 32), Operand(48, 1), "T"),
    "chemistry: 14x14 LU, 4 solves": Case(
        "lu_then_solves", (Operand(14, 14), *[Operand(14, 1)] * 4)
    ),
}
#: Single products with one or two long sides.
THIN_SHAPES: dict[str, Case] = {
    f"{m:,} x {k:,} @ {k:,} x {n:,}": _product(Operand(m, k), Operand(k, n))
    for m, k, n in [
        (1, 600_000, 1),
        (3, 300_000, 3),
        (8, 100_000, 1),
        (1, 100_000, 8),
        (16, 60_000, 16),
        (64, 16_000, 64),
        (100_000, 8, 8),
        (1, 2_000, 2_000),
    ]
}
COMPLEX_SHAPES: dict[str, Case] = {
    "beamforming: 6x16 @ (6x16)ᴴ, overlapping": _product(
        Operand(6, 16, "windows"), Operand(6, 16, "windows"), "N", "C"
    ),
    "beamforming: 6x6 solve, shared b": Case("solve", (Operand(6, 6), Operand(6, 1, shared=True))),
}
DIFFERENTIATED_SHAPES: dict[str, Case] = {
    "LQR: 4x4 Cholesky solve, 12 columns": _system("cholesky_solve", Operand(4, 4, "lower"), 12),
    "LQR: 12x12 @ 12x12": SQUARE["matmul"](12),
    "LQR: 12x12 @ 12x4": _product(Operand(12, 12), Operand(12, 4)),
    "LQR: (4x12)ᵀ @ 4x12": _product(Operand(4, 12), Operand(4, 12), "T"),
    "attention: 64x64 @ 64x64": SQUARE["matmul"](64),
    "attention: unit triangular solve, 64 columns": _system(
        "solve_unit_triangular", Operand(64, 64, "lower"), 64
    ),
}
_WHOLE_PROGRAMS = {
    name: Case(key, PROGRAMS[key].OPERANDS)
    for name, key in [
        ("bank of Kalman filters", "kalman"),
        ("finite-element stiffness", "stiffness"),
        ("alternating least squares", "least_squares"),
        ("beamformer", "beamformer"),
        ("LQR", "lqr"),
    ]
}
#: Programs that change nothing but their import.
SWITCHED_PROGRAMS = {
    program.TITLE: Case(key, program.OPERANDS) for key, program in SWITCHED.items()
}
FUSED_PROGRAMS = {program.TITLE: Case(key, program.OPERANDS) for key, program in FUSED.items()}
LOOP_PROGRAMS = {program.TITLE: Case(key, program.OPERANDS) for key, program in LOOPS.items()}
_FIXED = (
    FUSED_PROGRAMS
    | LOOP_PROGRAMS
    | SHAPES
    | THIN_SHAPES
    | COMPLEX_SHAPES
    | DIFFERENTIATED_SHAPES
    | _WHOLE_PROGRAMS
    | SWITCHED_PROGRAMS
)


class Cell(NamedTuple):
    """One thing to time. A `batch` of None is a single matrix with no batch axis."""

    name: str
    dtype: str
    n: int
    batch: int | None
    mode: Mode = "forward"

    @property
    def case(self) -> Case:
        return _FIXED[self.name] if self.name in _FIXED else SQUARE[self.name](self.n)

    def make_operands(self) -> list[NDArray]:
        """The operands, and after them the incoming gradient if there is a backward pass."""
        case = self.case
        operands = case.operands if self.mode == "forward" else (*case.operands, case.result)
        return [each.make(self.batch, self.dtype, seed) for seed, each in enumerate(operands)]
