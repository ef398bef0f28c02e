"""A merge tree, from which any number of regions can be read at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice, counted


@dataclass(frozen=True)
class MergeTree:
    """Regions numbered in the order in which they split off, from 1.

    Going from k - 1 regions to k splits region k off `parents[k]`, and the larger part keeps
    its number. So a region keeps its id and colour as the count changes.
    """

    finest: NDArray[np.int32]  # each leaf's region when all are split; 0 for a leaf without pixels
    parents: NDArray[np.int32]
    suggested: int

    @property
    def most(self) -> int:
        return len(self.parents) - 1

    def shortfall(self, asked: int | None) -> list[Notice]:
        """A warning if more regions were asked for than the tree has."""
        if asked is None or asked <= self.most:
            return []
        text = f"This image gives at most {counted(self.most, 'region')}, not {asked:,}."
        return [Notice("warning", "regions-lowered", text)]

    def cut(self, regions: int) -> NDArray[np.int32]:
        """Each leaf's region, 1 to `regions`."""
        owner = self.parents.copy()
        owner[: regions + 1] = np.arange(len(owner))[: regions + 1]
        while owner.max() > regions:
            owner = owner[owner]
        return owner[self.finest]


def build_tree(merges: NDArray, costs: NDArray, areas: NDArray) -> MergeTree:
    """The tree of a sequence of merges.

    Merge i moved leaf merges[i, 1]'s region into merges[i, 0]'s, at costs[i]. The suggested
    count is the one just before the first merge whose cost is positive.
    """
    area = areas.tolist()
    namesake = list(range(len(areas)))  # the leaf whose number each region keeps
    splits = []
    suggested = 1
    past_threshold = False
    for (a, b), cost in zip(merges.tolist(), costs.tolist(), strict=True):
        larger, smaller = (a, b) if area[a] >= area[b] else (b, a)
        if cost > 0:
            past_threshold = True
        if area[smaller]:
            splits.append((namesake[larger], namesake[smaller]))
            if past_threshold:
                suggested += 1
        area[a] += area[b]
        namesake[a] = namesake[larger]

    finest = np.zeros(len(areas), np.int32)
    parents = np.zeros(len(splits) + 2, np.int32)
    root = splits[-1][0] if splits else areas.argmax()
    finest[root] = 1
    for region, (staying, leaving) in enumerate(reversed(splits), start=2):
        finest[leaving] = region
        parents[region] = finest[staying]
    return MergeTree(finest, parents, suggested)
