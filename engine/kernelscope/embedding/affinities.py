"""Each row's neighbours as probabilities of a given perplexity."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kernelscope.core.native import in_parallel, spans
from kernelscope.core.notices import Notice

_LOWEST_LOG_BETA = -20.0
_HIGHEST_LOG_BETA = 60.0
_LARGEST_ENERGY = 80  # exp(-80) is still a normal float32
_MOST_STEPS = 60
_ENTROPY_TOLERANCE = 1e-5
_NARROWEST_BRACKET = 1e-3  # ends the search where tied neighbours put the perplexity out of reach
_PART_ROWS = 400  # calibrated together

# With a third of very few rows, each would see only its nearest, and such pairs fall on one spot.
_SMALL_TABLE_PERPLEXITY = 3.0
_SMALL_TABLE_SHARE = 0.85  # of the other rows, at most


def usable_perplexity(
    asked: float | None, *, usual: float, rows: int
) -> tuple[float, list[Notice]]:
    others = rows - 1
    limit = max(1.0, others / 3, min(_SMALL_TABLE_PERPLEXITY, _SMALL_TABLE_SHARE * others))
    if asked is None and usual > limit:
        text = f"The automatic perplexity is {limit:.3g}, for {rows} distinct rows."
        return limit, [Notice("info", "perplexity-automatic", text)]
    if asked is None:
        return usual, []
    if asked <= limit:
        return asked, []
    text = f"Perplexity {asked:g} is too high for {rows} distinct rows, so {limit:.3g} was used."
    # An estimator that was left at its default asks for the usual one, which is no mistake.
    return limit, [Notice("info" if asked == usual else "warning", "perplexity-lowered", text)]


def conditional(
    indices: NDArray, squared_distances: NDArray, perplexity: float, columns: int
) -> csr_array:
    """p(j|i) ∝ exp(-β_i d²) over each row's neighbours, which come nearest first."""
    probabilities = np.empty(squared_distances.shape, np.float32)

    def calibrate(part: slice) -> None:
        probabilities[part] = _calibrated(squared_distances[part], perplexity)

    in_parallel(calibrate, spans(len(squared_distances), _PART_ROWS))
    row_starts = np.arange(len(indices) + 1) * indices.shape[1]
    return csr_array(
        (probabilities.ravel(), indices.ravel(), row_starts), shape=(len(indices), columns)
    )


def _calibrated(squared_distances: NDArray, perplexity: float) -> NDArray:
    """Each row's probabilities. Newton's method finds log β, safeguarded by bisection."""
    scaled = squared_distances - squared_distances[:, :1]
    scaled /= np.maximum(scaled.mean(1, keepdims=True), 1e-300)
    low = np.full((len(scaled), 1), _LOWEST_LOG_BETA)
    high = np.full_like(low, _HIGHEST_LOG_BETA)
    log_beta = np.ones_like(low)
    for _ in range(_MOST_STEPS):
        energy = np.minimum(np.exp(log_beta) * scaled, _LARGEST_ENERGY)
        p = np.exp(-energy)
        total = p.sum(1, keepdims=True)
        p /= total
        mean_energy = (p * energy).sum(1, keepdims=True)
        excess_entropy = np.log(total) + mean_energy - np.log(perplexity)
        done = (np.abs(excess_entropy) < _ENTROPY_TOLERANCE) | (high - low < _NARROWEST_BRACKET)
        if done.all():
            break
        low = np.where(excess_entropy > 0, log_beta, low)
        high = np.where(excess_entropy > 0, high, log_beta)
        # The entropy falls with log β at the rate of the energy's variance.
        variance = (p * (energy - mean_energy) ** 2).sum(1, keepdims=True)
        newton = log_beta + excess_entropy / np.maximum(variance, 1e-12)
        log_beta = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
    return p


def nearest_only(graph: csr_array, count: int = 10) -> csr_array:
    """The symmetric graph of each row's likeliest neighbours, which rarely cross a fold."""
    n = graph.shape[0]
    probabilities = graph.data.reshape(n, -1)
    kept = np.argsort(-probabilities, axis=1, kind="stable")[:, :count]
    indices = np.take_along_axis(graph.indices.reshape(n, -1), kept, axis=1)
    row_starts = np.arange(n + 1) * kept.shape[1]
    directed = csr_array((np.ones(kept.size), indices.ravel(), row_starts), shape=(n, n))
    return csr_array(directed + directed.T)
