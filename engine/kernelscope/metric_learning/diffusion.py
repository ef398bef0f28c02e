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


class Quadrature(NamedTuple):
    nodes: NDArray
    weights: NDArray
    failure: str = ""

    def rows(self, sigma_d: float) -> NDArray:
        """G, with GᵀG the scatter; scaled down where that would overflow."""
        exponents = sigma_d**2 / 4 * self.nodes
        shift = max(0.0, exponents.max() - _LARGEST_EXPONENT)
        return np.exp(np.maximum(exponents - shift, 0))[:, None] * self.weights


def _class_graphs(
    points: NDArray, classes: NDArray, sigma: float
) -> list[tuple[NDArray, LinearOperator]]:
    """Each class's rows and I - L. A lone row is a component like any other, with L = 0."""
    members = [np.flatnonzero(classes == c) for c in np.unique(classes)]
    alone = scipy.sparse.linalg.aslinearoperator(np.eye(1))
    return [(m, LogAffinity(points[m], Gaussian(sigma)) if len(m) > 1 else alone) for m in members]


def full_rank(
    points: NDArray,
    rows: NDArray,
    classes: NDArray,
    sigma: float,
    widths: Sequence[float],
    tolerance: float,
) -> Quadrature:
    """Block Lanczos in each class, started from its `rows`, until the metric itself settles."""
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
        found = Quadrature(nodes, np.vstack([each.weights for each in latest]))
        before, roots = roots, [inverse_root(found.rows(width)) for width in widths]
        change = max(map(_relative_change, before, roots), default=1.0)
        exact = all(each.exact for each in latest)
        progress.report(
            sum(len(each.nodes) for each in latest), {"change of A": change * (not exact)}
        )
        if exact or change <= tolerance:
            return found
        latest = [each if each.exact else next(run) for each, run in zip(latest, runs, strict=True)]
    return found._replace(
        failure=f"The metric still changed by {change:.0e} after {_MOST_STEPS} steps."
    )


def _relative_change(old: NDArray, new: NDArray) -> float:
    """Of LᵀL, for two roots L."""
    size = np.abs(new).max() or 1.0
    a, b = ((root / size).T @ (root / size) for root in (old, new))
    return float(np.linalg.norm(a - b) / (np.linalg.norm(b) or 1))


def low_rank(
    points: NDArray,
    rows: NDArray,
    classes: NDArray,
    sigma: float,
    rank: int,
    seed: int,
    dense: bool | None = None,
) -> Quadrature:
    """The `rank` smallest eigenpairs of L, in rising order."""
    graphs = _class_graphs(points, classes, sigma)
    largest = max(len(members) for members, _ in graphs)
    if dense is None:  # the crossover measured by benchmarks/metric_speed.py
        dense = largest <= _LARGEST_DENSE_CLASS and largest < 900 + 14 * rank
    if dense:
        progress.describe(f"Dense eigenpairs of classes of up to {counted(largest, 'row')}")
        return _dense_pairs(graphs, rows, rank)

    def multiply(vectors: NDArray) -> NDArray:
        out = np.empty(vectors.shape)
        for members, graph in graphs:
            out[members] = graph @ vectors[members]
        return out

    progress.describe(f"Block Lanczos for {rank} eigenpairs; direct sums in logarithms", 1e-7)
    operator = LinearOperator((len(rows),) * 2, multiply, matmat=multiply, dtype=float)
    block = max(24, len(graphs) + 1)
    step = follow(
        lanczos(
            operator, rank, tolerance=1e-7, block=block, max_products=4000 + 30 * rank, seed=seed
        )
    )
    return Quadrature(1 - step.values, step.vectors.T @ rows, step.message)


def _dense_pairs(graphs: list, rows: NDArray, rank: int) -> Quadrature:
    values, weights, residual = [], [], 0.0
    for members, graph in graphs:
        matrix = graph.dense() if isinstance(graph, LogAffinity) else np.eye(1)
        found, vectors = scipy.linalg.eigh(matrix, driver="evd", check_finite=False)
        found, vectors = found[-rank:], vectors[:, -rank:]
        residual = max(residual, np.linalg.norm(matrix @ vectors - vectors * found, axis=0).max())
        values.append(found)
        weights.append(vectors.T @ rows[members])
        progress.report(sum(map(len, values)), {"largest residual": residual})
    nodes = 1 - np.concatenate(values)
    kept = np.argsort(nodes, kind="stable")[:rank]
    return Quadrature(nodes[kept], np.vstack(weights)[kept])
