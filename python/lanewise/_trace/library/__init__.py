"""The rest of NumPy, written as NumPy code over the core of `Traced`.

Importing this package fills `Traced`'s tables. Its code runs as the user's does, so `np.arange` and
`np.zeros` give traced constants here too.
"""

from lanewise._trace.library import (  # noqa: F401
    assembly,
    calculus,
    elementwise,
    fourier,
    linalg,
    norms,
    polynomials,
    products,
    quantiles,
    refusals,
    searching,
    sorting,
    special,
    statistics,
)
