"""The covariance of the Gaussian process: several kernels, each weighed by the labels' evidence."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from kernelscope.core import progress

# The amplitudes that are expected before any label, in the order of `Covariance.kernels`, and
# the noise. They and the rest were tuned on the tables and pictures of docs/benchmarks.md, with
# other draws than it has.
_PRIOR = np.array([0.35, 0.1, 0.3, 0.1, 0.1, 0.15])
_PRIOR_STRENGTH = 1.0  # in labels
_EVIDENCE_STEPS = 8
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
    amplitudes: NDArray[np.float64]  # of each kernel, and last of the noise
    relevance: NDArray[np.float32]  # a factor for each column

    @property
    def noise(self) -> float:
        return float(self.amplitudes[-1])

    def kernels(self, some: Places, others: Places) -> list[NDArray[np.float32]]:
        """A local and a linear kernel on the columns and on the graph; one on relevant columns."""
        local, linear = _local_and_linear(some.scaled, others.scaled)
        graph_local, graph_linear = _local_and_linear(some.diffused, others.diffused)
        relevant = local
        if np.ptp(self.relevance) > 0:
            relevant, _ = _local_and_linear(
                some.scaled * self.relevance, others.scaled * self.relevance
            )
        return [local, linear, graph_local, graph_linear, relevant]

    def between(self, some: Places, others: Places) -> NDArray[np.float32]:
        """Without the noise."""
        total = np.zeros((len(some.scaled), len(others.scaled)), np.float32)
        for amplitude, kernel in zip(self.amplitudes[:-1], self.kernels(some, others), strict=True):
            total += np.float32(amplitude) * kernel
        return total


def _local_and_linear(some: NDArray, others: NDArray) -> tuple[NDArray, NDArray]:
    """exp(-distance), and the inner product."""
    products = some @ others.T
    values = -2 * products
    values += np.einsum("ij,ij->i", some, some)[:, None]
    values += np.einsum("ij,ij->i", others, others)
    np.sqrt(np.maximum(values, 0, out=values) + _FLOOR, out=values)
    return np.exp(np.negative(values, out=values), out=values), products


def prior_covariance(columns: int) -> Covariance:
    return Covariance(_PRIOR, np.ones(columns, np.float32))


def targets_of(codes: NDArray, classes: int) -> NDArray[np.float64]:
    """A column for each class, centred so that a row far from all labels favours none."""
    return (codes[:, None] == np.arange(classes)) - 1 / classes


def by_evidence(places: Places, codes: NDArray, relevance: NDArray[np.float32]) -> Covariance:
    """The most probable amplitudes, by MacKay's fixed point under a gamma prior."""
    classes = codes.max() + 1
    targets = targets_of(codes, classes) * np.sqrt(classes)  # of unit variance
    kernels = Covariance(_PRIOR, relevance).kernels(places, places)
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
