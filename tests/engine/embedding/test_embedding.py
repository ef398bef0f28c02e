import numpy as np
import pandas as pd
import pytest
from references import distances
from scenes import codes
from scipy.linalg import eigh
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from scipy.special import logsumexp, xlogy
from sklearn.base import clone
from sklearn.datasets import make_s_curve, make_swiss_roll
from sklearn.manifold import trustworthiness
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelscope as ks
from kernelscope.core.progress import Stopped, Watcher
from kernelscope.embedding.affinities import conditional
from kernelscope.embedding.attraction import ENERGY, Attraction
from kernelscope.embedding.estimators import start_embedding
from kernelscope.embedding.grid import bounds, by_grid
from kernelscope.embedding.objectives import GaussianObjective, StudentObjective
from kernelscope.embedding.quality import quality
from kernelscope.embedding.repulsion import by_tree
from kernelscope.numerics import neighbours

METHODS = pytest.mark.parametrize("make", [ks.TSNE, ks.SNE, ks.LaplacianEigenmaps])


def blobs(n=150, d=8, gap=8):
    y = np.arange(n) % 3
    return np.random.default_rng(0).standard_normal((n, d)) + gap * np.eye(3, d)[y], y


def purity(layout, y):
    return (y[(distances(layout, layout) + np.diag(np.full(len(y), np.inf))).argmin(1)] == y).mean()


def affinities(n):
    return conditional(*neighbours.nearest(blobs(n)[0], 15), 5, n)


def dense_tsne(p, y):
    p = (p + p.T) / (2 * len(p))
    w = 1 / (1 + distances(y, y) ** 2) - np.eye(len(y))
    pull = 4 * (p - w / w.sum()) * w
    return (xlogy(p, p) - xlogy(p, w / w.sum())).sum(), pull.sum(1)[:, None] * y - pull @ y


def dense_sne(p, y):
    logs = -(distances(y, y) ** 2) - 1e9 * np.eye(len(y))
    logs -= logsumexp(logs, axis=1, keepdims=True)
    pull = 2 * (p - np.exp(logs) + (p - np.exp(logs)).T)
    return (xlogy(p, p) - p * logs).sum(), pull.sum(1)[:, None] * y - pull @ y


def relative(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.mark.parametrize(("d", "offset"), [(3, 0), (20, 0), (20, 1e4)])
def test_neighbours_are_exact(d, offset):
    x = blobs(1500, d, offset)[0]
    found, squared_distances = neighbours.nearest(x, 12)
    np.testing.assert_allclose(squared_distances**0.5, np.sort(distances(x, x))[:, 1:13], rtol=1e-5)
    np.testing.assert_allclose(np.square(x[found] - x[:, None]).sum(2), squared_distances)


@pytest.mark.parametrize("count", [1, 7, 150])
def test_tied_neighbours_are_exact_across_tiles(monkeypatch, count):
    monkeypatch.setattr(neighbours, "_TILE_ROWS", 101)  # the last tile has fewer rows than wanted
    x = np.random.default_rng(0).integers(0, 3, (305, 8)).astype(float)
    found, squared_distances = neighbours.nearest(x, count, queries=x[:40] + 1)
    expected = np.sort(distances(x[:40] + 1, x))[:, :count]
    np.testing.assert_allclose(squared_distances**0.5, expected, atol=1e-6)
    assert (np.diff(np.sort(found)) > 0).all()


def test_the_search_among_cells_finds_nearly_all(monkeypatch):
    x = blobs(4000, 8)[0]
    exact = neighbours.nearest(x, 10)[0]
    for name, value in (("_EXACT_ROWS", 100), ("_CANDIDATES", 1200), ("_CELL_ROWS", 100)):
        monkeypatch.setattr(neighbours, name, value)
    assert (neighbours.nearest(x, 10)[0][:, :, None] == exact[:, None]).any(2).mean() > 0.95


def test_every_row_has_the_perplexity_asked_for():
    p = affinities(200).toarray()
    np.testing.assert_allclose(np.exp(-xlogy(p, p).sum(1)), 5, rtol=1e-4)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(
    ("objective", "dense", "n", "tolerance"),
    [
        (StudentObjective, dense_tsne, 90, 1e-4),
        (StudentObjective, dense_tsne, 1800, 2e-2),
        (GaussianObjective, dense_sne, 1800, 1e-4),
    ],
)
def test_gradients_match_the_dense_ones_and_finite_differences(
    objective, dense, n, tolerance, dimensions
):
    random = np.random.default_rng(0)
    p = affinities(n)
    y = random.normal(0, 1.5, (n, dimensions))
    y[0] = 40  # isolated: SNE's Z underflows
    y[1, 0] = 7
    found = objective(p)(y)
    value, gradient = dense(p.toarray().astype(float), y)
    assert relative(found.gradient, gradient) < tolerance
    assert found.divergence == pytest.approx(value, rel=tolerance)
    step = 1e-4 * found.gradient / np.linalg.norm(found.gradient)
    rise = dense(p.toarray(), y + step)[0] - dense(p.toarray(), y - step)[0]
    assert rise / 2 == pytest.approx((found.gradient * step).sum(), rel=max(tolerance, 1e-3))


@pytest.mark.parametrize("spread", [1e-3, 1, 20])
@pytest.mark.parametrize("method", [by_grid, by_tree])
def test_repulsion_at_any_scale(method, spread):
    y = np.random.default_rng(0).normal(0, spread, (2000, 2)) * (1, 0.4)
    w = 1 / (1 + distances(y, y) ** 2)
    sums = method(y)
    assert relative(sums[:, 0], w.sum(1)) < 0.01
    assert relative(sums[:, 1:], (w**2).sum(1)[:, None] * y - w**2 @ y) < 0.03


@pytest.mark.parametrize("heavy_tail", [True, False])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_attraction_over_rows_of_any_length(dimensions, heavy_tail):
    random = np.random.default_rng(0)
    p = np.tril(random.random((50, 60)), -1)  # from no edge to more than three vectors of them
    points, others = (random.normal(0, 9, (count, dimensions)) for count in p.shape)
    gaps = points[:, None] - others
    squared = np.square(gaps).sum(2)
    pull = p / (1 + squared) if heavy_tail else p
    energy = p * (np.log1p(squared) if heavy_tail else squared)
    sums = Attraction(csr_array(p), heavy_tail=heavy_tail)(points, others, with_energy=True)
    assert relative(sums[:, :dimensions], (pull[..., None] * gaps).sum(1)) < 1e-5
    np.testing.assert_allclose(sums[:, ENERGY], energy.sum(1), rtol=1e-5)


def test_a_point_without_a_place_shows_in_the_bounds():
    points = np.array([[1.0, 2.0], [-3.0, 7.0], [0.0, 4.0]])
    np.testing.assert_array_equal(bounds(points), [[-3, 2], [4, 5]])
    points[1, 1] = np.nan
    assert np.isnan(bounds(points)[1].prod())


def test_eigenmaps_solve_the_generalised_problem():
    x = make_s_curve(300, random_state=0)[0]
    w = conditional(*neighbours.nearest(x, 30), 10, 300).toarray().astype(float)
    w += w.T
    expected = eigh(np.diag(w.sum(1)) - w, np.diag(w.sum(1)))[1][:, 1:3]
    layout = ks.LaplacianEigenmaps(perplexity=10).fit_transform(x)
    assert np.abs(np.corrcoef(layout.T, expected.T)[[0, 1], [2, 3]]).min() > 0.9999


def test_sne_unrolls_the_swiss_roll():
    x, along = make_swiss_roll(1000, random_state=0)
    layout = ks.SNE(perplexity=8, max_iter=150).fit_transform(x)
    assert quality(x, layout).trustworthiness > 0.99
    assert abs(np.corrcoef(layout[:, 0], along**2)[0, 1]) > 0.95


@METHODS
@pytest.mark.parametrize(("dimensions", "gap"), [(2, 8), (3, 8), (2, 1000)])
def test_clusters_stay_apart_even_when_the_graph_is_in_pieces(make, dimensions, gap):
    x, y = blobs(gap=gap)
    options = {"max_iter": 100} if make is ks.SNE else {}
    embedder = make(dimensions, perplexity=10, **options)
    model = make_pipeline(StandardScaler(with_std=False), embedder)
    layout = model.fit_transform(x)
    assert layout.shape == (150, dimensions) and purity(layout, y) > 0.98
    np.testing.assert_array_equal(layout, model.fit_transform(x))


@METHODS
@pytest.mark.parametrize(("n", "d"), [(10, 4), (2, 3), (3, 1), (120, 1)])
def test_few_rows_or_one_column_give_a_finite_map(make, n, d):
    model = make(perplexity=30).fit(blobs(n, d)[0])
    assert np.isfinite(model.embedding_).all() and np.ptp(model.embedding_) > 0
    assert ("perplexity-lowered" in codes(model.notices_)) == (n < 91)


@METHODS
def test_duplicates_share_a_place_and_identical_rows_are_refused(make):
    layout = make().fit_transform(np.tile(blobs(12)[0], (5000, 1)))
    assert (layout.reshape(5000, 12, 2) == layout[:12]).all()
    with pytest.raises(ks.InputError, match="identical"):
        make().fit(np.ones((20, 3)))


def test_transform_places_new_rows_among_their_kind():
    x, y = blobs(300)
    model = ks.TSNE().fit(x[:240])
    assert (y[distances(model.transform(x[240:]), model.embedding_).argmin(1)] == y[240:]).all()
    np.testing.assert_array_equal(model.transform(x[:240]), model.embedding_)


class StopInDescent(Watcher):
    def on_step(self):
        stage = self.stages[-1]
        if stage.name == "Descent" and (stage.done or 0) >= 0.5:
            self.stop()


@pytest.mark.parametrize("make", [ks.TSNE, ks.SNE])
def test_a_stopped_embedding_resumes_to_the_same_map(make):
    x = blobs(60)[0]
    embedding = start_embedding(make(max_iter=40), x)
    with pytest.raises(Stopped), StopInDescent():
        list(embedding.steps())
    assert embedding.n_iter_ == 20
    assert embedding.kl_divergence_ is None

    assert len(list(embedding.steps())) == 20
    uninterrupted = make(max_iter=40).fit(x)
    np.testing.assert_array_equal(embedding.embedding_, uninterrupted.embedding_)
    assert embedding.kl_divergence_ == uninterrupted.kl_divergence_


def test_a_finished_embedding_can_go_further():
    embedding = start_embedding(ks.TSNE(max_iter=10), blobs(60)[0])
    assert len(list(embedding.steps())) == 10
    assert len(list(embedding.steps())) == 250


def test_a_stopped_fit_keeps_the_layout_so_far():
    model = ks.TSNE(max_iter=40)
    with pytest.raises(Stopped), StopInDescent():
        model.fit(blobs(60)[0])
    assert model.n_iter_ == 20
    assert model.embedding_.shape == (60, 2)


def test_a_learned_metric_can_replace_euclidean_distance():
    x, y = blobs(d=6)
    x[:, 3:] *= 60
    assert purity(ks.TSNE().fit_transform(x), y) < 0.7
    assert purity(ks.TSNE(metric=ks.IGML().fit(x, y)).fit_transform(x), y) > 0.98


def test_trustworthiness_matches_scikit_learn():
    x = blobs()[0]
    assert quality(x, x[:, :2])[0] == pytest.approx(trustworthiness(x, x[:, :2], n_neighbors=10))
    assert quality(x, x) == (1, 1)


@METHODS
def test_four_distinct_rows_make_four_spots(make):
    rows = np.array([[0.5, 0.5, 0.5], [0.5, 5.5, 4.5], [3.5, 0.5, 1.5], [3.5, 5.5, 5.5]])
    model = make() if make is ks.LaplacianEigenmaps else make(max_iter=100)
    gaps = pdist(model.fit_transform(rows.repeat(50, axis=0))[::50])
    assert gaps.min() > 0.2 * gaps.max()


@pytest.mark.parametrize(("asked", "level"), [(None, "info"), (30, "info"), (40, "warning")])
def test_only_a_chosen_perplexity_is_warned_of(asked, level):
    model = ks.TSNE(perplexity=asked, max_iter=1).fit(blobs(31)[0])
    assert model.perplexity_ == 10
    assert [notice.level for notice in model.notices_] == [level]


def test_one_row_is_refused():
    with pytest.raises(ks.InputError, match="only one row"):
        ks.TSNE().fit([[1.0, 2.0]])


def test_a_clone_keeps_its_metric_which_checks_the_columns():
    x, y = blobs(30, 3)
    frame = pd.DataFrame(x, columns=["a", "b", "c"])
    model = ks.TSNE(metric=ks.IGML().fit(frame, y), max_iter=5)
    np.testing.assert_array_equal(clone(model).fit_transform(frame), model.fit_transform(frame))
    with pytest.raises(ks.InputError, match="feature names"):
        clone(model).fit(frame[["b", "a", "c"]])
    with pytest.raises(ks.InputError, match="fitted learner"):
        ks.TSNE(metric=ks.IGML()).fit(x)


def test_rounding_does_not_flatter_a_random_map():
    random = np.random.default_rng(0)
    rows = random.normal(size=(200, 4)) * 1e-9
    layout = random.normal(size=(200, 2))
    rows[:, 0] = 1e9 * (np.arange(200) % 2)
    layout[:, 0] += 100 * (np.arange(200) % 2)
    assert quality(rows, layout).recall < 0.2
