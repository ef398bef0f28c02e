"""Quality and speed of painted classes, beside OpenCV's GrabCut; and counting discs and nuclei."""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from common import parser, row, scribbles, seconds, timed
from numpy.typing import NDArray
from scores import object_iou, object_matches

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
    ious: dict[str, list[float]] = defaultdict(list)
    our_times: dict[str, list[float]] = defaultdict(list)
    grabcut_times = []
    for path, strokes_by_kind, truth in scribbles(data):
        image = ks.read_image(path)
        for kind, strokes in strokes_by_kind.items():
            mask, taken = timed(grabcut, image.pixels, strokes)
            grabcut_times.append(taken)
            ious[f"GrabCut, {kind} strokes"].append(object_iou(mask, truth))
        for features in DEFAULT_METRICS:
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
                    variant = f"{features}, {metric} metric, {kind} strokes"
                    ious[variant].append(object_iou(mask, truth))
                    if metric == DEFAULT_METRICS[features]:
                        our_times[features].append(seconds(update))
    for variant, values in ious.items():
        report_iou(variant, values)
    for features, times in our_times.items():
        report_speed(features, float(np.median(times)), float(np.median(grabcut_times)))


def report_iou(variant: str, ious: list[float]) -> None:
    mean = float(np.mean(ious))
    tuning_half = np.mean(ious[::2])
    other_half = np.mean(ious[1::2])
    measured = f"{mean:.3f} (tuning half {tuning_half:.3f}, other half {other_half:.3f})"
    row(f"IoU, {variant}", measured)


def report_speed(features: str, our_time: float, peer_time: float) -> None:
    speedup = peer_time / our_time
    row(
        f"Update after a stroke, {features}, against GrabCut",
        f"{our_time * 1000:.0f} ms against {peer_time * 1000:.0f} ms: {speedup:.0f}×",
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
    )


def nuclei_strokes(truth: NDArray) -> NDArray:
    """A dab in the middle of six nuclei, and two lines across the background."""
    strokes = np.zeros(truth.shape, np.uint8)
    for third in (1, 2):
        top = third * len(truth) // 3
        strokes[top : top + 3] = 1
    strokes[cv2.dilate((truth > 0).view(np.uint8), np.ones((5, 5), np.uint8)) > 0] = 0
    for nucleus in np.random.default_rng(0).permutation(np.unique(truth)[1:])[:6]:
        inside = np.pad(truth == nucleus, 1).view(np.uint8)
        depths = cv2.distanceTransform(inside, cv2.DIST_L2, 3)[1:-1, 1:-1]
        _, deepest, _, middle = cv2.minMaxLoc(depths)
        cv2.circle(strokes, middle, int(np.clip(0.6 * deepest, 1, 4)), OBJECT_CLASS, -1)
    return strokes


def outlined(masks: list[Path]) -> list[tuple[ks.Image, NDArray]]:
    images = [mask.with_name(mask.name.replace(".masks", "")) for mask in masks]
    return list(zip(map(ks.read_image, images), map(ks.read_labels, masks), strict=True))


def nuclei(data: Path, look: str) -> None:
    """Paint each of three examples, and then all three; apply the classes to other images."""
    examples = outlined(sorted((data / "nuclei" / look / "examples").glob("*.masks.png")))
    others = outlined(sorted((data / "nuclei" / "library").glob(f"{look}-*.masks.png"))[-8:])

    def f1(models: list, *, gain: float = 1, match: bool = True, split: bool = True) -> str:
        paired = total = 0
        for classes in models:
            for image, truth in others:
                exposed = replace(image, pixels=(image.pixels * gain).round().astype(np.uint8))
                result = ks.segment(exposed, classes=classes, match_brightness=match)
                matches = object_matches(result.objects(OBJECT_CLASS, split_touching=split), truth)
                paired += matches.paired
                total += matches.found + matches.true
        return f"{2 * paired / total:.2f}"

    singles = []
    pooled = None
    for image, truth in examples:
        paint = partial(ks.segment, image, strokes=nuclei_strokes(truth), classify="pixels")
        singles.append(paint().classes)
        pooled = paint(classes=pooled).classes
    row(
        f"F1 on {look} nuclei, one image painted",
        f"{f1(singles, match=False, split=False)}; brightness matched {f1(singles, split=False)}; "
        f"and split {f1(singles)}",
    )
    row(
        f"F1 on {look} nuclei, three pooled and split",
        f"{f1([pooled])}; at a third of the brightness {f1([pooled], gain=1 / 3)}",
    )


if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    photos(data)
    small_objects(light="times", noise=0.25, first_seed=0)
    small_objects(light="plus", noise=0.25, first_seed=10)
    small_objects(light="times", noise=0.5, first_seed=20)
    for look in ("crowded", "mixed", "histology", "tissue"):
        nuclei(data, look)
