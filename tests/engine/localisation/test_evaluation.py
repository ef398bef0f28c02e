import numpy as np
import pytest
from sklearn.metrics import auc

from kernelscope.data.boxes import Box, Example
from kernelscope.localisation.evaluation import evaluate, figures
from kernelscope.localisation.finding import Finding
from kernelscope.localisation.settings import SearchSettings

PLACES = np.array([[5, 5], [25, 5], [15, 5], [40, 5], [55, 5]], float)


def finding(lefts, scores, classes=None, class_scores=None):
    """Boxes of 10 × 10 pixels in a row, and scores for `PLACES`."""
    return Finding(
        notices=(),
        size=(70, 10),
        places=PLACES,
        point_scores=np.array([0.9, 0.2, 0.3, 0.1, 0.0]),
        heat=None,
        corners=np.array([[left, 0, left + 10, 10] for left in lefts], float),
        scores=np.array(scores),
        classes=np.array(classes or [0] * len(scores), int),
        class_names=("a", "b") if classes else ("a",),
        class_scores=class_scores,
    )


def example(*boxes, complete=None):
    boxes = [Box(left, 0, left + 10, 10, *rest) for left, *rest in boxes]
    return Example("", (70, 10), boxes, None, complete)


def test_figures_on_a_worked_example():
    truth = example((0, "a"), (20, "a"), (50, "a", True))
    evaluation = evaluate([(truth, finding([0, 1, 50, 21], [0.9, 0.8, 0.7, 0.4]))], ["a"])
    summary = evaluation.summary(0.5)
    assert summary["average_precision"] == pytest.approx((1 + 2 / 3) / 2)
    assert (summary["auc"], summary["recall"], summary["false_boxes_per_image"]) == (0.75, 0.5, 1)
    assert summary["hit_rate"] == summary["centroid_hit_rate"] == 1
    assert evaluation.roc_table()[0] == ("false_positive_rate", "true_positive_rate")


def test_each_class_is_judged_on_the_images_that_are_complete_for_it():
    class_scores = np.array([[0.9, 0, 0, 0, 0], [0.1, 0.5, 0.9, 0.2, 0.3]]).T
    found = finding([0, 50, 20], [0.9, 0.8, 0.6], classes=[0, 1, 1], class_scores=class_scores)
    pairs = [(example((0, "a"), (20, "B")), found), (example((0, "a")), found)]
    evaluation = evaluate(pairs, ["a", "b"])
    summary = evaluation.summary(0.5)
    keys = ("images", "found", "objects", "average_precision", "auc")
    assert [summary["classes"]["a"][key] for key in keys] == [2, 2, 2, 1, 1]
    assert [summary["classes"]["b"][key] for key in keys] == [1, 2, 1, 0.5, 0.75]
    assert (summary["images"], summary["average_precision"], summary["auc"]) == (2, 0.75, 0.875)
    assert figures(summary)[-1][:2] == ("b", "2 found, 1 true, AP 0.50")
    assert auc(*evaluation.roc.T) == pytest.approx(0.875, abs=0.005)
    assert {row[2] for row in evaluation.roc_table()[1]} == {"a", "b"}
    assert evaluation.summary(SearchSettings(thresholds={"b": 0.7}))["recall"] == 0.5

    stated = example((0, "a"), complete=frozenset("b"))
    summary = evaluate([(stated, found)], ["a", "b"]).summary(0.5)
    assert (summary["average_precision"], summary["false_boxes_per_image"]) == (None, 2)
    assert figures(summary)[-2][:2] == ("a", "no fully boxed image")


def test_doubt_grows_with_the_boxes_near_the_threshold():
    rising = ([], [0.95, 0.9, 0.25], [0.95, 0.9, 0.5], [0.5], [0.55, 0.5, 0.45])
    doubts = [finding(range(len(scores)), scores).doubt for scores in rising]
    assert doubts[0] == 0 and (np.diff(doubts) > 0).all() and doubts[-1] < 1
