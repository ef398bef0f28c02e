"""SNE's gradient beside our direct sum, and its unrolling of scikit-learn's generated sheets."""

import numpy as np
from common import parser, row, seconds
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.datasets import make_s_curve, make_swiss_roll

import kernelscope as ks
from kernelscope.embedding.affinities import conditional
from kernelscope.embedding.objectives import GaussianObjective
from kernelscope.embedding.quality import quality
from kernelscope.numerics.neighbours import nearest

PERPLEXITY = 30
SNE_KERNEL = ks.Gaussian(0.5**0.5)  # exp(-d²)


def exact_sne_gradient(p: csr_array, y: NDArray, rows: NDArray) -> NDArray:
    kernel = ks.KernelOperator(y, SNE_KERNEL, method="direct", tolerance=1e-12)
    totals = kernel @ np.ones(len(y)) - 1
    w = SNE_KERNEL(y[rows], y)
    pull = (p + p.T)[rows].toarray() - w / totals[rows, None] - w / totals
    return 2 * (pull.sum(1)[:, None] * y[rows] - pull @ y)


def sne_gradient() -> None:
    points, angles = make_swiss_roll(50_000, random_state=0)
    neighbours, squared_distances = nearest(points, 3 * PERPLEXITY)
    p = conditional(neighbours, squared_distances, PERPLEXITY, len(points))
    unrolled = np.column_stack([angles**2 / 2, points[:, 1]]) * 2.2
    y = unrolled + np.random.default_rng(0).normal(0, 0.1, unrolled.shape)
    fast = GaussianObjective(p)
    direct = GaussianObjective(p, method="direct")
    exact = exact_sne_gradient(p, y, rows=np.arange(500))
    error = np.linalg.norm(fast(y).gradient[:500] - exact) / np.linalg.norm(exact)
    fast_time = seconds(lambda: fast(y, exaggeration=1, with_value=False), repeats=5)
    direct_time = seconds(lambda: direct(y, exaggeration=1, with_value=False))
    speedup = direct_time / fast_time
    row(
        "SNE's gradient, 50,000 points",
        f"{fast_time:.3f} s against {direct_time:.1f} s by our direct sum: {speedup:.0f}×, "
        f"error {error:.0e}",
    )


def sne_unrolling() -> None:
    for make in (make_s_curve, make_swiss_roll):
        points, _ = make(2000, random_state=0)
        layout = ks.SNE().fit_transform(points)
        trust = quality(points, layout, count=10, sample=2000).trustworthiness
        row(f"SNE, {make.__name__}", f"trustworthiness {trust:.4f}")


def main() -> None:
    parser(__doc__).parse_args()
    sne_gradient()
    sne_unrolling()


if __name__ == "__main__":
    main()
