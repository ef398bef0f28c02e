"""The direct Gaussian sum against blocked float32 numpy."""

import numpy as np
from common import row, seconds
from numpy.typing import NDArray

import kernelscope as ks


def blocked_numpy(points: NDArray, weights: NDArray, block: int) -> NDArray:
    """Width 1. One matrix product gives the exponents, so numpy makes only two passes a tile."""
    x, q = points.astype(np.float32), weights.astype(np.float32)
    half, ones = -0.5 * (x * x).sum(1, keepdims=True), np.ones((len(x), 1), np.float32)
    left, right = np.hstack([x, half, ones]), np.hstack([x, ones, half])
    sums = np.zeros(len(x))
    for i in range(0, len(x), block):
        for j in range(0, len(x), block):
            tile = left[i : i + block] @ right[j : j + block].T
            sums[i : i + block] += np.exp(tile, out=tile) @ q[j : j + block]
    return sums


def ours(points: NDArray, weights: NDArray) -> NDArray:
    return ks.KernelOperator(points, ks.Gaussian(1.0), method="direct") @ weights


if __name__ == "__main__":
    random = np.random.default_rng(0)
    points, weights = random.standard_normal((50_000, 5)), random.standard_normal(50_000)
    blocks = (256, 512, 1024, 2048, 4096)
    block = min(blocks, key=lambda b: seconds(blocked_numpy, points[:16384], weights[:16384], b))
    gap = np.abs(ours(points, weights) - blocked_numpy(points, weights, block)).max()
    assert gap < 1e-6 * np.abs(weights).sum()
    mine = seconds(ours, points, weights, repeats=3)
    peer = seconds(blocked_numpy, points, weights, block, repeats=3)
    measured = f"{mine:.2f} s against {peer:.2f} s (best block, {block}): {peer / mine:.1f}×"
    row("Direct sum, 50,000 points in 5-D", measured, "≥ 4×", peer >= 4 * mine)
