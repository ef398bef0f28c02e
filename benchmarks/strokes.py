"""Quality and speed of painted classes, beside OpenCV's GrabCut; and counting small objects."""

import sys
from pathlib import Path

import cv2
import numpy as np
from common import parser, row, scoring, scribbles, seconds
from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.segmentation.pipeline import with_classes
from kernelscope.segmentation.settings import SegmentSettings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import discs

DEFAULTS = {"colour": "plain", "deep": "learned"}
GOALS = {"colour": {"sparse": 0.73, "detailed": 0.89}, "deep": {"sparse": 0.85, "detailed": 0.91}}


def grabcut(rgb: NDArray, strokes: NDArray) -> NDArray:
    mask = np.array([cv2.GC_PR_BGD, cv2.GC_BGD, cv2.GC_FGD], np.uint8)[strokes]
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(rgb, mask, (0, 0, 1, 1), *models, 5, cv2.GC_INIT_WITH_MASK)
    return mask % 2 == 1


def photos(data: Path) -> None:
    iou, scores, times = scoring(data).object_iou, dict[tuple, list](), dict[str, list]()
    for path, kinds, truth in scribbles(data):
        image = ks.read_image(path)
        for kind, strokes in kinds.items():
            found: list[NDArray] = []
            took = seconds(lambda *a: found.append(grabcut(*a)), image.pixels, strokes)  # noqa: B023
            times.setdefault("GrabCut", []).append(took)
            scores.setdefault(("GrabCut", "", kind), []).append(iou(found[0], truth))
        for features in GOALS:
            automatic = ks.segment(image, features=features)
            for kind, strokes in kinds.items():
                for metric in ("plain", "learned"):
                    inputs = (
                        image,
                        automatic,
                        strokes,
                        None,
                        SegmentSettings(features=features, metric=metric),
                    )
                    labels = with_classes(*inputs).labels
                    scores.setdefault((features, metric, kind), []).append(iou(labels == 2, truth))
                    if metric == DEFAULTS[features]:
                        times.setdefault(features, []).append(seconds(with_classes, *inputs))
    for (features, metric, kind), values in scores.items():
        mean, halves = np.mean(values), (np.mean(values[::2]), np.mean(values[1::2]))
        goal = GOALS[features][kind] if metric == DEFAULTS.get(features) else None
        measured = "{:.3f} (tuning half {:.3f}, other half {:.3f})".format(mean, *halves)
        what = ", ".join(filter(None, [features, metric and f"{metric} metric", f"{kind} strokes"]))
        row(f"IoU, {what}", measured, *((f"≥ {goal}", mean >= goal) if goal else ()))
    peer = float(np.median(times.pop("GrabCut")))
    for features, values in times.items():
        mine = float(np.median(values))
        measured = f"{mine * 1000:.0f} ms against {peer * 1000:.0f} ms: {peer / mine:.0f}×"
        row(
            f"Update after a stroke, {features}, against GrabCut",
            measured,
            "≥ 8×",
            peer >= 8 * mine,
        )


def small_objects(light: str, noise: float, first: int) -> None:
    counts, overlaps, classes = [], [], None
    for seed in range(first, first + 10):
        pixels, truth, strokes = discs(seed, noise=noise, light=light)
        result = ks.segment(pixels, strokes=None if classes else strokes, classes=classes)
        classes, objects = classes or result.classes, result.objects(2)
        counts.append(int(objects.max()))
        overlaps.append((truth & (objects > 0)).sum() / (truth | (objects > 0)).sum())
    measured = f"{min(counts)} to {max(counts)} found; IoU {overlaps[0]:.3f} painted, "
    measured += f"at least {min(overlaps[1:]):.3f} on nine more"
    met = min(counts) >= 285 and max(counts) <= 315 and min(overlaps) >= 0.85
    how = "multiplied" if light == "times" else "added"
    row(
        f"300 discs, light {how}, noise {noise:.0%} of contrast", measured, "within 5%; ≥ 0.85", met
    )


if __name__ == "__main__":
    photos(parser(__doc__).parse_args().data)
    for case in (("times", 0.25, 0), ("plus", 0.25, 10), ("times", 0.5, 20)):
        small_objects(*case)
