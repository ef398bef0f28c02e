"""Xᵀ exp(σ_d²/2 · L) X for the normalised Laplacian L of the same-class graph.

It is held as nodes and weights, with the scatter equal to weightsᵀ exp(σ_d²/2 · nodes) weights.
That form serves every σ_d, and never adds numbers that differ by e^100.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.core import progress
from kernelscope.core.notices import counted
from kernelscope.metric_learning.factor import inverse_root
from kernelscope.numerics.krylov.functions import projections
from kernelscope.numerics.krylov.lanczos import lanczos
from kernelscope.numerics.krylov.steps import follow
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.log_graph import LogAffinity

_MOST_STEPS = 60
_LARGEST_DENSE_CLASS = 8000
_LARGEST_EXPONENT = 300.0
_EIGEN_TOLERANCE = 1e-7
_SMALLEST_BLOCK = 24

# Dense eigenpairs are faster for a class of fewer rows than the first plus the second for each
# eigenpair. benchmarks/metrics/speed.py measures this crossover.
_DENSE_ROWS = 900
_DENSE_ROWS_PER_RANK = 14

ClassGraphs = list[tuple[NDArray, LinearOperator]]


class Quadrature(NamedTuple):
    nodes: NDArray
    weights: NDArray
    failure: str = ""  # the solver's message, if it did not converge

    def rows(self, sigma_d: float) -> NDArray:
        """G, with GᵀG the scatter; scaled down where that would overflow."""
        exponents = sigma_d**2 / 4 * self.nodes
        shift = max(0.0, exponents.max() - _LARGEST_EXPONENT)
        return np.exp(np.maximum(exponents - shift, 0))[:, None] * self.weights


def _class_graphs(points: NDArray, classes: NDArray, sigma: float) -> ClassGraphs:
    """Each class's rows and I - L. A lone row is a component like any other, with L = 0."""
    graphs = []
    for code in np.unique(classes):
        members = np.flatnonzero(classes == code)
        if len(members) > 1:
            graphs.append((members, LogAffinity(points[members], Gaussian(sigma))))
        else:
            graphs.append((members, scipy.sparse.linalg.aslinearoperator(np.eye(1))))
    return graphs


def full_rank(
    points: NDArray,
    rows: NDArray,
    classes: NDArray,
    *,
    sigma: float,
    sigma_ds: Sequence[float],
    tolerance: float,
) -> Quadrature:
    """The scatter of `rows` on the graph of `points`, by block Lanczos in each class.

    It stops once the metric itself has settled, for each of `sigma_ds`.
    """
    progress.describe(
        f"Block Lanczos on {counted(len(rows), 'row')}; direct sums in logarithms", tolerance
    )
    runs = [
        projections(graph, rows[members])
        for members, graph in _class_graphs(points, classes, sigma)
    ]
    latest = [next(run) for run in runs]
    roots: list[NDArray] = []
    for _ in range(_MOST_STEPS):
        nodes = 1 - np.concatenate([each.nodes for each in latest])
        scatter = Quadrature(nodes, np.vstack([each.weights for each in latest]))
        previous_roots = roots
        roots = [inverse_root(scatter.rows(sigma_d)) for sigma_d in sigma_ds]
        if all(each.exact for each in latest):
            change = 0.0
        else:
            change = max(map(_relative_change, previous_roots, roots), default=1.0)
        progress.report(len(nodes), {"change of A": change})
        if change <= tolerance:
            return scatter
        latest = [each if each.exact else next(run) for each, run in zip(latest, runs, strict=True)]
    failure = f"The metric still changed by {change:.0e} after {_MOST_STEPS} steps."
    return scatter._replace(failure=failure)


def _relative_change(old: NDArray, new: NDArray) -> float:
    """The relative change of the metric LᵀL between two of its roots L."""
    size = np.abs(new).max() or 1.0
    old_metric, new_metric = ((root / size).T @ (root / size) for root in (old, new))
    return float(np.linalg.norm(old_metric - new_metric) / (np.linalg.norm(new_metric) or 1))


def low_rank(
    points: NDArray,
    rows: NDArray,
    classes: NDArray,
    sigma: float,
    rank: int,
    seed: int,
    dense: bool | None = None,
) -> Quadrature:
    """The scatter from the `rank` smallest eigenpairs of L, in rising order.

    `dense` forces a solver. By default the faster one is used.
    """
    graphs = _class_graphs(points, classes, sigma)
    largest = max(len(members) for members, _ in graphs)
    if dense is None:
        crossover = _DENSE_ROWS + _DENSE_ROWS_PER_RANK * rank
        dense = largest <= _LARGEST_DENSE_CLASS and largest < crossover
    if dense:
        progress.describe(f"Dense eigenpairs of classes of up to {counted(largest, 'row')}")
        return _dense_pairs(graphs, rows, rank)
    detail = f"Block Lanczos for {rank} eigenpairs; direct sums in logarithms"
    progress.describe(detail, _EIGEN_TOLERANCE)
    return _lanczos_pairs(graphs, rows, rank, seed=seed)


def _lanczos_pairs(graphs: ClassGraphs, rows: NDArray, rank: int, *, seed: int) -> Quadrature:
    def multiply(vectors: NDArray) -> NDArray:
        out = np.empty(vectors.shape)
        for members, graph in graphs:
            out[members] = graph @ vectors[members]
        return out

    n = len(rows)
    steps = lanczos(
        LinearOperator((n, n), matvec=multiply, matmat=multiply, dtype=float),
        rank,
        tolerance=_EIGEN_TOLERANCE,
        block=max(_SMALLEST_BLOCK, len(graphs) + 1),  # each class has a copy of the eigenvalue 1
        max_products=4000 + 30 * rank,
        seed=seed,
    )
    step = follow(steps)
    return Quadrature(1 - step.values, step.vectors.T @ rows, failure=step.message)


def _dense_pairs(graphs: ClassGraphs, rows: NDArray, rank: int) -> Quadrature:
    all_values = []
    weights = []
    residual = 0.0
    for members, graph in graphs:
        matrix = graph.dense() if isinstance(graph, LogAffinity) else np.eye(1)
        values, vectors = scipy.linalg.eigh(matrix, driver="evd", check_finite=False)
        values = values[-rank:]
        vectors = vectors[:, -rank:]
        residual = max(residual, np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max())
        all_values.append(values)
        weights.append(vectors.T @ rows[members])
        progress.report(sum(map(len, all_values)), {"largest residual": residual})
    nodes = 1 - np.concatenate(all_values)
    kept = np.argsort(nodes, kind="stable")[:rank]
    return Quadrature(nodes[kept], np.vstack(weights)[kept])
