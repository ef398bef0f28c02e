"""Judging a metric by its nearest neighbours, on rows that it was not fitted to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.core.notices import InputError

Split = tuple[NDArray, NDArray]  # training rows, held-out rows


class Verdicts(NamedTuple):
    """For each query. Tied neighbours count equally, so the order of rows cannot matter."""

    votes: NDArray  # (queries, classes): the nearest neighbour's class
    wrong: NDArray  # the share of that vote which is not the query's own class
    strangers: NDArray  # the share of the five nearest that have another class


def judge(known: NDArray, classes: NDArray, queries: NDArray, truth: NDArray) -> Verdicts:
    centre = known.mean(0)
    size = np.abs(known - centre).max() or 1
    known, queries = (known - centre) / size, (queries - centre) / size
    norms = np.einsum("ij,ij->i", known, known)
    votes = np.zeros((len(queries), max(classes.max(), truth.max()) + 1))
    strangers, tie = np.zeros(len(queries)), 1e-12 * norms.mean()

    def fill(rows: slice) -> None:
        nearest = np.empty(min(5, len(known)))
        _vote(
            queries[rows] @ known.T,
            norms,
            classes,
            truth[rows],
            tie,
            nearest,
            votes[rows],
            strangers[rows],
        )

    in_parallel(fill, spans(len(queries), max(32, 250_000 // len(known))))
    return Verdicts(votes, 1 - votes[np.arange(len(truth)), truth], strangers)


@compiled
def _vote(
    products: NDArray,
    norms: NDArray,
    classes: NDArray,
    truth: NDArray,
    tie: float,
    nearest: NDArray,
    votes: NDArray,
    strangers: NDArray,
) -> None:
    k = len(nearest)
    for i in range(len(products)):
        for place in range(k):
            nearest[place] = np.inf
        for j in range(len(norms)):
            gap, place = norms[j] - 2 * products[i, j], k - 1
            if gap < nearest[place]:
                while place and nearest[place - 1] > gap:
                    nearest[place] = nearest[place - 1]
                    place -= 1
                nearest[place] = gap
        firsts = inside = inside_wrong = edge = edge_wrong = 0
        for j in range(len(norms)):
            gap = norms[j] - 2 * products[i, j]
            if gap <= nearest[k - 1] + tie:
                if gap <= nearest[0] + tie:
                    votes[i, classes[j]] += 1
                    firsts += 1
                if gap < nearest[k - 1] - tie:
                    inside, inside_wrong = inside + 1, inside_wrong + (classes[j] != truth[i])
                else:
                    edge, edge_wrong = edge + 1, edge_wrong + (classes[j] != truth[i])
        for c in range(votes.shape[1]):
            votes[i, c] /= firsts
        strangers[i] = (inside_wrong + (k - inside) * edge_wrong / edge) / k


def folds(
    classes: NDArray, groups: NDArray | None, count: int, random: np.random.Generator
) -> Iterator[Split]:
    """Each class is spread evenly over the folds, and each group lies in one."""
    units = np.arange(len(classes)) if groups is None else np.unique(groups, return_inverse=True)[1]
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
    return rows if len(rows) <= most else np.sort(random.choice(rows, most, replace=False))


def nearest_rows(rows: NDArray, index: int, count: int) -> NDArray[np.intp]:
    """The `count` other rows nearest to one, nearest first."""
    gaps = cdist(rows[index : index + 1], rows)[0]
    gaps[index], count = np.inf, min(count, len(rows) - 1)
    nearest = np.argpartition(gaps, count)[:count]
    return nearest[np.argsort(gaps[nearest], kind="stable")]
