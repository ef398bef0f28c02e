"""Training a detector on annotated images."""

import itertools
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

# Images are reduced to the first size, or as far as the second to keep objects this wide.
_WORKING_PIXELS = 600_000
_MOST_PIXELS = 6_000_000
_SMALL_OBJECT = 64

# Width and noise are chosen in small trials on held-out images.
_FOLDS = 4
_PLENTY_OF_IMAGES = 15  # with more, and enough points, one fold is enough
_TRIAL_POINTS = 6000
_TRIAL_STEPS = 25  # of Lanczos
_WIDTHS = (0.35, 0.5, 0.7)  # in typical distances between descriptors
_DISTANCE_PAIRS = 2000  # from which that distance is estimated
_LEAST_TYPICAL_DISTANCE = 0.3
_NOISES = (3.0, 1.0, 0.3)
_NEGLIGIBLE_AUC = 0.003  # for less than this, more noise is kept: it converges sooner
_WEAK_AUC = 0.6

# The raw score that is reported as one half comes from the scores of held-out objects.
_SCORED_IMAGES = 12  # of each fold
_SCORING_TOLERANCE = 1e-2
_FOUND_IOU = 0.4
_MIDPOINT_SHARE = 0.38  # of the objects' median score, given many images
_FEW_IMAGES = 4  # with this many, that share is halved
_OBJECTS_OVER_CLUTTER = 4  # assumed where no held-out object was scored
_MOST_MIDPOINT_SHARE = 1.3
_LEAST_MIDPOINT = 0.02


class _TrainingImage(NamedTuple):
    example: Example
    corners: NDArray  # of the boxes of the class
    points: FeaturePoints  # with descriptors in float16, as they are saved
    targets: NDArray  # (points, PARTS)


class _Sample(NamedTuple):
    descriptors: NDArray
    targets: NDArray


class _Split(NamedTuple):
    fitted: list[_TrainingImage]
    held_out: list[_TrainingImage]


class _Choice(NamedTuple):
    width: float
    noise: float
    auc: float | None  # on held-out images, if there were any


def train(
    examples: Sequence[Example], label: str | None, settings: TrainSettings
) -> tuple[Detector, list[Notice]]:
    """A detector for the boxes of the class `label`, or else of the most frequent class."""
    label, notices = pick_class(examples, label)
    framing = _framing(examples, label)
    images = _describe(examples, label, framing=framing, kind=settings.features, notices=notices)
    notices += _sampling_notices(_point_count(images), settings.most_points)
    random = np.random.default_rng(settings.seed)
    sample = _sample(images, settings.most_points, random)
    splits = _splits(images, random)
    shapes = _shapes(images, framing)
    clutter = FOR_POINTS[settings.features].clutter

    def fit(sample: _Sample, choice: _Choice, *, method: str, tolerance: float) -> Detector:
        # The prior mean is zero: what is unlike every example is not the object.
        matrix, step = solve_weights(
            sample.descriptors,
            sample.targets,
            Gaussian(choice.width),
            noise=choice.noise,
            method=method,
            tolerance=tolerance,
            seed=settings.seed,
        )
        return Detector(
            label=label,
            features=settings.features,
            framing=framing,
            shapes=shapes,
            descriptors=sample.descriptors,
            weights=step.solution.astype(np.float32),
            width=choice.width,
            noise=choice.noise,
            method=matrix.method,
            midpoint=clutter,
            facts={
                "images": len(images),
                "boxes": len(shapes.sizes),
                "held_out_auc": choice.auc,
                "iterations": step.iteration,
                "residual": step.true_residual,
            },
        )

    object_scores = []
    with progress.stage("Held-out images") as trying, serial_blas():
        choice = _choose(splits, sample.descriptors, settings, random)
        trying.detail = f"Width {choice.width:.3g}, noise {choice.noise:g}"
        with progress.unlisted():
            for split in splits:
                small_sample = _sample(split.fitted, _TRIAL_POINTS, random)
                trial = fit(small_sample, choice, method="auto", tolerance=_SCORING_TOLERANCE)
                for image in split.held_out[:_SCORED_IMAGES]:
                    object_scores += _object_scores(trial, image)
    notices += _held_out_notices(splits, choice.auc)
    detector = fit(sample, choice, method=settings.method, tolerance=settings.tolerance)
    midpoint = _midpoint(object_scores, clutter=clutter, images=len(images))
    return replace(detector, midpoint=midpoint), notices


def _sampling_notices(total: int, most: int) -> list[Notice]:
    if total <= most:
        return []
    text = f"Of {total:,} points, {most:,} are used. Raise 'most points' for all."
    return [Notice("info", "sampled", text)]


def _held_out_notices(splits: Sequence[_Split], auc: float | None) -> list[Notice]:
    if not splits:
        text = "Only one image has boxes, so the settings could not be checked. Box a few more."
        return [Notice("warning", "nothing-held-out", text)]
    if auc is not None and auc < _WEAK_AUC:
        text = f"On held-out images this is little better than chance (AUC {auc:.2f})."
        return [Notice("warning", "weak", f"{text} Box more images.")]
    return []


def _midpoint(object_scores: Sequence[float], clutter: float, images: int) -> float:
    """The raw score at the default threshold: well below what real objects score.

    It is also above clutter, unless the objects themselves score well below that.
    """
    usual = float(np.median(object_scores)) if object_scores else _OBJECTS_OVER_CLUTTER * clutter
    # A few images resemble each other more than later ones will, so their scores are optimistic.
    share = _MIDPOINT_SHARE * images / (images + _FEW_IMAGES)
    above_clutter = min(clutter, _MOST_MIDPOINT_SHARE * usual)
    return max(share * usual, above_clutter, _LEAST_MIDPOINT)


def _framing(examples: Sequence[Example], label: str) -> Framing:
    areas = [
        (np.prod(box[2:] - box[:2]), np.prod(example.size))
        for example in examples
        for box in example.corners(label)
    ]
    box_areas, image_areas = np.array(areas).T
    needed = _SMALL_OBJECT**2 / np.median(box_areas / image_areas)
    pixels = int(np.clip(needed, _WORKING_PIXELS, _MOST_PIXELS))
    reduced_areas = box_areas * np.minimum(1, pixels / image_areas)
    return Framing(pixels, object_size=float(np.median(reduced_areas) ** 0.5))


def _describe(
    examples: Sequence[Example], label: str, framing: Framing, kind: str, notices: list[Notice]
) -> list[_TrainingImage]:
    """The examples' points and targets. Those that are skipped are reported in `notices`."""
    images = []
    featureless = []
    with progress.stage("Feature points") as extracting:
        for index, example in enumerate(examples):
            progress.advance(index / len(examples), "Images")
            with progress.unlisted():
                try:
                    image = example.read()
                except InputError as error:
                    notices.append(error.notice)
                    continue
                points = feature_points(image, kind, framing)
            if len(points.places) and np.ptp(image.pixels, axis=(0, 1)).any():
                images.append(_training_image(example, label, points))
            else:
                featureless.append(example.name)
        total = _point_count(images)
        extracting.detail = f"{counted(total, 'point')} in {counted(len(images), 'image')}"
    if featureless:
        text = f"Skipped, having no feature points: {listed(featureless, 20)}."
        notices.append(Notice("warning", "featureless", text))
    if not any(image.targets.any() for image in images):
        text = f"No feature point lies in a box of '{label}'. Box larger or more textured objects."
        causes = [notice.text for notice in notices[-3:] if notice.level != "info"]
        raise InputError("no-points", " ".join([text, *causes]))
    return images


def _training_image(example: Example, label: str, points: FeaturePoints) -> _TrainingImage:
    """Points that lie only in a box marked as difficult are left out."""
    corners = example.corners(label)
    targets = flipped(part_targets(points.places, corners), points.mirrored)
    in_difficult = contains(example.corners(label, difficult=True), points.places).any(1)
    known = targets.any(1) | ~in_difficult
    points = points._replace(descriptors=points.descriptors.astype(np.float16))
    return _TrainingImage(example, corners, points=points.only(known), targets=targets[known])


def _point_count(images: Sequence[_TrainingImage]) -> int:
    return sum(len(image.targets) for image in images)


def _shapes(images: Sequence[_TrainingImage], framing: Framing) -> Shapes:
    sizes = np.vstack(
        [
            (image.corners[:, 2:] - image.corners[:, :2]) * framing.scale(*image.example.size)
            for image in images
        ]
    )
    points_in_boxes = sum(float(image.targets.sum()) for image in images)
    return Shapes(sizes, spacing=float(sizes.prod(1).sum() / points_in_boxes) ** 0.5)


def _sample(images: Sequence[_TrainingImage], most: int, random: np.random.Generator) -> _Sample:
    """At most `most` points. Those in boxes may be rare, so a third of the room is theirs first."""
    descriptors = np.vstack([image.points.descriptors for image in images])
    targets = np.vstack([image.targets for image in images])
    order = random.permutation(len(targets))
    reserved = order[targets[order].any(1)][: most // 3]
    others = order[~np.isin(order, reserved)]
    chosen = np.sort(np.concatenate([reserved, others])[:most])
    return _Sample(descriptors[chosen], targets[chosen])


def _splits(images: Sequence[_TrainingImage], random: np.random.Generator) -> list[_Split]:
    """Points of one image resemble each other, so whole images are held out."""
    shuffled = [images[index] for index in random.permutation(len(images))]
    with_objects = [image for image in shuffled if image.targets.any()]
    without_objects = [image for image in shuffled if not image.targets.any()]
    folds = min(_FOLDS, len(with_objects))
    if folds < 2:
        return []
    dealt = with_objects + without_objects  # in this order, every fold gets objects
    splits = [
        _Split(
            fitted=[image for index, image in enumerate(dealt) if index % folds != fold],
            held_out=dealt[fold::folds],
        )
        for fold in range(folds)
    ]
    is_plenty = _point_count(images) > 2 * _TRIAL_POINTS and len(images) > _PLENTY_OF_IMAGES
    return splits[:1] if is_plenty else splits


def _choose(
    splits: Sequence[_Split],
    descriptors: NDArray,
    asked: TrainSettings,
    random: np.random.Generator,
) -> _Choice:
    """The width and noise with the best held-out AUC, unless the settings fix them."""
    typical = _typical_distance(descriptors, random)
    widths = [asked.width] if asked.width else [round(typical * share, 3) for share in _WIDTHS]
    noises = [asked.noise] if asked.noise else _NOISES
    aucs: list[list[float]] = []
    for split in splits:
        fitted = _sample(split.fitted, _TRIAL_POINTS, random)
        held_out = _sample(split.held_out, 2 * _TRIAL_POINTS, random)
        if held_out.targets.any(1).all():  # without background there is no AUC
            continue
        for width in widths:
            progress.advance(len(aucs) / (len(splits) * len(widths)), "Trials")
            aucs.append(_trial_aucs(fitted, held_out, width, noises))
    if not aucs:
        return _Choice(widths[len(widths) // 2], noises[len(noises) // 2], auc=None)
    means = np.reshape(aucs, (-1, len(widths), len(noises))).mean(0)
    nearly_best = means.max(0) >= means.max() - _NEGLIGIBLE_AUC
    noise_index = int(np.argmax(nearly_best))  # the first, and so the largest
    width_index = int(means[:, noise_index].argmax())
    auc = round(float(means[width_index, noise_index]), 4)
    return _Choice(widths[width_index], noises[noise_index], auc)


def _typical_distance(descriptors: NDArray, random: np.random.Generator) -> float:
    a, b = random.choice(descriptors, (2, _DISTANCE_PAIRS)).astype(float)
    return max(float(np.median(np.linalg.norm(a - b, axis=1))), _LEAST_TYPICAL_DISTANCE)


def _trial_aucs(
    fitted: _Sample, held_out: _Sample, width: float, noises: Sequence[float]
) -> list[float]:
    """The held-out AUC at each noise. One Lanczos run serves them all."""
    matrix = KernelOperator(
        fitted.descriptors, Gaussian(width), method="direct", tolerance=1e-3, products=_TRIAL_STEPS
    )
    in_box = fitted.targets.sum(1, keepdims=True, dtype=float)
    *_, projection = itertools.islice(projections(matrix, in_box), _TRIAL_STEPS)
    # (K + noise·I)⁻¹ in_box, in the basis of the Ritz vectors, with a column for each noise.
    coefficients = projection.weights / (np.maximum(projection.nodes, 0)[:, None] + noises)
    weights = projection.basis.T @ (projection.rotation @ coefficients)
    scores = matrix.with_targets(held_out.descriptors) @ weights
    return [roc_auc_score(held_out.targets.any(1), column) for column in scores.T]


def _object_scores(trial: Detector, image: _TrainingImage) -> list[float]:
    """The raw score of the best box on each true object that is found at all."""
    finding = trial.locate_among(image.points, image.example.size)
    raw_scores = trial.raw_score(finding.scores)
    best_scores = []
    for box in image.corners:
        ious, _ = overlaps(box, finding.corners)
        matches = ious >= _FOUND_IOU
        if matches.any():
            best_scores.append(float(raw_scores[matches].max()))
    return best_scores
