"""Quality and speed of painted classes, beside OpenCV's GrabCut; and counting small objects."""

import sys
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from common import parser, row, score_row, scribbles, seconds, timed
from numpy.typing import NDArray
from scores import object_iou

import kernelscope as ks
from kernelscope.segmentation.classes.labelling import learn_classes
from kernelscope.segmentation.classes.marks import checked_strokes
from kernelscope.segmentation.classes.model import Reference
from kernelscope.segmentation.pipeline import find_superpixels
from kernelscope.segmentation.settings import ClassSettings, RegionSettings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import discs

OBJECT_CLASS = 2  # in strokes, 0 is unmarked and 1 is the background
DEFAULT_METRICS = {"colour": "plain", "deep": "learned"}
GOALS = {"colour": {"sparse": 0.73, "detailed": 0.89}, "deep": {"sparse": 0.85, "detailed": 0.91}}


class Variant(NamedTuple):
    """A row of the table of scores."""

    name: str
    goal: float | None = None


def our_variant(features: str, metric: str, kind: str) -> Variant:
    goal = GOALS[features][kind] if metric == DEFAULT_METRICS[features] else None
    return Variant(f"{features}, {metric} metric, {kind} strokes", goal)


def grabcut(rgb: NDArray, strokes: NDArray) -> NDArray:
    mask = np.array([cv2.GC_PR_BGD, cv2.GC_BGD, cv2.GC_FGD], np.uint8)[strokes]
    cv2.grabCut(
        rgb,
        mask,
        rect=(0, 0, 1, 1),  # ignored in this mode
        bgdModel=np.zeros((1, 65)),
        fgdModel=np.zeros((1, 65)),
        iterCount=5,
        mode=cv2.GC_INIT_WITH_MASK,
    )
    return mask % 2 == 1  # GC_FGD and GC_PR_FGD are the odd values


def photos(data: Path) -> None:
    ious: dict[Variant, list[float]] = defaultdict(list)
    our_times: dict[str, list[float]] = defaultdict(list)
    grabcut_times = []
    for path, strokes_by_kind, truth in scribbles(data):
        image = ks.read_image(path)
        for kind, strokes in strokes_by_kind.items():
            mask, taken = timed(grabcut, image.pixels, strokes)
            grabcut_times.append(taken)
            ious[Variant(f"GrabCut, {kind} strokes")].append(object_iou(mask, truth))
        for features in GOALS:
            # As in the window, these two outlast a stroke.
            count = RegionSettings().superpixels
            superpixels = cache(partial(find_superpixels, image, count, features))
            reference = Reference.of(image, features)
            for kind, strokes in strokes_by_kind.items():
                for metric in ("plain", "learned"):
                    update = partial(
                        learn_classes,
                        image,
                        superpixels,
                        strokes=checked_strokes(strokes, image),
                        reference=reference,
                        settings=ClassSettings(metric=metric),
                    )
                    mask = update().labels == OBJECT_CLASS
                    ious[our_variant(features, metric, kind)].append(object_iou(mask, truth))
                    if metric == DEFAULT_METRICS[features]:
                        our_times[features].append(seconds(update))
    for variant, values in ious.items():
        report_iou(variant, values)
    for features, times in our_times.items():
        report_speed(features, float(np.median(times)), float(np.median(grabcut_times)))


def report_iou(variant: Variant, ious: list[float]) -> None:
    mean = float(np.mean(ious))
    tuning_half = np.mean(ious[::2])
    other_half = np.mean(ious[1::2])
    measured = f"{mean:.3f} (tuning half {tuning_half:.3f}, other half {other_half:.3f})"
    score_row(f"IoU, {variant.name}", measured, mean, at_least=variant.goal)


def report_speed(features: str, our_time: float, peer_time: float) -> None:
    speedup = peer_time / our_time
    row(
        f"Update after a stroke, {features}, against GrabCut",
        f"{our_time * 1000:.0f} ms against {peer_time * 1000:.0f} ms: {speedup:.0f}×",
        target="≥ 8×",
        met=speedup >= 8,
    )


def small_objects(light: str, noise: float, first_seed: int) -> None:
    """Paint one image of discs, and apply its classes to nine more."""
    counts = []
    ious = []
    classes = None
    for seed in range(first_seed, first_seed + 10):
        pixels, truth, strokes = discs(seed, noise=noise, light=light)
        if classes is None:
            result = ks.segment(pixels, strokes=strokes)
            classes = result.classes
        else:
            result = ks.segment(pixels, classes=classes)
        objects = result.objects(OBJECT_CLASS)
        counts.append(int(objects.max()))
        found = objects > 0
        ious.append((truth & found).sum() / (truth | found).sum())
    how = "multiplied" if light == "times" else "added"
    row(
        f"300 discs, light {how}, noise {noise:.0%} of contrast",
        f"{min(counts)} to {max(counts)} found; "
        f"IoU {ious[0]:.3f} painted, at least {min(ious[1:]):.3f} on nine more",
        target="within 5%; ≥ 0.85",
        met=min(counts) >= 285 and max(counts) <= 315 and min(ious) >= 0.85,
    )


if __name__ == "__main__":
    photos(parser(__doc__).parse_args().data)
    small_objects(light="times", noise=0.25, first_seed=0)
    small_objects(light="plus", noise=0.25, first_seed=10)
    small_objects(light="times", noise=0.5, first_seed=20)
