"""max |error| <= tolerance * max|k| * |q|_1, for every method but Nyström."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import RADIAL, distances, gaussian

import kernelscope as ks

SEEDS = st.integers(0, 10**6)
WIDTHS = st.sampled_from([1e-5, 0.003, 0.03, 0.1, 0.5, 3, 1e4])
TOLERANCES = st.sampled_from([1e-2, 1e-4, 1e-6, 1e-8, 1e-10])
SHAPES = st.sampled_from(["uniform", "clusters", "duplicates", "outliers", "far", "line"])


def cloud(random, shape, n, d):
    points = random.random((n, d))
    if shape in ("clusters", "outliers"):
        points = points[random.integers(4, size=n)] + random.normal(0, 0.02, (n, d))
    if shape == "duplicates":
        points = points[random.integers(7, size=n)]
    if shape == "outliers":
        points[:12] *= 10.0 ** random.integers(0, 12, (12, 1)) * random.choice([-1, 1], (12, d))
    return (
        points + 1e6
        if shape == "far"
        else points[:, :1] * np.ones(d)
        if shape == "line"
        else points
    )


def check(random, operator, entries, tolerance):
    """Signed weights of any scale on sampled rows, and single weights on every row."""
    rows, n = operator.shape
    weights = random.standard_normal((n, 3)) * 10.0 ** random.integers(-60, 60, 3)
    weights[:, 0] = 0.1
    picked = np.append(random.integers(rows, size=40), [0, rows - 1])
    error = np.abs((operator @ weights)[picked] - entries(picked, slice(None)) @ weights).max(0)
    assert (error <= tolerance * np.abs(weights).sum(0)).all(), operator
    singled = np.append(random.integers(n, size=5), [0, n - 1])
    columns = operator @ (np.arange(n)[:, None] == singled)
    assert np.abs(columns - entries(slice(None), singled)).max() <= tolerance, operator


def check_radial(seed, shape, n, d, name, width, tolerance, method, **options):
    random, (make, profile) = np.random.default_rng(seed), RADIAL[name]
    sources = targets = cloud(random, shape, n, d)
    if seed % 2:
        targets = sources[random.integers(n, size=random.choice([1, 700, n + 5]))]
        options["targets"] = targets = targets + random.normal(0, min(width, 1), targets.shape)
    operator = ks.KernelOperator(sources, make(width), method, tolerance, **options)
    check(
        random, operator, lambda i, j: profile(distances(targets[i], sources[j]) / width), tolerance
    )


@settings(max_examples=60)
@given(
    SEEDS, SHAPES, st.sampled_from([1, 2, 5, 40]), st.sampled_from(list(RADIAL)), WIDTHS, TOLERANCES
)
def test_direct(seed, shape, d, name, width, tolerance):
    check_radial(seed, shape, 3301, d, name, width, tolerance, "direct")


@settings(max_examples=80)
@given(SEEDS, SHAPES, st.integers(1, 3), WIDTHS, TOLERANCES)
def test_fgt(seed, shape, d, width, tolerance):
    check_radial(seed, shape, 8003, d, "gaussian", width, tolerance, "fgt")


@settings(max_examples=60)
@given(SEEDS, SHAPES, st.integers(1, 10), WIDTHS, TOLERANCES)
def test_ifgt(seed, shape, d, width, tolerance):
    check_radial(seed, shape, 4003, d, "gaussian", width, tolerance, "ifgt")


@pytest.mark.parametrize("tree", ["kd", "ball"])
@given(
    SEEDS, SHAPES, st.sampled_from([1, 3, 20]), st.sampled_from(list(RADIAL)), WIDTHS, TOLERANCES
)
def test_dual_trees(tree, seed, shape, d, name, width, tolerance):
    check_radial(seed, shape, 3001, d, name, width, tolerance, "dual-tree", tree=tree)


@pytest.mark.parametrize("method", ["auto", "direct", "fgt", "ifgt", "dual-tree"])
@given(SEEDS, st.integers(1, 70), WIDTHS, TOLERANCES)
def test_few_points(method, seed, n, width, tolerance):
    check_radial(seed, "uniform", n, 2, "gaussian", width, tolerance, method)


@given(SEEDS, st.sampled_from([0, 1, 3]), st.sampled_from([0.01, 0.15, 1, 100]), TOLERANCES)
def test_separable(seed, channels, width, tolerance):
    random = np.random.default_rng(seed)
    places = np.argwhere(random.random((23, 300)) < 0.9) / 300
    colours = cloud(random, "outliers", 400, 3)[random.integers(400, size=len(places)), :channels]
    points = random.permutation(np.column_stack([colours, places]))
    targets = points[:50] + 0.01 if seed % 2 else points
    options = {"targets": targets} if seed % 2 else {}
    operator = ks.KernelOperator(points, ks.Gaussian(width), "separable", tolerance, **options)
    check(random, operator, lambda i, j: gaussian(targets[i], points[j], width), tolerance)


@pytest.mark.parametrize("tolerance", [1e-2, 1e-4, 1e-6, 1e-12])
def test_separable_with_many_panels(tolerance):
    """The colours are all distinct and of high rank, so few of them can be pivots."""
    places = np.argwhere(np.ones((24, 30))) / 8
    colours = np.random.default_rng(0).standard_normal((len(places), 3))
    points = np.column_stack([colours, places])
    operator = ks.KernelOperator(points, ks.Gaussian(1.0), "separable", tolerance)
    exact = np.exp(-0.5 * np.square(points[:, None] - points[::15]).sum(2))
    assert np.abs(operator @ np.eye(len(points))[:, ::15] - exact).max() <= tolerance


@pytest.mark.parametrize(
    ("method", "d", "width", "words"),
    [
        ("fgt", 3, 0.2, "of order"),
        ("ifgt", 5, 2, " 0.0% of pairs"),
        ("dual-tree", 1, 0.002, "kd-trees"),
        ("direct", 64, 3, "BLAS tiles in float32"),
    ],
)
def test_the_approximations_are_really_used(method, d, width, words):
    points = np.random.default_rng(0).random((6000, d))
    operator = ks.KernelOperator(points, ks.Gaussian(width), method, 1e-3)
    error = np.abs(operator @ np.eye(6000, 20) - gaussian(points, points[:20], width)).max()
    assert words in operator.description and 1e-8 < error <= 1e-3


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        (ks.Polynomial(3, 0.5), lambda dots: (dots + 0.5) ** 3),
        (ks.Sigmoid(0.7, -1), lambda dots: np.tanh(0.7 * dots - 1)),
    ],
)
@pytest.mark.parametrize("n", [30, 2500])
def test_kernels_of_the_inner_product(kernel, formula, n):
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (n, 4))
    operator = ks.KernelOperator(points, kernel)
    check(random, operator, lambda i, j: formula(points[i] @ points[j].T), 1e-12)


@pytest.mark.parametrize("tolerance", [1e-6, 1e-12])
def test_many_equal_terms_do_not_pile_up_rounding(tolerance):
    weights = np.append(1, np.full(400_000, 0.1))
    operator = ks.KernelOperator(
        0 * weights, ks.Gaussian(3), "direct", tolerance, targets=np.ones(20)
    )
    np.testing.assert_allclose(operator @ weights, 40_001 * np.exp(-1 / 18), rtol=tolerance)
