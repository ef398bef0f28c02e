"""Every public name refuses an array that it cannot use, and no bad index reaches a loop."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import kernelscope as ks
from kernelscope.localisation.centres.fitting import _up_to
from kernelscope.numerics.neighbours import nearest
from kernelscope.segmentation.objects.assembly import _follow

Y = np.arange(30) % 3
X = np.random.default_rng(0).normal(size=(30, 5)) + 8 * np.eye(5)[Y]
SQUARE = X.T @ X
LABELS = np.pad(np.ones((8, 8)), 8)
KERNEL = ks.Gaussian(1.0)


def with_cell(array, value):
    changed = np.array(array, dtype=float if isinstance(value, float) else object)
    changed.flat[3] = value
    return changed


def unusable(good):
    return {
        "ragged": [[1.0, 2.0], [3.0]],
        "text": np.full(good.shape, "a"),
        "complex": good + 1j,
        "NaN": good * np.nan,
        "empty": good[:0],
        "dimensions": good[..., None, None, None],
        "sparse": csr_array(np.atleast_2d(good)),
        "objects": with_cell(good, {}),
        "masked": np.ma.masked_array(good, mask=np.arange(good.size).reshape(good.shape) == 3),
    }


# A good array, the call that it goes to, and the kinds of `unusable` that the call does take.
CALLS = {
    "TSNE": (X, lambda a: ks.TSNE().fit(a), ""),
    "SNE": (X, lambda a: ks.SNE().fit(a), ""),
    "eigenmaps": (X, lambda a: ks.LaplacianEigenmaps().fit(a), ""),
    "AutoMetric": (X, lambda a: ks.AutoMetric().fit(a, Y), ""),
    "IGML.transform": (X, lambda a: ks.IGML().fit(X, Y).transform(a), ""),
    "IGML y": (Y, lambda a: ks.IGML().fit(X, a), ""),
    "IGML groups": (Y, lambda a: ks.IGML().fit(X, Y, a), "text NaN"),
    "classifier": (X, lambda a: ks.FewLabelClassifier().fit(a, Y), ""),
    "classifier y": (Y, lambda a: ks.FewLabelClassifier().fit(X, a), ""),
    "process": (X, lambda a: ks.GaussianProcess().fit(a, Y), ""),
    "process y": (Y, lambda a: ks.GaussianProcess().fit(X, a), ""),
    "rank": (X, lambda a: ks.rank(a, [0]), ""),
    "rank like": (Y, lambda a: ks.rank(X, a), "dimensions"),
    "kernel": (X, lambda a: KERNEL(a, X), "empty"),
    "dot kernel": (X, lambda a: ks.Polynomial()(X, a), "empty"),
    "operator": (X, lambda a: ks.KernelOperator(a, KERNEL), ""),
    "weights": (Y, lambda a: ks.KernelOperator(X, KERNEL) @ a, "complex"),
    "masses": (Y + 1, lambda a: ks.KernelOperator(X, KERNEL).normalised(masses=a), ""),
    "LogAffinity": (X, lambda a: ks.LogAffinity(a, KERNEL), ""),
    "cg": (SQUARE, lambda a: ks.finish(ks.cg(a, np.ones(5))), "sparse"),
    "cg b": (SQUARE[0], lambda a: ks.cg(SQUARE, a), ""),
    "lanczos": (SQUARE, lambda a: ks.finish(ks.lanczos(a, 2)), "sparse"),
    "arnoldi": (SQUARE, lambda a: ks.finish(ks.arnoldi(a, 2)), "sparse"),
    "apply_function": (SQUARE[0], lambda a: ks.apply_function(np.exp, SQUARE, a), ""),
    "segment": (LABELS, ks.segment, ""),
    "strokes": (LABELS, lambda a: ks.segment(LABELS, strokes=a), ""),
    "Image": (LABELS[..., None][:, 0], lambda a: ks.segment(ks.Image(a, ("grey",))), ""),
    "find_objects": (LABELS, ks.find_objects, ""),
    "describe": (LABELS, lambda a: ks.describe([a], features="colour"), ""),
    "measure": (LABELS, ks.measure, ""),
    "measure image": (LABELS, lambda a: ks.measure(LABELS, a), ""),
    "ObjectModel": (LABELS, lambda a: ks.ObjectModel().fit([a], [LABELS]), ""),
    "ObjectModel mask": (LABELS, lambda a: ks.ObjectModel().fit([LABELS], [a]), ""),
}


@pytest.mark.parametrize("name", CALLS)
def test_unusable_arrays_are_refused(name):
    good, call, taken = CALLS[name]
    for kind, array in unusable(good).items():
        if kind not in taken.split():
            with pytest.raises(ks.InputError):
                call(array)
                pytest.fail(f"took {kind}")


@pytest.mark.parametrize("make", [ks.TSNE, ks.SNE, ks.LaplacianEigenmaps, ks.IGML, ks.AutoMetric])
def test_rows_whose_distances_overflow_or_vanish_are_refused(make):
    for rows in (with_cell(X, -1.797e308), X * 1e200, X * 1e-200):
        with pytest.raises(ks.InputError, match="distances cannot be measured"):
            make().fit(rows, Y)


@pytest.mark.parametrize("solver", [ks.minres, ks.gmres, lambda a, _: ks.arnoldi(a, 2)])
@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_matrices_whose_products_cannot_be_squared_are_refused(solver, scale):
    with pytest.raises(ks.InputError, match="largest entry"):
        solver(SQUARE * scale, np.ones(5))


def test_no_missing_neighbour_becomes_an_index():
    with pytest.raises(ks.InputError, match=r"Row 1 holds -1\.797e\+308"):
        nearest(X, 3, queries=with_cell(X, -1.797e308))
    with pytest.raises(ValueError, match="cannot give"):
        nearest(X, len(X))


def test_nan_never_becomes_an_index():
    ends = _follow(np.full((2, 3, 4), np.nan, np.float32), np.ones((3, 4), bool))
    assert ends.tolist() == list(range(12))
    assert _up_to(np.full((3, 3, 1), 7.0), 0, np.nan, np.nan) == 7


@pytest.mark.parametrize("case", ["outlier", "two scales", "huge", "tiny"])
def test_neighbours_are_right_at_any_scale(case):
    rows = np.random.default_rng(0).normal(size=(60, 12))
    if case == "outlier":
        rows[0, 0] = 1e40
    elif case == "two scales":
        rows *= 1e-9
        rows[:, 0] = 1e9 * (np.arange(60) % 3)
    else:
        rows *= 1e90 if case == "huge" else 1e-90
    expected = np.sort(cdist(rows, rows, "sqeuclidean"), axis=1)[:, 1:6]
    np.testing.assert_allclose(nearest(rows, 5)[1], expected, rtol=1e-5)


def test_threads_that_read_images_leave_shared_settings_alone(tmp_path):
    paths = [tmp_path / f"image.{suffix}" for suffix in ("png", "jpg", "tif")]
    for path in paths:
        PIL.Image.new("RGB", (40, 30)).save(path)
        ks.read_image(path)  # imports may add filters of their own
    before = (PIL.Image.MAX_IMAGE_PIXELS, list(warnings.filters))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(ks.read_image, paths * 30))
    assert before == (PIL.Image.MAX_IMAGE_PIXELS, warnings.filters)
