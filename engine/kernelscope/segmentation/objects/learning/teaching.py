"""From examples to a lesson, with its score on examples that it was not fitted to."""

from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import in_parallel
from kernelscope.data.objects import Example
from kernelscope.numerics.sparse_gp import SparseRegressor
from kernelscope.segmentation.objects import network
from kernelscope.segmentation.objects.assembly import Assembly, candidates, typical_diameter
from kernelscope.segmentation.objects.fields import DEPTH, INSIDE
from kernelscope.segmentation.objects.learning import choosing
from kernelscope.segmentation.objects.learning.descriptors import CONTEXT_COLUMNS, Plane, context
from kernelscope.segmentation.objects.learning.lesson import (
    DEEP_COLUMNS,
    LEARNED,
    Lesson,
    deep_columns,
)
from kernelscope.segmentation.objects.learning.pieces import Piece, cut
from kernelscope.segmentation.objects.learning.regression import count_folds, fit_process
from kernelscope.segmentation.objects.learning.scoring import matches
from kernelscope.segmentation.objects.settings import FindingSettings
from kernelscope.segmentation.objects.sizing import best_survey, zoom_for
from kernelscope.segmentation.objects.views import View, candidate_views, resized

# Tuned on held-out thirds of the examples of the five looks in docs/benchmarks.md.
_FAMILIAR_F1 = 0.35  # of the network on the examples, above which it is the prior mean
_DEEP_WEIGHT = 2.0  # of a deep column, against a filter
_DEEP_RIDGE = 0.3
_SURE_DOUBT = 0.15  # an object with less, which the user left alone, is taken to be right
_CAUTION_WITH_NETWORK = 1.25
_CAUTION_WITHOUT = 0.5


class HeldOut(NamedTuple):
    """F1 at an IoU of 0.5, each fold predicted from the others."""

    f1: float
    f1_untrained: float  # of the bundled network alone
    objects: int
    folds: int


def teach(examples: list[Example], *, is_deep: bool, seed: int) -> tuple[Lesson, HeldOut | None]:
    """The examples have the same channels."""
    random = np.random.default_rng(seed)
    diameter = _outlined_diameter(examples)
    with progress.stage("Network", "On the examples"):
        views, zooms = _views_and_zooms(examples, diameter)
        pieces = cut(examples, views, zooms)
        network_fields = [network.fields(piece.view, piece.area, piece.zoom) for piece in pieces]
        for piece, fields in zip(pieces, network_fields, strict=True):
            _assume_sure_objects(piece, fields)
        alone = choosing.scores(pieces, network_fields, None, (choosing.NETWORK_ALONE,))
        untrained = alone[choosing.NETWORK_ALONE]
    # Examples of nothing but false objects can only correct the network.
    is_familiar = untrained.known.f1 >= _FAMILIAR_F1 or not diameter
    priors = network_fields if is_familiar else None
    channel, is_inverted = _commonest(views)
    if not is_familiar:
        views = [View.of(example.image, channel, is_inverted) for example in examples]
        pieces = cut(examples, views, [zoom_for(diameter) for _ in examples])

    with progress.stage("Filters"):
        in_parallel(lambda piece: piece.filters, pieces)
    columns = [[piece.filters] for piece in pieces]
    weights = np.ones(len(pieces[0].filters))
    deep_weights = None
    if is_deep:
        with progress.stage("Deep features"):
            deep_weights, held_out_columns = _fit_deep(pieces)
        columns = [[*each, deep] for each, deep in zip(columns, held_out_columns, strict=True)]
        weights = np.append(weights, np.full(DEEP_COLUMNS, _DEEP_WEIGHT))

    processes = []
    targets = [piece.truth[LEARNED] for piece in pieces]
    if priors:
        guesses = priors
        targets = [each - prior[LEARNED] for each, prior in zip(targets, priors, strict=True)]
    else:
        with progress.stage("First guess"):
            process, guesses = _fit(pieces, columns, targets, weights, random)
        processes.append(process)
    with progress.stage("Posterior mean"):
        columns = [[*each, context(guess)] for each, guess in zip(columns, guesses, strict=True)]
        weights = np.append(weights, np.ones(CONTEXT_COLUMNS))
        process, learned = _fit(pieces, columns, targets, weights, random, guesses=guesses)
    processes.append(process)

    with progress.stage("Held-out examples") as checking:
        choices = choosing.FOR_FAMILIAR if is_familiar else choosing.FOR_UNFAMILIAR
        scored = choosing.scores(pieces, priors, learned, choices)
        choice = choosing.best(scored, _CAUTION_WITH_NETWORK if is_familiar else _CAUTION_WITHOUT)
        tally = scored[choice].given
        checking.detail = f"F1 {tally.f1:.2f}, against {untrained.given.f1:.2f} untrained"
    lesson = Lesson(
        is_familiar=is_familiar,
        channel=channel,
        is_inverted=is_inverted,
        diameter=diameter,
        deep_weights=deep_weights if choice.trust else None,
        processes=tuple(processes) if choice.trust else (),
        trust=choice.trust,
        assembly=choice.assembly,
    )
    folds = count_folds(pieces)
    if folds < 2 or tally.true < folds:
        return lesson, None
    return lesson, HeldOut(tally.f1, untrained.given.f1, objects=tally.true, folds=folds)


def _outlined_diameter(examples: list[Example]) -> float:
    """0 if no object is outlined."""
    areas = []
    for example in examples:
        is_outlined = example.labels > 0
        if example.known is not None:
            is_outlined &= example.known
        areas += np.unique(example.labels[is_outlined], return_counts=True)[1].tolist()
    return typical_diameter(np.array(areas)) if areas else 0.0


def _views_and_zooms(examples: list[Example], diameter: float) -> tuple[list[View], list[float]]:
    """As the network would take each by itself, but in the channel that shows the outlines."""
    views = []
    zooms = []
    for example in examples:
        options = candidate_views(example.image, FindingSettings(), every_channel=True)
        if diameter and len(options) > 1:
            options = [max(options, key=lambda view: _agreement(example, view, diameter))]
        survey = best_survey(options, diameter=None)
        views.append(survey.view)
        zooms.append(zoom_for(survey.diameter or diameter))
    return views, zooms


def _agreement(example: Example, view: View, diameter: float) -> float:
    """How well the network's inside fits the outlines, in the piece that has the most of them."""
    pieces = cut([example], [view], [zoom_for(diameter)], most_pixels=1)
    if not pieces:
        return 0.0
    (piece,) = pieces
    inside = network.fields(view, piece.area, piece.zoom)[INSIDE]
    truth = piece.labels > 0
    overlap = (inside * truth)[piece.known].sum()
    return float(overlap / ((inside + truth)[piece.known].sum() + 1))


def _commonest(views: list[View]) -> tuple[int | None, bool]:
    return Counter((view.channel, view.levels.is_inverted) for view in views).most_common(1)[0][0]


def _assume_sure_objects(piece: Piece, fields: Plane) -> None:
    """Corrections show only the mistakes. What is right must count too, or it is unlearned."""
    if (piece.given == piece.in_core).all():
        return
    found = candidates(fields, Assembly())
    is_sure = matches(found.labels, piece.labels).is_match & (found.doubts < _SURE_DOUBT)
    near = cv2.dilate(is_sure.take(found.labels).view(np.uint8), np.ones((7, 7), np.uint8))
    is_own = is_sure.take(found.labels) | (piece.labels == 0)
    piece.known = piece.given | near.view(bool) & is_own & piece.in_core


def _fit(
    pieces: list[Piece],
    columns: list[list[Plane]],
    targets: list[Plane],
    weights: NDArray,
    random: np.random.Generator,
    guesses: list[Plane] | None = None,
) -> tuple[SparseRegressor, list[Plane]]:
    """The process, and for each piece what the other folds predict."""
    nearness = []
    for index, piece in enumerate(pieces):
        occupied = piece.truth[INSIDE]
        if guesses:  # false objects are as instructive as true ones
            occupied = np.maximum(occupied, guesses[index][INSIDE])
        nearness.append(np.minimum(1, 4 * cv2.GaussianBlur(occupied, (0, 0), 4)))
    return fit_process(pieces, columns, targets, weights=weights, nearness=nearness, random=random)


def _fit_deep(pieces: list[Piece]) -> tuple[NDArray[np.float32], list[Plane]]:
    """Ridge regression of the fields on each patch; and each piece's columns, held out."""
    grids = [piece.channels.deep(piece.area, piece.zoom) for piece in pieces]
    rows, values, folds = [], [], []
    for piece, grid in zip(pieces, grids, strict=True):
        depth = piece.truth[DEPTH]
        planes = np.dstack([piece.truth[INSIDE], depth, depth**3, piece.known]).astype(np.float32)
        means = resized(planes, grid.shape[:2])
        y, x = np.nonzero(means[..., -1] > 0.5)
        rows.append(grid[y, x])
        values.append(means[y, x, :-1])
        folds.append(piece.folds[((x + 0.5) * len(piece.folds) / grid.shape[1]).astype(int)])
    features = np.vstack(rows)
    targets = np.vstack(values)
    fold_of_row = np.concatenate(folds)
    without = {
        fold: _ridge(features[fold_of_row != fold], targets[fold_of_row != fold])
        for fold in {fold for piece in pieces for fold, _ in piece.strips}
    }
    held_out = [
        np.concatenate(
            [
                deep_columns(grid, without[fold], piece.labels.shape)[..., strip]
                for fold, strip in piece.strips
            ],
            axis=2,
        )
        for piece, grid in zip(pieces, grids, strict=True)
    ]
    return _ridge(features, targets), held_out


def _ridge(features: NDArray, targets: NDArray) -> NDArray[np.float32]:
    design = np.column_stack([features, np.ones(len(features))])
    gram = design.T @ design + _DEEP_RIDGE * np.eye(design.shape[1])
    return np.linalg.solve(gram, design.T @ targets).astype(np.float32)
