"""Learned patch features. Each image's are computed once, and kept in memory and on disk."""

import functools
import hashlib
import math
import os
import secrets
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.folders import cache_folder
from kernelscope.features import dinov2_weights as model
from kernelscope.features.dinov2_network import PATCH, WIDTH, Transformer

PATCHES = 1000
_AXES = 48
_IN_MEMORY, _ON_DISK = 64, 600  # images, at 0.8 MB each
_recent: OrderedDict[str, NDArray] = OrderedDict()


@functools.lru_cache(maxsize=1)
def _transformer(weights: Path | None) -> Transformer:
    from safetensors.numpy import load_file

    return Transformer(load_file(model.checked(weights)))


def patch_features(rgb: NDArray[np.uint8], patches: int = PATCHES) -> NDArray[np.float32]:
    """(rows, columns, 384), of unit length, on a grid of about `patches` over the whole image."""
    network, (height, width) = _transformer(model.find_weights()), rgb.shape[:2]
    scale = math.sqrt(patches / (height * width))
    rows, columns = (min(patches, max(1, round(side * scale))) for side in (height, width))
    how = cv2.INTER_AREA if scale * PATCH < 0.8 else cv2.INTER_CUBIC
    fitted = np.asarray(cv2.resize(rgb, (columns * PATCH, rows * PATCH), interpolation=how), "u1")
    key = f"{rows}x{columns}-{hashlib.sha256(fitted.data).hexdigest()[:32]}"
    features = _recent.pop(key, None)
    if features is None and (features := _stored(key, (rows, columns, WIDTH))) is None:
        progress.describe(f"DINOv2-small on {columns} × {rows} patches")
        raw = network(fitted)
        # Rounded as they are stored, so that a later run gives the very same result.
        features = (raw / np.linalg.norm(raw, axis=2, keepdims=True)).astype(np.float16)
        _store(key, features)
    else:
        progress.describe(f"{columns} × {rows} patches, from an earlier run")
    _recent[key] = features
    while len(_recent) > _IN_MEMORY:
        _recent.popitem(last=False)
    return features.astype(np.float32)


def _path(key: str) -> Path:
    return cache_folder() / "features" / f"{key}.npy"


def _stored(key: str, shape: tuple[int, ...]) -> NDArray | None:
    with suppress(OSError, ValueError, EOFError):
        features = np.load(_path(key), allow_pickle=False)
        if features.shape == shape and np.isfinite(features).all():
            os.utime(_path(key))
            return features
    return None


def _store(key: str, features: NDArray) -> None:
    with suppress(OSError):  # a cache is never worth an error
        (folder := _path(key).parent).mkdir(parents=True, exist_ok=True)
        np.save(partial := folder / f"{secrets.token_hex(6)}.npy", features)
        partial.replace(_path(key))
        for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_ON_DISK]:
            old.unlink()


def sample(grid: NDArray[np.float32], places: NDArray) -> NDArray[np.float32]:
    """Bilinearly, at (row, column) shares of the image; of unit length again."""
    last = np.array(grid.shape[:2]) - 1
    position = np.clip(places * (last + 1) - 0.5, 0, last)
    low = position.astype(int)
    (y0, x0), (y1, x1) = low.T, np.minimum(low + 1, last).T
    down, across = (position - low).astype(np.float32).T[..., None]
    upper, lower = (grid[y, x0] * (1 - across) + grid[y, x1] * across for y in (y0, y1))
    mixed = upper * (1 - down) + lower * down
    return mixed / np.linalg.norm(mixed, axis=1, keepdims=True)


def principal_frame(rows: NDArray) -> NDArray:
    """The rows' mean, and then their leading axes."""
    centred = rows - rows.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, : -_AXES - 1 : -1]
    return np.vstack([rows.mean(0), axes.T])
