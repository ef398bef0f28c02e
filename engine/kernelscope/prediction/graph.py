"""The graph of nearest neighbours, along which labels and likeness spread."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def edge_weights(neighbours: NDArray, squared_distances: NDArray) -> sparse.csr_array:
    """Gaussian, with each row's own width. An edge that only one end chose counts half."""
    rows, count = neighbours.shape
    widths = squared_distances.mean(1, keepdims=True)
    weights = np.exp(-squared_distances / np.where(widths > 0, widths, 1))
    starts = np.arange(rows + 1) * count
    chosen = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), shape=(rows, rows))
    return (chosen + chosen.T).tocsr() / 2


def normalised(weights: sparse.csr_array) -> sparse.csr_array:
    """D^-1/2 W D^-1/2."""
    degrees = weights.sum(axis=1)
    scales = sparse.diags_array(1 / np.sqrt(np.where(degrees > 0, degrees, 1)))
    return (scales @ weights @ scales).tocsr()
