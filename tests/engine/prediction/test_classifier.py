"""The public classifier."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from kernelscope.core.notices import InputError
from kernelscope.prediction.estimator import FewLabelClassifier


def few(classes, each):
    codes = np.full(len(classes), -1)
    for code in np.unique(classes):
        codes[np.flatnonzero(classes == code)[:each]] = code
    return codes


def test_unlabelled_rows_help():
    classes = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 60)) + 0.6 * classes[:, None]
    codes = few(classes, 2)
    alone = LogisticRegression().fit(X[codes >= 0], codes[codes >= 0]).score(X, classes)
    ours = (FewLabelClassifier().fit(X, codes).transduction_ == classes).mean()
    assert ours > max(0.96, alone + 0.03)


def test_a_few_telling_columns_are_found_among_many():
    classes = np.arange(400) % 2
    X = np.random.default_rng(0).normal(size=(400, 90))
    X[:, 7] += 4 * classes
    assert FewLabelClassifier().fit(X, few(classes, 25)).score(X, classes) > 0.94


def test_rows_of_the_fit_are_predicted_as_new_rows_are():
    X, classes = make_moons(300, noise=0.1, random_state=0)
    codes = few(classes[:200], 15)
    classifier = FewLabelClassifier().fit(X[:200], codes)
    again = classifier.predict_proba(X[:200])
    assert np.allclose(again[codes < 0], classifier.label_distributions_[codes < 0], atol=1e-4)
    assert np.allclose(again.sum(1), 1)
    assert np.allclose(classifier.predict_proba(X[5:6]), again[5], atol=1e-4)
    assert classifier.score(X[200:], classes[200:]) > 0.9


def test_units_and_constant_columns_change_nothing():
    X, classes = make_blobs(150, n_features=3, cluster_std=3, random_state=0)
    other = np.column_stack([X * [1e-150, 1, 1e200] + [0, 1e6, 0], np.full(150, 0.1)])
    plain, scaled = (FewLabelClassifier().fit(rows, few(classes, 3)) for rows in (X, other))
    assert np.allclose(plain.label_distributions_, scaled.label_distributions_, atol=0.02)


def test_a_refit_follows_the_labels_and_the_rows():
    X, classes = make_blobs(90, random_state=0)
    classifier = FewLabelClassifier().fit(X, few(classes, 2))
    for change in (lambda: None, lambda: np.square(X, out=X)):
        change()
        fresh = clone(classifier).fit(X, few(classes, 3))
        classifier.fit(X, few(classes, 3))
        assert np.array_equal(classifier.label_distributions_, fresh.label_distributions_)


@pytest.mark.parametrize("missing", [-1, None, np.nan, ""])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_labels_may_be_strings(missing, container):
    X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    classifier = FewLabelClassifier().fit(X, container(["b", "b", missing, "a", "a", missing]))
    assert classifier.classes_.tolist() == ["a", "b"]
    assert classifier.transduction_.tolist() == list("bbbaaa")


def test_three_rows_with_one_label_a_class():
    classifier = FewLabelClassifier().fit([[0.0], [1.0], [0.9]], [7, 3, -1])
    assert classifier.transduction_.tolist() == [7, 3, 3]
    assert [notice.code for notice in classifier.notices_] == ["one-label-class"]


def test_identical_rows_leave_it_in_doubt_and_keep_their_labels():
    classifier = FewLabelClassifier().fit(np.ones((6, 9)), [0, 1, 0, 1, -1, -1])
    assert classifier.transduction_[:4].tolist() == [0, 1, 0, 1]
    assert np.allclose(classifier.label_distributions_[4:], 0.5, atol=0.01)


def test_a_wild_new_row_gets_finite_probabilities():
    X, classes = make_blobs(60, n_features=8, random_state=0)
    classifier = FewLabelClassifier().fit(X, few(classes, 3))
    assert np.allclose(classifier.predict_proba(np.full((1, 8), 1e300)).sum(), 1)


@pytest.mark.parametrize(
    ("X", "y", "code"),
    [
        ([[0.0], [1.0]], [-1, -1], "no-labels"),
        ([[0.0], [1.0]], [4, -1], "one-class"),
        ([[0.0], [1.0]], [0, 1, 1], "bad-labels"),
        ([[0.0], [1.0]], ["a", 1], "bad-labels"),
        ([[0.0], [1.0]], None, "bad-labels"),
        ([[0.0], [1.0]], [0.5, 1.5], "continuous-label"),
        (np.arange(300.0)[:, None], np.arange(300), "continuous-label"),
        ([[0.0], [np.nan]], [0, 1], "bad-rows"),
        ([["a"], ["b"]], [0, 1], "bad-rows"),
        ([0.0, 1.0], [0, 1], "bad-rows"),
    ],
)
def test_unusable_arrays_are_refused(X, y, code):
    with pytest.raises(InputError) as raised:
        FewLabelClassifier().fit(X, y)
    assert raised.value.notice.code == code


def test_prediction_needs_a_fit_with_the_same_columns():
    with pytest.raises(NotFittedError):
        FewLabelClassifier().predict([[0.0]])
    with pytest.raises(InputError, match="2 features"):
        FewLabelClassifier().fit([[0.0], [1.0]], [0, 1]).predict([[0.0, 1.0]])


def test_one_wild_value_does_not_flatten_its_column():
    X = np.random.default_rng(0).normal(size=(300, 2))
    X[-1] = 1e9
    classes = (X[:, 0] > 0).astype(int)
    assert FewLabelClassifier().fit(X, few(classes, 15)).score(X, classes) > 0.85
