"""Each row's neighbours as probabilities of a given perplexity."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kernelscope.core.native import in_parallel, spans
from kernelscope.core.notices import Notice


def usable_perplexity(asked: float, rows: int) -> tuple[float, list[Notice]]:
    limit = max(1.0, (rows - 1) / 3)
    if asked <= limit:
        return asked, []
    text = f"Perplexity {asked:g} is too high for {rows} distinct rows, so {limit:.3g} was used."
    return limit, [Notice("warning", "perplexity-lowered", text)]


def conditional(found: NDArray, gaps: NDArray, perplexity: float, columns: int) -> csr_array:
    """p(j|i) ∝ exp(-β_i gap), with β_i by Newton's method on log β, safeguarded by bisection."""
    shares = np.empty(gaps.shape, np.float32)

    def calibrate(part: slice) -> None:
        t = gaps[part] - gaps[part, :1]
        t /= np.maximum(t.mean(1, keepdims=True), 1e-300)
        low, high, log_beta = (np.full((len(t), 1), value) for value in (-20.0, 60.0, 1.0))
        for _ in range(60):
            energy = np.minimum(np.exp(log_beta) * t, 80)
            p = np.exp(-energy)
            total = p.sum(1, keepdims=True)
            p /= total
            mean = (p * energy).sum(1, keepdims=True)
            excess = np.log(total) + mean - np.log(perplexity)
            if ((np.abs(excess) < 1e-5) | (high - low < 1e-3)).all():
                break
            low, high = np.where(excess > 0, log_beta, low), np.where(excess > 0, high, log_beta)
            newton = log_beta + excess / np.maximum(
                (p * (energy - mean) ** 2).sum(1, keepdims=True), 1e-12
            )
            log_beta = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        shares[part] = p

    in_parallel(calibrate, spans(len(gaps), 400))
    starts = np.arange(len(found) + 1) * found.shape[1]
    return csr_array((shares.ravel(), found.ravel(), starts), (len(found), columns))


def nearest_only(graph: csr_array, count: int = 10) -> csr_array:
    """The symmetric graph of each row's likeliest neighbours, which rarely cross a fold."""
    n = graph.shape[0]
    shares, found = graph.data.reshape(n, -1), graph.indices.reshape(n, -1)
    kept = np.argsort(-shares, axis=1, kind="stable")[:, :count]
    links = (
        np.ones(kept.size),
        np.take_along_axis(found, kept, 1).ravel(),
        np.arange(n + 1) * kept.shape[1],
    )
    return csr_array(csr_array(links, (n, n)) + csr_array(links, (n, n)).T)
