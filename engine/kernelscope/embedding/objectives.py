"""The KL divergences of t-SNE and SNE, and their gradients."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, xlogy

from kernelscope.core import progress
from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.embedding.repulsion import repulsion
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.operator import KernelOperator

_SNE_KERNEL = Gaussian(0.5**0.5)
_SNE_TOLERANCE = 1e-6
_ISOLATED = 0.02  # a Z below this is too small for the transform's absolute error


class Slope(NamedTuple):
    gradient: NDArray
    divergence: float  # NaN unless asked for
    method: str


def attraction(
    graph: csr_array, points: NDArray, others: NDArray, heavy_tail: bool, with_energy: bool
) -> NDArray:
    """Σ p w (y_i - y_j) in three columns, without w for SNE; then -Σ p log w."""
    here, there, out = (np.zeros((len(x), 4), np.float32) for x in (points, others, points))
    here[:, : points.shape[1]], there[:, : points.shape[1]] = points, others

    def add(part: slice) -> None:
        starts = graph.indptr[part.start : part.stop + 1]
        _attract(
            starts,
            graph.indices,
            graph.data,
            here[part],
            there,
            np.float32(heavy_tail),
            with_energy,
            out[part],
        )

    in_parallel(add, spans(len(points), max(1500, len(points) // 8)))
    return out


@compiled
def _attract(
    starts: NDArray,
    indices: NDArray,
    shares: NDArray,
    here: NDArray,
    there: NDArray,
    tail: np.float32,
    with_energy: bool,
    out: NDArray,
) -> None:
    for i in range(len(here)):
        x, y, z, energy = here[i, 0], here[i, 1], here[i, 2], 0.0
        fx = fy = fz = np.float32(0)
        for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = np.uint32(indices[at])
            u, v, s = x - there[j, 0], y - there[j, 1], z - there[j, 2]
            gap = u * u + v * v + s * s
            pull = shares[at] / (np.float32(1) + tail * gap)
            fx, fy, fz = fx + pull * u, fy + pull * v, fz + pull * s
            if with_energy:
                energy += shares[at] * (np.log1p(gap) if tail else gap)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = fx, fy, fz, energy


class StudentObjective:
    """KL(P ‖ Q), with P symmetric and q_ij = w_ij / Z."""

    def __init__(self, conditional: csr_array) -> None:
        self.graph = csr_array((conditional + conditional.T) / np.float32(2 * conditional.shape[0]))
        self._entropy = -float(xlogy(self.graph.data, self.graph.data).sum(dtype=np.float64))

    def __call__(
        self, points: NDArray, exaggeration: float = 1.0, with_value: bool = True
    ) -> Slope:
        pull, (sums, method) = (
            attraction(self.graph, points, points, True, with_value),
            repulsion(points),
        )
        total = max(sums[:, 0].sum() - len(points), 1e-12)
        gradient = 4 * exaggeration * pull[:, : points.shape[1]] - sums[:, 1:] * (4 / total)
        value = pull[:, 3].sum(dtype=np.float64) + np.log(total) - self._entropy
        return Slope(gradient, float(value) if with_value else np.nan, method)


class GaussianObjective:
    """Hinton and Roweis's Σ_i KL(P_i ‖ Q_i), with q(j|i) = exp(-d²) / Z_i."""

    def __init__(self, conditional: csr_array, method: str = "fgt") -> None:
        self.graph, self._method = csr_array(conditional + conditional.T), method
        self._entropy = -float(xlogy(conditional.data, conditional.data).sum(dtype=np.float64))

    def __call__(
        self, points: NDArray, exaggeration: float = 1.0, with_value: bool = True
    ) -> Slope:
        points = points - points.mean(0)
        pull = attraction(self.graph, points, points, False, with_value)
        with progress.unlisted():
            push, log_totals, method = self._repulsion(points)
        value = pull[:, 3].sum(dtype=np.float64) / 2 + log_totals.sum() - self._entropy
        gradient = 2 * (exaggeration * pull[:, : points.shape[1]] - push)
        return Slope(gradient, float(value) if with_value else np.nan, method)

    def _repulsion(self, points: NDArray) -> tuple[NDArray, NDArray, str]:
        """Σ_j (q(j|i) + q(i|j)) (y_i - y_j) by two Gauss transforms, and log Z."""
        gauss = KernelOperator(
            points, _SNE_KERNEL, self._method, _SNE_TOLERANCE, columns=points.shape[1] + 1
        )
        weights = np.column_stack([np.ones(len(points)), points])
        first = gauss @ weights
        totals = first[:, :1] - 1
        isolated = totals < _ISOLATED
        inverse = np.where(isolated, 0, 1 / np.maximum(totals, _ISOLATED))
        both = first * inverse + gauss @ (weights * inverse)
        push, log_totals = (
            both[:, :1] * points - both[:, 1:],
            np.log(np.maximum(totals[:, 0], _ISOLATED)),
        )
        lonely = np.flatnonzero(isolated)
        for part in spans(
            len(lonely), 1_000_000 // len(points)
        ):  # their rows exactly, in logarithms
            rows = lonely[part]
            logs = -cdist(points[rows], points, "sqeuclidean")
            logs[np.arange(len(rows)), rows] = -np.inf
            log_totals[rows] = logsumexp(logs, axis=1)
            q = np.exp(np.maximum(logs - log_totals[rows, None], -100))
            push[rows] += points[rows] - q @ points
            push += q.sum(0)[:, None] * points - q.T @ points[rows]
            progress.checkpoint()
        return push, log_totals, gauss.description
