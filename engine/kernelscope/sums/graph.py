"""Operators of the graph whose edge weights are a kernel matrix W."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.sums.operator import KernelOperator


class NormalisedAffinity(LinearOperator):
    """D^-1/2 W D^-1/2, where node i may stand for masses[i] equal points.

    `regularisation` adds that share of the mean degree to every degree, which keeps a few
    outliers from taking the leading eigenvectors.
    """

    def __init__(
        self, affinity: KernelOperator, masses: NDArray | None = None, regularisation: float = 0.0
    ) -> None:
        super().__init__(np.float64, affinity.shape)
        masses = np.ones(affinity.shape[0]) if masses is None else masses
        self.affinity = affinity
        self.degrees = affinity @ masses
        added = regularisation * np.average(self.degrees, weights=masses)
        self._scale = np.sqrt(masses / (self.degrees + added))[:, None]

    def _matmat(self, vectors: NDArray) -> NDArray:
        return self._scale * (self.affinity @ (self._scale * vectors))

    def _adjoint(self) -> "NormalisedAffinity":
        return self
