"""Fits on each framework's arrays, with its derivatives, compilers and exports."""

import jax
import numpy as np
import paddle
import torch

import lanewise as lw

X = np.linspace(0, 3, 20)
Y = 2 * np.exp(-X) + np.random.default_rng(0).normal(0, 0.05, (3, 20))


def decay(x, a, k):
    return a * np.exp(-k * x)


def fit(y, x=X, **options):
    return lw.curve_fit(decay, x, y, [1.0, 2.0], rtol=1e-14, **options)


def test_parameters_and_covariance_to_second_order_in_pytorch():
    given = [torch.tensor(x, requires_grad=True) for x in (Y[:2, :6], X[:6], 1 + X[:6])]

    def function(y, x, sigma):
        return (*fit(y, x, sigma=sigma),)

    assert torch.autograd.gradcheck(function, given, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, given)


def test_omitted_samples_and_masked_failures_stay_out_of_gradients():
    y, x = torch.tensor(Y), torch.tensor(X, requires_grad=True)
    y[0, 4] = y[1] = torch.nan
    parameters, _, info = fit(y.requires_grad_(), x, nan_policy="omit", return_info=True)
    torch.where(info == 0, parameters[:, 1], 0).sum().backward()
    assert x.grad.isfinite().all()
    assert ((y.grad == 0) == y.isnan()).all()


def test_every_framework_gives_the_same_gradient():
    y = torch.tensor(Y, requires_grad=True)
    fit(y).parameters.sum().backward()
    with jax.enable_x64():
        np.testing.assert_allclose(jax.jit(jax.grad(lambda y: fit(y)[0].sum()))(Y), y.grad)
        np.testing.assert_allclose(jax.vmap(fit)(Y).parameters, fit(Y).parameters)
    other = paddle.to_tensor(Y, stop_gradient=False)
    fit(other).parameters.sum().backward()
    np.testing.assert_allclose(other.grad.numpy(), y.grad)


def test_lists_widen_no_float32():
    for convert in (torch.tensor, jax.numpy.asarray, paddle.to_tensor):
        found = fit(convert(Y.astype("f")), convert(X.astype("f")), bounds=([0.0, 0.0], np.inf))
        assert "float32" in str(found.parameters.dtype)


def test_pytorch_compiles_and_exports_it(tmp_path):
    class Module(torch.nn.Module):
        def forward(self, y):
            return fit(y).parameters

    y, expected = torch.tensor(Y), fit(Y).parameters
    np.testing.assert_allclose(
        torch.compile(Module(), backend="aot_eager", fullgraph=True)(y), expected
    )
    torch.export.save(torch.export.export(Module(), (y,)), tmp_path / "fit.pt2")
    np.testing.assert_allclose(torch.export.load(tmp_path / "fit.pt2").module()(y), expected)
