import ml_dtypes
import numpy as np
import paddle
from eager_driver import Eager


class Paddle(Eager):
    xp = paddle
    array_type = paddle.Tensor
    grad = staticmethod(paddle.grad)

    def array(self, x, tracked=False):
        x = np.array(x, order="C")
        is_brain = x.dtype == ml_dtypes.bfloat16  # which Paddle holds in NumPy as uint16
        return paddle.to_tensor(x.view(np.uint16) if is_brain else x, stop_gradient=not tracked)

    def numpy(self, x):
        return x.numpy().view(ml_dtypes.bfloat16) if x.dtype == paddle.bfloat16 else x.numpy()

    def is_tracked(self, x):
        return not x.stop_gradient


PADDLE = Paddle()
