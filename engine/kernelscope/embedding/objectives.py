"""The KL divergences of t-SNE and SNE, and their gradients."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, xlogy

from kernelscope.core import progress
from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.embedding.repulsion import by_tree, repulsion
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.operator import KernelOperator

_SNE_KERNEL = Gaussian(0.5**0.5)
_SNE_TOLERANCE = 1e-6
_ISOLATED = 0.02  # a Z below this is too small for the transform's absolute error
_EXACT_VALUES = 1_000_000  # distances of isolated points that are held at a time
_FEWEST_PART_ROWS = 1500  # handed to a thread at a time

ENERGY = 3  # the column of `attraction` that follows the force


class Evaluation(NamedTuple):
    gradient: NDArray
    divergence: float  # NaN unless asked for
    method: str  # how the repulsion was summed


def _padded(points: NDArray) -> NDArray:
    """As four float32 columns, so that one compiled loop serves every dimension."""
    padded = np.zeros((len(points), 4), np.float32)
    padded[:, : points.shape[1]] = points
    return padded


def attraction(
    graph: csr_array, points: NDArray, others: NDArray, *, heavy_tail: bool, with_energy: bool
) -> NDArray:
    """For each point, the force Σ p w (y_i - y_j) in three columns, then the energy -Σ p log w.

    With `heavy_tail`, w is t-SNE's 1 / (1 + d²). Otherwise it is SNE's exp(-d²), which does not
    appear in the force. The graph's rows are `points`, and its columns `others`.
    """
    targets = _padded(points)
    sources = _padded(others)
    out = np.zeros_like(targets)
    tail = np.float32(heavy_tail)  # a factor of 0 or 1 keeps a branch out of the loop

    def add(part: slice) -> None:
        starts = graph.indptr[part.start : part.stop + 1]
        _attract(
            starts, graph.indices, graph.data, targets[part], sources, tail, with_energy, out[part]
        )

    in_parallel(add, spans(len(points), max(_FEWEST_PART_ROWS, len(points) // 8)))
    return out


@compiled
def _attract(
    starts: NDArray,
    indices: NDArray,
    probabilities: NDArray,
    targets: NDArray,
    sources: NDArray,
    tail: np.float32,
    with_energy: bool,
    out: NDArray,
) -> None:
    for i in range(len(targets)):
        x, y, z = targets[i, 0], targets[i, 1], targets[i, 2]
        fx = fy = fz = np.float32(0)
        energy = 0.0
        for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = np.uint32(indices[edge])
            dx, dy, dz = x - sources[j, 0], y - sources[j, 1], z - sources[j, 2]
            squared_distance = dx * dx + dy * dy + dz * dz
            pull = probabilities[edge] / (np.float32(1) + tail * squared_distance)
            fx += pull * dx
            fy += pull * dy
            fz += pull * dz
            if with_energy:
                minus_log_w = np.log1p(squared_distance) if tail else squared_distance
                energy += probabilities[edge] * minus_log_w
        out[i, 0] = fx
        out[i, 1] = fy
        out[i, 2] = fz
        out[i, ENERGY] = energy


def _entropy(graph: csr_array) -> float:
    return -float(xlogy(graph.data, graph.data).sum(dtype=np.float64))


class StudentObjective:
    """t-SNE's KL(P ‖ Q), with P symmetric and q_ij = w_ij / Z."""

    def __init__(self, conditional: csr_array) -> None:
        self.graph = csr_array((conditional + conditional.T) / np.float32(2 * conditional.shape[0]))
        self._entropy = _entropy(self.graph)

    def __call__(
        self, points: NDArray, exaggeration: float = 1.0, with_value: bool = True
    ) -> Evaluation:
        pull = attraction(self.graph, points, points, heavy_tail=True, with_energy=with_value)
        sums, method = repulsion(points)
        total = max(sums[:, 0].sum() - len(points), 1e-12)  # Z, without each point's own term
        gradient = 4 * exaggeration * pull[:, : points.shape[1]] - sums[:, 1:] * (4 / total)
        value = pull[:, ENERGY].sum(dtype=np.float64) + np.log(total) - self._entropy
        return Evaluation(gradient, float(value) if with_value else np.nan, method)


class PlacementObjective:
    """t-SNE's divergence for each new point alone, against a fixed layout. Gradient only."""

    def __init__(self, conditional: csr_array, layout: NDArray) -> None:
        self._graph = conditional
        self._layout = layout

    def __call__(
        self, points: NDArray, exaggeration: float = 1.0, with_value: bool = True
    ) -> Evaluation:
        pull = attraction(self._graph, points, self._layout, heavy_tail=True, with_energy=False)
        sums = by_tree(self._layout, targets=points)
        gradient = 2 * (exaggeration * pull[:, : points.shape[1]] - sums[:, 1:] / sums[:, :1])
        return Evaluation(gradient, np.nan, "Barnes–Hut")


class GaussianObjective:
    """Hinton and Roweis's Σ_i KL(P_i ‖ Q_i), with q(j|i) = exp(-d²) / Z_i."""

    def __init__(self, conditional: csr_array, method: str = "fgt") -> None:
        self.graph = csr_array(conditional + conditional.T)
        self._method = method
        self._entropy = _entropy(conditional)

    def __call__(
        self, points: NDArray, exaggeration: float = 1.0, with_value: bool = True
    ) -> Evaluation:
        points = points - points.mean(0)
        pull = attraction(self.graph, points, points, heavy_tail=False, with_energy=with_value)
        with progress.unlisted():
            push, log_totals, method = self._repulsion(points)
        value = pull[:, ENERGY].sum(dtype=np.float64) / 2 + log_totals.sum() - self._entropy
        gradient = 2 * (exaggeration * pull[:, : points.shape[1]] - push)
        return Evaluation(gradient, float(value) if with_value else np.nan, method)

    def _repulsion(self, points: NDArray) -> tuple[NDArray, NDArray, str]:
        """Σ_j (q(j|i) + q(i|j)) (y_i - y_j) by two Gauss transforms, log Z, and the method."""
        gauss = KernelOperator(
            points,
            _SNE_KERNEL,
            method=self._method,
            tolerance=_SNE_TOLERANCE,
            columns=points.shape[1] + 1,
        )
        weights = np.column_stack([np.ones(len(points)), points])
        sums = gauss @ weights
        totals = sums[:, :1] - 1  # Z, without the point's own term
        isolated = totals < _ISOLATED
        inverse_totals = np.where(isolated, 0, 1 / np.maximum(totals, _ISOLATED))
        both_ways = sums * inverse_totals + gauss @ (weights * inverse_totals)
        push = both_ways[:, :1] * points - both_ways[:, 1:]
        log_totals = np.log(np.maximum(totals[:, 0], _ISOLATED))

        isolated_rows = np.flatnonzero(isolated)
        for part in spans(len(isolated_rows), _EXACT_VALUES // len(points)):
            rows = isolated_rows[part]
            q, log_totals[rows] = _exact_conditionals(points, rows)
            push[rows] += points[rows] - q @ points
            push += q.sum(0)[:, None] * points - q.T @ points[rows]
            progress.checkpoint()
        return push, log_totals, gauss.description


def _exact_conditionals(points: NDArray, rows: NDArray) -> tuple[NDArray, NDArray]:
    """SNE's q(j|i) and log Z_i for these rows, in logarithms so that Z cannot underflow."""
    logs = -cdist(points[rows], points, "sqeuclidean")
    logs[np.arange(len(rows)), rows] = -np.inf
    log_totals = logsumexp(logs, axis=1)
    return np.exp(np.maximum(logs - log_totals[:, None], -100)), log_totals
