"""One way to convert and differentiate in each framework, so that a test serves them all.

Derivatives go in and out as NumPy arrays. Complex gradients are ∂loss/∂re + i ∂loss/∂im.
"""

import pytest
from jax_driver import JAX
from paddle_driver import PADDLE
from torch_driver import TORCH

each_framework = pytest.mark.parametrize("framework", [TORCH, JAX, PADDLE], ids=repr)
each_eager_framework = pytest.mark.parametrize("framework", [TORCH, PADDLE], ids=repr)
