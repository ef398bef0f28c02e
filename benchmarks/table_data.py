"""The metric paper's tables and splits, and generated tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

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


class Split(NamedTuple):
    rows: NDArray  # to train on
    classes: NDArray
    test_rows: NDArray
    test_classes: NDArray


def load(data: Path, name: str) -> tuple[NDArray, NDArray]:
    """A table's rows, and its last column as class numbers."""
    path = next((data / "tables").glob(f"{name}.csv*"))
    cells = np.loadtxt(path, dtype=str, delimiter=",", skiprows=1)
    _, classes = np.unique(cells[:, -1], return_inverse=True)
    return cells[:, :-1].astype(float), classes


def splits(
    rows: NDArray, classes: NDArray, size: int, count: int, first: int = 0
) -> Iterator[Split]:
    """Random splits with `size` training rows, scaled to [-1, 1] by the training rows alone."""
    for seed in range(first, first + count):
        train, test = np.split(np.random.default_rng(seed).permutation(len(rows)), [size])
        low = rows[train].min(0)
        span = np.ptp(rows[train], axis=0)
        scaled = 2 * (rows - low) / np.where(span > 0, span, 1) - 1
        yield Split(
            rows=scaled[train],
            classes=classes[train],
            test_rows=scaled[test],
            test_classes=classes[test],
        )


def generated(kind: str, rows: int, columns: int) -> tuple[NDArray, NDArray]:
    """Two classes whose means differ in every column, in a few, or under correlated noise."""
    random = np.random.default_rng(0)
    classes = np.arange(rows) % 2
    noise = random.standard_normal((rows, columns))
    shift = np.full(columns, 4 / columns**0.5)
    if kind == "sparse":
        shift = np.where(np.arange(columns) < 5, 1.8, 0.0)
    elif kind == "correlated":
        noise += random.standard_normal((rows, 5)) @ random.normal(0, 0.6, (5, columns))
    return noise + classes[:, None] * shift, classes
