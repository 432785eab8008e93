"""Batched, differentiable dense linear algebra.

The last two axes of an array are the matrix, and the axes before them broadcast as in NumPy.

>>> import lanewise as lw
>>> lw.solve([[[2, 0], [0, 2]], [[4, 0], [0, 4]]], [8, 4])
array([[4., 2.],
       [2., 1.]])
"""

from lanewise import (
    _core,
    _derivatives,
    _eigen,
    _equations,
    _least_squares,
    _loops,
    _orthogonal,
    _schur,
    _solvers,
)
from lanewise._cholesky import cholesky, cholesky_solve
from lanewise._config import (
    available_backends,
    get_backend,
    get_num_threads,
    set_backend,
    set_num_threads,
    show_config,
)
from lanewise._derivatives import *  # noqa: F403
from lanewise._det import det, rcond, slogdet
from lanewise._eigen import *  # noqa: F403
from lanewise._equations import *  # noqa: F403
from lanewise._errors import LinAlgError
from lanewise._expm import expm
from lanewise._fuse import Fused, fuse
from lanewise._least_squares import *  # noqa: F403
from lanewise._loops import *  # noqa: F403
from lanewise._lu import lu_factor, lu_solve, lu_unpack
from lanewise._matmul import matmul, matvec
from lanewise._orthogonal import *  # noqa: F403
from lanewise._schur import *  # noqa: F403
from lanewise._solve import inv, solve, solve_triangular
from lanewise._solvers import *  # noqa: F403
from lanewise._switching import jax_targets, patch

__version__: str = _core.version

__all__ = [
    "Fused",
    "LinAlgError",
    "available_backends",
    "cholesky",
    "cholesky_solve",
    "det",
    "expm",
    "fuse",
    "get_backend",
    "get_num_threads",
    "inv",
    "jax_targets",
    "lu_factor",
    "lu_solve",
    "lu_unpack",
    "matmul",
    "matvec",
    "patch",
    "rcond",
    "set_backend",
    "set_num_threads",
    "show_config",
    "slogdet",
    "solve",
    "solve_triangular",
]
__all__ += _derivatives.__all__
__all__ += _eigen.__all__
__all__ += _equations.__all__
__all__ += _least_squares.__all__
__all__ += _loops.__all__
__all__ += _orthogonal.__all__
__all__ += _schur.__all__
__all__ += _solvers.__all__
