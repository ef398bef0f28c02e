"""Information geometry metric learning, in full and on a small basis (Wang, Hu and Wang)."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from kernelscope.core import progress
from kernelscope.core.settings import COUNT, Number
from kernelscope.metric_learning.base import MetricLearner, require_narrow, seed_of
from kernelscope.metric_learning.factor import (
    DenseFactor,
    SubspaceFactor,
    class_means,
    inverse_root,
    row_space,
)

_SMOOTHING = Number("", "", 1e-100, 1e100)


def igml_rows(rows: NDArray, classes: NDArray, smoothing: float) -> NDArray:
    """G with GᵀG = Xᵀ (K + λI)⁻¹ X, where K is 1 within a class and 0 across."""
    means, sizes = class_means(rows, classes)
    centres = means * np.sqrt(sizes / (smoothing + sizes))[:, None]
    return np.vstack([(rows - means[classes]) / np.sqrt(smoothing), centres])


def _igml_root(rows: NDArray, classes: NDArray, smoothing: float) -> NDArray:
    scatter = igml_rows(rows, classes, _SMOOTHING.checked("smoothing", smoothing))
    space = row_space(scatter)
    return inverse_root(scatter @ space) @ space.T


class IGML(MetricLearner):
    """A = λ (Σ_c s_c [Σ_c + λ m_c m_cᵀ / (λ + s_c)])⁻¹, with λ = `smoothing`.

    Directions in which the rows do not vary get no weight.
    """

    def __init__(self, smoothing: float = 1.0, n_components: int | None = None) -> None:
        self.smoothing = smoothing
        self.n_components = n_components

    def _learn(self, rows: NDArray, classes: NDArray, groups: NDArray | None) -> DenseFactor:
        require_narrow("IGML", rows)
        with progress.stage("IGML", "In closed form"):
            return DenseFactor(_igml_root(rows, classes, self.smoothing))


def _centres(rows: NDArray, count: int, seed: int) -> NDArray:
    if count == 1 or count >= len(rows):
        return rows.mean(0, keepdims=True) if count == 1 else rows
    with warnings.catch_warnings(action="ignore"):  # of fewer distinct rows than centres
        model = KMeans(count, n_init=1, max_iter=20, random_state=seed, copy_x=False).fit(rows)
    progress.checkpoint()
    return model.cluster_centers_


def cluster_basis(rows: NDArray, classes: NDArray, count: int, seed: int) -> NDArray:
    """An orthonormal basis of `count` centres: of each class's rows, or of the class means."""
    means, sizes = class_means(rows, classes)
    present = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if len(present) > count:
        centres = _centres(means[present], count, seed)
    else:
        shares = count // len(present) + (np.arange(len(present)) < count % len(present))
        parts = zip(present, shares.tolist(), strict=True)
        centres = np.vstack([_centres(rows[classes == c], share, seed) for c, share in parts])
    _, values, axes = np.linalg.svd(centres, full_matrices=False)
    return axes[values > 1e-10 * values[0]].T


class EIGML(MetricLearner):
    """A = I + U (S - I) Uᵀ, with S the IGML metric of X U. O(n d k) time, and no d×d matrix.

    S shrinks like 1/n while I does not, so as printed the formula erases the subspace. With
    `normalise`, S is scaled to a smallest eigenvalue of 1. Fitted: `basis_` (U) and `factor_`,
    whose Gram matrix is S.
    """

    def __init__(
        self,
        n_basis: int = 20,
        smoothing: float = 1.0,
        normalise: bool = True,
        n_components: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_basis = n_basis
        self.smoothing = smoothing
        self.normalise = normalise
        self.n_components = n_components
        self.random_state = random_state

    def _learn(self, rows: NDArray, classes: NDArray, groups: NDArray | None) -> SubspaceFactor:
        count = int(COUNT.checked("n_basis", self.n_basis))
        with progress.stage("EIGML", f"A basis of {count} cluster centres"):
            basis = cluster_basis(rows, classes, count, seed_of(self.random_state))
            factor = np.empty((0, 0))
            if basis.size:
                root = _igml_root(rows @ basis, classes, self.smoothing)
                _, values, axes = np.linalg.svd(root, full_matrices=False)
                factor = axes.T * (values / values[-1] if self.normalise else values) @ axes
        self.basis_, self.factor_ = basis, factor
        self.description_ = f"EIGML on {basis.shape[1]} basis vectors"
        return SubspaceFactor(np.ones(rows.shape[1]), basis, factor)
