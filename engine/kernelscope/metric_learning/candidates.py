"""The metrics that AutoMetric chooses among.

As published, the learners whiten within classes but never favour the directions that part them.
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
_POWERS = (0, 0.5, 1, 2, 4)
_SHRUNK_POWERS = (0.5, 1, 2, 4, 8, 16)
_COLUMN_POWERS = (0, 0.25, 0.5)
_STRESS = {
    0.25: "slight",
    0.5: "mild",
    1: "moderate",
    2: "firm",
    4: "strong",
    8: "very strong",
    16: "extreme",
}
# Added to the diagonal of a scatter, as shares of its mean within-class variance.
_LIGHT_SHRINKAGE = 0.01
_HEAVY_SHRINKAGE = 1.0

# EIGML's basis has a vector for each class; beyond so many columns, that is kept within limits.
_FEW_COLUMNS = 40
_SMALLEST_BASIS = 20
_LARGEST_BASIS = 60

_GRAPH_ROWS = 3000  # at most, for SIGML
_SIGMA_SHARE = 0.3  # of the rows' root mean square distance from their centre
_SIGMA_D = 2.0
_SIGML_TOLERANCE = 0.05

_LOCAL_ROWS = 500  # of one class, for local Fisher analysis
_SCALING_NEIGHBOUR = 7  # the distance to it is a row's local scale

Candidates = Iterator[tuple[str, Factor]]
Family = Callable[[NDArray, NDArray, int], Candidates]  # from centred rows, classes and a seed


def _whitened_axes(
    total: NDArray, within: NDArray, row_count: int, shrinkage: float = _LIGHT_SHRINKAGE
) -> tuple[NDArray, NDArray]:
    """Variances, largest first, along axes (rows) on which the shrunk `within` is white."""
    d = len(within)
    floor = 1e-4 * np.trace(total) / d + 1e-300
    for_few_rows = min(1, (2 * d / row_count) ** 2)
    ridge = (np.trace(within) / d * (for_few_rows + shrinkage) + floor) * np.eye(d)
    variances, axes = scipy.linalg.eigh(total + ridge, within + ridge)
    return np.maximum(variances[::-1], 0), axes.T[::-1]


def _title(name: str, power: float) -> str:
    return f"{name}, axes weighted by variance^{power:g}" if power else name


def plain_title(title: str) -> str:
    """For people. The titles themselves are the keys of `AutoMetric.scores_`, and so stay."""
    name, _, power = title.partition("^")
    if not power:
        return title
    stress = f"with {_STRESS[float(power)]} stress on the most telling"
    name = name.replace("axes weighted by variance", f"{stress} directions")
    return name.replace(" weighted by their separation", f", {stress} ones")


def _reweighted(name: str, *, total: NDArray, within: NDArray, row_count: int) -> Candidates:
    """The dense metrics from one pair of scatters, for each shrinkage and power."""
    for title, shrinkage, powers in (
        (name, _LIGHT_SHRINKAGE, _POWERS),
        (f"shrunk {name}", _HEAVY_SHRINKAGE, _SHRUNK_POWERS),
    ):
        variances, axes = _whitened_axes(total, within, row_count, shrinkage=shrinkage)
        for power in powers:
            weights = (variances / variances[0]) ** power
            yield _title(title, power), DenseFactor(axes * weights[:, None])


def _gram(rows: NDArray) -> NDArray:
    return rows.T @ rows


def column_weights(rows: NDArray, classes: NDArray, _seed: int) -> Candidates:
    """Columns of equal spread within classes, weighted by a power of their Fisher ratio."""
    means, sizes = class_means(rows, classes)
    total = np.einsum("ij,ij->j", rows, rows)
    between = sizes @ means**2
    within = total - between + 1e-2 * total.mean() + 1e-300
    # Chance alone explains some of a column; that much earns no weight.
    by_chance = (np.count_nonzero(sizes) - 1) / len(rows)
    ratio = np.maximum(between / within - by_chance, 0)
    ratio = ratio / (ratio.max() or 1) + 1e-3
    for power in _COLUMN_POWERS:
        title = "columns of equal spread"
        if power:
            title = f"columns weighted by their separation^{power:g}"
        yield title, SubspaceFactor.diagonal_only(ratio**power / np.sqrt(within))


def igml(rows: NDArray, classes: NDArray, _seed: int) -> Candidates:
    within = _gram(igml_rows(rows, classes, smoothing=1.0))
    return _reweighted("IGML", total=_gram(rows), within=within, row_count=len(rows))


def eigml(rows: NDArray, classes: NDArray, seed: int) -> Candidates:
    count = len(np.unique(classes))
    if rows.shape[1] > _FEW_COLUMNS:
        count = min(max(count, _SMALLEST_BASIS), _LARGEST_BASIS)
    basis = cluster_basis(rows, classes, count=count, seed=seed)
    if not basis.size:
        return
    projected = rows @ basis
    within = _gram(igml_rows(projected, classes, smoothing=1.0))
    variances, axes = _whitened_axes(_gram(projected), within, len(rows))
    axes /= np.linalg.svd(axes, compute_uv=False)[-1]  # no axis counts for less than the rest
    unit_weights = np.ones(rows.shape[1])
    for power in _POWERS[:-1]:
        root = axes * (np.maximum(variances, 1) ** power)[:, None]
        yield _title("EIGML", power), SubspaceFactor(unit_weights, basis, root)


def sigml(rows: NDArray, classes: NDArray, seed: int) -> Candidates:
    kept = np.random.default_rng(seed).permutation(len(rows))[:_GRAPH_ROWS]
    rows = rows[kept]
    classes = classes[kept]
    sigma = max(_SIGMA_SHARE * np.sqrt(np.square(rows).sum(1).mean()), 1e-50)
    scatter = diffusion.full_rank(
        rows, rows, classes, sigma=sigma, sigma_ds=[_SIGMA_D], tolerance=_SIGML_TOLERANCE
    )
    within = _gram(scatter.rows(_SIGMA_D)) / np.exp(_SIGMA_D**2 / 2)
    return _reweighted("SIGML", total=_gram(rows), within=within, row_count=len(rows))


def _local_scatter(sample: NDArray) -> NDArray:
    """Σ a_ij (x_i - x_j)(x_i - x_j)ᵀ over pairs, with locally scaled affinities a."""
    squared_distances = cdist(sample, sample, "sqeuclidean")
    k = min(_SCALING_NEIGHBOUR, len(sample) - 1)
    scales = np.sqrt(np.partition(squared_distances, k, axis=1)[:, k])
    affinity = np.exp(-np.minimum(squared_distances / (np.outer(scales, scales) + 1e-100), 50))
    return sample.T @ (affinity.sum(1)[:, None] * sample - affinity @ sample)


def local_fisher(rows: NDArray, classes: NDArray, seed: int) -> Candidates:
    """Sugiyama's local Fisher analysis."""
    n, d = rows.shape
    random = np.random.default_rng(seed)
    total = _gram(rows)
    within = np.zeros((d, d))
    for code in np.unique(classes):
        members = rows[classes == code]
        sample = members[random.permutation(len(members))[:_LOCAL_ROWS]]
        local = _local_scatter(sample)
        local *= (len(members) / len(sample)) ** 2
        within += local / len(members)
        total += (local - len(members) * _gram(members - members.mean(0))) / n
    return _reweighted("local Fisher analysis", total=total, within=within, row_count=n)


def families(columns: int) -> list[Family]:
    """Those that can be tried on a table of this width."""
    if columns > WIDE:
        return [column_weights, eigml]
    return [column_weights, eigml, igml, sigml, local_fisher]
