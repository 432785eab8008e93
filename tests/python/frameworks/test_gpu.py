"""The frameworks' GPU arrays. These are the only tests that may skip."""

import jax
import numpy as np
import paddle
import pytest
import torch
from drivers import JAX, PADDLE, TORCH
from problems import Problem, assert_all_close, hardest

import lanewise as lw
from table import DTYPES, ROWS, TABLE, assert_close

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
]

#: Those that have CUDA kernels. Every other operation must say that it has none.
ON_CUDA = [
    TABLE[name]
    for name in (
        "matmul",
        "matvec",
        "inv",
        "solve",
        "solve_triangular",
        "lu_factor",
        "lu_unpack",
        "lu_solve",
        "cholesky",
        "cholesky_solve",
        "det",
        "slogdet",
        "rcond",
    )
]


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy", reason="needs CuPy and a CUDA GPU")


@pytest.fixture(params=["torch", "jax", "paddle", "cupy"])
def transfer(request):
    """Functions to the GPU and back. The second checks that its array is there."""

    def back(is_there, download):
        def checked(x):
            assert is_there(x)
            return download(x)

        return checked

    if request.param == "torch":
        return lambda x: TORCH.array(x).cuda(), back(
            lambda x: x.is_cuda, lambda x: TORCH.numpy(x.cpu())
        )
    if request.param == "jax":
        if jax.default_backend() != "gpu":
            pytest.skip("needs JAX's CUDA plug-in")
        return JAX.array, back(lambda x: x.device.platform == "gpu", JAX.numpy)
    if request.param == "paddle":
        if not paddle.is_compiled_with_cuda():
            pytest.skip("needs Paddle's CUDA build")
        return lambda x: PADDLE.array(x).cuda(), back(
            lambda x: x.place.is_gpu_place(), PADDLE.numpy
        )
    cupy = request.getfixturevalue("cupy")
    return cupy.asarray, back(lambda x: isinstance(x, cupy.ndarray), cupy.asnumpy)


@pytest.mark.parametrize("row", ON_CUDA, ids=repr)
def test_results_stay_on_the_gpu(transfer, row):
    upload, download = transfer
    for dtype in DTYPES[:-1]:  # not every CuPy has bfloat16
        sample = hardest(row, dtype)
        assert_close(tuple(map(download, sample.mapped(upload).run())), sample.expected(), sample)


@pytest.mark.parametrize("row", [row for row in ROWS if row not in ON_CUDA], ids=repr)
def test_an_operation_without_kernels_says_so(transfer, row):
    upload, download = transfer
    with pytest.raises((RuntimeError, OSError), match=rf"{row.name}: .*does not run on CUDA yet"):
        download(row.sample().mapped(upload).run()[0])  # JAX reports it when the result is read


def test_info_stays_on_the_gpu(transfer):
    upload, download = transfer
    inverse, info = lw.inv(upload(np.stack([np.eye(2), np.ones((2, 2))])), return_info=True)
    assert (download(info).tolist(), np.isnan(download(inverse)).sum()) == ([0, 2], 4)


@pytest.mark.parametrize("row", [row for row in ON_CUDA if row.differentiable], ids=repr)
def test_pytorchs_two_orders_agree_with_the_cpu(row):
    problem = Problem(hardest(row))
    arguments = problem.primals, problem.gradients, problem.directions

    def on_gpu(*primals):
        return tuple(x.cpu() for x in problem(*(x.cuda() for x in primals)))

    assert_all_close(TORCH.vjp(on_gpu, *arguments[:2]), TORCH.vjp(problem, *arguments[:2]), 1e-12)
    assert_all_close(TORCH.hvp(on_gpu, *arguments), TORCH.hvp(problem, *arguments), 1e-12)


def test_forward_and_backward_replay_in_a_cuda_graph_with_a_failure_silent():
    def step(a, b):
        x = lw.solve(a, b)
        return x, *torch.autograd.grad(x.sum(), (a, b))

    def system(seed):
        return TORCH.leaves(
            TABLE["solve"].sample(seed=seed, batches=((2, 1), (3,))).operands.values()
        )

    static = [x.detach().cuda().requires_grad_() for x in system(0)]
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step(*static)
    with torch.cuda.graph(graph, stream=side):
        found = step(*static)
    for held, new in zip(static, system(1), strict=True):
        held.detach().copy_(new.detach())
    graph.replay()
    torch.testing.assert_close([x.cpu() for x in found], list(step(*system(1))))
    static[0].detach().zero_()
    graph.replay()
    assert found[0].isnan().all()


def test_pytorch_raises_and_names_mixed_devices():
    with pytest.raises(lw.LinAlgError):
        lw.inv(torch.zeros(2, 2, device="cuda"))
    with pytest.raises(ValueError, match="solve: b is on cpu, but another operand is on cuda:0"):
        lw.solve(torch.eye(2, device="cuda"), torch.eye(2))


def test_cupy_with_negative_strides_on_its_own_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        v = cupy.asarray([[1.0, 2.0], [3.0, 4.0]])[::-1, ::-1]
        assert lw.matmul(v, v).tolist() == [[22, 15], [10, 7]]
