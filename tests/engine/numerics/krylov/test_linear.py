import numpy as np
import pytest
import scipy.sparse.linalg
from hypothesis import given
from hypothesis import strategies as st
from references import gaussian, with_spectrum

import kernelscope as ks
from kernelscope.lab.points import generated

SOLVERS = pytest.mark.parametrize("solver", [ks.cg, ks.minres, ks.gmres])
POINTS = generated("clusters", 2500, 2)
DENSE = gaussian(POINTS, POINTS, 0.05) + 0.5 * np.eye(2500)
B = np.sin(9 * POINTS).sum(1) + np.random.default_rng(0).normal(0, 0.1, 2500)


def system(tolerance):
    return ks.KernelOperator(POINTS, ks.Gaussian(0.05), "fgt", tolerance).plus_noise(0.5)


def true_residual(step, matrix=DENSE, b=B):
    return np.linalg.norm(b - matrix @ step.solution) / np.linalg.norm(b)


@SOLVERS
@given(seed=st.integers(0, 10**6), n=st.integers(1, 60), preconditioned=st.booleans())
def test_every_step_reports_its_true_residual_and_the_last_is_the_solution(
    solver, seed, n, preconditioned
):
    random = np.random.default_rng(seed)
    signs = random.choice([-1, 1], n) if solver is not ks.cg else 1
    matrix = with_spectrum(signs * random.uniform(1, 20, n), seed)
    b = random.standard_normal(n)
    if solver is ks.gmres:
        matrix += np.triu(random.normal(0, 0.05, (n, n)))
    helper = np.diag(random.uniform(0.5, 2, n)) if preconditioned else None
    steps = list(solver(matrix, b, tolerance=1e-10, preconditioner=helper))
    assert [step.status for step in steps] == ["running"] * (len(steps) - 1) + ["converged"]
    np.testing.assert_allclose(steps[-1].solution, np.linalg.solve(matrix, b), atol=1e-8)
    for step in steps:
        assert step.residual == pytest.approx(true_residual(step, matrix, b), rel=1e-5, abs=1e-11)


def test_restarted_gmres_follows_scipy():
    matrix = with_spectrum(np.linspace(1, 300, 200)) + np.eye(200, k=1)
    theirs = []
    scipy.sparse.linalg.gmres(
        matrix, np.ones(200), restart=7, callback=theirs.append, callback_type="pr_norm"
    )
    ours = [step.residual for step in ks.gmres(matrix, np.ones(200), restart=7)]
    np.testing.assert_allclose(ours[1:40], theirs[:39], rtol=1e-6)


@SOLVERS
def test_zero_a_start_and_extreme_scales(solver):
    matrix = np.diag([1.0, 2, 3])
    assert not ks.finish(solver(matrix, np.zeros(3))).solution.any()
    assert ks.finish(solver(matrix, [1, 2, 3], start=np.ones(3))).iteration == 0
    np.testing.assert_allclose(ks.finish(solver(matrix, [1e200, 2e200, 3e200])).solution, 1e200)


@pytest.mark.parametrize(
    ("steps", "status", "words"),
    [
        (lambda: ks.cg(np.diag([1.0, -1]), [1, 1]), "breakdown", "not positive definite"),
        (lambda: ks.minres(np.diag([1.0, 0]), [1, 1]), "breakdown", "singular"),
        (lambda: ks.gmres(np.diag([1.0, 0]), [1, 1]), "breakdown", "singular"),
        (lambda: ks.gmres(np.diag([1.0, np.nan]), [1, 1]), "breakdown", "NaN"),
        (lambda: ks.cg(np.eye(2), [1, 1], preconditioner=-np.eye(2)), "breakdown", "precond"),
        (
            lambda: ks.gmres(np.roll(np.eye(9), 1, 0), np.eye(9)[0], restart=3),
            "not converged",
            "progress",
        ),
        (lambda: ks.cg(DENSE, B, max_iterations=3), "not converged", "more iterations"),
        (lambda: ks.gmres(system(1e-2), B, sums="fixed"), "not converged", "too loose"),
    ],
)
def test_failure_is_never_passed_off_as_an_answer(steps, status, words):
    with pytest.raises(ks.ConvergenceError, match=words) as caught:
        ks.finish(steps())
    assert caught.value.step.status == status


@SOLVERS
def test_the_bound_holds_and_the_estimate_sees_the_gap(solver):
    steps = list(solver(system(1e-3), B, sums="fixed", tolerance=1e-8, estimate_every=10))
    for step in steps[10::10]:
        assert abs(true_residual(step) - step.residual) <= step.gap_bound
        assert 0.5 < step.estimated_residual / true_residual(step) < 2
    assert steps[-1].true_residual == pytest.approx(true_residual(steps[-1]), rel=0.01)
    assert steps[-1].true_residual > 100 * steps[-1].residual


def test_the_bound_on_the_loss_of_orthogonality_holds():
    steps = list(ks.gmres(system(1e-2), B, sums="fixed", max_iterations=12))
    for step in steps[1:]:
        # A x lies in the span of V, to which the residual would be orthogonal with exact sums.
        image = DENSE @ step.solution
        loss = abs(image @ (B - image)) / np.linalg.norm(step.solution) / np.linalg.norm(B)
        assert 0 < loss <= step.orthogonality_bound


@SOLVERS
@pytest.mark.parametrize("sums", ["refined", "adaptive"])
def test_loose_sums_still_give_a_certified_answer(solver, sums):
    steps = list(solver(system(1e-4), B, sums=sums, tolerance=1e-8))
    assert steps[-1].converged and true_residual(steps[-1]) <= 1.1e-8
    used = [step.sum_tolerance for step in steps[1:]]
    if sums == "refined":
        assert set(used) == {1e-4}
    else:
        assert max(used) >= 100 * used[0]


@SOLVERS
def test_the_preconditioner_saves_most_iterations(solver):
    operator = system(1e-8)
    plain = ks.finish(solver(operator, B))
    helped = ks.finish(solver(operator, B, preconditioner=operator.preconditioner(150)))
    assert 3 * helped.iteration < plain.iteration and true_residual(helped) <= 1.1e-6


def test_a_preconditioner_of_more_rank_than_the_matrix_has():
    operator = ks.KernelOperator(np.zeros((50, 2)), ks.Gaussian(1)).plus_noise(1.0)
    step = ks.finish(ks.cg(operator, np.arange(50.0), preconditioner=operator.preconditioner()))
    assert true_residual(step, 1 + np.eye(50), np.arange(50.0)) < 1e-6


def test_bad_arguments_are_refused_at_the_call():
    for matrix, b in ((np.ones((2, 3)), [1, 1]), (np.eye(2), [1]), (np.eye(2), [1, np.nan])):
        with pytest.raises(ks.InputError):
            ks.cg(matrix, b)
