"""How well a detector does on annotated images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import auc, roc_curve

from kernelscope.data.boxes import Example, contains, overlaps
from kernelscope.localisation.detector import Finding

_ROC_POINTS = 400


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
    return [
        (title, "none" if summary[name] is None else format(summary[name], style), about)
        for name, (title, style, about) in _FIGURES.items()
    ]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A figure is None where the images give no ground for it."""

    ROC_COLUMNS = ("false_positive_rate", "true_positive_rate")

    images: int
    roc: NDArray[np.float64]  # (points, 2): false and true positive rate of the feature points
    auc: float | None
    average_precision: float | None  # of all boxes, at IoU 0.5
    # For each image with the object: whether the centroid lies in a true box; then the best
    # box's score, whether its centre does, and whether it has an IoU of 0.5 with one.
    best: NDArray[np.float64]
    boxes: NDArray[np.float64]  # (boxes, 2): score, and whether it is right
    objects: int

    def summary(self, threshold: float) -> dict[str, Any]:
        def share(hits: NDArray) -> float | None:
            return float(hits.mean()) if len(hits) else None

        shown, right = self.best[:, 1] >= threshold, self.boxes[self.boxes[:, 0] >= threshold, 1]
        return {
            "images": self.images,
            "auc": self.auc,
            "hit_rate": share(shown * self.best[:, 2]),
            "box_hit_rate": share(shown * self.best[:, 3]),
            "centroid_hit_rate": share(self.best[:, 0]),
            "average_precision": self.average_precision,
            "recall": float(right.sum() / self.objects) if self.objects else None,
            "false_boxes_per_image": float((1 - right).sum() / max(self.images, 1)),
        }


def evaluate(pairs: Sequence[tuple[Example, Finding]], label: str) -> Evaluation:
    inside, point_scores, best, boxes, objects = [np.empty(0, bool)], [np.empty(0)], [], [], 0
    for example, finding in pairs:
        truth, ignored = example.corners(label), example.corners(label, difficult=True)
        within = contains(truth, finding.places).any(1)
        known = within | ~contains(ignored, finding.places).any(1)
        inside.append(within[known])
        point_scores.append(finding.point_scores[known])
        boxes += _matched(finding, truth, ignored)
        objects += len(truth)
        if len(truth):
            best.append(_best_box(finding, truth))
    labels, roc, area = np.concatenate(inside), np.empty((0, 2)), None
    if 0 < labels.sum() < len(labels):
        roc = np.column_stack(roc_curve(labels, np.concatenate(point_scores))[:2])
        area = float(auc(*roc.T))
        roc = roc[np.unique(np.linspace(0, len(roc) - 1, _ROC_POINTS).astype(int))]
    ranked = np.array(sorted(boxes, key=lambda box: -box[0])).reshape(-1, 2)
    precision = ranked[:, 1].cumsum() / np.arange(1, len(ranked) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]  # as PASCAL VOC has since 2010
    mean = float(envelope @ ranked[:, 1] / objects) if objects else None
    return Evaluation(len(pairs), roc, area, mean, np.reshape(best, (-1, 4)), ranked, objects)


def _best_box(finding: Finding, truth: NDArray) -> list[float]:
    centroid = bool(finding.centroid and contains(truth, np.array([finding.centroid])).any())
    if not len(finding.scores):
        return [centroid, -1, False, False]
    box = finding.corners[0]
    centred = bool(contains(truth, (box[None, :2] + box[2:]) / 2).any())
    return [centroid, finding.scores[0], centred, overlaps(box, truth)[0].max() >= 0.5]


def _matched(finding: Finding, truth: NDArray, ignored: NDArray) -> list[tuple[float, bool]]:
    """A true box is found once; a second box on it is wrong."""
    every, taken, verdicts = np.vstack([truth, ignored]), set(), []
    for box, score in zip(finding.corners, finding.scores, strict=True):
        shared = overlaps(box, every)[0]
        nearest = int(shared.argmax()) if shared.max(initial=0) >= 0.5 else None
        if nearest is None or nearest < len(truth):
            verdicts.append((float(score), nearest is not None and nearest not in taken))
            taken.add(nearest)
    return verdicts
