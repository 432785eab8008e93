import ml_dtypes
import numpy as np
import torch
from eager_driver import Eager


class Torch(Eager):
    xp = torch
    array_type = torch.Tensor
    grad = staticmethod(torch.autograd.grad)

    def array(self, x, tracked=False):
        x = np.array(x, order="C")
        if x.dtype == ml_dtypes.bfloat16:
            x = torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
        return torch.as_tensor(x).requires_grad_() if tracked else torch.as_tensor(x)

    def numpy(self, x):
        if x.dtype == torch.bfloat16:
            return x.detach().view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        return x.numpy(force=True)

    def is_tracked(self, x):
        return x.requires_grad


TORCH = Torch()
