"""The covariance of the Gaussian process: several kernels, each weighed by the labels' evidence."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from kernelscope.core import progress
from kernelscope.core.native import compiled

# The constants of this package were tuned on the tables and pictures of docs/benchmarks.md, with
# other draws than it has. These are the amplitudes that are expected before any label.
_PRIOR = np.array([0.45, 0.5, 0.15, 0.1, 0.1, 0.07])
_PRIOR_STRENGTH = 0.5  # in labels
_EVIDENCE_STEPS = 10
_LEAST_NOISE = 0.01
_FLOOR = np.float32(1e-3)  # added to squared distances, whose root would magnify rounding near 0
_FALSE_RELEVANCE = 0.1  # the chance that some column of pure noise is found relevant
_PRIOR_ROWS = 2  # of average spread, which are added to each column's spread within classes


class Places(NamedTuple):
    """Rows as the kernels see them."""

    scaled: NDArray[np.float32]
    diffused: NDArray[np.float32]

    def at(self, rows: NDArray | slice) -> "Places":
        return Places(self.scaled[rows], self.diffused[rows])


class Covariance(NamedTuple):
    """A local and a linear kernel on the scaled rows, the same two on the diffused rows, a local
    kernel on the relevant columns, and noise."""

    amplitudes: NDArray[np.float64]  # of those six
    relevance: NDArray[np.float32]  # a factor for each column

    @property
    def noise(self) -> float:
        return float(self.amplitudes[-1])

    def between(self, some: Places, others: Places) -> NDArray[np.float32]:
        """Without the noise."""
        local, linear, graph_local, graph_linear, relevant, _ = self.amplitudes
        total = np.zeros((len(some.scaled), len(others.scaled)), np.float32)
        if np.ptp(self.relevance) == 0:
            local += relevant
        else:
            factors = self.relevance
            _add_kernels(total, some.scaled * factors, others.scaled * factors, relevant, linear=0)
        _add_kernels(total, some.scaled, others.scaled, local, linear)
        _add_kernels(total, some.diffused, others.diffused, graph_local, graph_linear)
        return total


def _add_kernels(
    total: NDArray, some: NDArray, others: NDArray, local: float, linear: float
) -> None:
    if local or linear:
        norms = np.einsum("ij,ij->i", some, some) + _FLOOR
        other_norms = np.einsum("ij,ij->i", others, others)
        _add_terms(
            total, some @ others.T, norms, other_norms, np.float32(local), np.float32(linear)
        )


@compiled
def _add_terms(
    total: NDArray,
    products: NDArray,
    norms: NDArray,
    other_norms: NDArray,
    local: np.float32,
    linear: np.float32,
) -> None:
    """Add local · (1 + distance/4)⁻⁴ + linear · product.

    The first is a mixture of Laplace kernels, near exp(-distance) and several times as quick.
    """
    four = np.float32(4)
    for i in range(total.shape[0]):
        for j in range(total.shape[1]):
            product = products[i, j]
            distance = np.sqrt(abs(norms[i] + other_norms[j] - product - product))
            root = four / (four + distance)
            total[i, j] += local * (root * root) * (root * root) + linear * product


def prior_covariance(columns: int) -> Covariance:
    return Covariance(_PRIOR, np.ones(columns, np.float32))


def targets_of(codes: NDArray, classes: int) -> NDArray[np.float64]:
    """A column for each class, centred so that a row far from all labels favours none."""
    return (codes[:, None] == np.arange(classes)) - 1 / classes


def by_evidence(places: Places, codes: NDArray, relevance: NDArray[np.float32]) -> Covariance:
    """The most probable amplitudes, by MacKay's fixed point under a gamma prior."""
    classes = codes.max() + 1
    targets = targets_of(codes, classes) * np.sqrt(classes)  # of unit variance
    alone = np.eye(len(_PRIOR))[:-1]
    kernels = [Covariance(amplitudes, relevance).between(places, places) for amplitudes in alone]
    stack = np.array([*kernels, np.eye(len(codes))], dtype=float)
    amplitudes = _PRIOR
    for _ in range(_EVIDENCE_STEPS):
        progress.checkpoint()
        inverse = np.linalg.inv(np.tensordot(amplitudes, stack, axes=1))
        weights = inverse @ targets
        explained = amplitudes * np.tensordot(stack, weights @ weights.T)
        expected = amplitudes * np.tensordot(stack, inverse) * (classes - 1)
        amplitudes = amplitudes * (
            (explained + _PRIOR_STRENGTH) / (expected + _PRIOR_STRENGTH * amplitudes / _PRIOR)
        )
        amplitudes[-1] = max(amplitudes[-1], _LEAST_NOISE)
    return Covariance(amplitudes, relevance)


def column_relevance(rows: NDArray, codes: NDArray, look: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Above 1 for columns whose F statistic is too large for chance. A look counts as one."""
    sizes = np.bincount(codes)
    means = np.array([rows[codes == code].mean(0, dtype=float) for code in range(len(sizes))])
    between = sizes @ np.square(means - sizes @ means / len(rows)) / (len(sizes) - 1)
    freedom = len(rows) - len(sizes) + _PRIOR_ROWS
    squares = np.square(rows - means.astype(np.float32)[codes]).sum(0, dtype=float)
    within = (squares + _PRIOR_ROWS / rows.shape[1]) / freedom
    by_chance = special.fdtri(len(sizes) - 1, freedom, 1 - _FALSE_RELEVANCE / rows.shape[1])
    weights = 1 + np.maximum(between / within - by_chance, 0)
    if look.any():
        weights[look] = weights[look].mean()
    variances = rows.var(0, dtype=float)
    if variances.any():  # keep the rows' spread
        weights /= np.average(weights, weights=variances)
    return np.sqrt(weights).astype(np.float32)
