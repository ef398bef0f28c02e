"""How far a map can be trusted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from kernelscope.core.native import in_parallel, serial_blas, spans


class Quality(NamedTuple):
    trustworthiness: float  # 1 if the map's neighbours are all true ones; about 0.5 by chance
    recall: float  # the share of the true nearest neighbours that are nearest in the map


def quality(rows: NDArray, layout: NDArray, count: int = 10, sample: int = 1000) -> Quality:
    """For `count` neighbours of sampled rows, each ranked among all rows."""
    n = len(rows)
    k, chosen = max(1, min(count, (n - 1) // 2)), np.random.default_rng(0).permutation(n)[:sample]
    near = cKDTree(layout).query(layout[chosen], k + 1)[1]
    itself = np.argsort(near == chosen[:, None], axis=1, kind="stable")
    near, centred = np.take_along_axis(near, itself, 1)[:, :k], rows - rows.mean(0)
    norms, ranks = np.einsum("ij,ij->i", centred, centred), np.empty((len(chosen), k))

    def rank(part: slice) -> None:
        gaps = norms - 2 * centred[chosen[part]] @ centred.T
        gaps[np.arange(len(gaps)), chosen[part]] = np.inf
        for place, limits in enumerate(np.take_along_axis(gaps, near[part], 1).T):
            ranks[part, place] = 1 + (gaps < limits[:, None]).sum(1)

    with serial_blas():
        in_parallel(rank, spans(len(chosen), max(8, 500_000 // n)))
    excess = np.maximum(ranks - k, 0).sum(1).mean()
    return Quality(
        float(1 - 2 * excess / max(1, k * (2 * n - 3 * k - 1))), float((ranks <= k).mean())
    )
