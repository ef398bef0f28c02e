"""The metric paper's tables and splits. Only numpy, so that the pinned peers can import it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TRAINING_SIZES = {
    "banana": 400,
    "breast-cancer": 200,
    "diabetes": 468,
    "flare-solar": 666,
    "german": 700,
    "heart": 170,
    "image": 1300,
    "thyroid": 140,
    "titanic": 150,
    "twonorm": 400,
    "waveform": 400,
    "glass": 107,
    "wine": 89,
}
Split = tuple[NDArray, NDArray, NDArray, NDArray]  # training rows and classes, then test ones


def load(data: Path, name: str) -> tuple[NDArray, NDArray]:
    cells = np.loadtxt(next((data / "tables").glob(f"{name}.csv*")), str, delimiter=",", skiprows=1)
    return cells[:, :-1].astype(float), np.unique(cells[:, -1], return_inverse=True)[1]


def splits(
    rows: NDArray, classes: NDArray, size: int, count: int, first: int = 0
) -> Iterator[Split]:
    """Random splits, scaled to [-1, 1] by the training rows alone."""
    for seed in range(first, first + count):
        train, test = np.split(np.random.default_rng(seed).permutation(len(rows)), [size])
        low, span = rows[train].min(0), np.ptp(rows[train], axis=0)
        scaled = 2 * (rows - low) / np.where(span > 0, span, 1) - 1
        yield scaled[train], classes[train], scaled[test], classes[test]


def generated(kind: str, rows: int, columns: int) -> tuple[NDArray, NDArray]:
    """Two classes whose means differ in every column, in a few, or under correlated noise."""
    random = np.random.default_rng(0)
    classes, noise = np.arange(rows) % 2, random.standard_normal((rows, columns))
    shift = np.full(columns, 4 / columns**0.5)
    if kind == "sparse":
        shift = 1.8 * (np.arange(columns) < 5)
    elif kind == "correlated":
        noise += random.standard_normal((rows, 5)) @ random.normal(0, 0.6, (5, columns))
    return noise + classes[:, None] * shift, classes
