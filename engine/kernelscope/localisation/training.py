"""Training a detector on annotated images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.boxes import Example, contains, overlaps, pick_class
from kernelscope.features.extractors import FOR_POINTS, FeaturePoints
from kernelscope.features.points import Framing, feature_points
from kernelscope.localisation.detector import Detector
from kernelscope.localisation.parts import Shapes, flipped, part_targets
from kernelscope.localisation.settings import TrainSettings
from kernelscope.numerics.gaussian_process import solve_weights
from kernelscope.numerics.krylov.functions import projections
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.operator import KernelOperator

_WORKING_PIXELS, _MOST_PIXELS, _SMALL_OBJECT = 600_000, 6_000_000, 64
_TRIAL_POINTS, _TRIAL_STEPS, _FOLDS = 6000, 25, 4
_WIDTHS = (0.35, 0.5, 0.7)  # in typical distances between descriptors
_NOISES = (3.0, 1.0, 0.3)
_NEGLIGIBLE_AUC = 0.003  # for less than this, more noise is kept: it converges sooner


class _Described(NamedTuple):
    example: Example
    corners: NDArray
    points: FeaturePoints  # with descriptors in float16, as they are saved
    targets: NDArray


_Split = tuple[list[_Described], list[_Described]]  # images to fit, and held-out ones


def train(
    examples: Sequence[Example], label: str | None, settings: TrainSettings
) -> tuple[Detector, list[Notice]]:
    label, notices = pick_class(examples, label)
    framing = _framing(examples, label)
    images = _describe(examples, label, framing, settings.features, notices)
    total = sum(len(image.targets) for image in images)
    if total > settings.most_points:
        text = (
            f"Of {total:,} points, {settings.most_points:,} are used. Raise 'most points' for all."
        )
        notices.append(Notice("info", "sampled", text))
    random = np.random.default_rng(settings.seed)
    descriptors, targets = _sample(images, settings.most_points, random)
    splits, shapes = _splits(images, random), _shapes(images, framing)

    def fit(descriptors: NDArray, targets: NDArray, method: str, tolerance: float) -> Detector:
        # The prior mean is zero: what is unlike every example is not the object.
        matrix, step = solve_weights(
            descriptors, targets, Gaussian(width), noise, method, tolerance, settings.seed
        )
        facts = {"images": len(images), "boxes": len(shapes.sizes), "held_out_auc": auc}
        facts |= {"iterations": step.iteration, "residual": step.true_residual}
        weights, clutter = step.solution.astype(np.float32), FOR_POINTS[settings.features].clutter
        model = descriptors, weights, width, noise, matrix.method, clutter
        return Detector(label, settings.features, framing, shapes, *model, facts)

    with progress.stage("Held-out images") as trying, serial_blas():
        width, noise, auc = _choose(splits, descriptors, settings, random)
        trying.detail = f"Width {width:.3g}, noise {noise:g}"
        with progress.unlisted():
            raw = [
                score
                for fitted, held_out in splits
                for trial in [fit(*_sample(fitted, _TRIAL_POINTS, random), "auto", 1e-2)]
                for image in held_out[:12]
                for score in _true_scores(trial, image)
            ]
    if not splits:
        text = "Only one image has boxes, so the settings could not be checked. Box a few more."
        notices.append(Notice("warning", "nothing-held-out", text))
    elif auc is not None and auc < 0.6:
        text = f"On held-out images this is little better than chance (AUC {auc:.2f})."
        notices.append(Notice("warning", "weak", f"{text} Box more images."))
    detector = fit(descriptors, targets, settings.method, settings.tolerance)
    # Well below what real objects score; above clutter, unless the small trials fall well short.
    usual = float(np.median(raw)) if raw else 4 * detector.midpoint
    share = 0.38 * len(images) / (len(images) + 4)  # a few images are more alike than later ones
    midpoint = max(share * usual, min(detector.midpoint, 1.3 * usual), 0.02)
    return replace(detector, midpoint=midpoint), notices


def _framing(examples: Sequence[Example], label: str) -> Framing:
    boxes = [(np.prod(c[2:] - c[:2]), np.prod(e.size)) for e in examples for c in e.corners(label)]
    areas, pixels = np.array(boxes).T
    needed = _SMALL_OBJECT**2 / np.median(areas / pixels)
    budget = int(np.clip(needed, _WORKING_PIXELS, _MOST_PIXELS))
    return Framing(budget, float(np.median(areas * np.minimum(1, budget / pixels)) ** 0.5))


def _describe(
    examples: Sequence[Example], label: str, framing: Framing, kind: str, notices: list[Notice]
) -> list[_Described]:
    images, featureless = [], []
    with progress.stage("Feature points") as extracting:
        for index, example in enumerate(examples):
            progress.advance(index / len(examples), "Images")
            with progress.unlisted():
                try:
                    image = example.read()
                except InputError as error:
                    notices.append(error.notice)
                    continue
                places, descriptors, mirrored = feature_points(image, kind, framing)
            if not len(places) or not np.ptp(image.pixels, axis=(0, 1)).any():
                featureless.append(example.name)
                continue
            corners = example.corners(label)
            targets = flipped(part_targets(places, corners), mirrored)
            known = targets.any(1) | ~contains(example.corners(label, True), places).any(1)
            found = FeaturePoints(places, descriptors.astype(np.float16), mirrored)
            images.append(_Described(example, corners, found.only(known), targets[known]))
        points = sum(len(image.targets) for image in images)
        extracting.detail = f"{counted(points, 'point')} in {counted(len(images), 'image')}"
    if featureless:
        text = f"Skipped, having no feature points: {listed(featureless, 20)}."
        notices.append(Notice("warning", "featureless", text))
    if not any(image.targets.any() for image in images):
        text = f"No feature point lies in a box of '{label}'. Box larger or more textured objects."
        causes = (notice.text for notice in notices[-3:] if notice.level != "info")
        raise InputError("no-points", " ".join([text, *causes]))
    return images


def _shapes(images: Sequence[_Described], framing: Framing) -> Shapes:
    sizes = np.vstack(
        [(i.corners[:, 2:] - i.corners[:, :2]) * framing.scale(*i.example.size) for i in images]
    )
    inside = sum(float(image.targets.sum()) for image in images)
    return Shapes(sizes, float(sizes.prod(1).sum() / inside) ** 0.5)


def _sample(
    images: Sequence[_Described], most: int, random: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Descriptors and targets. Points in boxes may be rare, so they get at least a third."""
    targets = np.vstack([image.targets for image in images])
    order = random.permutation(len(targets))
    first = order[targets[order].any(1)][: most // 3]
    chosen = np.sort(np.concatenate([first, order[~np.isin(order, first)]])[:most])
    return np.vstack([image.points.descriptors for image in images])[chosen], targets[chosen]


def _splits(images: Sequence[_Described], random: np.random.Generator) -> list[_Split]:
    """Points of one image resemble each other, so whole images are held out."""
    order = sorted(random.permutation(len(images)), key=lambda i: not images[i].targets.any())
    folds = min(_FOLDS, sum(bool(image.targets.any()) for image in images))
    shuffled = [images[index] for index in order]
    plenty = sum(len(image.targets) for image in images) > 2 * _TRIAL_POINTS and len(images) > 15
    return [
        ([image for i, image in enumerate(shuffled) if i % folds != fold], shuffled[fold::folds])
        for fold in range(0 if folds < 2 else 1 if plenty else folds)
    ]


def _choose(
    splits: Sequence[_Split],
    descriptors: NDArray,
    asked: TrainSettings,
    random: np.random.Generator,
) -> tuple[float, float, float | None]:
    """Width, noise and their held-out AUC. One Lanczos run for each width serves every noise."""
    a, b = random.choice(descriptors, (2, 2000)).astype(float)
    typical = max(float(np.median(np.linalg.norm(a - b, axis=1))), 0.3)
    widths = [asked.width] if asked.width else [round(typical * share, 3) for share in _WIDTHS]
    noises = [asked.noise] if asked.noise else _NOISES
    areas: list[list[float]] = []
    for fitted, held_out in splits:
        points, targets = _sample(fitted, _TRIAL_POINTS, random)
        others, truth = _sample(held_out, 2 * _TRIAL_POINTS, random)
        if truth.any(1).all():
            continue
        for width in widths:
            progress.advance(len(areas) / (len(splits) * len(widths)), "Trials")
            matrix = KernelOperator(points, Gaussian(width), "direct", 1e-3, products=_TRIAL_STEPS)
            steps = projections(matrix, targets.sum(1, keepdims=True, dtype=float))
            *_, (_, found) = zip(range(_TRIAL_STEPS), steps, strict=False)
            mixes = found.weights / (np.maximum(found.nodes, 0)[:, None] + noises)
            scores = matrix._with_targets(others) @ (found.basis.T @ (found.rotation @ mixes))
            areas.append([roc_auc_score(truth.any(1), column) for column in scores.T])
    if not areas:
        return widths[len(widths) // 2], noises[len(noises) // 2], None
    means = np.reshape(areas, (-1, len(widths), len(noises))).mean(0)
    noise = int(np.argmax(means.max(0) >= means.max() - _NEGLIGIBLE_AUC))
    best = int(means[:, noise].argmax())
    return widths[best], noises[noise], round(float(means[best, noise]), 4)


def _true_scores(trial: Detector, image: _Described) -> list[float]:
    """The raw score of the best box on each true object that is found at all."""
    finding = trial.locate_among(image.points, image.example.size)
    raw = trial.midpoint * finding.scores / (1 - finding.scores)
    matches = (overlaps(box, finding.corners)[0] >= 0.4 for box in image.corners)
    return [float(raw[match].max()) for match in matches if match.any()]
