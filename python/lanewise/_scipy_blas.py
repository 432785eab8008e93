"""SciPy's BLAS and LAPACK, for bindings/scipy_blas.cc, which imports this on first need."""

import scipy
from scipy.linalg import cython_blas, cython_lapack

#: A capsule for each routine, by name.
ROUTINES = cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__

_BUILT = scipy.show_config("dicts")["Build Dependencies"]["blas"]
NAME = f"{_BUILT['name']} {_BUILT['version']}, from SciPy {scipy.__version__}"
