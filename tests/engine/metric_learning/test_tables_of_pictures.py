from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from kernelscope.data.tables.column import Column
from kernelscope.data.tables.looks import look_names
from kernelscope.data.tables.table import Table
from kernelscope.embedding.table_map import scaled_rows
from kernelscope.io.exports.maps import write_coordinates
from kernelscope.metric_learning.account import Check, Weight, column_ranking, in_plain_words
from kernelscope.metric_learning.evaluation import check
from kernelscope.metric_learning.learning import learn_metric, training_rows
from kernelscope.metric_learning.pictures import StretchedDiscriminants
from kernelscope.metric_learning.settings import LearnSettings

KINDS = np.arange(300) % 3


def pictures(labelled, signal=2.0, kinds=KINDS):
    """Three kinds in 30 hidden factors, spread over 150 columns. All are from one image."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(len(kinds), 30)) + signal * np.eye(30)[kinds]
    look = (factors @ random.normal(size=(30, 150))).astype(np.float32)
    labels = np.array(["a", "b", "c"], object)[kinds]
    labels[labelled:] = ""
    columns = [
        Column("label", labels),
        Column("image", np.full(len(kinds), "one.png", object)),
        Column("area", random.normal(500, 100, len(kinds))),
        *map(Column, look_names("deep", 150), look.T),
    ]
    return Table(tuple(columns), ("label", "group", *["feature"] * 151), Path("t.csv"), "CSV")


def purity(rows):
    """Of the neighbours of the last rows, which have no label."""
    nearest = np.argsort(cdist(rows[100:], rows), axis=1)[:, 1:6]
    return (KINDS[nearest] == KINDS[100:, None]).mean()


def test_labels_part_the_unlabelled_pictures_better_and_flatten_nothing():
    table = pictures(labelled=45)
    plain = scaled_rows(table, "range")
    assert plain.shape == (300, 101)
    assert plain[:, 0].var() == pytest.approx(plain[:, 1:].var(0).sum(), rel=1e-3)
    learned = learn_metric(table, LearnSettings())[0].transform(table)
    assert purity(learned) > purity(plain) + 0.05
    kept = cdist(learned[:50], learned[50:]) / cdist(plain[:50], plain[50:])
    assert kept.min() > 0.5


@pytest.mark.parametrize("labelled", [2, 4])
def test_one_label_a_class_is_enough(labelled):
    table = pictures(labelled)
    metric, notices = learn_metric(table, LearnSettings())
    assert np.isfinite(metric.transform(table)).all()
    assert [notice.code for notice in notices] == ["one-row-class"]
    assert check(training_rows(table), LearnSettings()) is None


def test_with_many_labels_the_direction_is_fishers():
    random = np.random.default_rng(0)
    classes = np.arange(4000) % 2
    rows = random.normal(size=(4000, 4)) @ random.normal(size=(4, 4)) + classes[:, None]
    ours = StretchedDiscriminants(np.cov(rows.T)).fit(rows, classes).transform(rows)[:, 0]
    fishers = LinearDiscriminantAnalysis().fit_transform(rows, classes)[:, 0]
    assert abs(np.corrcoef(ours, fishers)[0, 1]) > 0.999


def test_the_check_does_not_flatter_labels_that_mean_nothing():
    table = pictures(labelled=60, signal=0)
    checked = check(training_rows(table), LearnSettings())
    assert checked.rows == 60 and checked.learned < 0.5


def test_the_look_is_one_entry_and_stays_out_of_a_selection(tmp_path):
    table = pictures(labelled=45)
    metric, _ = learn_metric(table, LearnSettings())
    assert [each.column for each in column_ranking(metric, table)] == ["look (deep)", "area"]
    write_coordinates(tmp_path / "s.csv", table, [np.zeros((300, 2))], selected=np.arange(3))
    assert (tmp_path / "s.csv").read_text().startswith("row,label,image,area,x,y\n")


def test_the_sentence():
    metric, _ = learn_metric(pictures(labelled=6), LearnSettings())
    ranking = [Weight("look (deep)", 1, is_look=True), Weight("area", 0.3)]
    assert in_plain_words(metric, ranking, Check(learned=0.999, plain=0.91, rows=1000)) == (
        "The learned metric is right on 99% of held-out rows; plain distance on 91%. "
        "The pictures' look matters most."
    )
    assert in_plain_words(metric, ranking[:1], Check(learned=0.8, plain=0.6, rows=15)) == (
        "The learned metric is right on 12 of 15 held-out rows; plain distance on 9 of 15."
    )
