"""Reading and reducing a grid of learned features, whichever model made it."""

import numpy as np
from numpy.typing import NDArray

_PRINCIPAL_AXES = 48


def sample_grid(grid: NDArray[np.float32], places: NDArray) -> NDArray[np.float32]:
    """Bilinear samples of unit length. `places` are (row, column), as shares of the image."""
    last = np.array(grid.shape[:2]) - 1
    position = np.clip(places * (last + 1) - 0.5, 0, last)
    low = position.astype(int)
    top, left = low.T
    bottom, right = np.minimum(low + 1, last).T
    down, across = (position - low).astype(np.float32).T[..., None]
    upper = grid[top, left] * (1 - across) + grid[top, right] * across
    lower = grid[bottom, left] * (1 - across) + grid[bottom, right] * across
    mixed = upper * (1 - down) + lower * down
    return mixed / np.linalg.norm(mixed, axis=1, keepdims=True)


def principal_frame(rows: NDArray) -> NDArray:
    """The rows' mean in the first row, and their leading principal axes in the others."""
    mean = rows.mean(0)
    centred = rows - mean
    _, axes = np.linalg.eigh(centred.T @ centred)
    leading = axes[:, ::-1][:, :_PRINCIPAL_AXES]
    return np.vstack([mean, leading.T])
