"""Which patches are learned from, and which of them are the inducing points."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kernelscope.features.dinov2_weights import DIMENSIONS
from kernelscope.localisation.centres.descriptors import Describer
from kernelscope.localisation.centres.grids import core_of
from kernelscope.localisation.centres.regression import Sample
from kernelscope.localisation.centres.scenes import Piece
from kernelscope.localisation.centres.targets import FIGURE, figure_of

_MOST_PATCHES = 30_000
_INDUCING_POINTS = 1500
_AXES_PATCHES = 3000  # from which the leading axes are found
_LEAST_TYPICAL_DISTANCE = 0.3
# The shares of the room that go first to patches in boxes.
_BOX_SHARE = 0.6  # of the inducing points, and of the patches that give the axes
_SAMPLE_BOX_SHARE = 0.3


def draw(
    pieces: Sequence[Piece], folds: Sequence[NDArray], most: int, random: np.random.Generator
) -> tuple[Describer, Sample]:
    """At most `most` of the pieces' patches, and the describer that was fitted to them."""
    in_box = np.vstack([piece.in_box for piece in pieces])
    is_known = np.vstack([piece.is_known for piece in pieces])
    ends = np.cumsum([len(piece.values) for piece in pieces])[:-1]

    def pick(count: int, box_share: float) -> list[NDArray[np.bool_]]:
        is_picked = np.zeros(len(in_box), bool)
        is_picked[_balanced(in_box, is_known, count, box_share, random)] = True
        return np.split(is_picked, ends)

    features = [
        core_of(piece.features, piece.tile, is_mirrored=piece.is_mirrored)[rows]
        for piece, rows in zip(pieces, pick(_AXES_PATCHES, _BOX_SHARE), strict=True)
    ]
    describer = Describer.fitted(np.vstack(features))
    picked = pick(min(most, _MOST_PATCHES), _SAMPLE_BOX_SHARE)
    descriptors = []
    values = []
    for piece, rows in zip(pieces, picked, strict=True):
        described = describer.core(piece.features, piece.tile, is_mirrored=piece.is_mirrored)
        descriptors.append(described[rows])
        values.append(piece.values[rows])
    rows = np.concatenate(picked)
    sample = Sample(
        descriptors=np.vstack(descriptors),
        values=np.vstack(values),
        in_box=in_box[rows],
        is_known=is_known[rows],
        folds=np.concatenate(folds)[rows],
    )
    own = sample.descriptors[:, :DIMENSIONS]
    for place in range(in_box.shape[1]):
        figure = figure_of(own, sample.in_box[:, place], sample.is_known[:, place])
        sample.values[:, place, FIGURE] = figure
    return describer, sample


def inducing_rows(sample: Sample, random: np.random.Generator) -> NDArray[np.intp]:
    return _balanced(sample.in_box, sample.is_known, _INDUCING_POINTS, _BOX_SHARE, random)


def typical_distance(descriptors: NDArray) -> float:
    partners = np.roll(descriptors, len(descriptors) // 3, axis=0)
    distances = np.linalg.norm(descriptors - partners, axis=1)
    return max(float(np.median(distances)), _LEAST_TYPICAL_DISTANCE)


def _balanced(
    in_box: NDArray, is_known: NDArray, count: int, box_share: float, random: np.random.Generator
) -> NDArray[np.intp]:
    """Rows, in order. A share of the room goes first to those in boxes, evenly by class."""
    order = random.permutation(np.flatnonzero(is_known.any(1)))
    quota = max(1, int(box_share * count / in_box.shape[1]))
    is_reserved = np.zeros(len(in_box), bool)
    for is_own in in_box.T:
        is_reserved[order[is_own[order]][:quota]] = True
    return np.sort(order[np.argsort(~is_reserved[order], kind="stable")][:count])
