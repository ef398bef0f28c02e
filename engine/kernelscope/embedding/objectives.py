"""The KL divergences of t-SNE and SNE, and their gradients."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, xlogy

from kernelscope.core import progress
from kernelscope.core.native import compiled, spans
from kernelscope.embedding.attraction import ENERGY, Attraction
from kernelscope.embedding.repulsion import by_tree, repulsion
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.operator import KernelOperator

_SNE_KERNEL = Gaussian(0.5**0.5)
_SNE_TOLERANCE = 1e-6
_ISOLATED = 0.02  # a Z below this is too small for the transform's absolute error
_EXACT_VALUES = 1_000_000  # distances of isolated points that are held at a time


class Evaluation(NamedTuple):
    gradient: NDArray
    divergence: float  # NaN unless asked for
    method: str  # how the repulsion was summed


def _entropy(graph: csr_array) -> float:
    return -float(xlogy(graph.data, graph.data).sum(dtype=np.float64))


class StudentObjective:
    """t-SNE's KL(P ‖ Q), with P symmetric and q_ij = w_ij / Z."""

    def __init__(self, conditional: csr_array) -> None:
        graph = csr_array(conditional + conditional.T)
        graph.data /= 2 * conditional.shape[0]
        self._attraction = Attraction(graph, heavy_tail=True)
        self._entropy = _entropy(graph)

    def __call__(
        self, points: NDArray, exaggeration: float = 1.0, with_value: bool = True
    ) -> Evaluation:
        repelled = []
        pull = self._attraction(
            points, with_energy=with_value, meanwhile=lambda: repelled.append(repulsion(points))
        )
        sums, method = repelled[0]
        total = max(sums[:, 0].sum() - len(points), 1e-12)  # Z, without each point's own term
        gradient = _student_gradient(pull, sums, float(exaggeration), total)
        if not with_value:
            return Evaluation(gradient, np.nan, method)
        value = pull[:, ENERGY].sum(dtype=np.float64) + np.log(total) - self._entropy
        return Evaluation(gradient, float(value), method)


@compiled
def _student_gradient(pull: NDArray, sums: NDArray, exaggeration: float, total: float) -> NDArray:
    """Compiled, since numpy is slow along rows of two or three numbers."""
    gradient = np.empty((len(sums), sums.shape[1] - 1))
    push_scale = 1 / total
    for i in range(len(gradient)):
        for k in range(gradient.shape[1]):
            gradient[i, k] = 4 * (exaggeration * pull[i, k] - push_scale * sums[i, 1 + k])
    return gradient


class PlacementObjective:
    """t-SNE's divergence for each new point alone, against a fixed layout. Gradient only."""

    def __init__(self, conditional: csr_array, layout: NDArray) -> None:
        self._attraction = Attraction(conditional, heavy_tail=True)
        self._layout = layout

    def __call__(
        self, points: NDArray, exaggeration: float = 1.0, with_value: bool = True
    ) -> Evaluation:
        pull = self._attraction(points, self._layout, with_energy=False)
        sums = by_tree(self._layout, targets=points)
        gradient = 2 * (exaggeration * pull[:, : points.shape[1]] - sums[:, 1:] / sums[:, :1])
        return Evaluation(gradient, np.nan, "Barnes–Hut")


class GaussianObjective:
    """Hinton and Roweis's Σ_i KL(P_i ‖ Q_i), with q(j|i) = exp(-d²) / Z_i."""

    def __init__(self, conditional: csr_array, method: str = "fgt") -> None:
        self._attraction = Attraction(csr_array(conditional + conditional.T), heavy_tail=False)
        self._method = method
        self._entropy = _entropy(conditional)

    def __call__(
        self, points: NDArray, exaggeration: float = 1.0, with_value: bool = True
    ) -> Evaluation:
        points = points - points.mean(0)
        pull = self._attraction(points, with_energy=with_value)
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
