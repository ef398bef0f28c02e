import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from kernelscope.core.progress import Watcher, stage
from kernelscope.numerics.sparse_gp import fit_with_folds

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(150, 3)).astype(np.float32) * [1, 5, 0.1]
ROWS = ROWS.astype(np.float32)
VALUES = np.column_stack([np.sin(ROWS[:, 0]), ROWS[:, 1] / 5])
FOLDS = np.arange(150) % 3
WEIGHTS = np.array([1, 0.5, 0.7], np.float32)


def fit(rows=ROWS, inducing=150):
    return fit_with_folds(
        rows, VALUES, FOLDS, column_weights=WEIGHTS, inducing=inducing, noise=0.1, random=RANDOM
    )


def exact(kept):
    kernel = RBF(ROWS.std(0) / WEIGHTS)
    model = GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None)
    return model.fit(ROWS[kept], VALUES[kept]).predict(ROWS)


def test_with_every_row_inducing_it_is_the_exact_process():
    whole, without = fit()
    np.testing.assert_allclose(whole.predict(ROWS), exact(FOLDS >= 0), atol=0.01)
    for fold, process in without.items():
        np.testing.assert_allclose(process.predict(ROWS), exact(fold != FOLDS), atol=0.01)


def test_its_residuals_are_reported():
    with Watcher(), stage("Solve") as solve:
        fit(inducing=40)
    assert solve.curves["true residual"][-1][1] <= solve.tolerance


def test_equal_rows_give_their_mean():
    whole, _ = fit(rows=np.ones_like(ROWS))
    np.testing.assert_allclose(whole.predict(np.ones_like(ROWS))[0], VALUES.mean(0), atol=0.01)
