"""Information geometry metric learning, in full and on a small basis (Wang, Hu and Wang)."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from kernelscope.core import progress
from kernelscope.core.checks import check_integer, check_number
from kernelscope.metric_learning.base import MetricLearner, require_narrow, seed_of
from kernelscope.metric_learning.factor import (
    DenseFactor,
    SubspaceFactor,
    class_means,
    inverse_root,
    row_space,
)

_DEPENDENT = 1e-10  # a direction with less than this share of the largest singular value is dropped


def igml_rows(rows: NDArray, classes: NDArray, smoothing: float) -> NDArray:
    """G with GᵀG = Xᵀ (K + λI)⁻¹ X, where K is 1 within a class and 0 across."""
    means, sizes = class_means(rows, classes)
    centres = means * np.sqrt(sizes / (smoothing + sizes))[:, None]
    return np.vstack([(rows - means[classes]) / np.sqrt(smoothing), centres])


def _igml_root(rows: NDArray, classes: NDArray, smoothing: float) -> NDArray:
    """L, with LᵀL the IGML metric."""
    smoothing = check_number("smoothing", smoothing, low=1e-100, high=1e100)
    scatter = igml_rows(rows, classes, smoothing)
    space = row_space(scatter)
    return inverse_root(scatter @ space) @ space.T


class IGML(MetricLearner):
    """Information geometry metric learning, which whitens the rows within their classes.

    A = λ (Σ_c s_c [Σ_c + λ m_c m_cᵀ / (λ + s_c)])⁻¹, for classes of size s_c, mean m_c and
    covariance Σ_c. Directions in which the rows do not vary get no weight. It takes at most
    5,000 columns.

    Parameters
    ----------
    smoothing : float, default 1.0
        λ, which is added to the diagonal of the same-class kernel.
    n_components : int, optional
        Keep only this many principal axes of the learned space.

    Attributes
    ----------
    components_ : ndarray of shape (dimensions, columns)
        L, with the metric A = LᵀL.
    description_ : str
        What was learned, in a line.
    notices_ : list of Notice
        Lesser problems, such as a class of one row.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> y = np.arange(60) % 2
    >>> X = np.random.default_rng(0).uniform(-1, 1, (60, 4))
    >>> X[:, 0] = y + 0.05 * X[:, 0]  # only this column parts the classes
    >>> learner = ks.IGML().fit(X, y)
    >>> metric = learner.components_.T @ learner.components_
    >>> int(metric.diagonal().argmax())
    0
    """

    def __init__(self, smoothing: float = 1.0, n_components: int | None = None) -> None:
        self.smoothing = smoothing
        self.n_components = n_components

    def _learn(self, rows: NDArray, classes: NDArray, groups: NDArray | None) -> DenseFactor:
        require_narrow("IGML", rows)
        with progress.stage("IGML", "In closed form"):
            return DenseFactor(_igml_root(rows, classes, self.smoothing))


def _centres(rows: NDArray, count: int, seed: int) -> NDArray:
    if count == 1:
        return rows.mean(0, keepdims=True)
    if count >= len(rows):
        return rows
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
        each, left_over = divmod(count, len(present))  # the largest classes get one more
        by_class = []
        for place, code in enumerate(present):
            share = each + 1 if place < left_over else each
            by_class.append(_centres(rows[classes == code], share, seed))
        centres = np.vstack(by_class)
    _, values, axes = np.linalg.svd(centres, full_matrices=False)
    return axes[values > _DEPENDENT * values[0]].T


class EIGML(MetricLearner):
    """Efficient IGML, for wide tables: it reshapes only a small basis of cluster centres.

    A = I + U (S - I) Uᵀ, with S the IGML metric of X U. It takes O(n d k) time, and makes no
    d×d matrix unless `components_` is read.

    Parameters
    ----------
    n_basis : int, default 20
        k, the number of cluster centres that span U.
    smoothing : float, default 1.0
        λ, as for `IGML`.
    normalise : bool, default True
        Scale S to a smallest eigenvalue of 1. S shrinks like 1/n while I does not, so the
        formula as published erases the subspace.
    n_components : int, optional
        Keep only this many principal axes of the learned space.
    random_state : int, RandomState or None, default 0
        Seeds the clustering.

    Attributes
    ----------
    components_ : ndarray of shape (dimensions, columns)
        L, with the metric A = LᵀL.
    basis_ : ndarray of shape (columns, k)
        U, with orthonormal columns. Dependent centres leave it fewer than `n_basis`.
    factor_ : ndarray of shape (k, k)
        The matrix whose Gram matrix is S.
    description_ : str
        What was learned, in a line.
    notices_ : list of Notice
        Lesser problems, such as a class of one row.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> y = np.arange(60) % 2
    >>> X = np.random.default_rng(0).uniform(-1, 1, (60, 4))
    >>> X[:, 0] = y + 0.05 * X[:, 0]  # only this column parts the classes
    >>> learner = ks.EIGML(n_basis=2).fit(X, y)
    >>> learner.basis_.shape, learner.transform(X).shape
    ((4, 2), (60, 4))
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
        count = check_integer("n_basis", self.n_basis)
        with progress.stage("EIGML", f"A basis of {count} cluster centres"):
            basis = cluster_basis(rows, classes, count, seed=seed_of(self.random_state))
            factor = np.empty((0, 0))
            if basis.size:
                root = _igml_root(rows @ basis, classes, self.smoothing)
                _, values, axes = np.linalg.svd(root, full_matrices=False)
                if self.normalise:
                    values = values / values[-1]
                factor = (axes.T * values) @ axes
        self.basis_ = basis
        self.factor_ = factor
        self.description_ = f"EIGML on {basis.shape[1]} basis vectors"
        return SubspaceFactor(np.ones(rows.shape[1]), basis, factor)
