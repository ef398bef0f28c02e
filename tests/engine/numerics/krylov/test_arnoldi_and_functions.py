import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from references import with_spectrum

import kernelscope as ks


@given(seed=st.integers(0, 10**6), n=st.integers(3, 50))
def test_arnoldi_matches_dense_eigenpairs(seed, n):
    matrix = np.random.default_rng(seed).standard_normal((n, n))
    step = ks.finish(ks.arnoldi(matrix, 3, tolerance=1e-10))
    expected = np.sort(np.abs(np.linalg.eigvals(matrix)))[:-4:-1]
    np.testing.assert_allclose(np.abs(step.values), expected, rtol=1e-7)
    np.testing.assert_allclose(matrix @ step.vectors, step.vectors * step.values, atol=1e-8)
    np.testing.assert_allclose(
        matrix @ step.basis[:, :-1], step.basis @ step.hessenberg, atol=1e-10
    )


def test_arnoldi_goes_on_past_an_invariant_subspace_and_admits_failure():
    np.testing.assert_allclose(ks.finish(ks.arnoldi(np.eye(9), 3)).values, 1)
    with pytest.raises(ks.ConvergenceError):
        ks.finish(ks.arnoldi(np.diag(np.arange(99.0)), 3, max_products=5))


@given(seed=st.integers(0, 10**6), n=st.integers(1, 150))
def test_function_of_a_matrix_with_dependent_and_tiny_columns(seed, n):
    random = np.random.default_rng(seed)
    matrix = with_spectrum(random.uniform(-3, 3, n), seed)
    b = random.standard_normal((n, 3))
    block = np.column_stack([b, b[:, 0] - b[:, 1], 0 * b[:, 0]])
    scales = [1, 1e-30, 1e30, 1, 1]
    step = ks.finish(ks.apply_function(np.exp, matrix, block * scales, tolerance=1e-10))
    np.testing.assert_allclose(step.solution / scales, scipy.linalg.expm(matrix) @ block, atol=1e-8)


def test_function_edge_cases():
    matrix = np.diag(np.linspace(-1, 50, 200))
    assert not ks.finish(ks.apply_function(np.exp, matrix, np.zeros(200))).solution.any()
    for function, options, words in (
        (np.log, {}, "not finite"),
        (np.cos, {"max_iterations": 3}, "more"),
    ):
        with pytest.raises(ks.ConvergenceError, match=words):
            ks.finish(ks.apply_function(function, matrix, np.ones(200), **options))
