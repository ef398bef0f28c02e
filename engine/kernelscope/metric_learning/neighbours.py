"""Judging a metric by its nearest neighbours, on rows that it was not fitted to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.core.notices import InputError

Split = tuple[NDArray, NDArray]  # training rows, held-out rows

_NEIGHBOURS = 5
_TIE = 1e-12  # squared distances within this share of the mean squared norm are equal
_PART_VALUES = 250_000  # inner products held by a thread at a time


class Verdicts(NamedTuple):
    """How each query fares. Tied neighbours count equally, so row order cannot matter."""

    votes: NDArray  # (queries, classes): the nearest neighbour's class
    wrong: NDArray  # the share of that vote which is not the query's own class
    impurity: NDArray  # the share of the five nearest that have another class


def judge(known: NDArray, classes: NDArray, queries: NDArray, truth: NDArray) -> Verdicts:
    """Classify `queries` by the `known` rows and their `classes`, and compare with `truth`."""
    centre = known.mean(0)
    scale = np.abs(known - centre).max() or 1
    known = (known - centre) / scale
    queries = (queries - centre) / scale
    squared_norms = np.einsum("ij,ij->i", known, known)
    tie = _TIE * squared_norms.mean()
    votes = np.zeros((len(queries), max(classes.max(), truth.max()) + 1))
    impurity = np.zeros(len(queries))

    def fill(rows: slice) -> None:
        products = queries[rows] @ known.T
        nearest = np.empty(min(_NEIGHBOURS, len(known)))
        _vote(
            products, squared_norms, classes, truth[rows], tie, nearest, votes[rows], impurity[rows]
        )

    in_parallel(fill, spans(len(queries), max(32, _PART_VALUES // len(known))))
    wrong = 1 - votes[np.arange(len(truth)), truth]
    return Verdicts(votes, wrong, impurity)


@compiled
def _vote(
    products: NDArray,
    squared_norms: NDArray,
    classes: NDArray,
    truth: NDArray,
    tie: float,
    nearest: NDArray,
    votes: NDArray,
    impurity: NDArray,
) -> None:
    """Squared distances here leave out the query's own squared norm, which changes no order."""
    k = len(nearest)
    for i in range(len(products)):
        # The k smallest, by insertion.
        for place in range(k):
            nearest[place] = np.inf
        for j in range(len(squared_norms)):
            squared_distance = squared_norms[j] - 2 * products[i, j]
            place = k - 1
            if squared_distance < nearest[place]:
                while place and nearest[place - 1] > squared_distance:
                    nearest[place] = nearest[place - 1]
                    place -= 1
                nearest[place] = squared_distance

        # Rows tied with the k-th share the places that the closer ones leave.
        voters = closer = closer_wrong = tied = tied_wrong = 0
        for j in range(len(squared_norms)):
            squared_distance = squared_norms[j] - 2 * products[i, j]
            if squared_distance <= nearest[k - 1] + tie:
                if squared_distance <= nearest[0] + tie:
                    votes[i, classes[j]] += 1
                    voters += 1
                if squared_distance < nearest[k - 1] - tie:
                    closer += 1
                    closer_wrong += classes[j] != truth[i]
                else:
                    tied += 1
                    tied_wrong += classes[j] != truth[i]
        for c in range(votes.shape[1]):
            votes[i, c] /= voters
        impurity[i] = (closer_wrong + (k - closer) * tied_wrong / tied) / k


def folds(
    classes: NDArray, groups: NDArray | None, count: int, random: np.random.Generator
) -> Iterator[Split]:
    """Each class is spread evenly over the folds, and each group lies in one."""
    # A unit is what goes into a fold whole: a group, or else a row.
    if groups is None:
        units = np.arange(len(classes))
    else:
        _, units = np.unique(groups, return_inverse=True)
    unit_classes = np.zeros(units.max() + 1, np.intp)
    unit_classes[units] = classes
    if len(unit_classes) < 2:
        text = "All rows are in one group, so none can be held out. Give that column another role."
        raise InputError("one-group", text)
    order = np.lexsort((random.random(len(unit_classes)), unit_classes))
    fold = (np.argsort(order) % count)[units]
    for index in range(min(count, len(unit_classes))):
        yield np.flatnonzero(fold != index), np.flatnonzero(fold == index)


def subsampled(rows: NDArray, most: int, random: np.random.Generator) -> NDArray:
    """At most `most` of these row indices, drawn at random."""
    return rows if len(rows) <= most else np.sort(random.choice(rows, most, replace=False))


def nearest_rows(rows: NDArray, index: int, count: int) -> NDArray[np.intp]:
    """The `count` other rows nearest to one, nearest first."""
    distances = cdist(rows[index : index + 1], rows)[0]
    distances[index] = np.inf
    count = min(count, len(rows) - 1)
    nearest = np.argpartition(distances, count)[:count]
    return nearest[np.argsort(distances[nearest], kind="stable")]
