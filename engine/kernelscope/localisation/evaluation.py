"""How well a detector does on annotated images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import auc, roc_curve

from kernelscope.data.boxes import Example, contains, overlaps
from kernelscope.localisation.finding import Finding
from kernelscope.localisation.settings import SearchSettings

_ROC_POINTS = 400
_MATCH_IOU = 0.5
_AVERAGED = (
    "auc",
    "hit_rate",
    "box_hit_rate",
    "centroid_hit_rate",
    "average_precision",
    "recall",
    "false_boxes_per_image",
)

# name: (title, format, explanation)
_FIGURES = {
    "images": ("Images", ",", ""),
    "auc": ("ROC area", ".3f", "How well feature points in boxes are told from the others."),
    "hit_rate": ("Hit rate", ".0%", "Images whose best box has its centre in a true box."),
    "centroid_hit_rate": ("Centroid hit rate", ".0%", "Images whose centroid is in a true box."),
    "average_precision": ("Average precision", ".2f", "Of all boxes, at an IoU of 0.5."),
    "recall": ("Objects found", ".0%", "True boxes matched at this threshold."),
    "false_boxes_per_image": ("False boxes an image", ".2f", "At this threshold."),
}


def figures(summary: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Title, value and explanation of each figure that people are shown."""
    shown = []
    for name, (title, style, explanation) in _FIGURES.items():
        value = "none" if summary[name] is None else format(summary[name], style)
        shown.append((title, value, explanation))
    if len(summary["classes"]) > 1:
        shown += [_class_figure(name, each) for name, each in summary["classes"].items()]
    return shown


def _class_figure(name: str, summary: dict[str, Any]) -> tuple[str, str, str]:
    explanation = "Boxes at this threshold, in the images that are fully boxed for this class."
    if not summary["images"]:
        return name, "no fully boxed image", explanation
    value = f"{summary['found']:,} found, {summary['objects']:,} true"
    if summary["average_precision"] is not None:
        value += f", AP {summary['average_precision']:.2f}"
    return name, value, explanation


class _ImageOutcome(NamedTuple):
    """What was found in an image that holds the object."""

    centroid_hits: bool  # whether the centroid lies in a true box
    best_score: float  # of the best box; -1 if there is none
    centre_hits: bool = False  # whether that box's centre lies in a true box
    box_hits: bool = False  # whether it matches one


@dataclass(frozen=True, eq=False)
class ClassEvaluation:
    """On the images that are complete for a class. A figure is None if they give no ground."""

    images: int
    roc: NDArray[np.float64]  # (points, 2): false and true positive rate of the feature points
    auc: float | None
    average_precision: float | None  # of all boxes, at IoU 0.5
    outcomes: list[_ImageOutcome]
    box_scores: NDArray[np.float64]  # of the boxes of all images, best first
    box_is_right: NDArray[np.float64]  # 1 or 0 for each of them
    objects: int

    def summary(self, threshold: float) -> dict[str, Any]:
        def share_of_images(hits: int) -> float | None:
            return hits / len(self.outcomes) if self.outcomes else None

        shown = [each for each in self.outcomes if each.best_score >= threshold]
        right = self.box_is_right[self.box_scores >= threshold]
        return {
            "images": self.images,
            "auc": self.auc,
            "hit_rate": share_of_images(sum(each.centre_hits for each in shown)),
            "box_hit_rate": share_of_images(sum(each.box_hits for each in shown)),
            "centroid_hit_rate": share_of_images(sum(each.centroid_hits for each in self.outcomes)),
            "average_precision": self.average_precision,
            "recall": float(right.sum() / self.objects) if self.objects else None,
            "false_boxes_per_image": float((1 - right).sum() / max(self.images, 1)),
            "found": len(right),
            "objects": self.objects,
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Its own figures are means over the classes that have them."""

    ROC_COLUMNS = ("false_positive_rate", "true_positive_rate")

    images: int
    classes: dict[str, ClassEvaluation]

    @property
    def auc(self) -> float | None:
        return _mean([each.auc for each in self.classes.values()])

    @property
    def average_precision(self) -> float | None:
        return _mean([each.average_precision for each in self.classes.values()])

    @property
    def roc(self) -> NDArray[np.float64]:
        """(points, 2): the curve of the one class, or the mean height of those of several."""
        curves = [each.roc for each in self.classes.values() if len(each.roc)]
        if len(curves) < 2:
            return curves[0] if curves else np.empty((0, 2))
        false_rates = np.linspace(0, 1, _ROC_POINTS - 1)
        true_rates = np.mean([np.interp(false_rates, *curve.T) for curve in curves], axis=0)
        return np.vstack([(0, 0), np.column_stack([false_rates, true_rates])])

    def roc_table(self) -> tuple[tuple[str, ...], list[list[Any]]]:
        """Columns and rows. With several classes, a last column tells their curves apart."""
        if len(self.classes) == 1:
            return self.ROC_COLUMNS, self.roc.tolist()
        curves = {name: each.roc.tolist() for name, each in self.classes.items()}
        rows = [[*rates, name] for name, curve in curves.items() for rates in curve]
        return (*self.ROC_COLUMNS, "class"), rows

    def summary(self, threshold: float | SearchSettings) -> dict[str, Any]:
        search = threshold if isinstance(threshold, SearchSettings) else SearchSettings(threshold)
        classes = {
            name: each.summary(search.threshold_of(name)) for name, each in self.classes.items()
        }
        judged = [each for each in classes.values() if each["images"]]
        means = {name: _mean([each[name] for each in judged]) for name in _AVERAGED}
        return {"images": self.images, **means, "classes": classes}


def _mean(figures: Sequence[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) / len(known) if known else None


def evaluate(pairs: Sequence[tuple[Example, Finding]], classes: str | Sequence[str]) -> Evaluation:
    """Compare findings with the boxes of a detector's class or classes.

    An image counts only for the classes that it is complete for.
    """
    classes = [classes] if isinstance(classes, str) else classes
    pairs = [(example.spelled_as(classes), finding) for example, finding in pairs]
    by_class = {}
    for index, label in enumerate(classes):
        complete = [
            (example, finding.of_class(index))
            for example, finding in pairs
            if example.is_complete(label, classes)
        ]
        by_class[label] = _evaluate_class(complete, label)
    return Evaluation(images=len(pairs), classes=by_class)


def _evaluate_class(pairs: Sequence[tuple[Example, Finding]], label: str) -> ClassEvaluation:
    """Difficult boxes count neither way."""
    in_box = [np.empty(0, bool)]
    point_scores = [np.empty(0)]
    outcomes = []
    verdicts = []
    objects = 0
    for example, finding in pairs:
        truth = example.corners(label)
        ignored = example.corners(label, difficult=True)
        within = contains(truth, finding.places).any(1)
        known = within | ~contains(ignored, finding.places).any(1)
        in_box.append(within[known])
        point_scores.append(finding.point_scores[known])
        verdicts += _judge_boxes(finding, truth, ignored)
        objects += len(truth)
        if len(truth):
            outcomes.append(_outcome(finding, truth))
    roc, area = _roc(np.concatenate(in_box), np.concatenate(point_scores))
    verdicts.sort(key=lambda verdict: -verdict[0])
    box_scores, box_is_right = np.array(verdicts).reshape(-1, 2).T
    return ClassEvaluation(
        images=len(pairs),
        roc=roc,
        auc=area,
        average_precision=_average_precision(box_is_right, objects),
        outcomes=outcomes,
        box_scores=box_scores,
        box_is_right=box_is_right,
        objects=objects,
    )


def _roc(in_box: NDArray[np.bool_], scores: NDArray) -> tuple[NDArray, float | None]:
    """At most `_ROC_POINTS` of the curve, and the area under all of it."""
    if in_box.all() or not in_box.any():
        return np.empty((0, 2)), None
    false_rates, true_rates, _ = roc_curve(in_box, scores)
    curve = np.column_stack([false_rates, true_rates])
    kept = np.unique(np.linspace(0, len(curve) - 1, _ROC_POINTS).astype(int))
    return curve[kept], float(auc(false_rates, true_rates))


def _average_precision(is_right: NDArray, objects: int) -> float | None:
    """Of boxes ranked best first, as PASCAL VOC has defined it since 2010."""
    if not objects:
        return None
    precision = is_right.cumsum() / np.arange(1, len(is_right) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope @ is_right / objects)


def _outcome(finding: Finding, truth: NDArray) -> _ImageOutcome:
    def hits(place: Any) -> bool:
        return bool(contains(truth, np.array([place])).any())

    centroid_hits = finding.centroid is not None and hits(finding.centroid)
    if not len(finding.scores):
        return _ImageOutcome(centroid_hits, best_score=-1)
    box = finding.corners[0]
    ious, _ = overlaps(box, truth)
    return _ImageOutcome(
        centroid_hits=centroid_hits,
        best_score=float(finding.scores[0]),
        centre_hits=hits((box[:2] + box[2:]) / 2),
        box_hits=bool(ious.max() >= _MATCH_IOU),
    )


def _judge_boxes(finding: Finding, truth: NDArray, ignored: NDArray) -> list[tuple[float, bool]]:
    """Each box's score, and whether it is right. A second box on the same object is wrong."""
    annotated = np.vstack([truth, ignored])
    taken = set()
    verdicts = []
    for box, score in zip(finding.corners, finding.scores, strict=True):
        ious, _ = overlaps(box, annotated)
        if ious.max(initial=0) < _MATCH_IOU:
            verdicts.append((float(score), False))
            continue
        nearest = int(ious.argmax())
        if nearest < len(truth):  # and not an ignored box
            verdicts.append((float(score), nearest not in taken))
            taken.add(nearest)
    return verdicts
