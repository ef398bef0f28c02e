import networkx
import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import minmax_scale

import kernelscope as ks
from kernelscope.core.progress import Watcher
from kernelscope.prediction.groups import find_groups, modularity
from kernelscope.prediction.ranking import scores, search_space


def blobs(sizes=(60, 40, 30), columns=20):
    return make_blobs(list(sizes), columns, random_state=0)


def test_the_ranking_is_that_of_a_dense_solve():
    rows = np.random.default_rng(0).normal(size=(80, 12))
    space = search_space(rows)
    with Watcher() as watcher:
        got = scores(space, like=[5])
    weights = space.weights.toarray()
    walk = weights / weights.sum(1, keepdims=True)
    diffused = np.linalg.solve(np.eye(80) - 0.99 * walk, np.eye(80)[5])
    scaled = minmax_scale(rows) - minmax_scale(rows).mean(0)
    cosines = cosine_similarity(scaled)[5]
    share = space.diffusion_share
    expected = (share * rankdata(diffused) + (1 - share) * rankdata(cosines)) / 81
    np.testing.assert_allclose(np.delete(got, 5), np.delete(expected, 5), atol=0.01)
    assert watcher.stages[0].curves["true residual"][-1][1] <= 1e-6


@pytest.mark.parametrize("columns", [2, 20, 300])
def test_a_rows_own_cluster_comes_first_in_any_units(columns):
    rows, classes = make_blobs([60, 40, 30], columns, cluster_std=0.3, random_state=1)
    rows[:, 0] *= 1e6
    ranked = np.argsort(-ks.rank(rows, like=[0]))
    assert ranked[0] == 0
    assert (classes[ranked[: np.sum(classes == classes[0])]] == classes[0]).mean() > 0.95


def test_an_unlike_row_sends_its_cluster_last():
    rows, classes = blobs()
    like, *others = (np.flatnonzero(classes == each)[0] for each in range(3))
    for unlike in others:
        ranked = np.argsort(ks.rank(rows, like=[like], unlike=[unlike]))
        assert set(classes[ranked[:25]]) == {classes[unlike]}


@pytest.mark.parametrize("rows", [np.zeros((30, 4)), [[0.0], [1.0]], np.eye(3), np.ones((5, 200))])
def test_degenerate_tables_are_ranked_and_grouped(rows):
    assert np.isfinite(ks.rank(rows, like=[0])).all()
    assert len(find_groups(search_space(np.array(rows))).of_row) == len(rows)


@pytest.mark.parametrize(
    ("like", "unlike", "code"),
    [([], [], "nothing-liked"), ([9], [], "no-such-row"), (["a"], [], "no-such-row"),
     ([0], [-1], "no-such-row"), ([1], [1], "like-and-unlike")],
)  # fmt: skip
def test_bad_queries_are_named(like, unlike, code):
    with pytest.raises(ks.InputError) as refusal:
        ks.rank(np.eye(4), like, unlike)
    assert refusal.value.notice.code == code


def test_groups_are_the_clusters_with_the_largest_first():
    rows, classes = blobs()
    space = search_space(rows)
    groups = find_groups(space)
    assert adjusted_rand_score(classes, groups.of_row) == 1
    assert np.bincount(groups.of_row).tolist() == [60, 40, 30]
    assert [set(groups.of_row[rows]) for rows in groups.typical] == [{0}, {1}, {2}]
    halves = np.arange(len(rows)) % 2
    communities = [set(np.flatnonzero(halves == half)) for half in (0, 1)]
    graph = networkx.from_scipy_sparse_array(space.weights)
    expected = networkx.community.modularity(graph, communities, resolution=0.5)
    assert modularity(space.weights, halves) == pytest.approx(expected)
