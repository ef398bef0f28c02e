import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import kernelscope as ks
from kernelscope.numerics.gaussian_process import local_deviations


def cholesky_posterior(x, y, tests, width, noise):
    def kernel(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean") / (2 * width**2))

    factor = scipy.linalg.cho_factor(kernel(x, x) + noise * np.eye(len(x)))
    across = kernel(x, tests)
    mean = across.T @ scipy.linalg.cho_solve(factor, y - y.mean(0)) + y.mean(0)
    return mean, 1 - (across * scipy.linalg.cho_solve(factor, across)).sum(0)


def problem(count, dimensions, outputs=()):
    random = np.random.default_rng(dimensions)
    x = random.normal(size=(count + 40, dimensions)) / dimensions**0.5
    y = np.sin(3 * x @ random.normal(size=(dimensions, *outputs))) + 5
    return x[:count], y[:count], x[count:]


@pytest.mark.parametrize(
    ("dimensions", "width", "noise", "outputs", "method"),
    [
        (2, 0.3, 1e-3, (), "auto"),
        (3, 0.5, 0.1, (3,), "dual-tree"),
        (128, 0.8, 0.5, (), "auto"),
        (128, 0.8, 0.05, (4,), "auto"),
    ],
)
def test_mean_and_variance_match_cholesky(dimensions, width, noise, outputs, method):
    x, y, tests = problem(900, dimensions, outputs)
    model = ks.GaussianProcess(ks.Gaussian(width), noise, method=method, tolerance=1e-5).fit(x, y)
    mean, deviation = model.predict(tests, return_std=True)
    exact_mean, variance = cholesky_posterior(x, y, tests, width, noise)
    np.testing.assert_allclose(mean, exact_mean, atol=1e-3)
    np.testing.assert_allclose(deviation**2, variance, atol=1e-5)
    dense = np.exp(-cdist(x, x, "sqeuclidean") / (2 * width**2)) + noise * np.eye(len(x))
    centred = y - y.mean(0)
    residual = np.linalg.norm(dense @ model.weights_ - centred) / np.linalg.norm(centred)
    assert residual <= 1e-5 and residual == pytest.approx(model.residual_, abs=1e-6)


def test_local_deviations_bound_the_exact_ones_and_meet_them():
    x, y, tests = problem(300, 20)
    exact = np.sqrt(cholesky_posterior(x, y, tests, 0.7, 0.3)[1])
    few, every = (local_deviations(x, tests, ks.Gaussian(0.7), 0.3, k) for k in (20, 300))
    np.testing.assert_allclose(every, exact, atol=1e-4)
    assert (few > every).all()


def test_block_cg_takes_dependent_and_empty_columns():
    x, y, _ = problem(300, 3, (2,))
    system = ks.KernelOperator(x, ks.Gaussian(0.4), tolerance=1e-10).plus_noise(0.1)
    b = np.column_stack([y, y[:, 0], np.zeros(300)])
    step = ks.finish(ks.cg(system, b, tolerance=1e-8))
    dense = ks.Gaussian(0.4)(x, x) + 0.1 * np.eye(300)
    np.testing.assert_allclose(step.solution, np.linalg.solve(dense, b), atol=1e-4)
    assert step.iteration < ks.finish(ks.cg(system, y[:, 0], tolerance=1e-8)).iteration


def test_it_is_a_scikit_learn_regressor():
    check_estimator(ks.GaussianProcess(ks.Gaussian(2.0)), on_skip=None)


def test_a_grid_search_finds_the_kernels_width():
    x = np.random.default_rng(0).uniform(0, 6, (60, 1))
    model = ks.GaussianProcess(ks.Matern(5.0, nu=2.5), noise=0.01)
    search = GridSearchCV(model, {"kernel__width": [0.001, 1.0, 1000.0]}, cv=2)
    assert search.fit(x, np.sin(x[:, 0])).best_estimator_.kernel_ == ks.Matern(1.0, nu=2.5)
    assert model.get_params()["kernel__width"] == 5
    assert ks.GaussianProcess().set_params(kernel__width=2).kernel == ks.Gaussian(2)
    with pytest.raises(ks.InputError, match="kernel__height"):
        model.set_params(kernel__height=1)
