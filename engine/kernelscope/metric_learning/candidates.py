"""The metrics that AutoMetric chooses among.

As printed, the learners whiten within classes but never favour the directions that part them.
So each candidate turns to the principal axes of the learned space and scales each by its
variance to a power. Scatters are shrunk, the more the fewer rows there are for each column.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kernelscope.metric_learning import diffusion
from kernelscope.metric_learning.factor import DenseFactor, Factor, SubspaceFactor, class_means
from kernelscope.metric_learning.igml import cluster_basis, igml_rows

WIDE = 400  # columns, beyond which no square matrix of them is made
_POWERS, _SHRUNK_POWERS = (0, 0.5, 1, 2, 4), (0.5, 1, 2, 4, 8, 16)
_LOCAL_ROWS = 500  # of one class, for local Fisher analysis
_GRAPH_ROWS = 3000

Named = Iterator[tuple[str, Factor]]
Family = Callable[[NDArray, NDArray, int], Named]  # from centred rows, classes and a seed


def _whitened_axes(
    total: NDArray, within: NDArray, count: int, shrinkage: float = 0.01
) -> tuple[NDArray, NDArray]:
    """Variances, largest first, along axes (rows) on which the shrunk `within` is white."""
    d = len(within)
    floor = 1e-4 * np.trace(total) / d + 1e-300
    ridge = (np.trace(within) / d * (min(1, (2 * d / count) ** 2) + shrinkage) + floor) * np.eye(d)
    variances, axes = scipy.linalg.eigh(total + ridge, within + ridge)
    return np.maximum(variances[::-1], 0), axes.T[::-1]


def _title(name: str, power: float) -> str:
    return f"{name}, axes weighted by variance^{power:g}" if power else name


def _dense(name: str, total: NDArray, within: NDArray, count: int) -> Named:
    for title, shrinkage, powers in (
        (name, 0.01, _POWERS),
        (f"shrunk {name}", 1.0, _SHRUNK_POWERS),
    ):
        variances, axes = _whitened_axes(total, within, count, shrinkage)
        for power in powers:
            yield (
                _title(title, power),
                DenseFactor(axes * ((variances / variances[0]) ** power)[:, None]),
            )


def _gram(rows: NDArray) -> NDArray:
    return rows.T @ rows


def column_weights(rows: NDArray, classes: NDArray, _seed: int) -> Named:
    means, sizes = class_means(rows, classes)
    total, between = np.einsum("ij,ij->j", rows, rows), sizes @ means**2
    within = total - between + 1e-2 * total.mean() + 1e-300
    # Chance alone explains some of a column; that much earns no weight.
    ratio = np.maximum(between / within - (np.count_nonzero(sizes) - 1) / len(rows), 0)
    ratio = ratio / (ratio.max() or 1) + 1e-3
    for power in (0, 0.25, 0.5):
        title = (
            f"columns weighted by their separation^{power:g}"
            if power
            else "columns of equal spread"
        )
        yield title, SubspaceFactor.diagonal_only(ratio**power / np.sqrt(within))


def igml(rows: NDArray, classes: NDArray, _seed: int) -> Named:
    return _dense("IGML", _gram(rows), _gram(igml_rows(rows, classes, 1.0)), len(rows))


def eigml(rows: NDArray, classes: NDArray, seed: int) -> Named:
    present = len(np.unique(classes))
    count = min(max(present, 20), 60) if rows.shape[1] > 40 else present
    basis = cluster_basis(rows, classes, count, seed)
    inside, ones = rows @ basis, np.ones(rows.shape[1])
    if not basis.size:
        return
    variances, axes = _whitened_axes(
        _gram(inside), _gram(igml_rows(inside, classes, 1.0)), len(rows)
    )
    axes /= np.linalg.svd(axes, compute_uv=False)[-1]  # no axis counts for less than the rest
    for power in _POWERS[:-1]:
        root = axes * (np.maximum(variances, 1) ** power)[:, None]
        yield _title("EIGML", power), SubspaceFactor(ones, basis, root)


def sigml(rows: NDArray, classes: NDArray, seed: int) -> Named:
    kept = np.random.default_rng(seed).permutation(len(rows))[:_GRAPH_ROWS]
    rows, classes = rows[kept], classes[kept]
    sigma = max(0.3 * np.sqrt(np.square(rows).sum(1).mean()), 1e-50)
    found = diffusion.full_rank(rows, rows, classes, sigma, [2.0], 0.05)
    scatter = _gram(found.rows(2.0)) / np.exp(2)
    return _dense("SIGML", _gram(rows), scatter, len(rows))


def local_fisher(rows: NDArray, classes: NDArray, seed: int) -> Named:
    """Sugiyama's local Fisher analysis, with each row's scale set by its seventh neighbour."""
    n, random = len(rows), np.random.default_rng(seed)
    total, within = _gram(rows), np.zeros((rows.shape[1],) * 2)
    for c in np.unique(classes):
        members = rows[classes == c]
        sample = members[random.permutation(len(members))[:_LOCAL_ROWS]]
        squared = cdist(sample, sample, "sqeuclidean")
        scales = np.sqrt(np.partition(squared, k := min(7, len(sample) - 1), axis=1)[:, k])
        affinity = np.exp(-np.minimum(squared / (np.outer(scales, scales) + 1e-100), 50))
        local = sample.T @ (affinity.sum(1)[:, None] * sample - affinity @ sample)
        local *= (len(members) / len(sample)) ** 2
        within += local / len(members)
        total += (local - len(members) * _gram(members - members.mean(0))) / n
    return _dense("local Fisher analysis", total, within, n)


def families(columns: int) -> list[Family]:
    narrow: list[Family] = [igml, sigml, local_fisher]
    return [column_weights, eigml, *(narrow if columns <= WIDE else [])]
