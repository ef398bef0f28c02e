import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import aslinearoperator

import kernelscope as ks
from kernelscope.krylov.lanczos import lanczos
from kernelscope.sums.graph import NormalisedAffinity


def with_spectrum(values, seed=0):
    basis = np.linalg.qr(np.random.default_rng(seed).standard_normal((len(values),) * 2))[0]
    return basis * values @ basis.T


def check_against_eigh(matrix, count, operator=None):
    *_, last = lanczos(operator or aslinearoperator(matrix), count, tolerance=1e-10)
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
    w = np.exp(-((points[:, None] - points) ** 2).sum(2) / (2 * 0.3**2))
    operator = NormalisedAffinity(ks.KernelOperator(points, ks.Gaussian(0.3)))
    check_against_eigh(w / np.sqrt(np.outer(w.sum(1), w.sum(1))), 8, operator)


def test_every_step_reports_its_true_residuals_across_restarts():
    matrix = with_spectrum(np.linspace(0, 1, 300))
    steps = list(lanczos(aslinearoperator(matrix), 4))
    assert steps[-1].products > 100
    for step in steps[10:]:
        true = np.linalg.norm(matrix @ step.vectors - step.vectors * step.values, axis=0)
        np.testing.assert_allclose(step.residuals, true, rtol=0.05, atol=1e-12)


def test_running_out_of_products_is_not_convergence():
    *_, last = lanczos(aslinearoperator(with_spectrum(np.linspace(0, 1, 300))), 4, max_products=10)
    assert not last.converged
