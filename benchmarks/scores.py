"""Scores of regions and masks against a ground truth.

The region scores are the three that BSDS500 is judged by (Arbeláez, Maire, Fowlkes and Malik,
2011). Each is a function of a contingency table, whose entry (i, j) counts the pixels that lie in
true region i and in found region j.
"""

from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The values of a true mask. Any other marks a pixel that is not scored.
BACKGROUND = 0
OBJECT = 255


class RegionScores(NamedTuple):
    rand: float  # probabilistic Rand index; 1 is best
    variation: float  # variation of information, in bits; 0 is best
    covering: float  # of the true regions by the found ones; 1 is best


def contingency_table(truth: NDArray, labels: NDArray) -> NDArray:
    true_ids, true_index = np.unique(truth.ravel(), return_inverse=True)
    found_ids, found_index = np.unique(labels.ravel(), return_inverse=True)
    table = np.zeros((len(true_ids), len(found_ids)), np.int64)
    np.add.at(table, (true_index, found_index), 1)
    return table


def rand_index(table: NDArray) -> float:
    """The share of pixel pairs that both segmentations join, or that both keep apart.

    Pairs are drawn with replacement, so n pixels make n² of them.
    """
    pairs = table.sum() ** 2
    joined_in_both = np.square(table).sum()
    joined_only_in_truth = np.square(table.sum(axis=1)).sum() - joined_in_both
    joined_only_in_found = np.square(table.sum(axis=0)).sum() - joined_in_both
    return float((pairs - joined_only_in_truth - joined_only_in_found) / pairs)


def variation_of_information(table: NDArray) -> float:
    """H(found | truth) + H(truth | found), in bits."""
    true_index, found_index = np.nonzero(table)
    shared = table[true_index, found_index]
    bits_given_truth = np.log2(table.sum(axis=1)[true_index] / shared)
    bits_given_found = np.log2(table.sum(axis=0)[found_index] / shared)
    return float(np.average(bits_given_truth + bits_given_found, weights=shared))


def covering(table: NDArray) -> float:
    """The mean, by area, of each true region's best IoU with a found region."""
    true_areas = table.sum(axis=1)
    unions = np.add.outer(true_areas, table.sum(axis=0)) - table
    best_ious = (table / unions).max(axis=1)
    return float(np.average(best_ious, weights=true_areas))


def region_scores(labels: NDArray, truths: NDArray) -> RegionScores:
    """The mean scores of a label image (H, W) against several true ones (people, H, W)."""
    tables = [contingency_table(truth, labels) for truth in truths]
    return RegionScores(
        rand=fmean(map(rand_index, tables)),
        variation=fmean(map(variation_of_information, tables)),
        covering=fmean(map(covering, tables)),
    )


def object_iou(mask: NDArray, truth: NDArray) -> float:
    """Intersection over union of a boolean mask and the true object, on the scored pixels."""
    on_object = mask[truth == OBJECT]
    false_positives = np.count_nonzero(mask[truth == BACKGROUND])
    return float(np.count_nonzero(on_object) / (on_object.size + false_positives))


class Matches(NamedTuple):
    paired: int
    found: int
    true: int


def object_matches(labels: NDArray, truth: NDArray) -> Matches:
    """Objects pair above an IoU of one half, where each has at most one partner. 0 is no object."""
    shared = np.zeros((truth.max() + 1, labels.max() + 1))
    np.add.at(shared, (truth, labels), 1)
    true_areas = shared.sum(1)[1:]
    found_areas = shared.sum(0)[1:]
    unions = true_areas[:, None] + found_areas - shared[1:, 1:]
    return Matches(
        paired=int(np.count_nonzero(shared[1:, 1:] > unions / 2)),
        found=int(np.count_nonzero(found_areas)),
        true=int(np.count_nonzero(true_areas)),
    )


def average_precision(found: list[NDArray], true: list[NDArray]) -> float:
    """Of one class at an IoU of one half, pooled over images, as in PASCAL VOC since 2010.

    Each image has rows of (x0, y0, x1, y1, score) in `found`, and of (x0, y0, x1, y1) in `true`.
    """
    verdicts = []
    for boxes, truths in zip(found, true, strict=True):
        taken = set()
        for box in sorted(boxes, key=lambda row: -row[4]):
            ious = _box_ious(box[:4], truths)
            nearest = int(ious.argmax()) if ious.max(initial=0) >= 0.5 else None
            verdicts.append((box[4], nearest is not None and nearest not in taken))
            taken.add(nearest)
    verdicts.sort(key=lambda verdict: -verdict[0])
    is_right = np.array([right for _, right in verdicts], bool)
    precisions = is_right.cumsum() / np.arange(1, len(is_right) + 1)
    envelope = np.maximum.accumulate(precisions[::-1])[::-1]
    return float(envelope[is_right].sum() / sum(map(len, true)))


def _box_ious(box: NDArray, others: NDArray) -> NDArray:
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = np.maximum(sides, 0).prod(1)
    areas = np.prod(box[2:] - box[:2]) + (others[:, 2:] - others[:, :2]).prod(1)
    return shared / (areas - shared)
