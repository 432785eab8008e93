"""The NumPy examples run as a user would run them, and get the right answers."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data
from sklearn.linear_model import Ridge

import lanewise as lw
from examples import guided_filter, stability_chart, structure_tensor
from processes import run_python


def figure(label, output):
    return float(re.search(rf"{label}: +(\S+)", output)[1])


def test_the_demo_agrees_with_numpy_and_writes_a_smoother_picture(tmp_path):
    png = tmp_path / "pair.png"
    assert figure("largest difference", run_python("examples/guided_filter.py", png)) < 1e-13

    before, after = np.hsplit(np.asarray(Image.open(png), float), 2)
    np.testing.assert_array_equal(before, data.coffee())
    assert np.abs(np.diff(after, axis=0)).mean() < 0.6 * np.abs(np.diff(before, axis=0)).mean()
    assert np.abs(after - before).mean() < 10


def test_the_guided_filter_averages_the_ridge_regressions_of_a_pixels_windows():
    radius, side = guided_filter.RADIUS, 2 * guided_filter.RADIUS + 1
    image = data.coffee()[200 : 200 + 2 * side - 1, 220 : 220 + 2 * side - 1] / 255
    pixel, predictions = image[2 * radius, 2 * radius], []
    for top, left in np.ndindex(side, side):
        colours = image[top : top + side, left : left + side].reshape(-1, 3)
        model = Ridge(guided_filter.REGULARISER * len(colours)).fit(colours, colours)
        predictions.append(model.predict([pixel])[0])

    slopes = np.linalg.solve(*guided_filter.normal_equations(image))
    found = guided_filter.apply_models(image, slopes)[2 * radius, 2 * radius]
    np.testing.assert_allclose(found, np.mean(predictions, axis=0), rtol=1e-12)


def test_the_structure_tensor_agrees_with_numpy_and_writes_its_picture(tmp_path):
    png = tmp_path / "pair.png"
    assert figure("largest difference", run_python("examples/structure_tensor.py", png)) < 1e-12
    photograph, orientation = np.hsplit(np.asarray(Image.open(png)), 2)
    np.testing.assert_array_equal(photograph, data.coffee())
    assert orientation.std() > 20


@pytest.mark.parametrize("angle", [0.3, 1.2, 2.5])
def test_the_structure_tensor_finds_the_direction_of_stripes(angle):
    y, x = np.mgrid[:64, :64]
    stripes = np.sin(0.4 * (x * np.cos(angle) + y * np.sin(angle)))[..., None]
    pairs = lw.eigh(structure_tensor.structure_tensor(stripes)[20:-20, 20:-20])
    found, coherence = structure_tensor.orientation_and_coherence(*pairs)
    np.testing.assert_allclose(found, angle, atol=1e-3)
    assert coherence.min() > 0.999


def test_the_stability_chart_agrees_with_numpy_and_flutters_at_the_known_load(tmp_path):
    png = tmp_path / "chart.png"
    assert figure("largest difference", run_python("examples/stability_chart.py", png)) < 1e-10
    red, _, blue = np.asarray(Image.open(png), int).transpose(2, 0, 1)
    assert min((red > blue).mean(), (red < blue).mean(), (red == blue).mean()) > 0.1

    loads = 41 / 28 + stability_chart.DAMPING**2 / 2 + np.array([-1e-9, 1e-9])
    below, above = lw.eigvals(stability_chart.dynamics(loads, 1.0))[:, -1].real
    assert below < 0 < above


def test_the_gaussian_mixture_has_scikit_learns_log_likelihood():
    output = run_python("examples/gaussian_mixture.py")
    assert figure("lanewise", output) == pytest.approx(figure("scikit-learn", output), abs=1e-8)


@pytest.mark.parametrize(
    ("example", "tolerance"),
    [("kalman_smoother", 1e-9), ("elastic_element", 1e-12), ("stiff_kinetics", 2e-6)],
)
def test_those_with_loops_and_derivatives_agree_with_statsmodels_jax_and_scipy(example, tolerance):
    assert figure("largest difference", run_python(f"examples/{example}.py")) < tolerance


def test_the_diffusion_tensors_are_scipys_and_the_readme_shows_them(tmp_path):
    output = run_python("examples/diffusion_tensors.py", png := tmp_path / "map.png")
    assert figure("largest difference", output) < 0.01
    root = Path(__file__).parents[2]
    shown = np.asarray(Image.open(root / "docs/diffusion_tensors.png"), float)
    np.testing.assert_allclose(np.asarray(Image.open(png)), shown, atol=1)
    excerpt = re.search(
        r"```python\n(def signal.*?)```", (root / "README.md").read_text(), re.DOTALL
    )[1]
    source = (root / "examples/diffusion_tensors.py").read_text()
    assert all(line.strip() in source for line in excerpt.splitlines()[1:])
