"""Found objects against outlined ones: a pair matches if it shares over half of its union."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class Tally(NamedTuple):
    matched: int = 0
    found: int = 0
    true: int = 0

    @classmethod
    def total(cls, tallies: "Iterable[Tally]") -> "Tally":
        return cls(*(sum(counts) for counts in zip(*tallies, strict=True)))

    @property
    def errors(self) -> int:
        """Objects that were missed or invented."""
        return self.found + self.true - 2 * self.matched

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.found + self.true) if self.errors else 1.0


class Matches(NamedTuple):
    """For each found id, from 0."""

    is_match: NDArray[np.bool_]
    counts: NDArray[np.bool_]
    true: int

    def tally(self, kept: NDArray[np.bool_] | bool = True) -> Tally:
        counted = self.counts & kept
        return Tally(int((self.is_match & counted).sum()), int(counted.sum()), self.true)


def matches(found: NDArray, truth: NDArray, known: NDArray[np.bool_] | None = None) -> Matches:
    """Only objects that lie mostly where the truth is known are counted."""
    found_areas, found_counts = _areas_and_whether_known(found, known)
    true_areas, true_counts = _areas_and_whether_known(truth, known)
    both = (found > 0) & (truth > 0)
    shape = (len(found_areas), len(true_areas))
    shared = sparse.coo_array((np.ones(both.sum()), (found[both], truth[both])), shape)
    shared.sum_duplicates()
    unions = found_areas[shared.row] + true_areas[shared.col] - shared.data
    is_pair = shared.data > unions / 2
    is_match = np.zeros(len(found_areas), bool)
    is_match[shared.row[is_pair]] = True
    found_counts[shared.row[is_pair]] = true_counts[shared.col[is_pair]]
    return Matches(is_match, found_counts, true=int(true_counts.sum()))


def _areas_and_whether_known(labels: NDArray, known: NDArray | None) -> tuple[NDArray, NDArray]:
    areas = np.bincount(labels.ravel())
    within = areas if known is None else np.bincount(labels[known], minlength=len(areas))
    is_known = within > areas / 2
    is_known[0] = False
    return areas, is_known
