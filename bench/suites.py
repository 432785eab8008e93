"""Which cells are timed, against whom, and in which ranges they are averaged."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bench.cases import (
    COMPLEX_SHAPES,
    DIFFERENTIATED_SHAPES,
    EQUATIONS,
    FUSED_PROGRAMS,
    SHAPES,
    SQUARE,
    SWITCHED_PROGRAMS,
    THIN_SHAPES,
    Cell,
    Mode,
)
from bench.loops import arm, element, peak, track, track_gradient


class Range(NamedTuple):
    label: str
    sizes: Sequence[int]
    #: What runs when no sizes are asked for.
    usual: Sequence[int]
    #: 0 is the case's full batch, and None a matrix with no batch axis.
    batch: int | None = 0

    def only(self, *usual: int) -> "Range":
        return self._replace(usual=usual)


SMALL = Range("2 to 16", range(2, 17), range(2, 17))
MEDIUM = Range("17 to 64", range(17, 65), (17, 22, 27, 32, 37, 43, 48, 53, 58, 64))
LARGE = Range("65 to 512", range(65, 513), (65, 96, 129, 200, 333, 512))
HUGE = Range("one matrix, 1,024 to 4,096", range(1024, 4097), (1024, 2047), None)

REAL = ("float32", "float64")
MAIN = ("inv", "solve", "lu_factor", "solve_triangular", "matmul")
PEERS = ("JAX", "PyTorch", "NumPy", "SciPy")
AUTOGRAD_PEERS = ("JAX", "PyTorch")


@dataclass(frozen=True)
class Grid:
    """Every combination of some cases, dtypes and sizes. With no ranges, cases of one shape."""

    names: Sequence[str]
    ranges: Sequence[Range] = ()
    dtypes: Sequence[str] = REAL
    mode: Mode = "forward"
    subject: str = "lanewise"
    peers: Sequence[str] = PEERS
    #: What the peers compute, where that is not the same cell.
    peer_cell: Callable[[Cell], Cell] = field(default=lambda cell: cell)
    batch_factor: int = 1

    def cells(self, sizes: Sequence[int] | None) -> Iterator[tuple[str, Cell]]:
        """Each cell with its range's label. `sizes` of None is the usual ones."""
        for name, dtype in itertools.product(self.names, self.dtypes):
            if name not in SQUARE:
                case = Cell(name, dtype, 0, None).case
                if sizes is None or case.largest.rows in sizes:
                    yield "", Cell(name, dtype, case.largest.rows, case.full_batch, self.mode)
            for span in self.ranges:
                for n in span.usual if sizes is None else (n for n in sizes if n in span.sizes):
                    full = SQUARE[name](n).full_batch * self.batch_factor
                    batch = full if span.batch == 0 else span.batch
                    yield span.label, Cell(name, dtype, n, batch, self.mode)


class Suite(NamedTuple):
    title: str
    grids: Sequence[Grid]
    #: Whether most cells should come out level with the peer, so that half of those lose by a hair.
    is_level: bool = False


def _backward(subject: str) -> list[Grid]:
    return [
        Grid(names, [span], mode="backward", subject=subject, peers=AUTOGRAD_PEERS)
        for names, span in [(MAIN, SMALL), (("solve", "lu_factor"), MEDIUM)]
    ]


_SPREAD = (SMALL.only(3, 8, 13, 16), MEDIUM.only(17, 32, 47, 64))
_COMPUTE_BOUND = (SMALL.only(13, 16), MEDIUM.only(32, 63), LARGE.only(129, 256))
_DECOMPOSED = (SMALL, MEDIUM, Range("65 to 256", range(65, 257), (65, 96, 129, 200, 256)))
_FEW = [
    Range(f"2 to 64, {batch:,} matrices", range(2, 65), (3, 8, 21), batch)
    for batch in (10, 100, 1000)
]

_CALLED = ("solve", "inv", "cholesky", "eigh", "matmul")
_PATCHED = ("inv", "solve", "cholesky", "det", "eigh", "svd", "qr")
_PATCHED_IN_TORCH = (*_PATCHED, "matmul", "solve_triangular", "lu_factor", "expm")
_ANY_BATCH = [
    Range("one matrix", range(2, 4097), (3, 40), None),
    *(Range(f"{batch:,} matrices", range(2, 65), (3, 13, 40), batch) for batch in (10, 100, 1000)),
    Range("a full batch", range(2, 513), (3, 13, 40, 129)),
]


def _one_call(framework: str) -> list[Grid]:
    return [
        Grid(
            _CALLED,
            [Range(label, [4], [4], None)],
            REAL,
            mode,
            f"lanewise beside {framework}",
            (),
        )
        for label, mode in _PASSES.items()
    ]


_PASSES: dict[str, Mode] = {"4, forward": "forward", "4, with backward": "backward"}

#: The suites that time decompositions forward, in real types.
DECOMPOSITIONS = ("eigh", "eig", "svd", "qr", "expm")

SUITES = {
    "forward": Suite("Forward operations", [Grid(MAIN, [SMALL, MEDIUM, LARGE])]),
    "single": Suite("One large matrix", [Grid(MAIN, [HUGE])]),
    "thin": Suite("Long, thin products", [Grid([*THIN_SHAPES])]),
    "cholesky": Suite(
        "Cholesky and determinants",
        [Grid(("cholesky", "solve, positive definite", "det"), [SMALL, MEDIUM])],
    ),
    "complex": Suite(
        "complex64 and complex128", [Grid(("inv", "solve"), [SMALL], ("complex64", "complex128"))]
    ),
    "columns": Suite(
        "Solves with n right-hand sides",
        [Grid(("solve, n columns", "solve_triangular, n columns"), [SMALL])],
    ),
    "eigh": Suite("Hermitian eigenproblems", [Grid(("eigh", "eigvalsh"), _DECOMPOSED)]),
    "complex-eigh": Suite(
        "Complex Hermitian eigenproblems",
        [Grid(["eigh"], _DECOMPOSED, ("complex64", "complex128"))],
    ),
    "torch-eigh": Suite(
        "Hermitian eigenproblems, forward and backward from PyTorch",
        [Grid(["eigh"], _DECOMPOSED[:2], REAL, "backward", "lanewise in PyTorch", AUTOGRAD_PEERS)],
    ),
    "equations": Suite(
        "Roots, logarithms and the equations of control, against SciPy",
        [Grid(EQUATIONS, _DECOMPOSED, peers=["SciPy"])],
    ),
    "eig": Suite(
        "General eigenproblems",
        [
            Grid(("eig", "eigvals"), _DECOMPOSED, peers=("JAX", "PyTorch", "NumPy")),
            Grid(["schur"], _DECOMPOSED, peers=["SciPy"]),
        ],
    ),
    "svd": Suite("Singular values", [Grid(("svd", "svdvals", "polar"), _DECOMPOSED)]),
    "qr": Suite(
        "QR and least squares", [Grid(("qr", "lstsq, 2n x n", "pinv, 2n x n"), _DECOMPOSED)]
    ),
    "expm": Suite("The exponential", [Grid(["expm"], _DECOMPOSED)]),
    "torch-svd": Suite(
        "The SVD and QR, forward and backward from PyTorch",
        [
            Grid(
                ("svd", "qr"),
                _DECOMPOSED[:2],
                REAL,
                "backward",
                "lanewise in PyTorch",
                AUTOGRAD_PEERS,
            )
        ],
    ),
    "shapes": Suite(
        "The shapes of real programs",
        [
            Grid([*SHAPES]),
            Grid([*COMPLEX_SHAPES], dtypes=["complex64"]),
            Grid(
                [*DIFFERENTIATED_SHAPES],
                mode="backward",
                subject="lanewise in PyTorch",
                peers=AUTOGRAD_PEERS,
            ),
        ],
    ),
    "programs": Suite(
        "Whole programs, against their best NumPy or PyTorch form",
        [
            Grid(
                ("bank of Kalman filters", "finite-element stiffness", "alternating least squares"),
                peers=("PyTorch", "NumPy"),
            ),
            Grid(["beamformer"], dtypes=("complex64", "complex128"), peers=("PyTorch", "NumPy")),
            Grid(["LQR"], mode="backward", subject="lanewise in PyTorch", peers=["PyTorch"]),
        ],
    ),
    "fused": Suite(
        "Fused functions, against `jax.jit` over `vmap`, or batched NumPy or PyTorch",
        [Grid([*FUSED_PROGRAMS], peers=("JAX", "PyTorch", "NumPy"))],
    ),
    "fused-rivals": Suite(
        "Fused functions, against unrolled Dr.Jit or Numba, on one thread",
        [Grid([*FUSED_PROGRAMS], subject="lanewise, 1 thread", peers=("Dr.Jit", "Numba"))],
    ),
    "fused-backward": Suite(
        "Fused functions, forward and backward from PyTorch",
        [Grid([*FUSED_PROGRAMS], (), REAL, "backward", "lanewise in PyTorch", AUTOGRAD_PEERS)],
    ),
    "fused-calls": Suite(
        "Fused functions, against lanewise's separate calls",
        [Grid([*FUSED_PROGRAMS], peers=["lanewise, call by call"])],
    ),
    "fused-calls-backward": Suite(
        "The same, forward and backward from PyTorch",
        [
            Grid(
                [*FUSED_PROGRAMS],
                (),
                REAL,
                "backward",
                "lanewise in PyTorch",
                ["lanewise in PyTorch, call by call"],
            )
        ],
    ),
    "loops": Suite(
        "Loops and derivatives inside, on one thread",
        [
            Grid([program.TITLE], subject="lanewise, 1 thread", peers=[peer])
            for program, peer in [
                (track, "Dr.Jit"),
                (track_gradient, "JAX"),
                (arm, "NumPy"),
                (element, "JAX"),
                (peak, "Dr.Jit"),
            ]
        ],
    ),
    "switched": Suite(
        "Whole NumPy programs, with only the import changed",
        [Grid([*SWITCHED_PROGRAMS], peers=["NumPy"])],
    ),
    "torch-switched": Suite(
        "The same programs in PyTorch",
        [Grid([*SWITCHED_PROGRAMS], subject="lanewise in PyTorch", peers=["PyTorch"])],
    ),
    "unbatched": Suite(
        "One small matrix, against NumPy",
        [
            Grid(
                ("inv", "solve", "det"),
                [Range("2 to 8", range(2, 9), range(2, 9), None)],
                peers=["NumPy"],
            )
        ],
    ),
    "torch-call": Suite("One call on one matrix, against PyTorch's own", _one_call("PyTorch")),
    "paddle-call": Suite("One call on one matrix, against Paddle's own", _one_call("Paddle")),
    "patch-numpy": Suite(
        "NumPy under the patch, against NumPy",
        [Grid(_PATCHED, _ANY_BATCH, subject="patched NumPy", peers=())],
        is_level=True,
    ),
    "patch-torch": Suite(
        "PyTorch under the patch, against PyTorch",
        [Grid(_PATCHED_IN_TORCH, _ANY_BATCH, subject="patched PyTorch", peers=())],
        is_level=True,
    ),
    "patch-backward": Suite(
        "The same, forward and backward",
        [Grid((*MAIN, "eigh", "svd"), _ANY_BATCH, REAL, "backward", "patched PyTorch", ())],
        is_level=True,
    ),
    "few": Suite("Small batches", [Grid(MAIN, _FEW)]),
    "torch": Suite("Forward and backward from PyTorch", _backward("lanewise in PyTorch")),
    "jax": Suite("Forward and backward from jitted JAX", _backward("lanewise in JAX")),
    "factored": Suite(
        "Solves from factors, forward and backward, against lanewise's `solve`",
        [
            Grid(
                ("lu_solve", "cholesky_solve"),
                _SPREAD,
                REAL,
                "backward",
                "lanewise in PyTorch",
                ["lanewise in PyTorch"],
                lambda cell: cell._replace(name="solve"),
            )
        ],
    ),
    "training": Suite(
        "Forward and backward inside a PyTorch training loop, against PyTorch",
        [
            Grid(
                MAIN,
                [SMALL.only(3, 6, 11, 16)],
                ["float32"],
                "training",
                "lanewise in PyTorch",
                ["PyTorch"],
            )
        ],
    ),
    "half": Suite(
        "float16 and bfloat16 products, against lanewise's float32",
        [
            Grid(
                ["matmul"],
                [*_SPREAD, LARGE.only(129, 512)],
                ("float16", "bfloat16"),
                peers=["lanewise"],
                peer_cell=lambda cell: cell._replace(dtype="float32"),
            )
        ],
    ),
    "threads": Suite(
        "Every core, against one thread",
        [Grid(MAIN[:3], _COMPUTE_BOUND, peers=["lanewise, 1 thread"])],
    ),
    "oversubscribed": Suite(
        "64 threads, against one per core",
        [Grid(["solve"], _SPREAD, subject="lanewise, 64 threads", peers=["lanewise"])],
    ),
    "scaling": Suite(
        "Ten times the batch, which leaves the cache, against the usual one",
        [
            Grid(
                ("inv", "solve"),
                [SMALL.only(4, 16), MEDIUM.only(47)],
                peers=["lanewise"],
                peer_cell=lambda cell: cell._replace(batch=cell.case.full_batch),
                batch_factor=10,
            )
        ],
    ),
}
