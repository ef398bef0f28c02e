"""Outlined parts of planes or volumes in folds, and the Gaussian process that is fitted to them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.numerics.sparse_gp import SparseRegressor, fit_with_folds
from kernelscope.segmentation.objects.learning.lesson import predicted

FOLDS = 3

# Tuned on held-out thirds of the examples of the five looks in docs/benchmarks.md.
_INDUCING_POINTS = 600
_TRAINING_PIXELS = 30_000
_NOISE = 0.1
_KERNEL_WIDTH = 0.9  # of all columns together, in their standard deviations
_FAR_SHARE = 0.1  # how often a pixel far from objects is drawn, against one near them

Columns = NDArray[np.float32]  # a value of each column at each pixel, the columns first


@dataclass(eq=False)
class Outlined:
    example: int
    labels: NDArray[np.int32]  # zoomed, and numbered from 1
    in_core: NDArray[np.bool_]  # false in the margin, which belongs to another piece
    given: NDArray[np.bool_]  # where the user says that the labels are right
    known: NDArray[np.bool_]  # that, and where they are taken to be
    folds: NDArray[np.intp]  # for each x

    @property
    def strips(self) -> list[tuple[int, slice]]:
        """Each fold's range of x, from left to right."""
        folds, starts = np.unique(self.folds, return_index=True)
        spans = itertools.pairwise([*starts.tolist(), len(self.folds)])
        return [(fold, slice(*span)) for fold, span in zip(folds.tolist(), spans, strict=True)]


def deal_in_strips(pieces: Sequence[Outlined]) -> None:
    """With too few images to hold out whole ones, each fold is an equal share of the objects."""
    if not 0 < len({piece.example for piece in pieces}) < FOLDS:
        return
    # A known pixel of background counts a little, so that deletions are dealt too.
    weights = [(piece.labels > 0) * piece.given + 0.02 * piece.given for piece in pieces]
    sums = [each.reshape(-1, each.shape[-1]).sum(0) for each in weights]
    before = np.concatenate(sums).cumsum()
    folds = np.minimum(FOLDS * before / before[-1], FOLDS - 1).astype(np.intp)
    ends = np.cumsum([len(each) for each in sums])
    for piece, own in zip(pieces, np.split(folds, ends[:-1]), strict=True):
        piece.folds = own


def count_folds(pieces: Sequence[Outlined]) -> int:
    """Those in which something is given."""
    given = [piece.folds[np.nonzero(piece.given)[-1]] for piece in pieces]
    return len(np.unique(np.concatenate(given)))


def fit_process(
    pieces: Sequence[Outlined],
    columns: list[list[Columns]],
    targets: list[Columns],
    *,
    weights: NDArray,
    nearness: list[NDArray],
    random: np.random.Generator,
) -> tuple[SparseRegressor, list[Columns]]:
    """The process, and for each piece what the other folds predict.

    `nearness` is 1 in and beside objects, where most of the training pixels are drawn.
    """
    chances = [
        (_FAR_SHARE + near) * piece.known for piece, near in zip(pieces, nearness, strict=True)
    ]
    scale = _TRAINING_PIXELS / sum(each.sum() for each in chances)
    rows, values, folds = [], [], []
    for piece, own, target, chance in zip(pieces, columns, targets, chances, strict=True):
        is_drawn = random.random(chance.shape) < scale * chance
        rows.append(np.concatenate([each[:, is_drawn] for each in own]).T)
        values.append(target[:, is_drawn].T)
        folds.append(piece.folds[np.nonzero(is_drawn)[-1]])
    whole, without = fit_with_folds(
        np.ascontiguousarray(np.vstack(rows)),
        np.vstack(values),
        np.concatenate(folds),
        column_weights=(weights / np.linalg.norm(weights) / _KERNEL_WIDTH).astype(np.float32),
        inducing=_INDUCING_POINTS,
        noise=_NOISE,
        random=random,
    )
    held_out = [
        np.concatenate(
            [
                predicted(without.get(fold, whole), [each[..., strip] for each in own])
                for fold, strip in piece.strips
            ],
            axis=-1,
        )
        for piece, own in zip(pieces, columns, strict=True)
    ]
    return whole, held_out
