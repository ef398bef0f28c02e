"""The direct Gaussian sum against blocked float32 numpy."""

import numpy as np
from common import row, seconds
from numpy.typing import NDArray

import kernelscope as ks

BLOCK_SIZES = (256, 512, 1024, 2048, 4096)
TRIAL_POINTS = 16_384  # on which numpy's best block size is found


def blocked_numpy(points: NDArray, weights: NDArray, block: int) -> NDArray:
    """Width 1. One matrix product gives the exponents, so numpy makes only two passes a tile."""
    x = points.astype(np.float32)
    q = weights.astype(np.float32)
    minus_half_norms = -0.5 * (x * x).sum(1, keepdims=True)
    ones = np.ones((len(x), 1), np.float32)
    left = np.hstack([x, minus_half_norms, ones])
    right = np.hstack([x, ones, minus_half_norms])
    sums = np.zeros(len(x))
    for i in range(0, len(x), block):
        for j in range(0, len(x), block):
            tile = left[i : i + block] @ right[j : j + block].T
            sums[i : i + block] += np.exp(tile, out=tile) @ q[j : j + block]
    return sums


def ours(points: NDArray, weights: NDArray) -> NDArray:
    return ks.KernelOperator(points, ks.Gaussian(1.0), method="direct") @ weights


def best_block(points: NDArray, weights: NDArray) -> int:
    return min(BLOCK_SIZES, key=lambda block: seconds(blocked_numpy, points, weights, block))


def main() -> None:
    random = np.random.default_rng(0)
    points = random.standard_normal((50_000, 5))
    weights = random.standard_normal(50_000)
    block = best_block(points[:TRIAL_POINTS], weights[:TRIAL_POINTS])
    difference = np.abs(ours(points, weights) - blocked_numpy(points, weights, block)).max()
    assert difference < 1e-6 * np.abs(weights).sum()
    our_time = seconds(ours, points, weights, repeats=3)
    peer_time = seconds(blocked_numpy, points, weights, block, repeats=3)
    speedup = peer_time / our_time
    row(
        "Direct sum, 50,000 points in 5-D",
        f"{our_time:.2f} s against {peer_time:.2f} s (best block, {block}): {speedup:.1f}×",
    )


if __name__ == "__main__":
    main()
