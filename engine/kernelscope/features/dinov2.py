"""Learned patch features. Each image's are computed once, and kept in memory and on disk."""

import functools
import hashlib
import io
import math
from collections import OrderedDict
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import cache, progress
from kernelscope.features import dinov2_weights as model
from kernelscope.features.dinov2_network import PATCH, Transformer

PATCHES = 1000  # over an image, unless more are asked for
_MOST_PATCHES = 4 * PATCHES  # attention takes time with the square of their number
_PATCHES_ACROSS_OBJECT = 5
_AVERAGE_BELOW_ZOOM = 0.8  # cubic interpolation would alias an image that shrinks more

_SHELF = "features"
_MOST_BYTES_IN_MEMORY = 100_000_000  # an image of `PATCHES` takes 0.8 MB
_in_memory: OrderedDict[str, NDArray[np.float16]] = OrderedDict()  # the last used come last


def patch_features(rgb: NDArray[np.uint8], patches: int = PATCHES) -> NDArray[np.float32]:
    """(rows, columns, dimensions), of unit length, on a grid of about `patches` over the image."""
    return whole_patch_features(_resize_to_patches(rgb, patches)).astype(np.float32)


def whole_patch_features(resized: NDArray[np.uint8]) -> NDArray[np.float16]:
    """As `patch_features`, for an image of whole patches. The result is shared: only read it."""
    weights = model.checked(model.find_weights())
    rows = resized.shape[0] // PATCH
    columns = resized.shape[1] // PATCH
    key = _cache_key(resized)
    features = _in_memory.get(key)
    if features is None:
        features = _read_from_disk(key, shape=(rows, columns, model.DIMENSIONS))
    if features is None:
        progress.describe(f"DINOv2-small on {columns} × {rows} patches")
        tokens = _transformer(weights)(resized)
        # Rounded as they are stored, so that a later run gives the very same result.
        features = (tokens / np.linalg.norm(tokens, axis=2, keepdims=True)).astype(np.float16)
        _write_to_disk(key, features)
    else:
        progress.describe(f"{columns} × {rows} patches, from an earlier run")
    _keep_in_memory(key, features)
    return features


def patch_points(rgb: NDArray[np.uint8], object_size: float) -> tuple[NDArray, NDArray]:
    """The centre (x, y) and the features of each patch. Small objects get a finer grid."""
    height, width = rgb.shape[:2]
    needed = height * width * (_PATCHES_ACROSS_OBJECT / object_size) ** 2
    grid = patch_features(rgb, int(np.clip(needed, PATCHES, _MOST_PATCHES)))
    rows, columns = grid.shape[:2]
    y, x = np.indices((rows, columns)).reshape(2, -1) + 0.5
    places = np.column_stack([x * width / columns, y * height / rows])
    return places, grid.reshape(len(places), -1)


@functools.lru_cache(maxsize=1)
def _transformer(weights: Path) -> Transformer:
    from safetensors.numpy import load_file

    return Transformer(load_file(weights))


@functools.lru_cache(maxsize=1)
def stack_transformer(weights: Path) -> Transformer:
    """For stacks of small pictures."""
    from safetensors.numpy import load_file

    return Transformer(load_file(weights), few_tokens=True)


def _resize_to_patches(rgb: NDArray[np.uint8], patches: int) -> NDArray[np.uint8]:
    height, width = rgb.shape[:2]
    patches_per_pixel = math.sqrt(patches / (height * width))
    rows = min(patches, max(1, round(height * patches_per_pixel)))
    columns = min(patches, max(1, round(width * patches_per_pixel)))
    zoom = patches_per_pixel * PATCH
    interpolation = cv2.INTER_AREA if zoom < _AVERAGE_BELOW_ZOOM else cv2.INTER_CUBIC
    resized = cv2.resize(rgb, (columns * PATCH, rows * PATCH), interpolation=interpolation)
    return np.asarray(resized, np.uint8)


def _cache_key(resized: NDArray[np.uint8]) -> str:
    """Names all that the features depend on: the weights, the code's version and the pixels."""
    height, width = resized.shape[:2]
    pixels = hashlib.sha256(resized.data).hexdigest()[:32]
    return f"{model.SHA256[:16]}-v{model.FEATURES_VERSION}-{height}x{width}-{pixels}.npy"


def _keep_in_memory(key: str, features: NDArray[np.float16]) -> None:
    _in_memory[key] = features
    _in_memory.move_to_end(key)
    while sum(each.nbytes for each in _in_memory.values()) > _MOST_BYTES_IN_MEMORY:
        _in_memory.popitem(last=False)


def _read_from_disk(key: str, shape: tuple[int, ...]) -> NDArray[np.float16] | None:
    """None if the entry is absent or damaged."""
    content = cache.read(_SHELF, key)
    if content is None:
        return None
    try:
        features = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError):
        return None
    is_sound = (
        features.shape == shape and features.dtype == np.float16 and np.isfinite(features).all()
    )
    return features if is_sound else None


def _write_to_disk(key: str, features: NDArray[np.float16]) -> None:
    buffer = io.BytesIO()
    np.save(buffer, features)
    cache.write(_SHELF, key, buffer.getvalue())
