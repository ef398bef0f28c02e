"""Training the head: a regression for each pitch, calibrated on held-out images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.localisation.centres.calibration import (
    LEAST_MIDPOINT,
    USUAL_MIDPOINT,
    midpoint_for,
)
from kernelscope.localisation.centres.copies import copied_pieces
from kernelscope.localisation.centres.decoding import decode, usual_side
from kernelscope.localisation.centres.grids import Grid, pitches_for
from kernelscope.localisation.centres.head import CentreHead, Level
from kernelscope.localisation.centres.regression import Basis, Fit, fit
from kernelscope.localisation.centres.sampling import draw, inducing_rows, typical_distance
from kernelscope.localisation.centres.scenes import Piece, boxes_in_patches, choose_tiles, pieces_of
from kernelscope.localisation.centres.targets import OUTPUTS, PARTS
from kernelscope.localisation.heads import Lesson
from kernelscope.localisation.settings import TrainSettings

_WIDTH = 0.8  # in typical distances between descriptors
_NOISE = 0.1
_FOLDS = 6
_RINGS = 3
_WEAK_AUC = 0.6


class _Trained(NamedTuple):
    level: Level
    fit: Fit
    patches: int  # that were learned from
    midpoints: dict[int, float]  # by class
    aucs: list[float]


def train_head(
    lessons: Sequence[Lesson], class_count: int, settings: TrainSettings
) -> tuple[CentreHead, list[Notice]]:
    sizes = tuple(_sizes(lessons, index) for index in range(class_count))
    sides = {index: usual_side(each) for index, each in enumerate(sizes) if len(each)}
    if not sides:
        raise InputError("no-boxes", "There are no boxes to learn from. Draw a few.")
    notices: list[Notice] = []
    trained = [
        _train_level(lessons, pitch, {index: sizes[index] for index in classes}, settings, notices)
        for pitch, classes in pitches_for(sides).items()
    ]
    midpoints = {index: value for each in trained for index, value in each.midpoints.items()}
    aucs = [auc for each in trained for auc in each.aucs]
    has_held_out = len(_boxed_sources(lessons)) > 1
    auc = round(float(np.mean(aucs)), 4) if aucs and has_held_out else None
    if not has_held_out:
        text = "Only one image has boxes, so the scores could not be checked. Box a few more."
        notices.append(Notice("warning", "nothing-held-out", text))
    elif auc is not None and auc < _WEAK_AUC:
        text = f"On held-out images this is little better than chance (AUC {auc:.2f})."
        notices.append(Notice("warning", "weak", f"{text} Box more images."))
    head = CentreHead(
        levels=tuple(each.level for each in trained),
        sizes=sizes,
        midpoints=tuple(midpoints.get(index, USUAL_MIDPOINT) for index in range(class_count)),
        facts={
            "points": sum(each.patches for each in trained),
            "iterations": max(each.fit.iterations for each in trained),
            "residual": max(each.fit.residual for each in trained),
            "held_out_auc": auc,
        },
    )
    return head, notices


def _sizes(lessons: Sequence[Lesson], index: int) -> NDArray[np.float64]:
    corners = np.vstack(
        [each.corners[(each.classes == index) & ~each.is_difficult] for each in lessons]
    )
    return np.maximum(corners[:, 2:] - corners[:, :2], 1.0)


def _boxed_sources(lessons: Sequence[Lesson]) -> list[int]:
    return sorted({lesson.source for lesson in lessons if not lesson.is_difficult.all()})


def _train_level(
    lessons: Sequence[Lesson],
    pitch: float,
    sizes: dict[int, NDArray],
    settings: TrainSettings,
    notices: list[Notice],
) -> _Trained:
    classes = tuple(sizes)
    sizes = {index: each / pitch for index, each in sizes.items()}
    random = np.random.default_rng(settings.seed)
    with progress.stage("Feature points") as extracting:
        # Each patch is also seen in a mirror.
        tiles = choose_tiles(lessons, pitch, classes, settings.most_points // 2, settings.seed)
        sides = {index: usual_side(each) for index, each in sizes.items()}
        pieces = pieces_of(lessons, tiles, pitch, sides)
        patches = sum(len(piece.values) for piece in pieces)
        copies = copied_pieces(lessons, pitch, sides, settings)
        extracting.detail = f"{patches:,} patches of {pitch:g} pixels"
    total = 2 * sum(int(np.prod(Grid.over(lesson.size, pitch).shape)) for lesson in lessons)
    if patches < total and not any(notice.code == "sampled" for notice in notices):
        text = f"Of {total:,} points, {patches:,} are used. Raise 'most points' for all."
        notices.append(Notice("info", "sampled", text))
    if not any(piece.in_box.any() for piece in pieces):
        text = "The boxes hold only transparent or missing pixels. Box objects that can be seen."
        raise InputError("no-points", text)

    with progress.stage("Posterior mean"), serial_blas():
        folds = _folds(lessons, pieces + copies)
        describer, sample = draw(pieces + copies, folds, settings.most_points, random)
        inducing = inducing_rows(sample, random)
        points = sample.descriptors[inducing]
        width = settings.width or round(_WIDTH * typical_distance(points), 3)
        noise = settings.noise or _NOISE
        basis = Basis(points.astype(np.float16), width)
        fitted = fit(sample, basis, inducing, noise=noise, tolerance=settings.tolerance)
    level = Level(pitch, classes, describer, basis, noise, fitted.weights)
    with progress.stage("Held-out images") as checking, serial_blas():
        midpoints, aucs = _calibrate(lessons, pieces, folds, level, fitted, sizes)
        checking.detail = f"Scores calibrated in {counted(len(fitted.fold_weights), 'fold')}"
    return _Trained(level, fitted, len(sample.folds), midpoints, aucs)


def _folds(lessons: Sequence[Lesson], pieces: Sequence[Piece]) -> list[NDArray]:
    """The fold of each piece's patches. Those of one image are alike, so it is held out whole."""
    used = [lessons[piece.lesson] for piece in pieces]
    boxed = _boxed_sources(used)
    if len(boxed) > 1:
        dealt = boxed + sorted({lesson.source for lesson in used} - set(boxed))
        count = min(_FOLDS, len(boxed))
        return [
            np.full(len(piece.values), dealt.index(lesson.source) % count)
            for piece, lesson in zip(pieces, used, strict=True)
        ]
    # A lone image is held out in rings, which are the same in its turned and mirrored copies.
    folds = []
    for piece in pieces:
        rows, columns = piece.grid.shape
        ys, xs = np.mgrid[piece.tile.core.window] + 0.5
        outwards = np.maximum(np.abs(2 * xs / columns - 1), np.abs(2 * ys / rows - 1))
        folds.append((outwards**2 * _RINGS).astype(np.intp).ravel())
    return folds


def _calibrate(
    lessons: Sequence[Lesson],
    pieces: Sequence[Piece],
    folds: Sequence[NDArray],
    level: Level,
    fitted: Fit,
    sizes: dict[int, NDArray],
) -> tuple[dict[int, float], list[float]]:
    """Each class's midpoint, and the AUCs of those that have one."""
    raw_scores: dict[int, list[float]] = {index: [] for index in sizes}
    objects = dict.fromkeys(sizes, 0)
    predicted = []
    checked = []
    for number, lesson in enumerate(lessons):
        progress.advance(number / len(lessons), "Images")
        own = [i for i, each in enumerate(pieces) if each.lesson == number and not each.is_mirrored]
        if not own:
            continue
        grid = Grid.over(lesson.size, level.pitch)
        maps = np.zeros((*grid.shape, len(sizes), OUTPUTS), np.float32)
        is_known = np.zeros(maps.shape[:3], bool)
        for each in own:
            piece = pieces[each]
            core = piece.tile.core
            kernel = level.basis(level.describer.core(piece.features, piece.tile))
            values = np.empty_like(piece.values)
            for fold in np.unique(folds[each]):
                rows = folds[each] == fold
                values[rows] = np.tensordot(kernel[rows], fitted.fold_weights[fold], axes=1)
            maps[core.window] = values.reshape(*core.shape, -1, OUTPUTS)
            is_known[core.window] = piece.is_known.reshape(*core.shape, -1)
            predicted.append(values[..., PARTS].sum(2))
            checked.append(piece)
        boxes = boxes_in_patches(lesson, grid)
        for place, index in enumerate(sizes):
            corners, raw = decode(maps[:, :, place], sizes[index], floor=LEAST_MIDPOINT / 2)
            true = boxes[(lesson.classes == index) & ~lesson.is_difficult]
            raw_scores[index] += raw[_at_centres(is_known[..., place], corners)].tolist()
            objects[index] += int(_at_centres(is_known[..., place], true).sum())
    midpoints = {
        index: midpoint_for(np.array(raw_scores[index]), objects[index]) for index in sizes
    }
    return midpoints, _aucs(checked, np.vstack(predicted))


def _at_centres(grid_values: NDArray, corners: NDArray) -> NDArray:
    centres = ((corners[:, :2] + corners[:, 2:]) / 2).astype(int)
    xs, ys = np.clip(centres, 0, np.subtract(grid_values.shape[::-1], 1)).T
    return grid_values[ys, xs]


def _aucs(pieces: Sequence[Piece], predicted: NDArray) -> list[float]:
    """For each class, how well the predictions tell patches in its boxes from the rest."""
    in_box = np.vstack([piece.in_box for piece in pieces])
    is_known = np.vstack([piece.is_known for piece in pieces])
    aucs = []
    for scores, truth, known in zip(predicted.T, in_box.T, is_known.T, strict=True):
        inside = int(truth.sum())
        outside = int(known.sum()) - inside
        if inside and outside:
            ranks = rankdata(scores[known])[truth[known]]
            aucs.append(float(ranks.mean() - (inside + 1) / 2) / outside)
    return aucs
