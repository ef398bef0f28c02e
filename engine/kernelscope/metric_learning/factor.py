"""A metric A = LᵀL, held as L."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import NDArray

_BAND_ROWS = 256  # mapped at a time, to bound temporary arrays
_SPREAD_VALUES = 2_000_000  # about the most that are sampled to measure a spread
_AXES_ROWS = 20_000  # about the most that are sampled to find principal axes
_EXACT_SVD_SIZE = 300  # a matrix whose shorter side is longer may get a randomised SVD


@dataclass(frozen=True, eq=False)
class DenseFactor:
    components: NDArray[np.float64]  # L: (dimensions, columns)

    def apply(self, rows: NDArray) -> NDArray[np.float64]:
        return rows @ self.components.T

    def columns(self, which: NDArray | slice = slice(None)) -> NDArray[np.float64]:
        return self.components[:, which]

    def diagonal(self) -> NDArray[np.float64]:
        """The diagonal of A."""
        return np.square(self.components).sum(0)

    def pull_back(self, axes: NDArray) -> "DenseFactor":
        """This map, followed by a projection onto the rows of `axes`."""
        return DenseFactor(axes @ self.components)

    def times(self, scale: float) -> "DenseFactor":
        return DenseFactor(self.components * scale)


@dataclass(frozen=True, eq=False)
class SubspaceFactor:
    """L = (I + U (F - I) Uᵀ) diag(weights), in memory that grows in step with the columns."""

    weights: NDArray[np.float64]
    basis: NDArray[np.float64]  # U: (columns, k), orthonormal
    factor: NDArray[np.float64]  # F: (k, k)

    @classmethod
    def diagonal_only(cls, weights: NDArray) -> "SubspaceFactor":
        return cls(weights, np.empty((len(weights), 0)), np.empty((0, 0)))

    @property
    def _change(self) -> NDArray:
        return self.factor - np.eye(len(self.factor))

    def apply(self, rows: NDArray) -> NDArray[np.float64]:
        out = rows * self.weights
        if not len(self.factor):
            return out
        for start in range(0, len(out), _BAND_ROWS):
            band = out[start : start + _BAND_ROWS]
            band += band @ self.basis @ self._change.T @ self.basis.T
        return out

    def columns(self, which: NDArray | slice = slice(None)) -> NDArray[np.float64]:
        places = np.arange(len(self.weights))[which]
        out = self.basis @ self._change @ self.basis[places].T
        out[places, np.arange(len(places))] += 1
        return out * self.weights[places]

    def diagonal(self) -> NDArray[np.float64]:
        inside = np.square(self.basis @ self.factor.T).sum(1) - np.square(self.basis).sum(1)
        return self.weights**2 * (1 + inside)

    def pull_back(self, axes: NDArray) -> DenseFactor:
        return DenseFactor((axes + axes @ self.basis @ self._change @ self.basis.T) * self.weights)

    def times(self, scale: float) -> "SubspaceFactor":
        return SubspaceFactor(self.weights * scale, self.basis, self.factor)


Factor = DenseFactor | SubspaceFactor


def keeping_spread(factor: Factor, rows: NDArray) -> Factor:
    """The factor, scaled to keep the rows' total variance. Only ratios of distances matter."""
    sample = rows[:: 1 + rows.size // _SPREAD_VALUES]
    before, after = (np.linalg.norm(x - x.mean(0)) for x in (sample, factor.apply(sample)))
    return factor.times(float(before / after) if before and after else 1.0)


def class_means(rows: NDArray, classes: NDArray) -> tuple[NDArray, NDArray]:
    """The mean row and the size of each class, by its code."""
    sizes = np.bincount(classes)
    members = scipy.sparse.csr_array((1 / sizes[classes], (classes, np.arange(len(classes)))))
    return members @ rows, sizes


def peak_signs(axes: NDArray) -> NDArray:
    """The sign of each row's largest entry. Multiplying by it makes an SVD's signs repeatable."""
    return np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(1)])


def principal_axes(rows: NDArray, count: int) -> NDArray[np.float64]:
    """Up to `count` unit rows, by falling variance, with repeatable signs."""
    rows = rows[:: 1 + len(rows) // _AXES_ROWS]
    centred = rows - rows.mean(0)
    centred /= np.abs(centred).max() or 1
    if min(centred.shape) > max(_EXACT_SVD_SIZE, 4 * count):
        from sklearn.utils.extmath import randomized_svd

        axes = randomized_svd(centred, count, random_state=0)[2]
    else:
        axes = scipy.linalg.svd(centred, full_matrices=False, lapack_driver="gesvd")[2][:count]
    return axes * peak_signs(axes)[:, None]


def row_space(rows: NDArray) -> NDArray[np.float64]:
    """Columns Q such that `rows @ Q` has full rank and loses nothing, whatever the units."""
    sizes = np.abs(rows).max(0)
    sizes[sizes == 0] = 1
    triangle = np.linalg.qr(rows / sizes, mode="r")
    _, values, axes = np.linalg.svd(triangle, full_matrices=False)
    return axes[values > 1e-9 * values[0]].T / sizes[:, None]


def inverse_root(factor: NDArray) -> NDArray[np.float64]:
    """L with LᵀL = (GᵀG)⁻¹ for the rows G, which may differ in size by e^50.

    GᵀG would lose the small rows. Pivoted QR of the rows, largest first, keeps each to its
    own precision.
    """
    sizes = np.abs(factor).max(1, initial=0)
    r, order = scipy.linalg.qr(factor[np.argsort(-sizes)], mode="r", pivoting=True)
    smallest_row = sizes[sizes > 0].min(initial=np.inf)
    rank = int((np.abs(r.diagonal()) > 1e-13 * smallest_row).sum())
    root = np.zeros((factor.shape[1],) * 2)
    root[:rank, order[:rank]] = scipy.linalg.solve_triangular(r[:rank, :rank], np.eye(rank)).T
    return root
