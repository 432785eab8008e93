"""The frameworks' GPU arrays. These are the only tests that may skip, and each framework's do
where it is absent or has no GPU."""

import subprocess
import sys

import numpy as np
import pytest
from problems import Problem, assert_all_close, hardest

import lanewise as lw
from table import DTYPES, ROWS, TABLE, assert_close

pytestmark = pytest.mark.gpu


def with_gpu(name, has_gpu):
    module = pytest.importorskip(name)
    if not has_gpu(module):
        pytest.skip(f"{name} has no GPU")
    return module


@pytest.fixture
def torch():
    return with_gpu("torch", lambda torch: torch.cuda.is_available())


@pytest.fixture
def cupy():
    return with_gpu("cupy", lambda cupy: cupy.is_available())


@pytest.fixture
def paddle():
    return with_gpu("paddle", lambda paddle: paddle.device.cuda.device_count())


@pytest.fixture
def jax():
    jax = with_gpu("jax", lambda jax: jax.default_backend() == "gpu")
    with jax.enable_x64(True):
        yield jax


def driver_of(name):
    return getattr(__import__(f"{name}_driver"), name.upper())


@pytest.fixture(params=["torch", "jax", "paddle", "cupy"])
def transfer(request):
    """Functions to the GPU and back. The second checks that its array is there."""
    name = request.param
    module = request.getfixturevalue(name)
    if name == "cupy":
        upload, download = module.asarray, module.asnumpy
    else:
        driver = driver_of(name)
        upload = driver.array if name == "jax" else lambda x: driver.array(x).cuda()
        download = driver.numpy if name == "jax" else lambda x: driver.numpy(x.cpu())
    is_there = {
        "torch": lambda x: x.is_cuda,
        "jax": lambda x: x.device.platform == "gpu",
        "paddle": lambda x: x.place.is_gpu_place(),
        "cupy": lambda x: isinstance(x, module.ndarray),
    }[name]

    def checked(x):
        assert is_there(x)
        return download(x)

    return upload, checked


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_results_stay_on_the_gpu(transfer, row):
    upload, download = transfer
    for dtype in DTYPES[:-1]:  # not every CuPy has bfloat16
        sample = hardest(row, dtype)
        assert_close(tuple(map(download, sample.mapped(upload).run())), sample.expected(), sample)


def test_info_stays_on_the_gpu(transfer):
    upload, download = transfer
    inverse, info = lw.inv(upload(np.stack([np.eye(2), np.ones((2, 2))])), return_info=True)
    assert (download(info).tolist(), np.isnan(download(inverse)).sum()) == ([0, 2], 4)


def test_pytorchs_tensors_take_the_fast_path(torch, monkeypatch):
    a = torch.tensor([[2.0, 0], [0, 4]], device="cuda", requires_grad=True)
    lw.inv(a)  # which loads the back end
    monkeypatch.delattr("lanewise._core.run_dlpack")
    lw.inv(a).sum().backward()
    assert a.grad.tolist() == [[-0.25, -0.125], [-0.125, -0.0625]]
    assert lw.fuse(lambda x: x * x, ndim=0)(a.detach()).tolist() == [[4, 0], [0, 16]]


@pytest.mark.parametrize("row", [row for row in ROWS if row.differentiable], ids=repr)
@pytest.mark.usefixtures("torch")
def test_pytorchs_two_orders_agree_with_the_cpu(row):
    driver = driver_of("torch")
    problem = Problem(hardest(row))
    arguments = problem.primals, problem.gradients, problem.directions

    def on_gpu(*primals):
        return tuple(x.cpu() for x in problem(*(x.cuda() for x in primals)))

    assert_all_close(driver.vjp(on_gpu, *arguments[:2]), driver.vjp(problem, *arguments[:2]), 1e-12)
    assert_all_close(driver.hvp(on_gpu, *arguments), driver.hvp(problem, *arguments), 1e-12)


@pytest.mark.parametrize("name", ["solve", "eigh", "svd", "qr", "expm"])
def test_jaxs_gradients_agree_with_the_cpu(jax, name):
    problem = Problem(hardest(TABLE[name]))
    found = driver_of("jax").vjp(problem, problem.primals, problem.gradients)
    with jax.default_device(jax.devices("cpu")[0]):
        expected = driver_of("jax").vjp(problem, problem.primals, problem.gradients)
    assert_all_close(found, expected, 1e-12)


def test_a_program_that_jax_exported_runs_in_a_new_process(jax):
    allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in lw.jax_targets()]
    matrix = jax.ShapeDtypeStruct((2, 2), "float32")
    program = jax.export.export(jax.jit(lw.det), disabled_checks=allowed)(matrix)
    script = (
        "import sys, jax, lanewise; lanewise.jax_targets();"
        "program = jax.export.deserialize(bytearray(sys.stdin.buffer.read()));"
        "print(program.call(2 * jax.numpy.eye(2, dtype='float32')))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], input=program.serialize())
    assert float(printed) == 4


def test_forward_and_backward_replay_in_a_cuda_graph_with_a_failure_silent(torch):
    def step(a, b):
        x = lw.solve(a, b)
        return x, *torch.autograd.grad(x.sum(), (a, b))

    def system(seed):
        return driver_of("torch").leaves(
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


def test_pytorch_raises_and_names_mixed_devices(torch):
    with pytest.raises(lw.LinAlgError):
        lw.inv(torch.zeros(2, 2, device="cuda"))
    with pytest.raises(ValueError, match="solve: b is on cpu, but another operand is on cuda:0"):
        lw.solve(torch.eye(2, device="cuda"), torch.eye(2))


def test_cupy_with_negative_strides_on_its_own_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        v = cupy.asarray([[1.0, 2.0], [3.0, 4.0]])[::-1, ::-1]
        assert lw.matmul(v, v).tolist() == [[22, 15], [10, 7]]


def newton(a, b):
    def step(x):
        return x - lw.solve(a + np.diag(3 * x**2), a @ x + x**3 - b)

    return lw.while_loop(lambda x: np.linalg.norm(a @ x + x**3 - b) > 1e-12, step, b)


def test_a_fused_loop_and_its_gradients_compile_export_and_replay_in_a_graph(torch):
    fused = lw.fuse(newton, ndim=(2, 1))

    class Roots(torch.nn.Module):
        def forward(self, a, b):
            return fused(a, b, return_info=True)[0]

    def step(module, a, b):
        x = module(a, b)
        return x, *torch.autograd.grad(x.sum(), (a, b))

    given = [torch.eye(3).double() + 0.1, torch.linspace(-2, 2, 300).double().reshape(100, 3)]
    expected = step(Roots(), *(x.requires_grad_() for x in given))
    on_gpu = tuple(x.detach().cuda().requires_grad_() for x in given)
    for module in (
        torch.compile(Roots(), fullgraph=True),
        torch.export.export(Roots(), on_gpu).module(),
    ):
        torch.testing.assert_close(step(module, *on_gpu), expected, check_device=False)
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    leaves = [x.detach().requires_grad_() for x in on_gpu]
    with torch.cuda.graph(graph, stream=side):
        found = step(Roots(), *leaves)
    graph.replay()
    torch.testing.assert_close(found, expected, check_device=False)


def test_a_fused_loop_and_its_gradients_under_jit(jax):
    fused = lw.fuse(newton, ndim=(2, 1))
    slopes = jax.jit(jax.grad(lambda a, b: fused(a, b).sum(), (0, 1)))
    given = np.eye(3) + 0.1, np.linspace(-2, 2, 300).reshape(100, 3)
    found = slopes(*given)
    with jax.default_device(jax.devices("cpu")[0]):
        assert_all_close([*map(np.asarray, found)], [*map(np.asarray, slopes(*given))], 1e-10)


def test_a_fused_function_runs_on_the_gpu(transfer):
    upload, download = transfer
    shift = np.arange(300.0).reshape(3, 100)
    fused = lw.fuse(lambda a, x: np.sin(lw.solve(a, x[::-1])) @ shift, ndim=(2, 1))
    a, x = np.array([2 * np.eye(3), np.zeros((3, 3))]), np.arange(3.0)
    found, expected = fused(upload(a), upload(x), return_info=True), fused(a, x, return_info=True)
    for y, right in zip(found, expected, strict=True):
        np.testing.assert_allclose(download(y), right, 1e-14)
