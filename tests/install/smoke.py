"""What any installation must do: python smoke.py README [--jax]"""

import doctest
import sys

import numpy as np

import lanewise as lw

failed, tried = doctest.testfile(sys.argv[1], module_relative=False, encoding="utf-8")
assert tried > 0
assert failed == 0

for n in (3, 40, 150):
    a = np.random.default_rng(n).standard_normal((20, n, n))
    x, info = lw.solve(a, a, return_info=True)
    assert np.abs(x - np.eye(n)).max() < 1e-8
    assert not info.any()
assert lw.get_backend() != "reference"

if "--jax" in sys.argv:
    import jax

    assert jax.jit(jax.grad(lw.det))(jax.numpy.eye(2) * 3)[0, 0] == 3
print(lw.__file__)
