import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from references import gaussian, with_spectrum
from scipy.sparse.linalg import aslinearoperator

import kernelscope as ks


def check_against_eigh(matrix, count, operator=None):
    *_, last = ks.lanczos(operator or aslinearoperator(matrix), count, tolerance=1e-10)
    assert last.converged
    np.testing.assert_allclose(last.values, np.linalg.eigvalsh(matrix)[::-1][:count], atol=1e-8)
    np.testing.assert_allclose(matrix @ last.vectors, last.vectors * last.values, atol=1e-8)
    np.testing.assert_allclose(last.vectors.T @ last.vectors, np.eye(count), atol=1e-10)


@given(seed=st.integers(0, 10**6), n=st.integers(1, 150), count=st.integers(1, 12))
def test_matches_dense_eigenpairs(seed, n, count):
    values = np.random.default_rng(seed).uniform(-1, 1, n)
    check_against_eigh(with_spectrum(values, seed), min(count, n))


@pytest.mark.parametrize("copies", [2, 3, 7, 12])
def test_finds_every_copy_of_a_repeated_eigenvalue(copies):
    # Diagonal, so that rounding cannot leak the hidden copies into the search.
    check_against_eigh(np.diag(np.r_[[1.0] * copies, 0.9, 0.8, np.linspace(0.3, 0, 200)]), 10)


@pytest.mark.parametrize("values", [np.zeros(30), np.ones(30), np.r_[2.0, 1, np.zeros(60)]])
def test_survives_invariant_subspaces(values):
    check_against_eigh(with_spectrum(values), 5)


def test_graph_in_five_pieces():
    points = np.random.default_rng(0).random((200, 2)) + 100 * (np.arange(200) % 5)[:, None]
    w = gaussian(points, points, 0.3)
    operator = ks.KernelOperator(points, ks.Gaussian(0.3)).normalised()
    check_against_eigh(w / np.sqrt(np.outer(w.sum(1), w.sum(1))), 8, operator)


def test_every_step_reports_its_true_residuals_across_restarts():
    matrix = with_spectrum(np.linspace(0, 1, 300))
    steps = list(ks.lanczos(aslinearoperator(matrix), 4))
    assert steps[-1].products > 100
    for step in steps[10:]:
        true = np.linalg.norm(matrix @ step.vectors - step.vectors * step.values, axis=0)
        np.testing.assert_allclose(step.residuals, true, rtol=0.05, atol=1e-12)


def test_running_out_of_products_is_not_convergence():
    *_, last = ks.lanczos(
        aslinearoperator(with_spectrum(np.linspace(0, 1, 300))), 4, max_products=10
    )
    assert not last.converged


def test_the_generalised_problem_with_inexact_sums():
    points = np.random.default_rng(0).random((900, 2)) * (2, 1)
    w = gaussian(points, points, 0.3)
    degrees = w.sum(1)
    mass = np.diag(degrees)
    laplacian = mass - w
    operator = ks.KernelOperator(points, ks.Gaussian(0.3), "ifgt", 1e-8)
    step = ks.finish(ks.lanczos(operator.laplacian(), 5, which="smallest", mass=operator.degrees))
    expected = scipy.linalg.eigvalsh(laplacian, mass)[:5]
    np.testing.assert_allclose(step.values, expected, atol=1e-7)
    np.testing.assert_allclose(step.vectors.T @ mass @ step.vectors, np.eye(5), atol=1e-7)
    errors = laplacian @ step.vectors - mass @ step.vectors * step.values
    errors /= np.sqrt(degrees)[:, None]
    assert np.linalg.norm(errors, axis=0).max() <= step.residual + step.gap_bound < 1e-4
