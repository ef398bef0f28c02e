"""Results as bytes, for projects: a compressed .npz with JSON under "metadata"."""

import io
import json
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice

T = TypeVar("T")


def pack(metadata: Mapping[str, Any], **arrays: Any) -> bytes:
    """Arrays that are None are left out."""
    text = np.array(json.dumps(metadata, default=lambda value: value.tolist()))
    present = {name: array for name, array in arrays.items() if array is not None}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, metadata=text, **present)
    return buffer.getvalue()


def unpack(packed: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    with np.load(io.BytesIO(packed), allow_pickle=False) as stored:
        arrays = dict(stored)
    metadata = json.loads(str(arrays.pop("metadata")))
    if "notices" in metadata:
        metadata["notices"] = tuple(map(Notice._make, metadata["notices"]))
    return metadata, arrays


def model_as_array(save: Callable[[T, Path], None], model: T) -> NDArray[np.uint8]:
    """A model in its own file format, whose versions then cover it inside a project too."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        save(model, path)
        return np.fromfile(path, np.uint8)


def model_from_array(load: Callable[[Path], T], content: NDArray[np.uint8]) -> T:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        content.tofile(path)
        return load(path)
