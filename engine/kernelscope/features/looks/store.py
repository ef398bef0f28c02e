"""Descriptions on disk, one small file for each, named by what was described."""

from collections.abc import Iterable

import numpy as np
import xxhash
from numpy.typing import NDArray

from kernelscope.core import cache
from kernelscope.core.digests import digest

# Raise this when the same picture would get another description.
VERSION = 2

_SHELF = "looks"
_STORED = np.dtype("<f2")
_CHECK_BYTES = 8


def rounded(looks: NDArray) -> NDArray[np.float32]:
    """As they are stored, so that a later run gives the very same result."""
    return looks.astype(_STORED).astype(np.float32)


def pixels_digest(arrays: Iterable[NDArray | None]) -> str:
    hasher = xxhash.xxh3_128()
    for array in arrays:
        if array is None:
            continue
        hasher.update(repr(array.shape).encode())
        hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()


def read(content: str, kind: str, width: int) -> NDArray[np.float32] | None:
    """None if the entry is absent or damaged."""
    entry = cache.read(_SHELF, _key(content, kind, width))
    if entry is None:
        return None
    check, values = entry[:_CHECK_BYTES], entry[_CHECK_BYTES:]
    if check != xxhash.xxh3_64_digest(values):
        return None
    return np.frombuffer(values, _STORED).astype(np.float32)


def write(content: str, kind: str, look: NDArray[np.float32]) -> None:
    values = look.astype(_STORED).tobytes()
    cache.write(_SHELF, _key(content, kind, len(look)), xxhash.xxh3_64_digest(values) + values)


def _key(content: str, kind: str, width: int) -> str:
    return digest([VERSION, kind, width, content])
