"""A framework whose tensors are NumPy's arrays that claim to be on a GPU, and checks of the C++
fast path on them. It registers a back end for good, so it runs as a program of its own."""

import ctypes
import weakref
from ctypes import CFUNCTYPE, POINTER, c_int, c_int32, c_int64, c_uint32, c_void_p, py_object
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from lanewise import _core
from lanewise._programs import call_of

CPU, CUDA = 1, 2  # as DLPack numbers them
BACK_END = str(Path(__file__).with_name("liblanewise_host_gpu.so"))


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


class Table(ctypes.Structure):
    _fields_ = [
        ("version", c_uint32 * 2),
        ("unused", c_void_p * 4),
        ("show", CFUNCTYPE(c_int, py_object, POINTER(DLTensor))),
        ("stream", CFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))),
    ]


def show(tensor, shown):
    x = tensor.array
    device = (CPU, 0) if tensor.gpu is None else (CUDA, tensor.gpu)
    dtype = {"i": 0, "f": 2}[x.dtype.kind], 8 * x.itemsize, 1, 0
    shown[0] = DLTensor(x.ctypes.data, device, x.ndim, dtype, tensor.shape)
    return 0


def stream(kind, gpu, found):
    found[0] = 1000 * kind + gpu
    return 0


TABLE = Table((1, 0), (), Table._fields_[2][1](show), Table._fields_[3][1](stream))
NAME = b"dlpack_exchange_api"
new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Tensor:
    __dlpack_c_exchange_api__ = new_capsule(ctypes.addressof(TABLE), NAME, None)
    requires_grad = False

    def __init__(self, array, gpu):
        self.array, self.gpu = np.array(array), gpu
        self.shape = (c_int64 * self.array.ndim)(*self.array.shape)


def main():
    made, capturing = [], set()

    def empty(shape, dtype, gpu):
        tensor = Tensor(np.empty(shape, dtype), gpu)
        made.append((gpu, weakref.ref(tensor)))
        return tensor

    framework = SimpleNamespace(
        xp=SimpleNamespace(**vars(np), bfloat16=ml_dtypes.bfloat16),
        types=(Tensor,),
        obstacles=(),
        is_unusual=lambda x: False,
        is_conjugated=None,
        empty=empty,
        is_capturing=capturing.__contains__,
        tracked_if=("requires_grad", True),
        is_recording=lambda: True,
        torch_library=None,
        thread_limit=None,
    )
    shortcut = _core.Shortcut(framework)
    shortcut.open(lambda *_: "recorded")
    a, b, singular = (Tensor(x, 3) for x in ([[4.0, 0], [0, 16]], [2.0, 2], np.ones((2, 2))))

    def solve(*operands):
        return shortcut.run(call_of("solve", {}), operands, False, False)

    assert solve(a, b) is None  # until the adapter has loaded the back end
    _core.load_backend(BACK_END)
    x = lw.solve(a, b)
    assert (x.array.tolist(), x.gpu) == ([0.5, 0.125], 3)
    assert c_void_p.in_dll(ctypes.CDLL(BACK_END), "last_stream").value == 2003

    made.clear()
    root = lw.sqrtmh(a)
    assert root.array.tolist() == [[2, 0], [0, 4]]
    assert len(made) > 1  # its temporaries, which are gone
    assert {(gpu, tensor()) for gpu, tensor in made} == {(3, root), (3, None)}

    with pytest.raises(lw.LinAlgError):
        lw.inv(singular)
    capturing.add(3)
    assert np.isnan(lw.inv(singular).array).all()

    assert solve(a, Tensor(b.array, 2)) is solve(Tensor(a.array, None), b) is None
    a.requires_grad = True
    assert lw.inv(a) == "recorded"
    framework.is_capturing = None
    assert _core.Shortcut(framework).run(call_of("inv", {}), (singular,), True, False) is None
    print("checked")


if __name__ == "__main__":
    main()
